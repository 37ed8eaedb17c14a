//! The mechanisms proposer's remedies for an agent with tools: the four layers of Life-Harness
//! (arXiv 2605.22166), each a file of hooks that is filled in from train trajectories.

mod contract;
mod recovery;
mod runs;
mod skills;
mod validation;

use std::cmp::Reverse;

use evolve_domain::agent_files::LAYERS;
use evolve_domain::harness::{FilePath, Harness};
use evolve_domain::leaks::Quotes;
use evolve_domain::message::Interruption;
use evolve_domain::patch::{self, Edit};
use evolve_domain::settings::AGENT;
use evolve_worker::Prompt;
use serde_json::json;

use self::runs::{Run, Runs};
use super::Draft;
use super::brief::Brief;
use crate::Context;

/// No one layer may use up the room that the others need.
const MOST_ENTRY_BYTES: usize = 700;

struct Layer {
    /// The number sets its place among the hooks.
    file: &'static str,
    /// By this it is known in the history, whatever it was filled in with.
    summary: &'static str,
    template: &'static str,
    /// What it would hold for this one failure, as lines of JavaScript. None if it would not help.
    entries: fn(&Run, &Runs) -> Vec<String>,
}

/// Of two that would help as many failures, the surer comes first.
const ALL: [Layer; 4] = [
    Layer {
        file: "3-validation.js",
        summary: "Mend or refuse tool calls with known faults, before they run",
        template: include_str!("../../../templates/3-validation.js"),
        entries: validation::entries,
    },
    Layer {
        file: "1-contract.js",
        summary: "Tell the model what its tools take, and how they have failed",
        template: include_str!("../../../templates/1-contract.js"),
        entries: contract::entries,
    },
    Layer {
        file: "4-recovery.js",
        summary: "Break loops of tool calls, and ask for an answer on the last turn",
        template: include_str!("../../../templates/4-recovery.js"),
        entries: recovery::entries,
    },
    Layer {
        file: "2-skills.js",
        summary: "Tell the model which tool calls solved similar tasks",
        template: include_str!("../../../templates/2-skills.js"),
        entries: skills::entries,
    },
];

/// The untried layer that would help the most failures: first if that is half of them or more, which
/// puts it before the other remedies, and else second.
pub async fn drafts(
    brief: &Brief<'_>,
    context: &Context<'_>,
) -> Result<(Option<Draft>, Option<Draft>), Interruption> {
    if !has_tools(brief) {
        return Ok((None, None));
    }
    let runs = Runs::load(brief, context).await?;
    let original = context.store.harness(brief.job.original).await?;
    let open = ALL.iter().filter(|layer| layer.is_open(brief));
    let drafts = open.filter_map(|layer| layer.draft(&runs, brief, &original));
    Ok(match drafts.min_by_key(|(helped, _)| Reverse(*helped)) {
        Some((helped, draft)) if 2 * helped >= runs.failed.len() => (Some(draft), None),
        lesser => (None, lesser.map(|(_, draft)| draft)),
    })
}

/// A vote cannot go with hooks.
fn has_tools(brief: &Brief<'_>) -> bool {
    let Ok(Some(files)) = brief.settings.agent_files(&brief.parent) else { return false };
    let has_files = || brief.train.tasks.iter().any(|task| !task.input.files.is_empty());
    brief.settings.models[AGENT].can_call_tools()
        && files.rules.votes == 1
        && (files.runs_code() || !files.skills.is_empty() || has_files())
}

impl Layer {
    fn path(&self) -> FilePath {
        format!("{LAYERS}{}", self.file).try_into().expect("a layer has a plain name")
    }

    fn is_open(&self, brief: &Brief<'_>) -> bool {
        let mut attempts = brief.job.history.iter().chain(&brief.job.revise);
        brief.settings.scope.matcher().is_ok_and(|scope| scope.covers(self.path().as_str()))
            && !brief.parent.files().contains_key(&self.path())
            && attempts.all(|attempt| attempt.candidate.summary != self.summary)
    }

    /// With how many failures it would help.
    fn draft(&self, runs: &Runs, brief: &Brief<'_>, original: &Harness) -> Option<(usize, Draft)> {
        let quotes_a_task = |entry: &str| {
            let quotes = Quotes::find(entry, &brief.train);
            brief.train.tasks.iter().any(|task| quotes.has_text_of(task))
        };
        let (mut entries, mut fixes, mut helped) = (Vec::new(), Vec::new(), 0);
        for (cause, run) in &runs.failed {
            let mut own = (self.entries)(run, runs);
            own.retain(|entry| entries.contains(entry) || !quotes_a_task(entry));
            helped += usize::from(!own.is_empty());
            for entry in own {
                add_new(&mut entries, entry);
                add_new(&mut fixes, cause.clone());
            }
        }
        // Those for the lightest cluster come last, and are the first to go.
        let harness = (1..=entries.len()).rev().find_map(|count| {
            let harness = self.write(&entries[..count], &brief.parent)?;
            (brief.settings.room_to_grow(original, &harness) >= 0).then_some(harness)
        })?;
        Some((helped, Draft { harness, summary: self.summary.to_owned(), fixes }))
    }

    fn write(&self, entries: &[String], parent: &Harness) -> Option<Harness> {
        let lines: Vec<_> = entries.iter().map(|entry| format!("  {entry},")).collect();
        let entries = Some(lines.join("\n")).filter(|text| text.len() <= MOST_ENTRY_BYTES)?;
        let text = Prompt::render(self.template, &json!({ "entries": entries })) + "\n";
        patch::apply(parent, &[Edit::Write { path: self.path(), text }]).ok()
    }
}

fn add_new<T: PartialEq>(all: &mut Vec<T>, item: T) {
    if !all.contains(&item) {
        all.push(item);
    }
}

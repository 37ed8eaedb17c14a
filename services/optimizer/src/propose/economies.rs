//! The mechanisms proposer when the aim is cost or time: known ways to take less.

use evolve_domain::agent_files::{AgentFiles, INSTRUCTIONS, is_read};
use evolve_domain::harness::{FilePath, is_prose};
use evolve_domain::patch::{self, Edit};
use evolve_domain::settings::AGENT;

use super::brief::Brief;
use super::{Draft, mechanisms, passages};
use crate::evidence::Evidence;

/// The stricter first. A model may need its reasoning, and the gate finds that out.
const PLEAS_FOR_BREVITY: [(&str, &str); 2] = [
    ("the bare answer", "Reply with the answer alone, with no reasoning or explanation."),
    ("brevity", "Keep your reasoning and your reply as short as you can."),
];
/// An agent whose replies are no longer than this has nothing to gain from a plea.
const SHORT_REPLY_BYTES: usize = 80;
const BYTES_A_TOKEN: usize = 4;

/// The first economy that has not been tried, on this parent or another. Those that are likely to
/// save most come first.
pub fn draft(brief: &Brief<'_>, dearest: &[Evidence]) -> Option<Draft> {
    let files = brief.settings.agent_files(&brief.parent).ok()?;
    let scope = brief.settings.scope.matcher().ok()?;
    let prompts = brief.parent.files().iter().filter_map(|(path, file)| {
        let is_prompt = is_prose(path.as_str()) && (files.is_none() || is_read(path.as_str()));
        Some((path, file.text().filter(|_| is_prompt)?))
    });

    let by_rule = files.iter().flat_map(|files| by_rule(brief, files));
    let pleas = prompts
        .clone()
        .filter(|(path, _)| files.is_none() || path.as_str() == INSTRUCTIONS)
        .filter(|_| dearest.iter().any(is_wordy))
        .flat_map(|(path, text)| pleas(path, text));
    let own_pleas = PLEAS_FOR_BREVITY.map(|(_, plea)| plea);
    let mut economies = by_rule.chain(pleas).chain(passages::cuts(prompts, &own_pleas));

    economies.find_map(|(summary, edit)| {
        let is_in_scope = scope.covers(edit.path().as_str());
        let harness = patch::apply(&brief.parent, &[edit]).ok().filter(|_| is_in_scope)?;
        let gist = patch::gist(&brief.parent, &harness);
        let mut attempts = brief.job.history.iter().chain(&brief.job.revise);
        let is_new = attempts.all(|attempt| attempt.candidate.gist != gist);
        is_new.then_some(Draft { harness, summary, fixes: Vec::new() })
    })
}

fn by_rule(brief: &Brief<'_>, files: &AgentFiles) -> Vec<(String, Edit)> {
    let set = |summary: String, key: &str, count: usize| {
        Some((summary, mechanisms::set_rule(brief, key, (count as i64).into())?))
    };
    let mut economies = Vec::new();
    if files.rules.votes > 1 {
        let summary = format!("Take one answer in place of a vote of {}", files.rules.votes);
        economies.extend(set(summary, "votes", 1));
    }
    let shown = files.rules.examples.min(files.examples.len());
    for count in [0, shown / 4, shown / 2].into_iter().filter(|&count| count < shown) {
        economies.extend(set(
            format!("Show {count} examples in place of {shown}"),
            "examples",
            count,
        ));
    }
    // Only in process does a list of labels shorten the reply.
    if brief.settings.models[AGENT].local.is_some() && brief.train.labels.is_some() {
        economies.extend(mechanisms::constrain_answer(brief, files));
    }
    economies
}

fn is_wordy(run: &Evidence) -> bool {
    let run = &run.failed.trajectory;
    let written: usize = run.actions().map(|(_, step)| step.message.text().len()).sum();
    // A model's hidden reasoning shows only in its tokens.
    written.max(BYTES_A_TOKEN * run.usage().output_tokens as usize) > SHORT_REPLY_BYTES
}

fn pleas(path: &FilePath, prompt: &str) -> Vec<(String, Edit)> {
    let new = PLEAS_FOR_BREVITY.into_iter().take_while(|(_, plea)| !prompt.contains(plea));
    let append = |(what, plea)| {
        let edit = Edit::Append { path: path.clone(), text: format!("\n{plea}") };
        (format!("Ask for {what} in {path}"), edit)
    };
    new.map(append).collect()
}

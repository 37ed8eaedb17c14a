//! Chooses the rollouts to train on. Their text waits in the spool, and only digests are in memory.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use evolve_domain::Problem;
use evolve_domain::dialogue::Dialogue;
use evolve_domain::goal::Goal;
use evolve_domain::id::{Digest, InputId};
use evolve_domain::rollout::{Purpose, Rollout, RolloutRecord};
use evolve_domain::run::Status;
use evolve_domain::score::Fraction;
use evolve_domain::task::{Speaker, Split};
use evolve_domain::trajectory::Ending;
use serde_json::{Value, json};

use super::conversation::{Conversation, Unfit};
use super::spool::Spool;
use super::{Prompt, trl};

pub struct Selection<'a> {
    status: &'a Status,
    prompt: Prompt,
    spool: Spool,
    /// Duplicates are one task.
    tasks: BTreeMap<InputId, Seen>,
    original: Original,
    left_out: BTreeMap<Unfit, usize>,
}

/// What the rollouts show of the original harness.
#[derive(Default)]
struct Original {
    tools: HashSet<String>,
    /// The system messages that it put before a task, and `None` where it did more than that.
    preambles: HashSet<Option<Digest>>,
}

/// What the rollouts show of one task.
struct Seen {
    place: String,
    asked: Digest,
    original_prompt: Option<Digest>,
    passes: Vec<Go>,
    failures: Vec<Go>,
}

/// One rollout.
struct Go {
    prompt: Digest,
    completion: Digest,
    score: f64,
    is_of_the_best: bool,
    tools: BTreeSet<String>,
}

/// A line of the export.
pub struct Row {
    task: InputId,
    /// Its pieces, in order.
    prompt: Vec<Digest>,
    chosen: Digest,
    rejected: Option<Digest>,
}

impl<'a> Selection<'a> {
    pub fn new(status: &'a Status, prompt: Prompt) -> Result<Self, Problem> {
        let (tasks, original, left_out) = Default::default();
        Ok(Self { status, prompt, spool: Spool::new()?, tasks, original, left_out })
    }

    pub fn consider(&mut self, record: &RolloutRecord) -> Result<(), Problem> {
        if !self.is_plain_train_rollout(record) {
            return Ok(());
        }
        let passes = record.score.value >= self.status.pass_score.unwrap_or(Fraction::ONE);
        match self.shape(record, passes) {
            Ok((conversation, written)) => self.keep(record, passes, &conversation, written),
            Err(why) => {
                *self.left_out.entry(why).or_default() += 1;
                Ok(())
            }
        }
    }

    /// Not told the answer, not on a stand-in model or a decoy, and not altered in any other way.
    fn is_plain_train_rollout(&self, record: &RolloutRecord) -> bool {
        let own @ Rollout { harness, task, purpose, repeat, .. } = &record.rollout;
        record.split == Split::Train
            && matches!(purpose, Purpose::Search | Purpose::Test { .. })
            && *own == Rollout::new(*harness, *task, purpose.clone(), *repeat)
            && !matches!(self.status.goal, Goal::Check { decoy, .. } if decoy == Some(*harness))
    }

    /// The conversation, with its prompt, the task's share of that, and its completion in TRL's form.
    fn shape(
        &self,
        record: &RolloutRecord,
        passes: bool,
    ) -> Result<(Conversation, [Vec<Value>; 3]), Unfit> {
        let trajectory = &record.trajectory;
        match trajectory.ending {
            Ending::Answered => {}
            Ending::NoAnswer if trajectory.has_acted() => {}
            Ending::CutOff | Ending::CallLimit if !passes => {}
            _ => return Err("they ended before the model had finished"),
        }
        let mut conversation = Conversation::of(record)?;
        if trajectory.dialogue == Some(Dialogue::Retold) && self.prompt != Prompt::Bare {
            return Err("a coding agent's prompt is not recorded, so they need `--prompt bare`");
        }
        let loses_its_harness = match self.prompt {
            Prompt::Own => false,
            Prompt::Original => record.rollout.harness != self.status.original,
            Prompt::Bare => true,
        };
        if loses_its_harness && conversation.was_steered {
            return Err("hooks steered them, which this prompt goes without");
        }
        // What was verified is the answer. A reply stands for it only while its reader is there.
        if loses_its_harness && !conversation.ends_with(&trajectory.output) {
            match (conversation.is_of_a_program, self.prompt) {
                (false, _) => conversation.end_with(&trajectory.output),
                (true, Prompt::Bare) => return Err("a program's answer is not the model's reply"),
                (true, _) => {}
            }
        }
        let written = [
            trl::messages(&conversation.prompt, "past")?,
            trl::messages(&conversation.asked, "past")?,
            trl::messages(&conversation.completion, "call")?,
        ];
        Ok((conversation, written))
    }

    fn keep(
        &mut self,
        record: &RolloutRecord,
        passes: bool,
        conversation: &Conversation,
        [prompt, asked, completion]: [Vec<Value>; 3],
    ) -> Result<(), Problem> {
        let (status, harness) = (self.status, record.rollout.harness);
        let go = Go {
            prompt: self.spool.put(&prompt)?,
            completion: self.spool.put(&completion)?,
            score: record.score.value.get(),
            is_of_the_best: harness == status.findings.best.unwrap_or(status.original),
            tools: conversation.tools().map(str::to_owned).collect(),
        };
        let new = Seen {
            place: record.task.place.clone(),
            asked: self.spool.put(&asked)?,
            original_prompt: None,
            passes: Vec::new(),
            failures: Vec::new(),
        };
        let seen = self.tasks.entry(record.task.input.id()).or_insert(new);
        if harness == status.original {
            seen.original_prompt.get_or_insert(go.prompt);
            self.original.tools.extend(go.tools.iter().cloned());
            let is_system = |message: &Value| message["role"] == Speaker::System.as_str();
            let preamble = prompt.strip_suffix(&asked[..]).filter(|it| it.iter().all(is_system));
            self.original.preambles.insert(preamble.map(|it| self.spool.put(it)).transpose()?);
        }
        let goes = if passes { &mut seen.passes } else { &mut seen.failures };
        goes.push(go);
        Ok(())
    }

    /// Up to `most` different passing completions for each task.
    pub fn passes(&mut self, most: usize) -> Vec<Row> {
        self.rows(|passes, _| {
            distinct(passes.iter()).into_iter().take(most).map(|pass| (pass, None)).collect()
        })
    }

    /// Up to `most` different failures for each task, each beside a pass. Two that had the same
    /// prompt differ by the model's doing alone, so they come first.
    pub fn pairs(&mut self, most: usize) -> Vec<Row> {
        self.rows(|passes, failures| {
            let prompts: HashSet<_> = passes.iter().map(|pass| pass.prompt).collect();
            // A reply that fails under one harness's rules may pass under another's.
            let right: HashSet<_> = passes.iter().map(|pass| pass.completion).collect();
            let mut wrong: Vec<_> =
                failures.iter().filter(|it| !right.contains(&it.completion)).collect();
            wrong.sort_by_key(|failure| !prompts.contains(&failure.prompt));
            let mut pairs = Vec::new();
            for (at, failure) in distinct(wrong.into_iter()).into_iter().take(most).enumerate() {
                let has_twin = prompts.contains(&failure.prompt);
                let fits = |pass: &&Go| !has_twin || pass.prompt == failure.prompt;
                let fitting = distinct(passes.iter().filter(fits));
                pairs.push((fitting[at % fitting.len()], Some(failure)));
            }
            pairs
        })
    }

    /// `choose` gets a task's passes, the best first and never none, and its failures.
    fn rows(
        &mut self,
        choose: impl for<'go> Fn(&'go [Go], &'go [Go]) -> Vec<(&'go Go, Option<&'go Go>)>,
    ) -> Vec<Row> {
        let Self { prompt, tasks, original, left_out, .. } = self;
        let mut leave_out = |why: Unfit, count: usize| *left_out.entry(why).or_default() += count;
        let (mut rows, mut known) = (Vec::new(), HashSet::new());
        for (&task, seen) in tasks {
            if *prompt != Prompt::Own {
                for goes in [&mut seen.passes, &mut seen.failures] {
                    let before = goes.len();
                    goes.retain(|go| go.tools.iter().all(|tool| original.tools.contains(tool)));
                    leave_out("they call a tool that the original never did", before - goes.len());
                }
            }
            let shared = match prompt {
                Prompt::Own => None,
                Prompt::Original => original.prompt_for(seen),
                Prompt::Bare => Some(vec![seen.asked]),
            };
            if *prompt == Prompt::Original && shared.is_none() {
                let count = seen.passes.len() + seen.failures.len();
                leave_out("the original's prompt for their task is not known", count);
                continue;
            }
            if seen.passes.is_empty() {
                continue;
            }
            seen.passes.sort_by(|a, b| {
                b.score.total_cmp(&a.score).then(b.is_of_the_best.cmp(&a.is_of_the_best))
            });
            for (pass, failure) in choose(&seen.passes, &seen.failures) {
                let prompt = shared.clone().unwrap_or_else(|| vec![pass.prompt]);
                let (chosen, rejected) = (pass.completion, failure.map(|it| it.completion));
                // Tasks that differ only in their files can read the same.
                if known.insert(Digest::of(&(&prompt, chosen, rejected))) {
                    rows.push(Row { task, prompt, chosen, rejected });
                }
            }
        }
        rows
    }

    pub fn read(&self, row: &Row) -> Result<Value, Problem> {
        let pieces = row.prompt.iter().map(|&piece| self.spool.get(piece));
        let prompt = pieces.collect::<Result<Vec<_>, _>>()?.concat();
        let (chosen, task) = (self.spool.get(row.chosen)?, &self.tasks[&row.task].place);
        Ok(match row.rejected.map(|rejected| self.spool.get(rejected)).transpose()? {
            Some(rejected) => {
                json!({ "prompt": prompt, "chosen": chosen, "rejected": rejected, "task": task })
            }
            None => json!({ "prompt": prompt, "completion": chosen, "task": task }),
        })
    }

    /// How many rollouts gave no row, by the reason.
    pub fn left_out(&self) -> impl Iterator<Item = (Unfit, usize)> {
        self.left_out.iter().map(|(&why, &count)| (why, count)).filter(|&(_, count)| count > 0)
    }
}

impl Original {
    /// A search need not run it on every task, but most harnesses say the same before each.
    fn prompt_for(&self, seen: &Seen) -> Option<Vec<Digest>> {
        if let Some(prompt) = seen.original_prompt {
            return Some(vec![prompt]);
        }
        let only = self.preambles.iter().next().filter(|_| self.preambles.len() == 1)?;
        only.map(|preamble| vec![preamble, seen.asked])
    }
}

/// The first of those with each completion.
fn distinct<'go>(goes: impl Iterator<Item = &'go Go>) -> Vec<&'go Go> {
    let mut known = HashSet::new();
    goes.filter(|go| known.insert(go.completion)).collect()
}

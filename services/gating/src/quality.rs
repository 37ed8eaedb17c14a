//! The quality gate's free checks. Each objection is worded for the proposer, who may revise.

use std::collections::HashSet;

use evolve_domain::agent_files::{AgentFiles, EXAMPLES, Example, prompt_bytes};
use evolve_domain::harness::Harness;
use evolve_domain::patch::{self, Change};
use evolve_domain::settings::SearchSettings;
use evolve_domain::task::Task;
use evolve_domain::text::{placeholders, shorten};
use evolve_store::Train;

use crate::leaks::Quotes;

pub struct Patch<'a> {
    pub original: &'a Harness,
    pub parent: &'a Harness,
    pub candidate: &'a Harness,
    pub train: &'a Train,
    /// The failed tasks that the proposer read, and that the performance gate will rerun.
    pub shown: &'a [Task],
    pub limits: &'a SearchSettings,
}

impl Patch<'_> {
    pub fn check(&self) -> Result<(), String> {
        let files = AgentFiles::read(self.candidate).map_err(|problem| {
            format!("the harness does not load: {}; {}", problem.message, problem.hint)
        })?;
        self.check_growth()?;
        self.check_memory(&files.examples)?;
        for change in self.changes() {
            let (before, after) = change
                .texts()
                .ok_or(format!("{} is not text, so it cannot be checked", change.path))?;
            check_placeholders(before, after)
                .and_then(|()| self.check_leaks(before, after))
                .map_err(|objection| format!("{} {objection}", change.path))?;
        }
        Ok(())
    }

    /// The changes outside the example memory, which has its own rule.
    pub fn changes(&self) -> Vec<Change<'_>> {
        let mut changes = patch::changes(self.parent, self.candidate);
        changes.retain(|change| change.path.as_str() != EXAMPLES);
        changes
    }

    fn check_growth(&self) -> Result<(), String> {
        let now = prompt_bytes(self.candidate);
        let most = prompt_bytes(self.original).saturating_add(self.limits.max_growth_bytes);
        if now > most {
            return Err(format!(
                "the harness would grow to {now} bytes, and may have {most}: say it in fewer words"
            ));
        }
        Ok(())
    }

    /// The memory is exempt from the leak rule only because a task cannot retrieve itself, and that
    /// holds only for examples that are train tasks to the letter.
    fn check_memory(&self, examples: &[Example]) -> Result<(), String> {
        if self.candidate.files().get(EXAMPLES) == self.parent.files().get(EXAMPLES) {
            return Ok(());
        }
        let mut allowed: HashSet<_> =
            AgentFiles::read(self.parent).into_iter().flat_map(|files| files.examples).collect();
        if self.limits.examples {
            allowed.extend(self.train.tasks.iter().filter_map(Example::of));
        }
        match examples.iter().find(|example| !allowed.contains(example)) {
            None => Ok(()),
            Some(_) if !self.limits.examples => {
                Err(format!("{EXAMPLES} may gain no example in this run"))
            }
            Some(example) => Err(format!(
                "{EXAMPLES} may hold only train tasks, unchanged, and this is none: {:?}",
                shorten(&example.input, 120)
            )),
        }
    }

    fn check_leaks(&self, before: &str, after: &str) -> Result<(), String> {
        let new = Quotes::find(after, self.train).without(&Quotes::find(before, self.train));
        let name = |task: &Task| format!("{:?}", shorten(&task.input.text(), 120));
        if let Some(task) = self.shown.iter().find(|task| new.gives_away(task)) {
            return Err(format!(
                "gives away the answer to the failed task {}: state a general rule instead",
                name(task)
            ));
        }
        if let Some(task) =
            self.train.tasks.iter().find(|task| !self.limits.examples && new.has_text_of(task))
        {
            return Err(format!(
                "quotes the task {}, and this run allows no task text in the harness",
                name(task)
            ));
        }
        let (added, most) = (new.examples(), self.limits.max_new_examples);
        if added > most {
            return Err(format!(
                "gains {added} train tasks with their answers, and may gain {most}"
            ));
        }
        Ok(())
    }
}

fn check_placeholders(before: &str, after: &str) -> Result<(), String> {
    match placeholders(before).difference(&placeholders(after)).next() {
        Some(lost) => Err(format!("loses the placeholder {lost}: keep it")),
        None => Ok(()),
    }
}

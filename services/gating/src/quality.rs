//! The quality gate's free checks. Each objection is worded for the proposer, who may revise.

use std::collections::HashSet;

use evolve_domain::agent_files::{AgentFiles, EXAMPLES, Example};
use evolve_domain::harness::{File, FilePath, Harness, is_script};
use evolve_domain::method::Stage;
use evolve_domain::patch::{self, Change};
use evolve_domain::router;
use evolve_domain::settings::Settings;
use evolve_domain::steer::Remit;
use evolve_domain::task::Task;
use evolve_domain::task::Train;
use evolve_domain::text::{placeholders, shorten};

use crate::formats;
use evolve_domain::leaks::Quotes;

pub struct Patch<'a> {
    pub original: &'a Harness,
    pub parent: &'a Harness,
    pub candidate: &'a Harness,
    pub support: Option<&'a Harness>,
    pub train: &'a Train,
    /// The failed tasks that the proposer read, and that the performance gate will rerun.
    pub shown: &'a [Task],
    pub remit: Option<&'a Remit>,
    pub settings: &'a Settings,
}

impl Patch<'_> {
    pub fn check(&self) -> Result<(), String> {
        let files = self.settings.agent_files(self.candidate).map_err(|problem| {
            format!("the harness does not load: {}; {}", problem.message, problem.hint)
        })?;
        self.check_scope()?;
        self.check_remit()?;
        self.check_growth()?;
        files.map_or(Ok(()), |files| self.check_memory(&files.examples))?;
        for change in self.changes() {
            self.check_place(&change)?;
            let (before, after) = change
                .texts()
                .ok_or(format!("{} is not text, so it cannot be checked", change.path))?;
            check_placeholders(change.path, before, after)
                .and_then(|()| formats::check(change.path, before, after, self.candidate))
                .and_then(|()| self.check_leaks(before, after))
                .map_err(|objection| format!("{} {objection}", change.path))?;
        }
        Ok(())
    }

    /// The changes outside the example memory, which has its own rule.
    pub fn changes(&self) -> Vec<Change<'_>> {
        let mut changes = patch::changes(self.parent, self.candidate);
        changes.retain(|change| !self.settings.is_memory(change.path));
        changes
    }

    /// `apply` writes only to the harness's folder, so a file that shadowed one of the project's own
    /// would win the test and change nothing for the user.
    fn check_place(&self, change: &Change) -> Result<(), String> {
        let (agent, path) = (&self.settings.agent, change.path);
        // What is written there would get round the scope, and the rules for skills and the memory.
        if self.settings.agent_is_built_in() && router::is_part(path.as_str()) {
            return Err(format!("{path} is the router's, and no patch may change it"));
        }
        let support = self.support.iter().flat_map(|support| support.files().keys());
        let mut fixed = support.chain(&agent.link).chain(&agent.harness_path);
        if let Some(other) = fixed.find(|other| change.before.is_none() && path.clashes_with(other))
        {
            return Err(format!(
                "{path} would take the place of {other}, which is not part of the harness"
            ));
        }
        // If the program cannot start, that is taken for an outage, so no patch may bring it about.
        let launch = |file: Option<&File>| {
            file.map(|file| {
                (file.mode, file.bytes.split(|&byte| byte == b'\n').next().map(<[u8]>::to_vec))
            })
        };
        let is_the_program = agent.command.as_ref().is_some_and(|argv| {
            argv[0].contains('/') && std::path::Path::new(&argv[0]).ends_with(path.as_str())
        });
        if is_the_program
            && change.before.is_some()
            && launch(change.before) != launch(change.after)
        {
            return Err(format!(
                "{path} is the agent's program, and must keep its first line and stay executable"
            ));
        }
        Ok(())
    }

    fn check_scope(&self) -> Result<(), String> {
        let scope = &self.settings.scope;
        let matcher = scope.matcher().map_err(|problem| problem.message)?;
        match patch::changes(self.parent, self.candidate)
            .iter()
            .find(|change| !matcher.covers(change.path.as_str()))
        {
            None => Ok(()),
            Some(change) => Err(format!(
                "{} is out of scope: a file must {}",
                change.path,
                scope.describe().unwrap_or_default()
            )),
        }
    }

    fn check_remit(&self) -> Result<(), String> {
        let files = patch::changes(self.parent, self.candidate).len();
        if files > 1 && self.settings.search.uses(Stage::ParallelEdits) {
            return Err(format!("it changes {files} files, and a minimal edit changes one"));
        }
        self.remit.map_or(Ok(()), |remit| remit.check(self.parent, self.candidate))
    }

    fn check_growth(&self) -> Result<(), String> {
        match self.settings.room_to_grow(self.original, self.candidate) {
            0.. => Ok(()),
            room => Err(format!(
                "the harness would be {} bytes too large: say it in fewer words",
                -room
            )),
        }
    }

    /// The memory is exempt from the leak rule only because a task cannot retrieve itself, and that
    /// holds only for examples that are train tasks to the letter.
    fn check_memory(&self, examples: &[Example]) -> Result<(), String> {
        if self.candidate.files().get(EXAMPLES) == self.parent.files().get(EXAMPLES) {
            return Ok(());
        }
        let mut allowed: HashSet<_> =
            AgentFiles::read(self.parent).into_iter().flat_map(|files| files.examples).collect();
        if self.settings.search.examples {
            allowed.extend(self.train.tasks.iter().filter_map(Example::of));
        }
        match examples.iter().find(|example| !allowed.contains(example)) {
            None => Ok(()),
            Some(_) if !self.settings.search.examples => {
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
        if let Some(task) = self
            .train
            .tasks
            .iter()
            .find(|task| !self.settings.search.examples && new.has_text_of(task))
        {
            return Err(format!(
                "quotes the task {}, and this run allows no task text in the harness",
                name(task)
            ));
        }
        let (added, most) = (new.examples(), self.settings.search.max_new_examples);
        if added > most {
            return Err(format!(
                "gains {added} train tasks with their answers, and may gain {most}"
            ));
        }
        Ok(())
    }
}

fn check_placeholders(path: &FilePath, before: &str, after: &str) -> Result<(), String> {
    // In code, whatever fills a placeholder is edited along with it.
    if is_script(path.as_str()) {
        return Ok(());
    }
    match placeholders(before).difference(&placeholders(after)).next() {
        Some(lost) => Err(format!("loses the placeholder {lost}: keep it")),
        None => Ok(()),
    }
}

//! Reads and checks all that a run needs from the project's folder.

use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::goal::Goal;
use evolve_domain::harness::{Harness, MAX_FILES};
use evolve_domain::id::RunId;
use evolve_domain::run::Submission;
use evolve_domain::settings::{HarnessPlace, Scope, ScorerKind, ScorerSettings, Settings};
use evolve_domain::task::{Splits, Task};
use evolve_domain::text::shorten;
use evolve_executor::Rig;
use evolve_files::{Links, failed, read_harness};
use evolve_tasks::{Loaded, Lock};

use super::private::{self, Private};
use super::{Config, Project, support};
use crate::terminal;

const MOST_CHOICES: usize = 2_000;

pub struct Reader<'a> {
    project: &'a Project,
    config: &'a Config,
    private: Private,
    /// Whether this machine is the one that runs the harness.
    is_local: bool,
    /// A second harness that the run must be fit for.
    pub rival: Option<PathBuf>,
}

impl<'a> Reader<'a> {
    pub fn new(project: &'a Project, config: &'a Config, is_local: bool) -> Self {
        Self { project, config, private: Private::of(project, config), is_local, rival: None }
    }

    /// Keeps files that the command line names from the agent.
    pub fn hide(&mut self, files: &[PathBuf]) {
        self.private.hide(files);
    }

    /// A run that evolves the harness in `folder`. The splits are remembered in evolve.lock.
    pub fn submission(&mut self, folder: &Path) -> Result<Submission, Problem> {
        let (run, mut settings) = (RunId::random(), self.config.settings.clone());
        let mut lock = Lock::read(&self.project.lock())?;
        let loaded = self.tasks(&mut settings.scorer, &mut lock)?;
        self.private.hide(&loaded.attachments);
        let (harness, support) = self.harness_and_support(folder, &mut settings)?;
        if let Some(runner) = &mut settings.runner {
            runner.run = Some(run.clone());
            runner.harness = self.harness_place();
        }
        for note in &loaded.notes {
            terminal::note(&format!("note: {note}"));
        }
        lock.write(&self.project.lock())?;
        Ok(Submission {
            run,
            settings,
            harness,
            attachments: support.into_iter().collect(),
            goal: Goal::Evolve,
            tasks: loaded.splits,
            openings: lock.openings(),
        })
    }

    /// The harness in `folder`, ready to be put to use. It needs no tasks.
    pub fn rig(&mut self, folder: &Path) -> Result<Rig, Problem> {
        let mut settings = self.config.settings.clone();
        // Where they are at hand, the agent gets no more of their files than it had in the search.
        if let Ok(loaded) = Lock::read(&self.project.lock())
            .and_then(|mut lock| self.tasks(&mut settings.scorer, &mut lock))
        {
            self.private.hide(&loaded.attachments);
        }
        let (harness, support) = self.harness_and_support(folder, &mut settings)?;
        Ok(Rig {
            setup: settings.setup(),
            harness: harness.into(),
            support: support.map(Into::into),
        })
    }

    /// In another checkout of the project, more may differ than the harness.
    fn note_what_is_ignored(&self, folder: &Path, harness: &Harness) {
        let files = ignore::Walk::new(folder).flatten().filter(|entry| entry.path().is_file());
        let names = files
            .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
        let is_ignored = |name: &String| {
            let own = self.config.harness.join(name);
            !harness.files().contains_key(name.as_str())
                && !self.private.covers(&own)
                && own.is_file()
                && fs::read(&own).ok() != fs::read(folder.join(name)).ok()
        };
        let ignored: Vec<_> = names.take(MAX_FILES).filter(is_ignored).collect();
        if !ignored.is_empty() {
            terminal::note(&format!(
                "warning: {} also differs in {}, which is not part of the harness; this project's copy is used",
                folder.display(),
                shorten(&ignored.join(", "), 300)
            ));
        }
    }

    /// A program finds the files that do not evolve among its support files. The built-in agent needs
    /// them in its harness, unless that is the whole project, most of which is not meant for it.
    fn files_to_read(&self) -> Scope {
        let Config { settings, harness, real_folder, .. } = self.config;
        match settings.agent_is_built_in() {
            false => settings.scope.clone(),
            true if fs::canonicalize(harness).is_ok_and(|harness| harness == *real_folder)
                && !settings.scope.include.is_empty() =>
            {
                Scope { exclude: Vec::new(), ..settings.scope.clone() }
            }
            true => Scope::default(),
        }
    }

    /// Tasks, settings and results are never part of a harness, even inside its folder.
    pub fn harness(&self, folder: &Path) -> Result<Harness, Problem> {
        let settings = &self.config.settings;
        if !folder.is_dir() {
            let message = format!("there is no folder `{}`", folder.display());
            return Err(match folder == self.config.harness {
                true => Problem::new(
                    message,
                    "set `harness` to the folder with the files that should evolve",
                )
                .at(self.project.config.display()),
                false => Problem::new(message, "name a folder that holds a harness"),
            });
        }
        let (scope, linked) = (self.files_to_read().matcher()?, settings.agent.linked());
        let is_left_out = |path: &Path| match path.is_dir() {
            true => {
                self.private.covers(path)
                    || fs::canonicalize(path).is_ok_and(|real| linked.contains(&real))
            }
            false => {
                !scope.covers(path.strip_prefix(folder).unwrap_or(path))
                    || self.private.covers(path)
            }
        };
        let read = || {
            let harness = read_harness(folder, Links::Follow, is_left_out)?;
            settings.agent_files(&harness)?;
            let evolving = settings.scope.matcher()?;
            let is_frozen = !harness.files().keys().any(|path| evolving.covers(path.as_str()));
            if let Some(rule) = settings.scope.describe().filter(|_| is_frozen) {
                return Err(Problem::new(
                    format!("no file is in scope: one must {rule}"),
                    "correct `include` or `exclude`",
                ));
            }
            private::check_for_keys(&harness, settings).map(|()| harness)
        };
        let harness = read().map_err(|problem| problem.at(folder.display()))?;
        if folder != self.config.harness {
            self.note_what_is_ignored(folder, &harness);
        }
        Ok(harness)
    }

    fn harness_place(&self) -> Option<HarnessPlace> {
        let Config { real_folder, harness, settings, .. } = self.config;
        let folder = match fs::canonicalize(harness).unwrap_or_default().strip_prefix(real_folder) {
            Ok(real) => real.to_owned(),
            Err(_) => settings.agent.harness_path.as_ref()?.as_str().into(),
        };
        // `eval` and `compare` need no harness of the project's own.
        let files = self.harness(harness).map(|own| own.files().keys().cloned().collect());
        Some(HarnessPlace { folder, files: files.unwrap_or_default() })
    }

    pub fn tasks(&self, scorer: &mut ScorerSettings, lock: &mut Lock) -> Result<Loaded, Problem> {
        let needs_expected = match scorer.kind {
            ScorerKind::Checks | ScorerKind::Command | ScorerKind::Runner | ScorerKind::Judge => {
                false
            }
            ScorerKind::Regex => scorer.pattern.is_none(),
            _ => true,
        };
        let (tasks, seed) = (&self.config.tasks, self.config.settings.search.seed);
        let mut loaded =
            evolve_tasks::load(tasks, &self.project.folder, seed, needs_expected, lock)?;
        let tasks = || loaded.splits.iter().flat_map(|(_, tasks)| tasks);
        match scorer.kind {
            ScorerKind::Choice if scorer.choices.is_empty() => {
                scorer.choices = every_answer(&loaded.splits)?
            }
            ScorerKind::Command => {
                scorer.files = scorer.files.or(Some(tasks().any(Task::has_files)))
            }
            _ => {}
        }
        evolve_evaluator::check_tasks(tasks(), scorer)?;
        // Last, so that no client's answer becomes one of the choices.
        let fits = |task: &Task| evolve_evaluator::can_be_passed(task, scorer);
        let (tasks, folder) = (&self.config.tasks, &self.project.folder);
        evolve_tasks::add_feedback(tasks, folder, fits, &mut loaded, lock)?;
        Ok(loaded)
    }

    fn harness_and_support(
        &self,
        folder: &Path,
        settings: &mut Settings,
    ) -> Result<(Harness, Option<Harness>), Problem> {
        let harness = self.harness(folder)?;
        let rival = self.rival.as_ref().map(|folder| self.harness(folder)).transpose()?;
        let has_code =
            |harness| matches!(settings.agent_files(harness), Ok(Some(files)) if files.runs_code());
        let runs_code = rival.iter().chain([&harness]).any(has_code);
        // A bare prompt needs no other files, so code that a patch adds to it gets none unasked.
        let support = if settings.runner.is_some() || !(runs_code || self.config.has_agent_table) {
            settings.agent = Default::default();
            None
        } else {
            Some(self.support(&harness).map_err(|problem| problem.at("[agent]"))?)
        };
        settings.agent.support = support.as_ref().map(Harness::id);
        if self.is_local {
            // A patch may add code, which would get these grants.
            self.private.check_grants(settings, runs_code || !settings.agent.read.is_empty())?;
        }
        Ok((harness, support))
    }

    fn support(&self, harness: &Harness) -> Result<Harness, Problem> {
        let Config { real_folder, settings, .. } = self.config;
        let original =
            fs::canonicalize(&self.config.harness).map_err(failed("find", &self.config.harness))?;
        let is_private = |path: &Path| self.private.covers(path);
        let support = support::snapshot(
            real_folder,
            &original,
            &settings.scope.matcher()?,
            is_private,
            &settings.agent,
        )?;
        support::check_command(&settings.agent, real_folder, harness, &support)?;
        private::check_for_keys(&support, settings)?;
        let names: Vec<_> = support.files().keys().map(|path| path.as_str()).collect();
        if !names.is_empty() {
            terminal::note(&format!(
                "note: beside its harness, the agent can read {}",
                shorten(&names.join(", "), 400)
            ));
        }
        Ok(support)
    }
}

fn every_answer(splits: &Splits<Vec<Task>>) -> Result<Vec<String>, Problem> {
    let answers = splits.iter().flat_map(|(_, tasks)| tasks).filter_map(Task::answer);
    let distinct: std::collections::BTreeSet<_> =
        answers.map(|answer| answer.trim().to_owned()).collect();
    if distinct.len() > MOST_CHOICES {
        return Err(Problem::new(
            format!(
                "the tasks have {} different answers, and the `choice` scorer takes {MOST_CHOICES}",
                distinct.len()
            ),
            "check `expected` under [tasks], or set another `kind` under [scorer]",
        ));
    }
    Ok(distinct.into_iter().collect())
}

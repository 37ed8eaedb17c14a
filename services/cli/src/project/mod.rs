//! A project: evolve.toml and what lies beside it.

mod config;
mod private;
mod support;

use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;

use evolve_domain::harness::Harness;
use evolve_domain::id::RunId;
use evolve_domain::run::{Openings, Submission};
use evolve_domain::settings::{AgentSettings, ScorerKind};
use evolve_domain::task::{Splits, Task};
use evolve_domain::text::shorten;
use evolve_files::{Links, failed, read_harness};
use evolve_tasks::Lock;

pub use self::config::Config;
pub use self::private::Private;
use crate::terminal;

const CONFIG: &str = "evolve.toml";
const MOST_CHOICES: usize = 2_000;

pub struct Project {
    /// As the user wrote it, so that the paths that we print work from where they stand.
    pub folder: PathBuf,
    config: PathBuf,
}

impl Project {
    /// `path` is evolve.toml, under any name, or its folder.
    pub fn at(path: &Path) -> Self {
        let tidy = |path: &Path| path.strip_prefix(".").unwrap_or(path).to_owned();
        if path.is_file() || path.extension().is_some_and(|extension| extension == "toml") {
            Self { folder: tidy(path.parent().unwrap_or(Path::new(""))), config: tidy(path) }
        } else {
            Self { folder: tidy(path), config: tidy(&path.join(CONFIG)) }
        }
    }

    pub fn config(&self) -> Result<Config, Problem> {
        Config::read(&self.config, &self.folder)
    }

    /// What to add to a command so that it finds this project from here.
    pub fn flag(&self) -> String {
        let path = if self.config.ends_with(CONFIG) { &self.folder } else { &self.config };
        match path.to_string_lossy() {
            path if path.is_empty() => String::new(),
            path => format!(" -C {}", shlex::try_quote(&path).unwrap_or_default()),
        }
    }

    pub fn state_folder(&self) -> PathBuf {
        self.folder.join(".harness-evolve")
    }

    pub fn has_no_runs(&self) -> Problem {
        Problem::new(
            format!("there are no runs beside {}", self.config.display()),
            "start one with `harness-evolve run`, or name the project with -C or its cluster with --server",
        )
    }

    /// Reads and checks all that a run needs, and remembers the splits.
    pub fn submission(&self, config: &Config) -> Result<Submission, Problem> {
        let harness = self.harness(config)?;
        let mut settings = config.settings.clone();
        let support = config
            .settings
            .agent
            .as_ref()
            .map(|agent| {
                self.support(config, agent, &harness).map_err(|problem| problem.at("[agent]"))
            })
            .transpose()?;
        if let Some(agent) = &mut settings.agent {
            agent.support = support.as_ref().map(Harness::id);
        }
        let scorer = &mut settings.scorer;
        let needs_expected = match scorer.kind {
            ScorerKind::Command => false,
            ScorerKind::Judge | ScorerKind::Regex => {
                scorer.rubric.is_none() && scorer.pattern.is_none()
            }
            _ => true,
        };
        let mut lock = Lock::read(&self.lock())?;
        let loaded = evolve_tasks::load(
            &config.tasks,
            &self.folder,
            settings.search.seed,
            needs_expected,
            &mut lock,
        )?;
        if scorer.kind == ScorerKind::Choice && scorer.choices.is_empty() {
            scorer.choices = every_answer(&loaded.splits)?;
        }
        evolve_evaluator::check_tasks(loaded.splits.iter().flat_map(|(_, tasks)| tasks), scorer)?;
        for note in &loaded.notes {
            terminal::note(&format!("note: {note}"));
        }
        lock.write(&self.lock())?;
        Ok(Submission {
            run: RunId::random(),
            settings,
            harness,
            support,
            tasks: loaded.splits,
            openings: lock.openings(),
        })
    }

    /// Tasks, settings and results are never part of a harness, even inside its folder.
    fn harness(&self, config: &Config) -> Result<Harness, Problem> {
        if !config.harness.is_dir() {
            return Err(Problem::new(
                format!(
                    "{}: there is no folder `{}`",
                    self.config.display(),
                    config.harness.display()
                ),
                "set `harness` to the folder with the files that should evolve",
            ));
        }
        let private = Private::of(self, config);
        let read = || {
            let harness =
                read_harness(&config.harness, Links::Follow, |path| private.covers(path))?;
            config.settings.agent_files(&harness)?;
            private::check_for_keys(&harness, &config.settings).map(|()| harness)
        };
        read().map_err(|problem| problem.at(config.harness.display()))
    }

    fn support(
        &self,
        config: &Config,
        agent: &AgentSettings,
        harness: &Harness,
    ) -> Result<Harness, Problem> {
        let (project, private) = (&config.real_folder, Private::of(self, config));
        let original =
            fs::canonicalize(&config.harness).map_err(failed("find", &config.harness))?;
        let support = support::snapshot(project, &original, |path| private.covers(path), agent)?;
        support::check_command(agent, project, harness, &support)?;
        private::check_for_keys(&support, &config.settings)?;
        let names: Vec<_> = support.files().keys().map(|path| path.as_str()).collect();
        if !names.is_empty() {
            terminal::note(&format!(
                "note: beside its harness, the agent can read {}",
                shorten(&names.join(", "), 400)
            ));
        }
        Ok(support)
    }

    pub fn openings(&self) -> Result<Openings, Problem> {
        Ok(Lock::read(&self.lock())?.openings())
    }

    pub fn record_openings(&self, openings: &Openings) -> Result<(), Problem> {
        let mut lock = Lock::read(&self.lock())?;
        lock.record_openings(openings);
        lock.write(&self.lock())
    }

    /// A cluster holds the runs of many projects, so each remembers which is its own latest.
    pub fn remember_remote_run(&self, run: &RunId) -> Result<(), Problem> {
        fs::write(self.latest_remote(), run.to_string())
            .map_err(failed("write", &self.latest_remote()))
    }

    pub fn latest_remote_run(&self) -> Option<RunId> {
        fs::read_to_string(self.latest_remote()).ok()?.parse().ok()
    }

    fn latest_remote(&self) -> PathBuf {
        self.state_folder().join("latest-on-server")
    }

    fn lock(&self) -> PathBuf {
        self.folder.join("evolve.lock")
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

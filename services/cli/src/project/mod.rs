//! A project: evolve.toml and what lies beside it.

mod anchor;
mod config;
mod private;
mod submission;
mod support;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::id::RunId;
use evolve_domain::run::Openings;
use evolve_files::failed;
use evolve_tasks::Lock;

pub use self::config::{Config, Written, read_checks};
pub use self::private::{ANCHORS, is_namesake, real_place};
pub use self::submission::Reader;
pub use self::support::holds_packages;

pub const CONFIG: &str = "evolve.toml";

pub struct Project {
    /// As the user wrote it, so that the paths that we print work from where they stand.
    pub folder: PathBuf,
    pub config: PathBuf,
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

    pub fn is_at(path: &Path) -> bool {
        path.is_file() || path.join(CONFIG).is_file()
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

    /// The same, for runs that may be on a cluster.
    pub fn flags(&self, server: Option<&url::Url>) -> String {
        let server = server.map(|url| format!(" --server {url}")).unwrap_or_default();
        format!("{}{server}", self.flag())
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

    pub fn openings(&self) -> Result<Openings, Problem> {
        Ok(Lock::read(&self.lock())?.openings())
    }

    pub fn record_openings(&self, openings: &Openings) -> Result<(), Problem> {
        let mut lock = Lock::read(&self.lock())?;
        lock.record_openings(openings);
        lock.write(&self.lock())
    }

    /// A cluster holds the runs of many projects, so each remembers which are its own.
    pub fn remember_remote_run(&self, run: &RunId) -> Result<(), Problem> {
        let list = self.remote_list();
        let file = fs::OpenOptions::new().create(true).append(true).open(&list);
        file.and_then(|mut file| writeln!(file, "{run}")).map_err(failed("write", &list))
    }

    /// The oldest first.
    pub fn remote_runs(&self) -> Vec<RunId> {
        let list = fs::read_to_string(self.remote_list()).unwrap_or_default();
        list.lines().filter_map(|line| line.parse().ok()).collect()
    }

    fn remote_list(&self) -> PathBuf {
        self.state_folder().join("runs-on-server")
    }

    fn lock(&self) -> PathBuf {
        self.folder.join("evolve.lock")
    }
}

//! What must never be in a harness or among an agent's files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::harness::{Harness, is_script};
use evolve_domain::settings::Settings;

use super::support::holds_packages;
use super::{Config, Project};
use crate::report;

/// A shorter value is a stand-in such as `none`, and may be anywhere.
const SHORTEST_KEY: usize = 16;

/// Beside evolve.toml, this and its namesakes hold the labelled outputs of `checks`.
pub const ANCHORS: &str = "anchors";

impl Project {
    /// Whether a command that is not told of this file would put it in a harness or among an
    /// agent's files. It need not exist yet.
    pub fn exposes(&self, config: &Config, file: &Path) -> bool {
        let private = Private::of(self, config);
        let roots = [Some(config.real_folder.clone()), fs::canonicalize(&config.harness).ok()];
        let is_gathered = |path: &PathBuf| {
            let is_root =
                |it: &Path| fs::canonicalize(it).is_ok_and(|it| roots.contains(&Some(it)));
            let mut way = path.ancestors().take_while(|it| !it.ends_with(".."));
            way.find(|it| is_root(it) || private.covers(it)).is_some_and(is_root)
        };
        // Links are followed when files are gathered, so the path as it was written counts too.
        real_place(file).iter().chain(&std::path::absolute(file).ok()).any(is_gathered)
    }
}

/// The real path that a file has, or will have once it is made.
pub fn real_place(file: &Path) -> Option<PathBuf> {
    let in_its_folder = || {
        let folder = fs::canonicalize(Path::new(".").join(file.parent()?)).ok()?;
        Some(folder.join(file.file_name()?))
    };
    fs::canonicalize(file).ok().or_else(in_its_folder)
}

pub struct Private {
    /// The real paths of the tasks, the settings and the state.
    records: BTreeSet<PathBuf>,
    /// Files whose namesakes are private too.
    with_answers: Vec<PathBuf>,
    /// What scores and what proposes.
    code: Vec<PathBuf>,
}

impl Private {
    pub fn of(project: &Project, config: &Config) -> Self {
        let real = |paths: Vec<PathBuf>| {
            paths.iter().filter_map(|path| fs::canonicalize(path).ok()).collect::<Vec<_>>()
        };
        let task_files = config.tasks.files().into_iter().chain(config.tasks.feedback());
        let task_files = real(task_files.map(|file| project.folder.join(file)).collect());
        let settings = &config.settings;
        let runner = settings.runner.as_ref().map(|runner| &runner.command);
        let commands =
            [settings.scorer.command.as_ref(), settings.proposer.command.as_ref(), runner];
        let code = commands.into_iter().flatten().flat_map(|words| {
            let modules = words
                .windows(2)
                .filter(|pair| pair[0] == "-m")
                .map(|pair| config.real_folder.join(pair[1].replace('.', "/") + ".py"));
            words.iter().map(PathBuf::from).chain(modules)
        });
        // What a scorer is pointed to is likely to hold answers.
        let named = settings
            .scorer
            .command
            .iter()
            .flatten()
            .skip(1)
            .filter_map(|word| word.rsplit('=').next());
        let harness = fs::canonicalize(&config.harness).unwrap_or_default();
        // A linked folder is shared with the scorer, and is no secret of its.
        let linked = settings.agent.linked();
        let granted = settings.scorer.read.iter().filter(|path| !linked.contains(path)).cloned();
        let material =
            real(named.map(|name| config.real_folder.join(name)).chain(granted).collect());
        let material = material.into_iter().filter(|path| {
            let evolves = path.starts_with(&harness) && harness != config.real_folder;
            !(evolves || harness.starts_with(path))
        });
        let checks = settings.scorer.checks.as_ref().map(|path| config.real_folder.join(path));
        let code = code.chain(checks).chain(material).filter(|path| {
            path.starts_with(&config.real_folder) && !path.ancestors().any(holds_packages)
        });
        let records = real(vec![project.config.clone(), project.lock(), project.state_folder()]);
        Self {
            records: records.into_iter().chain(task_files.clone()).collect(),
            with_answers: [task_files, vec![config.real_folder.join(ANCHORS)]].concat(),
            code: real(code.collect()),
        }
    }

    /// Adds the files that tasks name: one task's are no business of another's agent.
    pub fn hide(&mut self, files: &[PathBuf]) {
        self.records.extend(files.iter().filter_map(|path| fs::canonicalize(path).ok()));
    }

    /// Output folders, installed packages and a skill's evals are left out too, wherever they are.
    pub fn covers(&self, path: &Path) -> bool {
        let real = fs::canonicalize(path).unwrap_or_default();
        self.records.contains(&real)
            || self.code.contains(&real)
            || self.with_answers.iter().any(|file| is_namesake(&real, file))
            || path.ends_with("evals") && path.with_file_name("SKILL.md").is_file()
            || report::is_output_folder(path)
            || holds_packages(path)
    }

    /// Refuses grants under which confined code could read what it must not, and a host that cannot confine it.
    pub fn check_grants(&self, settings: &Settings, agent_runs_code: bool) -> Result<(), Problem> {
        let agent = settings
            .agent
            .command()
            .or_else(|| agent_runs_code.then(|| settings.agent.confine(Vec::new())));
        let records = Vec::from_iter(self.records.clone());
        let from_agent = [records.clone(), self.code.clone()].concat();
        let commands = [
            ("[agent]", agent, &from_agent),
            ("[scorer]", settings.scorer.command(), &records),
            ("[proposer]", settings.proposer.command(), &records),
        ];
        commands.into_iter().try_for_each(|(table, command, hidden)| {
            command
                .iter()
                .try_for_each(|command| evolve_sandbox::check_confinement(command, hidden))
                .map_err(|problem| problem.at(table))
        })
    }
}

/// Beside tasks.csv, tasks.xlsx and tasks.csv.bak are likely to hold the answers too.
pub fn is_namesake(path: &Path, task_file: &Path) -> bool {
    let name = path.to_string_lossy();
    let is_prose_or_code = is_script(&name) || name.ends_with(".md");
    path.parent() == task_file.parent()
        && path.file_prefix() == task_file.file_prefix()
        && path.is_file()
        && !is_prose_or_code
}

/// These files are stored with the run and shown to models, so none may hold a key that we know.
pub fn check_for_keys(files: &Harness, settings: &Settings) -> Result<(), Problem> {
    let named = settings
        .models
        .values()
        .flat_map(|model| model.api_key_env.iter().chain(model.headers_env.values()));
    let named: Vec<_> = named.collect();
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    for (name, key) in variables.filter(|(name, key)| {
        key.len() >= SHORTEST_KEY && (name.ends_with("_API_KEY") || named.contains(&name))
    }) {
        if let Some((path, _)) = files
            .files()
            .iter()
            .find(|(_, file)| file.text().is_some_and(|text| text.contains(&key)))
        {
            return Err(Problem::new(
                format!("{path} holds the value of {name}"),
                "keep the key in the environment or in .env alone",
            ));
        }
    }
    Ok(())
}

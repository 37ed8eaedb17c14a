//! What must never be in a harness or among an agent's files.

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

/// The tasks, the settings, the state, and the code that scores or proposes.
pub struct Private {
    /// Real paths.
    pub paths: Vec<PathBuf>,
    task_files: Vec<PathBuf>,
}

impl Private {
    pub fn of(project: &Project, config: &Config) -> Self {
        let task_files: Vec<_> =
            config.tasks.files().into_iter().map(|file| project.folder.join(file)).collect();
        let commands = [&config.settings.scorer.command, &config.settings.proposer.command]
            .into_iter()
            .flatten();
        let code = commands.flat_map(|words| {
            let modules = words
                .windows(2)
                .filter(|pair| pair[0] == "-m")
                .map(|pair| config.real_folder.join(pair[1].replace('.', "/") + ".py"));
            words.iter().map(PathBuf::from).chain(modules)
        });
        let code = code.filter(|path| {
            path.starts_with(&config.real_folder) && !path.ancestors().any(holds_packages)
        });
        let paths = task_files.iter().cloned().chain(code).chain([
            project.config.clone(),
            project.lock(),
            project.state_folder(),
        ]);
        Self {
            paths: paths.filter_map(|path| fs::canonicalize(path).ok()).collect(),
            task_files: task_files.iter().filter_map(|path| fs::canonicalize(path).ok()).collect(),
        }
    }

    /// Output folders and installed packages are left out too, wherever they are.
    pub fn covers(&self, path: &Path) -> bool {
        let real = fs::canonicalize(path).unwrap_or_default();
        self.paths.contains(&real)
            || self.task_files.iter().any(|file| is_namesake(&real, file))
            || report::is_output_folder(path)
            || holds_packages(path)
    }
}

/// Beside tasks.csv, tasks.xlsx and tasks.csv.bak are likely to hold the answers too.
fn is_namesake(path: &Path, task_file: &Path) -> bool {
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

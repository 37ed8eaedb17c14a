//! evolve.toml. Its paths are relative to the file, and are made absolute here.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use evolve_domain::Problem;
use evolve_domain::harness::is_script;
use evolve_domain::id::Digest;
use evolve_domain::settings::{
    AgentSettings, Budget, ModelSettings, ProposerSettings, ScorerSettings, SearchSettings,
    Settings, parse_toml,
};
use evolve_files::failed;
use evolve_tasks::TaskSettings;
use serde::Deserialize;

const LARGEST_FILE: u64 = 1 << 20;

/// In a command's arguments, these name what is laid out for a proposer, not the project's files.
const PROPOSERS_OWN: [&str; 4] = ["harness", "evidence", "history", "README.md"];

pub struct Config {
    pub real_folder: PathBuf,
    pub harness: PathBuf,
    pub tasks: TaskSettings,
    pub settings: Settings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    harness: Option<PathBuf>,
    tasks: TaskSettings,
    #[serde(default)]
    models: BTreeMap<String, ModelSettings>,
    agent: Option<AgentSettings>,
    #[serde(default)]
    scorer: ScorerSettings,
    #[serde(default)]
    proposer: ProposerSettings,
    #[serde(default)]
    search: SearchSettings,
    #[serde(default)]
    budget: Budget,
}

impl Config {
    pub fn read(path: &Path, folder: &Path) -> Result<Self, Problem> {
        let name = path.display().to_string();
        let Written { harness, tasks, models, agent, scorer, proposer, search, budget } =
            parse_toml(&name, &read_text(path)?)?;
        let mut settings = Settings { models, agent, scorer, proposer, search, budget };
        settings.check().map_err(|problem| problem.at(&name))?;
        let real_folder = fs::canonicalize(folder.join(".")).map_err(failed("find", folder))?;
        anchor(&mut settings, &real_folder).map_err(|problem| problem.at(&name))?;
        let harness = folder.join(harness.unwrap_or("harness".into()));
        if let Some(agent) = &mut settings.agent {
            super::support::anchor(agent, &real_folder, &harness);
        }
        Ok(Self { real_folder, harness, tasks, settings })
    }
}

fn read_text(path: &Path) -> Result<String, Problem> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Problem::new(
            format!("there is no {}", path.display()),
            "name evolve.toml or its folder; the README shows what to put in one",
        ),
        io::ErrorKind::InvalidData => {
            Problem::new(format!("{} is not UTF-8 text", path.display()), "save it as UTF-8")
        }
        _ => failed("read", path)(error),
    };
    let file = fs::File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > LARGEST_FILE {
        return Err(Problem::new(
            format!("{} is larger than 1 MiB", path.display()),
            "name evolve.toml, not the tasks",
        ));
    }
    let mut text = String::new();
    DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(file)
        .read_to_string(&mut text)
        .map_err(unreadable)?;
    Ok(text)
}

fn anchor(settings: &mut Settings, folder: &Path) -> Result<(), Problem> {
    if let Some(command) = &mut settings.scorer.command {
        anchor_command(command, folder, &[]).map_err(|problem| problem.at("[scorer]"))?;
        settings.scorer.folder = Some(folder.to_owned());
    }
    if let Some(command) = &mut settings.proposer.command {
        anchor_command(command, folder, &PROPOSERS_OWN)
            .map_err(|problem| problem.at("[proposer]"))?;
    }
    for (name, model) in &mut settings.models {
        let command = model.command.as_deref_mut().unwrap_or_default();
        let mut sources = anchor_command(command, folder, &[])
            .map_err(|problem| problem.at(format!("[models.{name}]")))?;
        if let Some(local) = model.local.as_mut().filter(|local| folder.join(local).is_dir()) {
            sources.push(folder.join(&local));
            *local = folder.join(&local).display().to_string();
        }
        if !sources.is_empty() {
            model.revision = Some(Digest::of(&(&model.revision, stamps(&sources))).to_string());
        }
    }
    Ok(())
}

/// A command may start in a fresh folder, so words that name the project's files become their full
/// paths. Returns those.
fn anchor_command(
    words: &mut [String],
    folder: &Path,
    laid_out: &[&str],
) -> Result<Vec<PathBuf>, Problem> {
    let mut files = Vec::new();
    let mut follows_an_option = false;
    for (index, word) in words.iter_mut().enumerate() {
        let path = folder.join(word.trim_start_matches("./"));
        let is_laid_out = laid_out.iter().any(|name| path.starts_with(folder.join(name)));
        let is_script = is_script(word) && !word.contains([' ', '=']) && !follows_an_option;
        follows_an_option = word.starts_with('-');
        if index == 0 && !word.contains('/') || index > 0 && is_laid_out {
            continue;
        }
        if index == 0 || path.is_file() {
            *word = path.display().to_string();
            files.push(path);
        } else if is_script {
            return Err(Problem::new(
                format!("there is no script {word}"),
                "give its path from the folder of evolve.toml",
            ));
        }
    }
    Ok(files)
}

/// Each file's size and time of change, so that an edited model is not answered from the old one's
/// rollouts.
fn stamps(sources: &[PathBuf]) -> Vec<(u64, Option<std::time::SystemTime>)> {
    let entries = sources
        .iter()
        .flat_map(|source| walkdir::WalkDir::new(source).max_depth(1).sort_by_file_name());
    let files = entries
        .filter_map(|entry| fs::metadata(entry.ok()?.path()).ok())
        .filter(fs::Metadata::is_file);
    files.map(|file| (file.len(), file.modified().ok())).collect()
}

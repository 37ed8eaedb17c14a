//! evolve.toml. Its paths are relative to the file, and are made absolute here.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use evolve_domain::Problem;
use evolve_domain::id::Digest;
use evolve_domain::settings::{
    Budget, ModelSettings, ProposerSettings, ScorerSettings, SearchSettings, Settings, parse_toml,
};
use evolve_files::failed;
use evolve_tasks::TaskSettings;
use serde::Deserialize;

const LARGEST_FILE: u64 = 1 << 20;

pub struct Config {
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
        let Written { harness, tasks, models, scorer, proposer, search, budget } =
            parse_toml(&name, &read_text(path)?)?;
        let mut settings = Settings { models, scorer, proposer, search, budget };
        settings.check().map_err(|problem| problem.at(&name))?;
        anchor(&mut settings, &fs::canonicalize(folder.join(".")).map_err(failed("find", folder))?);
        Ok(Self { harness: folder.join(harness.unwrap_or("harness".into())), tasks, settings })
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

fn anchor(settings: &mut Settings, folder: &Path) {
    let scorer = &mut settings.scorer;
    if let Some(command) = &mut scorer.command {
        // It starts in the project's folder, so its arguments need no help.
        anchor_command(&mut command[..1], folder);
        scorer.folder = Some(folder.to_owned());
    }
    if let Some(command) = &mut settings.proposer.command {
        anchor_command(command, folder);
    }
    for model in settings.models.values_mut() {
        let mut sources = model
            .command
            .as_mut()
            .map(|command| anchor_command(command, folder))
            .unwrap_or_default();
        if let Some(local) = model.local.as_mut().filter(|local| folder.join(local).is_dir()) {
            sources.push(folder.join(&local));
            *local = folder.join(&local).display().to_string();
        }
        if !sources.is_empty() {
            model.revision = Some(Digest::of(&(&model.revision, stamps(&sources))).to_string());
        }
    }
}

/// A command starts in a fresh folder, so words that name the project's files become their full
/// paths. Returns those.
fn anchor_command(words: &mut [String], folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for (index, word) in words.iter_mut().enumerate() {
        let path = folder.join(word.trim_start_matches("./"));
        // These name the proposer's own copies, never the project's.
        let is_laid_out = ["harness", "evidence", "history", "README.md"]
            .iter()
            .any(|name| path.starts_with(folder.join(name)));
        if if index == 0 { word.contains('/') } else { path.is_file() && !is_laid_out } {
            *word = path.display().to_string();
            files.push(path);
        }
    }
    files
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

//! Paths in evolve.toml are relative to the file, and commands start elsewhere. This makes them whole.

use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::harness::{FilePath, is_script};
use evolve_domain::id::Digest;
use evolve_domain::settings::{AgentSettings, Settings};

use super::support::holds_packages;

/// In a command's arguments, these name what is laid out for a proposer, not the project's files.
const PROPOSERS_OWN: [&str; 4] = ["harness", "evidence", "history", "README.md"];

/// `folder` is the project's real path.
pub fn anchor(settings: &mut Settings, folder: &Path, harness: &Path) -> Result<(), Problem> {
    anchor_agent(&mut settings.agent, folder, harness);
    let project = Anchor { folder, linked: settings.agent.linked() };
    if let Some(argv) = &mut settings.agent.command {
        // The other words must find the candidate's files, never the project's.
        project.activate(&mut argv[0]);
    }

    let scorer = &mut settings.scorer;
    if let Some(argv) = &mut scorer.command {
        let own = project.command(argv, &[]).map_err(|problem| problem.at("[scorer]"))?;
        scorer.read = [project.whole(&scorer.read), own, project.linked.clone()].concat();
        scorer.folder = Some(folder.to_owned());
    }
    let proposer = &mut settings.proposer;
    if let Some(argv) = &mut proposer.command {
        let own =
            project.command(argv, &PROPOSERS_OWN).map_err(|problem| problem.at("[proposer]"))?;
        proposer.read = [project.whole(&proposer.read), own].concat();
    }
    if let Some(runner) = &mut settings.runner {
        // It starts in a copy of the project, and its tool may want the paths of its arguments as they are.
        let started_by = runner.command.len().min(2);
        project
            .command(&mut runner.command[..started_by], &[])
            .map_err(|problem| problem.at("[runner]"))?;
        runner.folder = folder.to_owned();
    }
    for (name, model) in &mut settings.models {
        let argv = model.command.as_deref_mut().unwrap_or_default();
        let mut sources =
            project.command(argv, &[]).map_err(|problem| problem.at(format!("[models.{name}]")))?;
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

fn anchor_agent(agent: &mut AgentSettings, project: &Path, harness: &Path) {
    let name_of = |path: &Path| {
        FilePath::try_from(path.strip_prefix(project).ok()?.to_str()?.to_owned()).ok()
    };
    agent.harness_path = fs::canonicalize(harness.parent().unwrap_or(harness).join("."))
        .ok()
        .filter(|_| fs::canonicalize(harness).ok().as_deref() != Some(project))
        .and_then(|parent| name_of(&parent.join(harness.file_name()?)));
    let entries = fs::read_dir(project).into_iter().flatten().flatten().map(|entry| entry.path());
    agent
        .link
        .extend(entries.filter(|path| holds_packages(path)).filter_map(|path| name_of(&path)));
    agent.link.sort();
    agent.link.dedup();
    agent.project = (!agent.link.is_empty()).then(|| project.to_owned());
    for path in &mut agent.read {
        *path = project.join(&path);
    }
}

struct Anchor<'a> {
    folder: &'a Path,
    linked: Vec<PathBuf>,
}

impl Anchor<'_> {
    fn whole(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.folder.join(path)).collect()
    }

    /// Finds the program as if the project's virtual environment were active.
    fn activate(&self, program: &mut String) {
        let installed = match program.contains('/') {
            true => Some(self.folder.join(program.trim_start_matches("./")))
                .filter(|path| self.linked.iter().any(|link| path.starts_with(link))),
            false => self
                .linked
                .iter()
                .map(|link| link.join("bin").join(&program))
                .find(|path| path.is_file()),
        };
        if let Some(path) = installed {
            *program = path.display().to_string();
        }
    }

    /// Words that name the project's files become their full paths. Returns those.
    fn command(&self, words: &mut [String], laid_out: &[&str]) -> Result<Vec<PathBuf>, Problem> {
        let mut files = Vec::new();
        let mut follows_an_option = false;
        for (index, word) in words.iter_mut().enumerate() {
            let path = self.folder.join(word.trim_start_matches("./"));
            let is_laid_out = laid_out.iter().any(|name| path.starts_with(self.folder.join(name)));
            let is_script = is_script(word) && !word.contains([' ', '=']) && !follows_an_option;
            follows_an_option = word.starts_with('-');
            if index == 0 && !word.contains('/') {
                self.activate(word);
            } else if index > 0 && is_laid_out {
                continue;
            } else if index == 0 || path.is_file() {
                *word = path.display().to_string();
                files.extend(path.is_file().then_some(path));
            } else if is_script {
                return Err(Problem::new(
                    format!("there is no script {word}"),
                    "give its path from the folder of evolve.toml",
                ));
            }
        }
        Ok(files)
    }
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

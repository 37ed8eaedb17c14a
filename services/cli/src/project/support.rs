//! What a command agent finds around its harness: the project's folder, less all that it must not see.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::harness::{FilePath, Harness, is_script};
use evolve_domain::settings::AgentSettings;
use evolve_files::{Links, read_harness};

/// A virtual environment or `node_modules`.
pub fn holds_packages(path: &Path) -> bool {
    path.ends_with("node_modules") || path.join("pyvenv.cfg").is_file()
}

/// Fills in what follows from the project's layout. `project` is a real path. Only the interpreter
/// becomes a full path: the other words must find the candidate's files, never the project's.
pub fn anchor(agent: &mut AgentSettings, project: &Path, harness: &Path) {
    let name_of = |path: &Path| {
        FilePath::try_from(path.strip_prefix(project).ok()?.to_str()?.to_owned()).ok()
    };
    agent.harness_path = fs::canonicalize(harness.parent().unwrap_or(harness).join("."))
        .ok()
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

    // As if the project's virtual environment were active.
    let (linked, program) = (agent.linked(), &mut agent.command[0]);
    let installed = match program.contains('/') {
        true => Some(project.join(program.trim_start_matches("./")))
            .filter(|path| linked.iter().any(|link| path.starts_with(link))),
        false => {
            linked.iter().map(|link| link.join("bin").join(&program)).find(|path| path.is_file())
        }
    };
    if let Some(path) = installed {
        *program = path.display().to_string();
    }
}

/// `project` and `harness` are real paths.
pub fn snapshot(
    project: &Path,
    harness: &Path,
    is_private: impl Fn(&Path) -> bool,
    agent: &AgentSettings,
) -> Result<Harness, Problem> {
    let (linked, link_to_harness) = (agent.linked(), OnceCell::<PathBuf>::new());
    let is_left_out = |path: &Path| {
        let real = fs::canonicalize(path).unwrap_or_default();
        let is_the_harness =
            agent.harness_path.as_ref().is_some_and(|name| path == project.join(name.as_str()));
        if real.starts_with(harness) && !path.starts_with(harness) && !is_the_harness {
            link_to_harness.get_or_init(|| path.to_owned());
        }
        real.starts_with(harness) || linked.iter().any(|link| link == path) || is_private(path)
    };
    let support = read_harness(project, Links::Follow, is_left_out).map_err(|problem| {
        let hint = "the agent gets a copy of evolve.toml's folder: list large folders in `link` under [agent], or move them out";
        Problem::new(problem.message, hint).at("its support files")
    })?;
    match link_to_harness.get() {
        None => Ok(support),
        Some(link) => Err(Problem::new(
            format!(
                "{} is a link to the original harness, so no patch would reach the agent through it",
                link.display()
            ),
            "remove the link, and have the agent read the harness's own path",
        )),
    }
}

/// Refuses a command that names a script which will not be there, or goes around the copies.
pub fn check_command(
    agent: &AgentSettings,
    project: &Path,
    harness: &Harness,
    support: &Harness,
) -> Result<(), Problem> {
    let linked = agent.linked();
    for word in &agent.command {
        let name = word.rsplit('=').next().unwrap_or(word).trim_start_matches("./");
        let path = project.join(name);
        let in_harness =
            agent.harness_path.as_ref().and_then(|folder| name.strip_prefix(&format!("{folder}/")));
        let is_copied = harness.files().contains_key(in_harness.unwrap_or(name))
            || support.files().contains_key(name);
        let is_ours =
            path.starts_with(project) && !linked.iter().any(|link| path.starts_with(link));
        let is_missing = is_script(name) && !word.contains([' ', '=']) && !is_copied;
        if is_ours && (Path::new(name).is_absolute() || is_missing) {
            return Err(Problem::new(
                format!("the agent's folder will have no {name}"),
                "the agent runs in a copy of the project: give the path from the folder of evolve.toml",
            ));
        }
    }
    Ok(())
}

//! What an agent finds around its harness: the project's folder, less all that it must not see.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::harness::{Harness, is_script};
use evolve_domain::settings::{AgentSettings, ScopeMatcher};
pub use evolve_files::holds_packages;
use evolve_files::{Links, read_harness};

/// `project` and `harness` are real paths. The files there that `scope` leaves out are support files too.
pub fn snapshot(
    project: &Path,
    harness: &Path,
    scope: &ScopeMatcher,
    is_private: impl Fn(&Path) -> bool,
    agent: &AgentSettings,
) -> Result<Harness, Problem> {
    let (linked, link_to_harness) = (agent.linked(), OnceCell::<PathBuf>::new());
    let own_name = agent.harness_path.as_ref().map(|name| project.join(name.as_str()));
    let is_left_out = |path: &Path| {
        let real = fs::canonicalize(path).unwrap_or_default();
        let evolves =
            real.is_file() && real.strip_prefix(harness).is_ok_and(|name| scope.covers(name));
        let is_in_place =
            path.starts_with(harness) || own_name.as_ref().is_some_and(|own| path.starts_with(own));
        if evolves && !is_in_place {
            link_to_harness.get_or_init(|| path.to_owned());
        }
        evolves || linked.iter().any(|link| link == path) || is_private(path)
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
    for word in agent.command.iter().flatten() {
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

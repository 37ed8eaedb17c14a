//! A command agent's support files: the project's folder, less all that the agent must not see.

use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::harness::Harness;
use evolve_files::{Links, read_harness};

/// Beyond what no harness holds.
const SECRET_NAMES: [&str; 7] =
    [".aws", ".envrc", ".netrc", ".npmrc", ".pypirc", ".ssh", "secrets.toml"];
const SECRET_KINDS: [&str; 3] = ["key", "p12", "pem"];

/// A virtual environment or `node_modules`.
pub fn holds_packages(path: &Path) -> bool {
    path.ends_with("node_modules") || path.join("pyvenv.cfg").is_file()
}

pub fn package_folders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<_> = entries.filter(|path| holds_packages(path)).collect();
    found.sort();
    found
}

pub fn snapshot(folder: &Path, is_left_out: impl Fn(&Path) -> bool) -> Result<Harness, Problem> {
    let is_secret = |path: &Path| {
        SECRET_NAMES.iter().any(|name| path.ends_with(name))
            || path
                .extension()
                .is_some_and(|kind| SECRET_KINDS.iter().any(|secret| kind == *secret))
    };
    read_harness(folder, Links::Follow, |path| is_secret(path) || is_left_out(path)).map_err(|problem| {
        let hint = "the agent gets a copy of evolve.toml's folder: list large folders in `link` under [agent], or move them out";
        Problem::new(problem.message, hint).at("the agent's support files")
    })
}

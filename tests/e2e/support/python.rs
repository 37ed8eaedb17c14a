//! Third-party Python packages, for the slow suites.

use std::path::{Path, PathBuf};
use std::process::Command;

/// A virtual environment with `packages`, which is kept for the next time.
pub fn venv(name: &str, packages: &[&str]) -> PathBuf {
    kept(name, packages, |folder| run(Command::new("python3").args(["-m", "venv"]).arg(folder)))
}

/// The same around `programs` from conda-forge, which name a Python. It needs micromamba.
pub fn conda(name: &str, programs: &[&str], packages: &[&str]) -> PathBuf {
    let create = ["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"];
    kept(name, packages, |folder| {
        run(Command::new("micromamba").args(create).arg(folder).args(programs))
    })
}

fn kept(name: &str, packages: &[&str], create: impl Fn(&Path)) -> PathBuf {
    let folder = std::env::home_dir().unwrap().join(".cache/harness-evolve-tests").join(name);
    let (stamp, wanted) = (folder.join("installed"), packages.join(" "));
    if std::fs::read_to_string(&stamp).ok().as_ref() != Some(&wanted) {
        create(&folder);
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages));
        std::fs::write(stamp, wanted).unwrap();
    }
    folder
}

#[track_caller]
fn run(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?}");
}

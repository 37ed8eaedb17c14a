//! Third-party Python packages, for the slow suites.

use std::path::PathBuf;
use std::process::Command;

/// A virtual environment with `packages`, which is kept for the next time.
pub fn venv(name: &str, packages: &[&str]) -> PathBuf {
    let folder = std::env::home_dir().unwrap().join(".cache/harness-evolve-tests").join(name);
    let (stamp, wanted) = (folder.join("installed"), packages.join(" "));
    if std::fs::read_to_string(&stamp).ok().as_ref() != Some(&wanted) {
        let run =
            |command: &mut Command| assert!(command.status().unwrap().success(), "{command:?}");
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder));
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages));
        std::fs::write(stamp, wanted).unwrap();
    }
    folder
}

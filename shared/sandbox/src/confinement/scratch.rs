//! The home and temporary folders of one command.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, io};

use evolve_domain::Problem;

/// These tools cope with any depth, and follow no links. A process that has just been killed may
/// still finish one write, hence the repeats.
const REMOVE: &str = r#"for _ in 1 2 3; do chmod -R u+rwx "$0"; rm -rf "$0" && break; done"#;

/// Dropping it removes both folders.
pub struct Scratch {
    root: PathBuf,
}

impl Scratch {
    pub fn create() -> Result<Self, Problem> {
        let create = || -> io::Result<Self> {
            let root = tempfile::Builder::new()
                .prefix("evolve-sandbox-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir()?;
            let scratch = Self { root: root.keep() };
            fs::create_dir(scratch.home())?;
            fs::create_dir(scratch.temporary())?;
            Ok(scratch)
        };
        create().map_err(|error| {
            Problem::new(
                format!("cannot make a folder in {}: {error}", env::temp_dir().display()),
                "free some space there, or set TMPDIR to a folder that you can write to",
            )
        })
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn temporary(&self) -> PathBuf {
        self.root.join("tmp")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Most commands leave both empty.
        if [&self.home(), &self.temporary(), &self.root]
            .into_iter()
            .try_for_each(fs::remove_dir)
            .is_err()
        {
            let mut remove = Command::new("/bin/sh");
            remove.args(["-c", REMOVE]).arg(&self.root).stderr(Stdio::null()).status().ok();
        }
    }
}

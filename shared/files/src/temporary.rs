//! A folder for untrusted code to write in.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use evolve_domain::Problem;

/// These tools cope with any depth, and follow no links. A process that has just been killed may
/// still finish one write, hence the repeats.
const REMOVE: &str = r#"for _ in 1 2 3; do chmod -R u+rwx "$0"; rm -rf "$0" && break; done"#;

/// Dropping it removes it, whatever was left there.
pub struct TemporaryFolder(PathBuf);

impl TemporaryFolder {
    pub fn create() -> Result<Self, Problem> {
        let mut builder = tempfile::Builder::new();
        let made = builder.prefix("evolve-").permissions(Permissions::from_mode(0o700)).tempdir();
        made.map(|folder| Self(folder.keep())).map_err(|error| {
            Problem::new(
                format!("cannot make a folder in {}: {error}", std::env::temp_dir().display()),
                "free some space there, or set TMPDIR to a folder that you can write to",
            )
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for TemporaryFolder {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        // The quick way recurses, so a tree of any depth could overflow the stack.
        const PLAIN_DEPTH: usize = 32;
        let mut entries = walkdir::WalkDir::new(&self.0).max_depth(PLAIN_DEPTH).into_iter();
        let is_plain = entries.all(|entry| entry.is_ok_and(|entry| entry.depth() < PLAIN_DEPTH));
        if !is_plain || fs::remove_dir_all(&self.0).is_err() {
            let mut remove = Command::new("/bin/sh");
            remove.args(["-c", REMOVE]).arg(&self.0).stderr(Stdio::null()).status().ok();
        }
    }
}

//! A throwaway copy of a project, with another harness in place of its own.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::harness::{Harness, is_left_out};
use evolve_domain::settings::HarnessPlace;

use crate::{failed, holds_packages, write_file};

/// What lies past these limits is linked, so that a large project costs a rollout little.
const MOST_ENTRIES: usize = 2_000;
const MOST_BYTES: u64 = 64 << 20;
const LARGEST_FILE: u64 = 1 << 20;
const LEFT_OUT: [&str; 3] = [".git", ".harness-evolve", "__pycache__"];

/// Code is copied and not linked, because it may look for its neighbours beside its real path.
/// `project` is a real path, and `copy` does not exist yet.
pub fn copy_project(project: &Path, copy: &Path) -> Result<(), Problem> {
    // Were the whole copy a link, the new harness would be written into the project.
    fs::read_dir(project).map_err(failed("read", project))?;
    let (mut entries, mut bytes) = (0, 0);
    // Breadth first, so that one deep folder does not use up the limits.
    let mut folders = VecDeque::from([PathBuf::new()]);
    while let Some(folder) = folders.pop_front() {
        let (from, to) = (project.join(&folder), copy.join(&folder));
        let listed = fs::read_dir(&from).map(|list| list.flatten().collect::<Vec<_>>());
        let fits = |list: &Vec<_>| entries == 0 || entries + list.len() <= MOST_ENTRIES;
        let Some(listed) = listed.ok().filter(fits) else {
            symlink(&from, &to).map_err(failed("link", &from))?;
            continue;
        };
        entries += listed.len();
        fs::create_dir(&to).map_err(failed("create", &to))?;
        for entry in listed {
            let (name, from) = (entry.file_name(), entry.path());
            let Ok(facts) = entry.metadata() else { continue };
            let (to, is_small) =
                (to.join(&name), facts.len() <= LARGEST_FILE.min(MOST_BYTES - bytes));
            // Secrets stay where they are.
            let is_linked = holds_packages(&from) || is_left_out(&name.to_string_lossy());
            if LEFT_OUT.iter().any(|left_out| name == *left_out) || copy.starts_with(&from) {
                continue;
            } else if facts.is_dir() && !is_linked {
                folders.push_back(folder.join(name));
            } else if facts.is_file() && is_small && !is_linked && fs::copy(&from, &to).is_ok() {
                bytes += facts.len();
            } else {
                // A link into the project leads into the copy, and so to the new harness.
                let real = fs::canonicalize(&from).ok().filter(|real| *real != from);
                let inside =
                    real.and_then(|real| Some(copy.join(real.strip_prefix(project).ok()?)));
                symlink(inside.as_ref().unwrap_or(&from), to).map_err(failed("link", &from))?;
            }
        }
    }
    Ok(())
}

/// Takes the original harness out of a copy, and puts `harness` there.
pub fn replace_harness(
    copy: &Path,
    place: &HarnessPlace,
    harness: &Harness,
) -> Result<(), Problem> {
    for name in place.files.iter().chain(harness.files().keys()) {
        let file = place.folder.join(name.as_str());
        clear(copy, &file).map_err(failed("replace", &file))?;
    }
    let folder = copy.join(&place.folder);
    harness
        .files()
        .iter()
        .try_for_each(|(name, file)| write_file(&folder.join(name.as_str()), file))
}

/// Removes `file`, and every link on the way to it, so that no write reaches the project.
fn clear(copy: &Path, file: &Path) -> io::Result<()> {
    let mut path = copy.to_owned();
    for part in file {
        if path.is_symlink() && path.is_dir() {
            let real = fs::canonicalize(&path)?;
            fs::remove_file(&path)?;
            fs::create_dir(&path)?;
            for entry in fs::read_dir(real)?.flatten() {
                symlink(entry.path(), path.join(entry.file_name()))?;
            }
        }
        path.push(part);
    }
    match fs::symlink_metadata(&path) {
        Ok(facts) if facts.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

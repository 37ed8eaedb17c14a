//! A harness with one of its parts left out, or left in alone.

use crate::harness::{FilePath, Harness};
use crate::patch;

/// The files that `full` adds, changes or removes.
pub fn changed_files(base: &Harness, full: &Harness) -> Vec<FilePath> {
    patch::changes(base, full).into_iter().map(|change| change.path.clone()).collect()
}

/// `full`, with that file as `base` has it or lacks it. `None` if that is no harness, as when the
/// file would also be a folder.
pub fn without_file(base: &Harness, full: &Harness, path: &FilePath) -> Option<Harness> {
    let mut files = full.files().clone();
    files.remove(path);
    files.extend(base.files().get(path).map(|file| (path.clone(), file.clone())));
    Harness::new(files).ok()
}

/// `base`, with that file as `full` has it or lacks it.
pub fn only_file(base: &Harness, full: &Harness, path: &FilePath) -> Option<Harness> {
    without_file(full, base, path)
}

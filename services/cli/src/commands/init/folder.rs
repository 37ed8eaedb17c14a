//! The files of the folder that `init` looks at. Names are relative to it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::harness::is_left_out;
use evolve_domain::text;
use evolve_files::failed;
use ignore::WalkBuilder;

use crate::project::holds_packages;
use crate::report::is_output_folder;

const DEEPEST: usize = 5;
const MOST_ENTRIES: usize = 10_000;
const LARGEST_TEXT: u64 = 1 << 20;

pub struct Folder {
    /// Its real path.
    pub root: PathBuf,
    /// The nearest first, and those that git ignores last: data often is, but so are build products.
    files: Vec<String>,
}

impl Folder {
    pub fn walk(path: &Path) -> Result<Self, Problem> {
        if !path.is_dir() {
            let message = format!("there is no folder `{}`", path.display());
            return Err(Problem::new(
                message,
                "name the folder that holds the agent and its tasks",
            ));
        }
        let root = fs::canonicalize(path).map_err(failed("find", path))?;
        let mut seen = HashSet::new();
        let found = [true, false].into_iter().flat_map(|heeds_git| nearest_files(&root, heeds_git));
        let files = found.filter(|name| seen.insert(name.clone())).collect();
        Ok(Self { root, files })
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.root.join(name).is_file()
    }

    pub fn has_folder(&self, name: &str) -> bool {
        self.root.join(name).is_dir()
    }

    pub fn size(&self, name: &str) -> u64 {
        fs::metadata(self.root.join(name)).map_or(0, |metadata| metadata.len())
    }

    /// `None` for what is missing, large or not text.
    pub fn text(&self, name: &str) -> Option<String> {
        let is_small_file = self.has(name) && self.size(name) <= LARGEST_TEXT;
        is_small_file.then(|| fs::read_to_string(self.root.join(name)).ok())?
    }

    /// How evolve.toml names a path that was given to `flag`, from here or from the project.
    pub fn name_of(&self, path: &Path, flag: &str) -> Result<String, Problem> {
        let found = [self.root.join(path), path.to_owned()].into_iter().find(|path| path.exists());
        // A file that is a link keeps its own name.
        let real = found.and_then(|path| match path.is_dir() {
            true => fs::canonicalize(path).ok(),
            false => {
                let path = std::path::absolute(path).ok()?;
                Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
            }
        });
        let real = real.ok_or_else(|| {
            Problem::new(format!("there is no {}", path.display()), format!("correct {flag}"))
        })?;
        let name = real.strip_prefix(&self.root).unwrap_or(&real).display().to_string();
        Ok(if name.is_empty() { ".".to_owned() } else { name })
    }
}

/// Goes one level deeper each time, so that one huge folder cannot hide what lies near the top.
fn nearest_files(root: &Path, heeds_git: bool) -> Vec<String> {
    let mut files = Vec::new();
    for depth in 1..=DEEPEST {
        let mut walk = WalkBuilder::new(root);
        walk.standard_filters(heeds_git).hidden(true).parents(false).require_git(false);
        walk.max_depth(Some(depth)).filter_entry(|entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            !is_left_out(&entry.file_name().to_string_lossy())
                && !(is_folder && (holds_packages(entry.path()) || is_output_folder(entry.path())))
        });
        let entries: Vec<_> = walk.build().flatten().take(MOST_ENTRIES).collect();
        let level = entries.iter().filter(|entry| entry.depth() == depth && entry.path().is_file());
        let names = level.filter_map(|entry| entry.path().strip_prefix(root).ok()?.to_str());
        let start = files.len();
        files.extend(names.map(str::to_owned));
        files[start..].sort();
        if entries.len() == MOST_ENTRIES {
            break;
        }
    }
    files
}

pub fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// The name of `other` in the folder that holds `name`.
pub fn beside(name: &str, other: &str) -> String {
    Path::new(name).with_file_name(other).display().to_string()
}

pub fn has_extension(name: &str, extensions: &[&str]) -> bool {
    name.rsplit_once('.').is_some_and(|(_, own)| extensions.contains(&own.to_lowercase().as_str()))
}

pub fn has_word(name: &str, words: &[&str]) -> bool {
    text::words(name).iter().any(|word| words.contains(&word.as_str()))
}

/// Whether `name` is `place`, or lies under it.
pub fn is_within(name: &str, place: &str) -> bool {
    place == "." || Path::new(name).starts_with(place)
}

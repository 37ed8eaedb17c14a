//! The folder in which an agent works on one task.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::harness::{File, FilePath, Files, Harness, MAX_FILES, Mode, is_left_out};
use evolve_domain::settings::AgentSettings;
use evolve_domain::trajectory::ChangedFiles;
use walkdir::WalkDir;

use crate::{TemporaryFolder, failed};

/// So many entries are looked at, beyond those that were laid out.
const MOST_NEW_ENTRIES: usize = 10 * MAX_FILES;

/// The files that a workspace starts with.
#[derive(Clone)]
pub struct Layout<'a> {
    agent: &'a AgentSettings,
    files: Files,
}

impl<'a> Layout<'a> {
    /// The harness lies over the support files, both at the top and at its own path in the project.
    pub fn new(agent: &'a AgentSettings, support: Option<&Harness>, harness: &Harness) -> Self {
        let files = support.map(|support| support.files().clone()).unwrap_or_default();
        let in_place = agent.harness_path.iter().flat_map(|folder| {
            harness.files().iter().filter_map(move |(path, file)| {
                Some((FilePath::try_from(format!("{folder}/{path}")).ok()?, file.clone()))
            })
        });
        Self { agent, files }.with(harness.files()).with(&in_place.collect())
    }

    /// Lays more files over it. Each takes the place of whatever has its name, or its folder's.
    pub fn with(mut self, files: &Files) -> Self {
        for (path, file) in files {
            let name = path.as_str();
            for (end, _) in name.match_indices('/') {
                self.files.remove(&name[..end]);
            }
            let inside = self.files.range(path.clone()..).map(|(other, _)| other);
            let inside = inside.take_while(|other| other.as_str().starts_with(name));
            for other in
                inside.filter(|other| other.clashes_with(path)).cloned().collect::<Vec<_>>()
            {
                self.files.remove(&other);
            }
            self.files.insert(path.clone(), file.clone());
        }
        self
    }

    /// As an agent left it.
    pub fn after(mut self, changes: &ChangedFiles) -> Self {
        self.files.retain(|path, _| !changes.kept.contains_key(path));
        let written =
            changes.kept.iter().filter_map(|(path, file)| Some((path.clone(), file.clone()?)));
        self.with(&written.collect())
    }

    pub fn create(self) -> Result<Workspace, Problem> {
        let Self { agent, mut files } = self;
        let folder = TemporaryFolder::create()?;
        // No file may be written through a link, or stand in the way of one.
        files.retain(|path, _| !agent.link.iter().any(|link| link.clashes_with(path)));
        let place = |name: &FilePath, make: &dyn Fn(&Path) -> std::io::Result<()>| {
            let path = folder.path().join(name.as_str());
            let parent = path.parent().filter(|_| name.as_str().contains('/'));
            parent
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| make(&path))
                .map_err(failed("write", &path))
        };
        for (name, file) in &files {
            let mode = if file.mode == Mode::Executable { 0o755 } else { 0o644 };
            place(name, &|path| {
                let mut new =
                    fs::File::options().write(true).create_new(true).mode(mode).open(path)?;
                std::io::Write::write_all(&mut new, &file.bytes)
            })?;
        }
        for (name, target) in agent.link.iter().zip(agent.linked()) {
            place(name, &|path| std::os::unix::fs::symlink(&target, path))?;
        }
        Ok(Workspace { folder, files, most_changed_bytes: u64::from(agent.max_changed_mib) << 20 })
    }
}

/// Dropping it removes the folder.
pub struct Workspace {
    folder: TemporaryFolder,
    files: Files,
    most_changed_bytes: u64,
}

impl AsRef<Path> for Workspace {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

impl Workspace {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// What differs from the layout, once nothing runs there any more. Links are never followed.
    pub fn changes(&self) -> ChangedFiles {
        let mut changes = ChangedFiles::default();
        let mut gone: std::collections::BTreeSet<_> = self.files.keys().collect();
        let mut room = self.most_changed_bytes;
        let walk = WalkDir::new(self.path()).min_depth(1).sort_by_file_name().into_iter();
        let mut entries = walk
            .filter_entry(|entry| {
                let is_installed =
                    entry.file_type().is_dir() && crate::holds_packages(entry.path());
                !(is_installed || is_left_out(&entry.file_name().to_string_lossy()))
            })
            .flatten();
        let named = |entry: walkdir::DirEntry| {
            let name = entry.path().strip_prefix(self.path()).ok()?.to_str()?.to_owned();
            Some((FilePath::try_from(name).ok().filter(|_| entry.file_type().is_file())?, entry))
        };
        let mut found: Vec<_> = entries
            .by_ref()
            .take(4 * self.files.len() + MOST_NEW_ENTRIES)
            .filter_map(named)
            .collect();
        // What it was given, and then the smaller files, are the likelier to be its work.
        found.sort_by_cached_key(|(name, entry)| {
            (!self.files.contains_key(name), entry.metadata().map_or(0, |found| found.len()))
        });
        for (name, entry) in found {
            gone.remove(&name);
            let before = self.files.get(&name);
            let most = room.max(before.map_or(0, |file| file.bytes.len() as u64));
            match read(entry.path(), most) {
                Some(file) if Some(&file) == before => {}
                Some(file) if file.bytes.len() as u64 <= room && changes.kept.len() < MAX_FILES => {
                    room -= file.bytes.len() as u64;
                    changes.kept.insert(name, Some(file));
                }
                _ => changes.is_partial = true,
            }
        }
        if entries.next().is_some() {
            changes.is_partial = true;
        } else {
            changes.kept.extend(gone.into_iter().map(|name| (name.clone(), None)));
        }
        changes
    }
}

/// `None` if it cannot be read, or has more than `most` bytes.
fn read(path: &Path, most: u64) -> Option<File> {
    // It was a regular file a moment ago, but a process that is being killed may still swap it.
    let file = fs::File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)
        .ok()?;
    let metadata = file.metadata().ok().filter(|found| found.is_file() && found.len() <= most)?;
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes).ok()?;
    Some(File { bytes: bytes.into(), mode: crate::mode_of(metadata.permissions().mode()) })
}

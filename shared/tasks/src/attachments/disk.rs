//! Which paths a task may name, and reading each of them once.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use evolve_domain::Problem;
use evolve_domain::harness::{File, is_left_out};
use evolve_files::{failed, mode_of};
use walkdir::WalkDir;

use crate::limits;
use crate::wording::quoted;

/// The real folders that one task file's paths start from, in the order in which they are tried.
pub struct Origin {
    folders: Vec<PathBuf>,
    description: &'static str,
}

impl Origin {
    pub fn of(task_file: &Path, is_skill_evals: bool) -> Result<Self, Problem> {
        let file = std::path::absolute(task_file).map_err(failed("find", task_file))?;
        let own = fs::canonicalize(file.with_file_name(".")).map_err(failed("find", task_file))?;
        Ok(match own.parent().filter(|_| is_skill_evals && own.ends_with("evals")) {
            Some(skill) => {
                Self { folders: vec![skill.to_owned(), own], description: "the skill's folder" }
            }
            None => Self { folders: vec![own], description: "the task file's folder" },
        })
    }

    pub fn has(&self, written: &str) -> bool {
        self.real(written).is_some()
    }

    fn real(&self, written: &str) -> Option<PathBuf> {
        self.folders.iter().find_map(|folder| fs::canonicalize(folder.join(written)).ok())
    }
}

/// Each file under a folder: its name there, and its real path.
type Listing = Rc<[(PathBuf, PathBuf)]>;

/// All paths here are real: they hold no link and no `..`.
pub struct Disk {
    project: PathBuf,
    /// What gives the answers away.
    private: Vec<PathBuf>,
    files: BTreeMap<PathBuf, File>,
    folders: BTreeMap<PathBuf, Listing>,
    attached_bytes: usize,
}

impl Disk {
    pub fn new(project: &Path, task_files: &[&Path]) -> Self {
        let real = |path: &Path| fs::canonicalize(Path::new(".").join(project).join(path)).ok();
        let own = ["evolve.toml", "evolve.lock"].map(Path::new);
        Self {
            project: real(Path::new(".")).unwrap_or_else(|| project.to_owned()),
            private: task_files.iter().copied().chain(own).filter_map(real).collect(),
            files: BTreeMap::new(),
            folders: BTreeMap::new(),
            attached_bytes: 0,
        }
    }

    pub fn into_opened(self) -> Vec<PathBuf> {
        self.folders.into_keys().chain(self.files.into_keys()).collect()
    }

    pub(super) fn find(&self, origin: &Origin, written: &str) -> Result<PathBuf, Problem> {
        let real = origin.real(written).ok_or_else(|| {
            let slashes = if written.contains('\\') { ", with `/` between folders" } else { "" };
            Problem::new(
                format!("there is no file or folder {}", quoted(written)),
                format!("write the path from {}{slashes}", origin.description),
            )
        })?;
        self.check(origin, written, &real).map(|()| real)
    }

    fn check(&self, origin: &Origin, name: &str, real: &Path) -> Result<(), Problem> {
        let mut roots = origin.folders.iter().chain([&self.project]);
        let Some(inside) = roots.find_map(|root| real.strip_prefix(root).ok()) else {
            return Err(Problem::new(
                format!("{} is outside the project and {}", quoted(name), origin.description),
                "copy it into one of them",
            ));
        };
        if inside.iter().any(|part| is_left_out(&part.to_string_lossy())) {
            return Err(Problem::new(
                format!("{} has the name of a secret, or of a tool's own records", quoted(name)),
                "if the agent may see it, give it another name",
            ));
        }
        let Some(private) = self.private.iter().find(|file| file.starts_with(real)) else {
            return Ok(());
        };
        let file = private.file_name().unwrap_or_default().display();
        Err(Problem::new(
            format!("{} would show the agent {file}", quoted(name)),
            "keep the task's files in a folder of their own",
        ))
    }

    pub(super) fn read(&mut self, real: &Path) -> Result<File, Problem> {
        if let Some(file) = self.files.get(real) {
            return Ok(file.clone());
        }
        let metadata = fs::metadata(real).map_err(failed("read", real))?;
        if !metadata.is_file() {
            let message = format!("{} is not a regular file", real.display());
            return Err(Problem::new(message, "name a file in its place"));
        }
        limits::ATTACHED_BYTES.check(usize::try_from(metadata.len()).unwrap_or(usize::MAX))?;
        let bytes = fs::read(real).map_err(failed("read", real))?.into();
        let file = File { bytes, mode: mode_of(metadata.permissions().mode()) };
        self.files.insert(real.to_owned(), file.clone());
        Ok(file)
    }

    /// Secrets, and what tools leave behind, are passed over as they are in a harness.
    pub(super) fn list(&mut self, origin: &Origin, folder: &Path) -> Result<Listing, Problem> {
        if let Some(listing) = self.folders.get(folder) {
            return Ok(listing.clone());
        }
        let walk = WalkDir::new(folder).min_depth(1).follow_links(true).into_iter();
        let mut found = Vec::new();
        for entry in walk.filter_entry(|entry| !is_left_out(&entry.file_name().to_string_lossy())) {
            let entry = entry
                .map_err(|error| Problem::new(error.to_string(), "check the task's folder"))?;
            let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            let real = fs::canonicalize(entry.path()).map_err(failed("find", entry.path()))?;
            self.check(origin, &name.to_string_lossy(), &real)?;
            if !entry.file_type().is_dir() {
                found.push((name.to_owned(), real));
                limits::ATTACHED_FILES.check(found.len())?;
            }
        }
        Ok(self.folders.entry(folder.to_owned()).or_insert(found.into()).clone())
    }

    /// A shared file counts for each task, since each is stored whole.
    pub(super) fn count(&mut self, bytes: usize) -> Result<(), Problem> {
        self.attached_bytes += bytes;
        limits::ALL_ATTACHED_BYTES.check(self.attached_bytes)
    }
}

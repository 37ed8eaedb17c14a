//! The output folder. Only one that we made, or that holds none of our names, is written to.

use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::harness::{File, Harness};
use evolve_domain::id::Digest;
use evolve_domain::patch;
use evolve_domain::run::Status;
use evolve_domain::verdict::Verdict;
use evolve_files::{failed, write_file, write_harness};
use evolve_views::{Report, html, markdown};

use crate::project::Project;

/// Holds the fingerprint of each harness that was written here, and so may be replaced.
const MARKER: &str = ".harness-evolve-output";
const FOLDERS: [&str; 2] = ["harness", "best"];
const RESULT: &str = "result.json";
pub const REPORT: &str = "report.html";
const BRIEF: &str = "report.md";
const DIFF: &str = "best.diff";
const FILES: [&str; 4] = [DIFF, REPORT, BRIEF, RESULT];
const PRUNED: &str = "pruned";
const PRUNED_DIFF: &str = "pruned.diff";

pub fn is_output_folder(path: &Path) -> bool {
    path.join(MARKER).exists()
}

/// For results of other kinds. A folder that holds anything else is refused.
pub fn mark_as_output(folder: &Path) -> Result<(), Problem> {
    check_is_no_project(folder)?;
    if is_output_folder(folder) {
        return Ok(());
    }
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::new(
            format!("{} is not empty", folder.display()),
            "give --out a new or empty folder",
        ));
    }
    write_file(&folder.join(MARKER), &File::from_text(""))
}

/// Agents are kept from an output folder as a whole, and the project's own they must be given.
fn check_is_no_project(folder: &Path) -> Result<(), Problem> {
    if folder.is_dir() && Project::is_at(folder) {
        let message = format!(
            "{} is a project's folder, where agents could read the results",
            folder.display()
        );
        return Err(Problem::new(message, "give --out a new or empty folder"));
    }
    Ok(())
}

pub struct OutputFolder(PathBuf);

impl OutputFolder {
    /// Makes sure, before anything is spent, that the results can be written and would replace
    /// nothing of the user's.
    pub fn claim(folder: PathBuf, harness: &Path) -> Result<Self, Problem> {
        Self::claim_names(folder, &FOLDERS, &FILES, &[harness])
    }

    /// The same for what `ablate` writes, which may lie beside a run's results.
    pub fn claim_for_pruned(folder: PathBuf, harnesses: &[&Path]) -> Result<Self, Problem> {
        Self::claim_names(folder, &[PRUNED], &[PRUNED_DIFF], harnesses)
    }

    fn claim_names(
        folder: PathBuf,
        folders: &[&str],
        files: &[&str],
        harnesses: &[&Path],
    ) -> Result<Self, Problem> {
        let refuse = |what: String| Err(Problem::new(what, "give --out a new or empty folder"));
        let real = |path: &Path| fs::canonicalize(path).ok();
        let harnesses: Vec<_> = harnesses.iter().filter_map(|harness| real(harness)).collect();
        let holds_harness = |path: &Path| {
            real(path)
                .is_some_and(|path| harnesses.iter().any(|harness| harness.starts_with(&path)))
        };
        if folders.iter().any(|name| holds_harness(&folder.join(name)))
            || real(&folder).is_some_and(|folder| harnesses.contains(&folder))
        {
            return refuse(format!("results in {} would replace your harness", folder.display()));
        }
        check_is_no_project(&folder)?;
        let taken = folders
            .iter()
            .chain(files)
            .map(|name| folder.join(name))
            .find(|path| path.symlink_metadata().is_ok());
        if let Some(taken) = taken.filter(|_| !is_output_folder(&folder)) {
            return refuse(format!("{} exists, and is not from an earlier run", taken.display()));
        }
        let written = fs::read_to_string(folder.join(MARKER)).unwrap_or_default();
        let is_edited = |path: &PathBuf| path.exists() && !written.contains(&fingerprint(path));
        if let Some(edited) = folders.iter().map(|name| folder.join(name)).find(is_edited) {
            return refuse(format!("{} has been edited since a run wrote it", edited.display()));
        }
        write_file(&folder.join(MARKER), &File::from_text(written))?;
        Ok(Self(folder))
    }

    /// So that a run that pauses is not taken to have the last one's verdict.
    pub fn forget_result(&self) {
        let _ = fs::remove_file(self.path(RESULT));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn write_results(
        &self,
        status: &Status,
        original: &Harness,
        best: &Harness,
    ) -> Result<(), Problem> {
        let to_use = if status.verdict() == Some(Verdict::Improved) { best } else { original };
        for (name, harness) in FOLDERS.into_iter().zip([to_use, best]) {
            self.replace(name, harness)?;
        }
        self.write(DIFF, patch::diff(original, best))?;
        self.write(RESULT, format!("{:#}\n", super::json(status)))
    }

    /// Returns where the pruned harness is.
    pub fn write_pruned(&self, full: &Harness, pruned: &Harness) -> Result<PathBuf, Problem> {
        self.replace(PRUNED, pruned)?;
        self.write(PRUNED_DIFF, patch::diff(full, pruned))?;
        Ok(self.path(PRUNED))
    }

    pub fn write_report(&self, report: &Report) -> Result<(), Problem> {
        self.write(REPORT, html::report(report))?;
        self.write(BRIEF, markdown::report(report))
    }

    fn replace(&self, name: &str, harness: &Harness) -> Result<(), Problem> {
        // Built aside and then moved, so that a full disk leaves no half of a harness.
        let aside = tempfile::tempdir_in(&self.0).map_err(failed("write in", &self.0))?;
        let (new, path) = (aside.path().join("new"), self.path(name));
        write_harness(&new, harness)?;
        let written = fs::read_to_string(self.path(MARKER)).unwrap_or_default();
        write_file(
            &self.path(MARKER),
            &File::from_text(format!("{written}{}\n", fingerprint(&new))),
        )?;
        if path.exists() {
            fs::rename(&path, aside.path().join("old")).map_err(failed("replace", &path))?;
        }
        fs::rename(new, &path).map_err(failed("write", &path))
    }

    fn write(&self, name: &str, text: String) -> Result<(), Problem> {
        write_file(&self.path(name), &File::from_text(text))
    }
}

/// A digest of every file's name and bytes, those that a harness leaves out included.
fn fingerprint(folder: &Path) -> String {
    let entries =
        walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_name() != ".DS_Store").map(|entry| {
        let name = entry.path().strip_prefix(folder).map(|name| name.display().to_string()).ok();
        (name, fs::read(entry.path()).ok().map(|bytes| Digest::of_bytes(&bytes)))
    });
    Digest::of(&files.collect::<Vec<_>>()).to_string()
}

//! Adding to the file of tasks from feedback, from any number of threads and processes.

use std::fs;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use evolve_domain::harness::File;
use evolve_domain::id::Digest;
use evolve_domain::{Problem, text};
use evolve_files::{failed, write_file};
use serde_json::Value;

use super::tasks_of;
use crate::attachments::Disk;
use crate::field::Fields;
use crate::read::{Row, Rows};

/// Each addition writes the whole file.
const LARGEST_FILE_MIB: usize = 64;

#[derive(Clone)]
pub struct FeedbackFile {
    /// A real path.
    path: PathBuf,
}

impl FeedbackFile {
    /// Creates it if need be.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        if path.extension().is_none_or(|extension| extension != "jsonl") {
            let message = format!("{} does not end in .jsonl", path.display());
            return Err(Problem::new(message, "tasks are kept as JSON Lines; change `--feedback`"));
        }
        create(path)?;
        let file = Self { path: fs::canonicalize(path).map_err(failed("find", path))? };
        // What would stop every addition stops the server's start.
        let _turn = file.take_turn()?;
        write_file(&file.path, &File::from_text(file.text()?))?;
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns `false`, and adds nothing, if the file has this feedback on this input.
    pub fn add(&self, mut row: Fields, feedback: &str) -> Result<bool, Problem> {
        let id = |input| Digest::of(&(input, text::fold(feedback))).to_string();
        row.insert("feedback".to_owned(), feedback.into());
        // A row that no run could read must never be written. The id's place counts toward its size.
        row.insert("id".to_owned(), id(None).into());
        let rows = vec![Row { place: "the new task".to_owned(), fields: row.clone() }];
        let rows = Rows { rows, noun: "field", is_skill_evals: false };
        let task = tasks_of(rows, &self.path, Disk::new(self.folder(), &[]))?.remove(0);
        let id = Value::from(id(Some(task.input.id())));

        let _turn = self.take_turn()?;
        let mut text = self.text()?;
        if text.contains(&id.to_string()) {
            return Ok(false);
        }
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        row["id"] = id;
        text += &format!("{}\n", Value::Object(row));
        if text.len() > LARGEST_FILE_MIB << 20 {
            return Err(Problem::new(
                format!("{} would be larger than {LARGEST_FILE_MIB} MiB", self.path.display()),
                "move some of its tasks to another file",
            ));
        }
        // It is replaced whole, so neither a run that reads it nor a kill meets half a line.
        write_file(&self.path, &File::from_text(text)).map(|()| true)
    }

    fn folder(&self) -> &Path {
        self.path.parent().expect("a file's real path has a folder")
    }

    /// The lock is on the folder, since a lock on the file would go when that is replaced.
    fn take_turn(&self) -> Result<fs::File, Problem> {
        let folder = fs::File::open(self.folder());
        folder.and_then(|it| it.lock().map(|()| it)).map_err(failed("lock", self.folder()))
    }

    /// The user may have taken the file away.
    fn text(&self) -> Result<String, Problem> {
        create(&self.path)?;
        fs::read_to_string(&self.path).map_err(failed("read", &self.path))
    }
}

/// It will hold conversations, so only its owner can read it.
fn create(path: &Path) -> Result<(), Problem> {
    let opened = fs::OpenOptions::new().create(true).append(true).mode(0o600).open(path);
    opened.map(drop).map_err(failed("write", path))
}

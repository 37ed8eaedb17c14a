//! The difference between two harnesses, and the edits by which a model states one.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};

use crate::harness::{File, FilePath, Harness};
use crate::id::Digest;

/// One file that differs between two harnesses.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    pub path: &'a FilePath,
    pub before: Option<&'a File>,
    pub after: Option<&'a File>,
}

pub fn changes<'a>(before: &'a Harness, after: &'a Harness) -> Vec<Change<'a>> {
    let (before, after) = (before.files(), after.files());
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let all = paths.into_iter().map(|path| Change {
        path,
        before: before.get(path),
        after: after.get(path),
    });
    all.filter(|change| change.before != change.after).collect()
}

/// Names what a patch says, so that it is known again on another parent.
pub fn gist(before: &Harness, after: &Harness) -> Digest {
    let of = |change: &Change| {
        let added = change.added_text();
        (
            change.path.clone(),
            added.is_empty().then(|| change.dropped_text()),
            crate::text::fold(&added),
        )
    };
    Digest::of(&changes(before, after).iter().map(of).collect::<Vec<_>>())
}

/// A unified diff in git's format.
pub fn diff(before: &Harness, after: &Harness) -> String {
    changes(before, after).iter().map(Change::diff).collect()
}

impl<'a> Change<'a> {
    /// The text on both sides, with a missing file as empty. `None` if either side is binary.
    pub fn texts(&self) -> Option<(&'a str, &'a str)> {
        let text = |file: Option<&'a File>| file.map_or(Some(""), File::text);
        text(self.before).zip(text(self.after))
    }

    /// The lines that are new or rewritten.
    pub fn added_text(&self) -> String {
        let Some(lines) = self.lines() else { return String::new() };
        let added = lines.iter_all_changes().filter(|line| line.tag() == ChangeTag::Insert);
        added.map(|line| line.value()).collect()
    }

    /// The lines that are gone, or were rewritten.
    pub fn dropped_text(&self) -> String {
        Self { before: self.after, after: self.before, ..*self }.added_text()
    }

    pub fn diff(&self) -> String {
        let path = self.path;
        let octal = |file: &File| file.mode.in_git();
        let modes = match (self.before.map(octal), self.after.map(octal)) {
            (None, Some(new)) => format!("new file mode {new}\n"),
            (Some(old), None) => format!("deleted file mode {old}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
            _ => String::new(),
        };
        let name = |side: &str, file: Option<&File>| {
            file.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"))
        };
        let (old, new) = (name("a", self.before), name("b", self.after));
        let body = match self.lines() {
            Some(lines) => lines.unified_diff().header(&old, &new).to_string(),
            None => format!("Binary files {old} and {new} differ\n"),
        };
        format!("diff --git a/{path} b/{path}\n{modes}{body}")
    }

    fn lines(&self) -> Option<TextDiff<'a, 'a, str>> {
        let (before, after) = self.texts()?;
        Some(TextDiff::configure().timeout(Duration::from_secs(5)).diff_lines(before, after))
    }
}

/// A structured edit. Text that it does not name keeps its bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Edit {
    Replace { path: FilePath, find: String, with: String },
    Append { path: FilePath, text: String },
    Write { path: FilePath, text: String },
    Delete { path: FilePath },
}

impl Edit {
    pub fn path(&self) -> &FilePath {
        let (Self::Replace { path, .. }
        | Self::Append { path, .. }
        | Self::Write { path, .. }
        | Self::Delete { path }) = self;
        path
    }
}

/// Applies `edits` in order. The error is worded for whoever wrote them.
pub fn apply(parent: &Harness, edits: &[Edit]) -> Result<Harness, String> {
    let mut files = parent.files().clone();
    for edit in edits {
        let path = edit.path();
        let old = files.remove(path);
        let old_text = || match &old {
            Some(file) => file.text().ok_or(format!("{path} is not a text file")),
            None => Err(format!("there is no file {path}")),
        };
        let text = match edit {
            Edit::Replace { find, with, .. } => {
                replace_once(old_text()?, find, with).map_err(|why| format!("in {path}, {why}"))?
            }
            Edit::Append { text, .. } if old.is_some() => append(old_text()?, text),
            Edit::Append { text, .. } | Edit::Write { text, .. } => text.clone(),
            Edit::Delete { .. } if old.is_some() => continue,
            Edit::Delete { .. } => return Err(format!("there is no file {path} to delete")),
        };
        let mode = old.map(|file| file.mode).unwrap_or_default();
        files.insert(path.clone(), File { bytes: text.into(), mode });
    }
    Harness::new(files).map_err(|problem| problem.message)
}

fn replace_once(text: &str, find: &str, with: &str) -> Result<String, String> {
    let (find, with) = if text.contains(find) && find.contains('\n') {
        (find.to_owned(), with.to_owned())
    } else {
        (in_line_endings_of(text, find), in_line_endings_of(text, with))
    };
    match text.matches(&find).count() {
        _ if find.is_empty() => Err("`find` is empty".to_owned()),
        0 => Err(format!("`find` matches nothing: {find:?}")),
        1 => Ok(text.replacen(&find, &with, 1)),
        n => Err(format!("`find` matches {n} places, and must match one: {find:?}")),
    }
}

fn append(text: &str, more: &str) -> String {
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let end = if more.ends_with('\n') { "" } else { "\n" };
    text.to_owned() + &in_line_endings_of(text, &format!("{gap}{more}{end}"))
}

/// Models write `\n` whatever the file uses.
fn in_line_endings_of(file: &str, text: &str) -> String {
    if file.contains("\r\n") {
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        text.to_owned()
    }
}

//! `evolve.lock`: each input's split, and how many final tests have used it.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use evolve_domain::id::InputId;
use evolve_domain::run::Openings;
use evolve_domain::task::Split;
use evolve_domain::{Problem, text};

const VERSION: &str = "1";
const PREAMBLE: &str = "\
# Written by harness-evolve. Commit this file: it keeps test tasks held out from run to run.
# Each line is an input's hash, its split, and how many final tests have used it.
";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    entries: BTreeMap<InputId, Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    split: Split,
    openings: u32,
}

impl Lock {
    /// A missing file is an empty lock.
    pub fn read(path: &Path) -> Result<Self, Problem> {
        match std::fs::read(path) {
            // Bytes that are not UTF-8 spoil their line, which is then reported by number.
            Ok(bytes) => Self::parse(&String::from_utf8_lossy(&bytes), path),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Problem::new(
                format!("cannot read {}: {error}", path.display()),
                "check that it is a file that you may read",
            )),
        }
    }

    /// Replaces the file in one step, unless it already says the same.
    pub fn write(&self, path: &Path) -> Result<(), Problem> {
        if Self::read(path).is_ok_and(|written| written == *self) {
            return Ok(());
        }
        replace_file(path, self.to_string().as_bytes()).map_err(|error| {
            Problem::new(
                format!("cannot write {}: {error}", path.display()),
                "check that its folder is writable and that the disk has room",
            )
        })
    }

    /// The inputs that a final test has used.
    pub fn openings(&self) -> Openings {
        let opened = self.entries.iter().filter(|(_, entry)| entry.openings > 0);
        opened.map(|(&input, entry)| (input, entry.openings)).collect()
    }

    /// Keeps the larger count for each input, so that recording twice does no harm.
    pub fn record_openings(&mut self, openings: &Openings) {
        for (&input, &openings) in openings.iter().filter(|(_, count)| **count > 0) {
            let entry = self.entries.entry(input).or_insert(Entry { split: Split::Test, openings });
            entry.openings = entry.openings.max(openings);
        }
    }

    pub(crate) fn split_of(&self, input: InputId) -> Option<Split> {
        self.entries.get(&input).map(|entry| entry.split)
    }

    pub(crate) fn remember(&mut self, input: InputId, split: Split) {
        self.entries.entry(input).or_insert(Entry { split, openings: 0 }).split = split;
    }

    fn parse(text: &str, path: &Path) -> Result<Self, Problem> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1_usize..);
        let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let place = |number| format!("{} line {number}", path.display());

        let (first, number) = lines.next().unwrap_or(("", 1));
        check_version(first).map_err(|problem| problem.at(place(number)))?;
        let mut lock = Self::default();
        for (line, number) in lines {
            lock.add_line(line).map_err(|problem| problem.at(place(number)))?;
        }
        Ok(lock)
    }

    /// Order and repeats are forgiven, so that keeping both sides resolves a merge conflict.
    fn add_line(&mut self, line: &str) -> Result<(), Problem> {
        let (input, new) = parse_entry(line).ok_or_else(|| damaged(line))?;
        let entry = self.entries.entry(input).or_insert(new);
        entry.openings = entry.openings.max(new.openings);
        if entry.split == new.split {
            return Ok(());
        }
        let [earlier, later] = [entry.split.min(new.split), entry.split.max(new.split)];
        Err(Problem::new(
            format!("input {input} is in both {} and {}", earlier.as_str(), later.as_str()),
            format!(
                "delete its `{}` line: a task that a search may have seen is no longer held out",
                later.as_str()
            ),
        ))
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{PREAMBLE}version {VERSION}")?;
        self.entries.iter().try_for_each(|(input, Entry { split, openings })| {
            writeln!(f, "{input} {} {openings}", split.as_str())
        })
    }
}

fn check_version(line: &str) -> Result<(), Problem> {
    match line.strip_prefix("version ") {
        Some(VERSION) => Ok(()),
        Some(version) => Err(Problem::new(
            format!("the file has version {version}, and this program reads version {VERSION}"),
            "upgrade harness-evolve",
        )),
        None if is_conflict_marker(line) => Err(damaged(line)),
        None => Err(Problem::new(format!("`version {VERSION}` is missing"), RESTORE)),
    }
}

fn parse_entry(line: &str) -> Option<(InputId, Entry)> {
    let [input, split, openings] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let split = Split::ALL.into_iter().find(|known| known.as_str() == split)?;
    Some((input.parse().ok()?, Entry { split, openings: openings.parse().ok()? }))
}

const RESTORE: &str = "restore the file from version control; deleting it would let tasks that \
                       were trained on into the test";

fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker))
}

fn damaged(line: &str) -> Problem {
    if is_conflict_marker(line) {
        return Problem::new(
            "a merge conflict is unresolved",
            "delete the marker lines and keep the lines of both sides",
        );
    }
    let line = text::shorten(line, 80);
    Problem::new(format!("`{}` is not a hash, a split and a count", line.escape_debug()), RESTORE)
}

fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    // A temporary file is private by default; this one gets what the umask gives any other file.
    let shared = std::fs::Permissions::from_mode(0o666);
    let mut draft = tempfile::Builder::new().permissions(shared).tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    std::fs::File::open(folder)?.sync_all()
}

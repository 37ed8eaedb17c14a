//! The lock as a file: one sorted line for each entry.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use evolve_domain::task::Split;
use evolve_domain::{Problem, text};

use super::{Entry, Key, Lock};

const VERSION: &str = "1";
const UNKNOWN_ROW: &str = "-";
const SPENT: &str = "spent";
const PREAMBLE: &str = "\
# Written by harness-evolve. Commit this file: it keeps test tasks held out from run to run.
# Each line is the hashes of an input and its row, its split, and how many final tests have used it.
";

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
        // One side of a merge may have opened tasks that the other gave new inputs.
        lock.spread_uses();
        Ok(lock)
    }

    /// Order and repeats are forgiven, so that keeping both sides resolves a merge conflict.
    fn add_line(&mut self, line: &str) -> Result<(), Problem> {
        let (key, new) = parse_entry(line).ok_or_else(|| damaged(line))?;
        let entry = self.entries.entry(key).or_insert(new);
        entry.absorb(new);
        if entry.split == new.split || entry.is_spent {
            return Ok(());
        }
        let [earlier, later] = [entry.split.min(new.split), entry.split.max(new.split)];
        Err(Problem::new(
            format!("input {} is in both {} and {}", key.input, earlier.as_str(), later.as_str()),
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
        self.entries.iter().try_for_each(|(Key { input, row }, entry)| {
            let row: &dyn fmt::Display = row.as_ref().map_or(&UNKNOWN_ROW, |row| row);
            let split = if entry.is_spent { SPENT } else { entry.split.as_str() };
            writeln!(f, "{input} {row} {split} {}", entry.openings)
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

fn parse_entry(line: &str) -> Option<(Key, Entry)> {
    let [input, row, split, openings] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let entry = match split {
        SPENT => Entry::SPENT,
        _ => Entry::new(Split::ALL.into_iter().find(|known| known.as_str() == split)?, 0),
    };
    let row = if row == UNKNOWN_ROW { None } else { Some(row.parse().ok()?) };
    Some((
        Key { input: input.parse().ok()?, row },
        Entry { openings: openings.parse().ok()?, ..entry },
    ))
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
    Problem::new(
        format!("`{}` is not two hashes, a split and a count", line.escape_debug()),
        RESTORE,
    )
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

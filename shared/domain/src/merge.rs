//! Three-way merging of harnesses, line by line.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use similar::{DiffTag, TextDiff};

use crate::harness::{File, Harness, is_prose};
use crate::patch;

/// `theirs`'s changes from `base`, made to `ours`. Lines that both add at one place are all kept.
/// `None` if both rewrite one line, or one file that is not text.
pub fn merge(base: &Harness, ours: &Harness, theirs: &Harness) -> Option<Harness> {
    let mut files = ours.files().clone();
    for change in patch::changes(base, theirs) {
        let present = files.remove(change.path);
        let merged = if present.as_ref() == change.before || present.as_ref() == change.after {
            change.after.cloned()
        } else {
            let (before, after) = change.texts()?;
            let text = merge_texts(before, present.as_ref()?.text()?, after)?;
            Some(File { mode: change.after?.mode, ..File::from_text(text) })
        };
        files.extend(merged.map(|file| (change.path.clone(), file)));
    }
    Harness::new(files).ok()
}

/// Whether the patch from `base` to `theirs` can be made to `ours`, and would be news to it.
pub fn lacks(ours: &Harness, base: &Harness, theirs: &Harness) -> bool {
    let is_news = |change: &patch::Change| {
        let present: HashSet<_> = ours.text(change.path.as_str()).unwrap_or("").lines().collect();
        let (added, dropped) = (change.added_text(), change.dropped_text());
        // Code may well need a line twice.
        !is_prose(change.path.as_str())
            || added.is_empty()
            || added.lines().any(|line| !present.contains(line))
            || dropped.lines().any(|line| present.contains(line))
    };
    patch::changes(base, theirs).iter().any(is_news)
        && merge(base, ours, theirs).is_some_and(|merged| merged.id() != ours.id())
}

/// One side's changes, by the base's line numbers.
struct Edits<'a> {
    dropped: BTreeSet<usize>,
    added_before: BTreeMap<usize, Vec<&'a str>>,
}

impl<'a> Edits<'a> {
    fn between(base: &[&'a str], side: &[&'a str]) -> Self {
        let diff = TextDiff::configure().timeout(Duration::from_secs(5)).diff_slices(base, side);
        let mut edits = Self { dropped: BTreeSet::new(), added_before: BTreeMap::new() };
        for (_, old, new) in
            diff.ops().iter().map(|op| op.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal)
        {
            edits.added_before.entry(old.end).or_default().extend(&side[new]);
            edits.dropped.extend(old);
        }
        edits
    }
}

fn merge_texts(base: &str, ours: &str, theirs: &str) -> Option<String> {
    // Whether the last line has an ending is no change to that line.
    let ending = if ours.contains("\r\n") { "\r\n" } else { "\n" };
    let [base, ours, theirs] = [base, ours, theirs].map(|text| text.lines().collect::<Vec<_>>());
    let (ours, theirs) = (Edits::between(&base, &ours), Edits::between(&base, &theirs));
    if !ours.dropped.is_disjoint(&theirs.dropped) {
        return None;
    }
    let mut lines = Vec::new();
    for at in 0..=base.len() {
        let [own, other] = [&ours, &theirs].map(|side| side.added_before.get(&at));
        lines.extend(own.into_iter().chain(other.filter(|_| other != own)).flatten().copied());
        lines.extend(
            base.get(at).filter(|_| !ours.dropped.contains(&at) && !theirs.dropped.contains(&at)),
        );
    }
    Some(lines.into_iter().flat_map(|line: &str| [line, ending]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_to_different_lines_are_all_kept() {
        for (base, ours, theirs, merged) in [
            ("a\n", "a\nb\n", "a\nc\n", Some("a\nb\nc\n")),
            ("a", "a\nb", "a\nb\n", Some("a\nb\n")),
            ("a\nb\nc\n", "a\nc\nd\n", "A\nb\nc\ne\n", Some("A\nc\nd\ne\n")),
            ("a\r\n", "a\r\nb\r\n", "c\r\na\r\n", Some("c\r\na\r\nb\r\n")),
            ("a\nb\n", "a\nB\n", "a\nbee\n", None),
        ] {
            assert_eq!(
                merge_texts(base, ours, theirs).as_deref(),
                merged,
                "{ours:?} and {theirs:?}"
            );
        }
    }
}

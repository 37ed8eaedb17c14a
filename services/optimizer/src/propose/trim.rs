//! Saves a patch that is sound but for lines that give away the answers to its own failures.

use std::collections::HashSet;

use evolve_domain::harness::{File, Harness, is_prose};
use evolve_domain::leaks::Quotes;
use evolve_domain::patch;
use evolve_domain::task::{Task, Train};

/// A longer patch is left whole, for the quality gate to judge.
const MOST_NEW_LINES: usize = 200;

/// Only prose is trimmed: code that loses a line may mean anything.
pub fn without_leaks(parent: &Harness, draft: Harness, shown: &[Task], train: &Train) -> Harness {
    let gives_away = |text: &str| {
        let quotes = Quotes::find(text, train);
        shown.iter().any(|task| quotes.gives_away(task))
    };
    let mut files = draft.files().clone();
    for change in
        patch::changes(parent, &draft).iter().filter(|change| is_prose(change.path.as_str()))
    {
        let added = change.added_text();
        if added.lines().count() > MOST_NEW_LINES || !gives_away(&added) {
            continue;
        }
        let leaks: HashSet<_> = added.lines().filter(|line| gives_away(line)).collect();
        if let (Some(file), Some((_, after))) = (change.after, change.texts()) {
            let kept: String = after
                .split_inclusive('\n')
                .filter(|line| !leaks.contains(line.trim_end_matches(['\r', '\n'])))
                .collect();
            files.insert(change.path.clone(), File { mode: file.mode, ..File::from_text(kept) });
        }
    }
    // If nothing else is left, the proposer should hear why.
    Harness::new(files).ok().filter(|trimmed| trimmed.id() != parent.id()).unwrap_or(draft)
}

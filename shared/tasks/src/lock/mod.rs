//! `evolve.lock`: each task's split, and how many final tests have used it.

mod file;

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use evolve_domain::id::{Digest, InputId};
use evolve_domain::run::Openings;
use evolve_domain::task::{Split, Task};

use crate::disjoint_sets::DisjointSets;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    entries: BTreeMap<Key, Entry>,
}

/// A task is known by either half: its input outlives an edit to the row's other fields, and its
/// row outlives a new template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub input: InputId,
    /// Unknown if a final test used an input that this lock never saw in a file.
    row: Option<Digest>,
}

impl Key {
    pub fn of(task: &Task) -> Self {
        Self { input: task.input.id(), row: Some(Digest::of(&task.fields)) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    split: Split,
    openings: u32,
    /// Used with `test = "none"`. It then stays in train, whatever the task files say.
    is_spent: bool,
}

impl Entry {
    fn new(split: Split, openings: u32) -> Self {
        Self { split, openings, is_spent: false }
    }

    const SPENT: Self = Self { split: Split::Train, openings: 0, is_spent: true };

    /// Takes on the uses of another form of the same task.
    fn absorb(&mut self, other: Self) {
        self.openings = self.openings.max(other.openings);
        self.is_spent |= other.is_spent;
        if self.is_spent {
            self.split = Split::Train;
        }
    }
}

impl Lock {
    /// The inputs that a final test has used, in every form that their rows have been given.
    pub fn openings(&self) -> Openings {
        let opened = self.entries.iter().filter(|(_, entry)| entry.openings > 0);
        opened.map(|(key, entry)| (key.input, entry.openings)).collect()
    }

    /// Keeps the larger count for each input, so that recording twice does no harm.
    pub fn record_openings(&mut self, openings: &Openings) {
        for (&input, &openings) in openings.iter().filter(|(_, count)| **count > 0) {
            let rowless = Key { input, row: None };
            match self.entries.range_mut(rowless..).next().filter(|(key, _)| key.input == input) {
                Some((_, entry)) => entry.openings = entry.openings.max(openings),
                None => _ = self.entries.insert(rowless, Entry::new(Split::Test, openings)),
            }
        }
        self.spread_uses();
    }

    pub(crate) fn splits(&self) -> KnownSplits {
        self.entries.iter().map(|(&key, entry)| (key, entry.split)).collect()
    }

    pub(crate) fn remember(&mut self, tasks: impl IntoIterator<Item = (Key, Split)>) {
        for (key, split) in tasks {
            self.entries.entry(key).or_insert(Entry::new(split, 0)).split = split;
        }
        self.spread_uses();
    }

    pub(crate) fn spent(&self) -> KnownSplits {
        let spent = self.entries.iter().filter(|(_, entry)| entry.is_spent);
        spent.map(|(&key, entry)| (key, entry.split)).collect()
    }

    pub(crate) fn spend(&mut self, tasks: impl IntoIterator<Item = Key>) {
        for key in tasks {
            self.entries.entry(key).or_insert(Entry::SPENT).absorb(Entry::SPENT);
        }
        self.spread_uses();
    }

    /// Moves the earlier forms of these tasks to where the tasks are now.
    pub(crate) fn overrule(&mut self, now: &KnownSplits) {
        for (&key, entry) in self.entries.iter_mut().filter(|(_, entry)| !entry.is_spent) {
            entry.split = now.most_seen(key).unwrap_or(entry.split);
        }
    }

    /// Entries that share an input or a row, directly or through others, share their uses.
    fn spread_uses(&mut self) {
        if self.entries.values().all(|entry| entry.openings == 0 && !entry.is_spent) {
            return;
        }
        let mut sets = DisjointSets::new(self.entries.len());
        let (mut inputs, mut rows) = (HashMap::new(), HashMap::new());
        for (at, key) in self.entries.keys().enumerate() {
            sets.unite(at, *inputs.entry(key.input).or_insert(at));
            if let Some(row) = key.row {
                sets.unite(at, *rows.entry(row).or_insert(at));
            }
        }
        let mut uses = vec![Entry::new(Split::Test, 0); self.entries.len()];
        for (at, entry) in self.entries.values().enumerate() {
            uses[sets.root(at)].absorb(*entry);
        }
        for (at, entry) in self.entries.values_mut().enumerate() {
            entry.absorb(uses[sets.root(at)]);
        }
    }
}

/// The split of each row and input. Of several, it is the one that a search sees most of.
#[derive(Default)]
pub struct KnownSplits {
    rows: HashMap<Digest, Split>,
    inputs: HashMap<InputId, Split>,
}

impl KnownSplits {
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    /// Where the task belongs: with its row, or with its input if the row is new or edited.
    pub fn own(&self, key: Key) -> Option<Split> {
        self.matches(key).next()
    }

    /// Differs from [`Self::own`] if another row has brought the same input closer to the search.
    pub fn most_seen(&self, key: Key) -> Option<Split> {
        self.matches(key).min()
    }

    fn matches(&self, key: Key) -> impl Iterator<Item = Split> {
        let by_row = key.row.and_then(|row| self.rows.get(&row));
        by_row.into_iter().chain(self.inputs.get(&key.input)).copied()
    }
}

impl FromIterator<(Key, Split)> for KnownSplits {
    fn from_iter<T: IntoIterator<Item = (Key, Split)>>(tasks: T) -> Self {
        let mut known = Self::default();
        for (key, split) in tasks {
            keep_most_seen(&mut known.inputs, key.input, split);
            if let Some(row) = key.row {
                keep_most_seen(&mut known.rows, row, split);
            }
        }
        known
    }
}

fn keep_most_seen<K: Eq + Hash>(splits: &mut HashMap<K, Split>, key: K, split: Split) {
    splits.entry(key).and_modify(|known| *known = split.min(*known)).or_insert(split);
}

//! Each train task's recent outcomes, and the patches that each was run under.

use std::collections::BTreeMap;
use std::sync::Arc;

use evolve_domain::diagnosis::Diagnosis;
use evolve_domain::id::{Digest, HarnessId, RolloutKey};
use evolve_domain::trial::Tally;

use crate::search::Sighting;

/// Older outcomes say little that these do not.
const REMEMBERED: usize = 16;
const ABOUT_AS_MUCH: f64 = 0.7;

/// What failures are grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The trace's signature.
    Known(Digest),
    /// Any failure at all.
    Unknown,
}

/// Which of the ledger's patches a harness has.
#[derive(Clone, Default, PartialEq)]
pub struct Stack(Arc<[bool]>);

/// One that has passed its trial.
pub struct Patch {
    /// The place, among the run's attempts, of the last that put it in or took it out.
    pub place: usize,
    pub cause: Cause,
    /// See [`super::causes::Members::is_wide`].
    pub is_wide: bool,
    /// The share of its targets that it cures, and the mean score that this gains.
    pub cure: f64,
    pub benefit: f64,
    /// How often it has been taken out or put back.
    pub switches: u32,
    /// It can no longer be taken out or put back, as a later patch may have built on it.
    pub is_stuck: bool,
}

#[derive(Clone)]
pub struct Entry {
    pub sighting: Sighting,
    /// How it failed, if it did.
    pub signature: Option<Digest>,
    pub stack: Stack,
}

#[derive(Clone, Default)]
pub struct Record {
    pub entries: Vec<Entry>,
    /// The patches that were made for a failure of this task.
    pub target_of: Vec<usize>,
    /// The latest, under any harness.
    pub pass: Option<RolloutKey>,
    /// When it was last sent to be run, or 0 if it is due.
    visited: u64,
    repeats: u32,
}

pub struct Ledger {
    /// By place among the train tasks.
    pub records: Vec<Record>,
    pub patches: Vec<Patch>,
    /// The best harness's.
    pub in_force: Stack,
    /// Outcomes count only if their harness is here.
    stacks: BTreeMap<HarnessId, Stack>,
    clock: u64,
}

impl Cause {
    pub fn is_failure_of(self, entry: &Entry) -> bool {
        entry.has_failed() && self.shown_by(entry) > 0.0
    }

    /// How far a rollout shows it, from 0 to 1.
    pub fn shown_by(self, entry: &Entry) -> f64 {
        let is_its_own = self == Self::Unknown || entry.signature.map(Self::Known) == Some(self);
        if is_its_own { entry.loss() } else { 0.0 }
    }

    /// 1 if it loses about as much as `depth` again, and else 0. Noise in a graded score seldom
    /// crosses that line, so each run tells as much as a pass or a failure would.
    pub fn recurs(self, depth: f64, entry: &Entry) -> f64 {
        f64::from(self.shown_by(entry) > ABOUT_AS_MUCH * depth)
    }
}

impl Patch {
    /// Whether a target that it has not been tried on is likelier cured than not.
    fn is_thorough(&self) -> bool {
        !self.is_wide || self.cure > 0.5
    }
}

impl Stack {
    pub fn has(&self, patch: usize) -> bool {
        self.0.get(patch) == Some(&true)
    }

    pub fn with(&self, patch: usize, is_in: bool) -> Self {
        let has = |at| if at == patch { is_in } else { self.has(at) };
        // Equal stacks must be equally long.
        let length = (0..self.0.len().max(patch + 1)).rfind(|&at| has(at)).map_or(0, |at| at + 1);
        Self((0..length).map(has).collect())
    }
}

impl Entry {
    pub fn new(sighting: Sighting, stack: Stack) -> Self {
        let cause = sighting.symptom.as_ref().map(|symptom| symptom.cause.as_bytes());
        Self { signature: cause.map(Digest::of_bytes), sighting, stack }
    }

    pub fn has_failed(&self) -> bool {
        self.signature.is_some()
    }

    pub fn loss(&self) -> f64 {
        1.0 - self.sighting.score
    }
}

impl Record {
    /// Its latest failure for `cause`.
    pub fn symptom_of(&self, cause: Cause) -> Option<Diagnosis> {
        self.entries.iter().rfind(|entry| cause.is_failure_of(entry))?.sighting.symptom.clone()
    }
}

pub fn losses<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Tally {
    entries.into_iter().map(Entry::loss).collect()
}

impl Ledger {
    pub fn new(tasks: usize, harness: HarnessId) -> Self {
        Self {
            records: vec![Record::default(); tasks],
            patches: Vec::new(),
            in_force: Stack::default(),

            stacks: BTreeMap::from([(harness, Stack::default())]),
            clock: 0,
        }
    }

    /// The tasks that have been run, with their places.
    pub fn known(&self) -> impl Iterator<Item = (usize, &Record)> {
        self.records.iter().enumerate().filter(|(_, record)| !record.entries.is_empty())
    }

    /// Whether an outcome still stands: not a failure that a patch has since been made for, nor a
    /// pass that was owed to a patch that is gone.
    pub fn holds(&self, record: &Record, entry: &Entry) -> bool {
        record.target_of.iter().all(|&patch| {
            match (self.in_force.has(patch), entry.stack.has(patch)) {
                (true, false) => !self.patches[patch].cause.is_failure_of(entry),
                (false, true) => entry.has_failed(),
                _ => true,
            }
        })
    }

    /// Whether any task's latest run under the best harness has failed.
    pub fn has_failures(&self) -> bool {
        let is_current = |entry: &&Entry| entry.stack == self.in_force;
        let mut latest = self.records.iter().filter_map(|it| it.entries.iter().rfind(is_current));
        latest.any(Entry::has_failed)
    }

    /// Those that have gone longest without a run. Without `again`, only those that are due.
    pub fn stalest(&self, most: usize, again: bool) -> Vec<usize> {
        let mut due: Vec<_> =
            (0..self.records.len()).filter(|&at| again || self.records[at].visited == 0).collect();
        due.sort_by_key(|&at| self.records[at].visited);
        due.truncate(most);
        due
    }

    /// A number under which this task has not been run.
    pub fn next_repeat(&mut self, task: usize) -> u32 {
        self.records[task].repeats += 1;
        self.records[task].repeats - 1
    }

    pub fn visit(&mut self, task: usize) {
        self.clock += 1;
        self.records[task].visited = self.clock;
    }

    pub fn stack_of(&self, harness: HarnessId) -> Option<Stack> {
        self.stacks.get(&harness).cloned()
    }

    pub fn harness_of(&self, stack: &Stack) -> Option<HarnessId> {
        self.stacks.iter().find(|(_, other)| *other == stack).map(|(harness, _)| *harness)
    }

    pub fn is_patched(&self, cause: Cause) -> bool {
        let mut patches = self.patches.iter().enumerate();
        patches.any(|(at, patch)| patch.cause == cause && self.in_force.has(at))
    }

    pub fn name(&mut self, harness: HarnessId, stack: Stack) {
        self.stacks.insert(harness, stack);
    }

    pub fn enter(&mut self, task: usize, entry: Entry) {
        let record = &mut self.records[task];
        for (at, patch) in self.patches.iter().enumerate() {
            let needs_it = |entry: &Entry| patch.cause.is_failure_of(entry) && !entry.stack.has(at);
            let is_target = match entry.stack.has(at) {
                true => !entry.has_failed() && record.entries.iter().any(needs_it),
                false => patch.is_thorough() && patch.cause != Cause::Unknown && needs_it(&entry),
            };
            if is_target && !record.target_of.contains(&at) {
                record.target_of.push(at);
            }
        }
        if !entry.has_failed() {
            record.pass = Some(entry.sighting.rollout);
        }
        record.entries.retain(|other| other.sighting.rollout != entry.sighting.rollout);
        record.entries.push(entry);
        record.entries.drain(..record.entries.len().saturating_sub(REMEMBERED));
    }

    /// Puts a new patch in force, and returns its number.
    pub fn add(
        &mut self,
        patch: Patch,
        harness: HarnessId,
        targets: impl IntoIterator<Item = usize>,
    ) -> usize {
        let number = self.patches.len();
        for task in targets {
            self.records[task].target_of.extend(patch.is_thorough().then_some(number));
            self.records[task].visited = 0;
        }
        self.patches.push(patch);
        self.switch(number, true, harness);
        number
    }

    /// Goes on to `harness`, which differs from the best so far by one patch.
    pub fn switch(&mut self, patch: usize, is_in: bool, harness: HarnessId) {
        self.in_force = self.in_force.with(patch, is_in);
        self.name(harness, self.in_force.clone());
    }

    /// Goes on to a harness under which no earlier outcome counts. Its patches stay for good.
    pub fn start_afresh(&mut self, harness: HarnessId) {
        for record in &mut self.records {
            *record = Record { pass: record.pass, repeats: record.repeats, ..Record::default() };
        }
        self.patches.iter_mut().for_each(|patch| patch.is_stuck = true);
        self.stacks = BTreeMap::from([(harness, self.in_force.clone())]);
    }
}

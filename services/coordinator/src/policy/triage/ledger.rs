//! Each train task's recent outcomes under the best harness so far.

use evolve_domain::id::{Digest, HarnessId, RolloutKey};
use evolve_domain::trial::Tally;

use crate::search::Sighting;

/// Older outcomes say little that these do not.
const REMEMBERED: usize = 6;
const ABOUT_AS_MUCH: f64 = 0.7;
/// A patch that has likely changed more of the other tasks empties the ledger.
const MOST_DRIFT: f64 = 0.5;

/// What failures are grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The trace's signature, which several tasks have shown.
    Known(Digest),
    /// Any failure at all.
    Unknown,
}

#[derive(Clone, Default)]
pub struct Record {
    pub sightings: Vec<Sighting>,
    /// The latest, under any harness.
    pub pass: Option<RolloutKey>,
    /// When it was last sent to be run.
    pub visited: u64,
    repeats: u32,
}

pub struct Ledger {
    /// By place among the train tasks.
    pub records: Vec<Record>,
    /// The harnesses whose outcomes still count, each with what the next one cured.
    lineage: Vec<(HarnessId, Option<Cause>)>,
    clock: u64,
}

pub fn signature(sighting: &Sighting) -> Option<Digest> {
    sighting.symptom.as_ref().map(|symptom| Digest::of_bytes(symptom.cause.as_bytes()))
}

impl Cause {
    /// How far a rollout shows it, from 0 to 1.
    pub fn shown_by(self, sighting: &Sighting) -> f64 {
        let is_its_own =
            self == Self::Unknown || signature(sighting).map(Self::Known) == Some(self);
        if is_its_own { 1.0 - sighting.score } else { 0.0 }
    }

    /// 1 if it loses about as much as `depth` again, and else 0. Noise in a graded score seldom
    /// crosses that line, so each run tells as much as a pass or a failure would.
    pub fn recurs(self, depth: f64, sighting: &Sighting) -> f64 {
        f64::from(self.shown_by(sighting) > ABOUT_AS_MUCH * depth)
    }
}

impl Record {
    /// The score that it lost when it first showed `cause`.
    pub fn depth(&self, cause: Cause) -> f64 {
        let mut losses = self.sightings.iter().map(|sighting| cause.shown_by(sighting));
        losses.find(|&loss| loss > 0.0).unwrap_or(1.0)
    }

    /// Whether `cause` came again: in each run but that first one.
    pub fn recurrences(&self, cause: Cause) -> Tally {
        let depth = self.depth(cause);
        let runs = self.sightings.iter().map(|sighting| cause.recurs(depth, sighting));
        runs.fold(Tally { bad: -1.0, runs: -1.0 }, |tally, bad| tally.with(bad, 1.0))
    }

    pub fn tally(&self, cause: Cause) -> Tally {
        self.sightings
            .iter()
            .fold(Tally::default(), |tally, sighting| tally.with(cause.shown_by(sighting), 1.0))
    }
}

impl Ledger {
    pub fn new(tasks: usize, harness: HarnessId) -> Self {
        Self { records: vec![Record::default(); tasks], lineage: vec![(harness, None)], clock: 0 }
    }

    /// The tasks that have been run, with their places.
    pub fn known(&self) -> impl Iterator<Item = (usize, &Record)> {
        self.records.iter().enumerate().filter(|(_, record)| !record.sightings.is_empty())
    }

    /// Those that have gone longest without a run. Without `again`, only those of which nothing is known.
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

    /// Takes in an outcome, unless a patch that was accepted while it ran has put it out of date.
    pub fn enter(&mut self, harness: HarnessId, task: usize, sighting: Sighting) {
        let since = self
            .lineage
            .iter()
            .rposition(|(other, _)| *other == harness)
            .map(|at| &self.lineage[at..]);
        let is_cured = |(_, cured): &(_, Option<Cause>)| {
            cured.is_some_and(|cause| cause.shown_by(&sighting) > 0.0)
        };
        let record = &mut self.records[task];
        if since.is_none_or(|since| since.iter().any(is_cured)) {
            record.visited *= u64::from(!record.sightings.is_empty());
            return;
        }
        if sighting.symptom.is_none() {
            record.pass = Some(sighting.rollout);
        }
        record.sightings.retain(|other| other.rollout != sighting.rollout);
        record.sightings.push(sighting);
        record.sightings.drain(..record.sightings.len().saturating_sub(REMEMBERED));
    }

    /// Goes on to a harness that has cured `cause`, and forgets what no longer holds.
    pub fn advance(&mut self, harness: HarnessId, cause: Cause, drift: f64) {
        let starts_afresh = drift > MOST_DRIFT || cause == Cause::Unknown;
        for record in
            self.records.iter_mut().filter(|record| starts_afresh || record.tally(cause).bad > 0.0)
        {
            (record.sightings, record.visited) = (Vec::new(), 0);
        }
        self.lineage.last_mut().into_iter().for_each(|(_, cured)| *cured = Some(cause));
        if starts_afresh {
            self.lineage.clear();
        }
        self.lineage.push((harness, None));
    }
}

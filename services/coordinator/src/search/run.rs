//! A run as its policy sees it. There is no way from here to a test task.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use evolve_domain::candidate::Attempt;
use evolve_domain::course::Waypoint;
use evolve_domain::harness::Blob;
use evolve_domain::id::{HarnessId, TaskId};
use evolve_domain::message::Work;
use evolve_domain::method::Stage;
use evolve_domain::run::{Findings, Spent, Stop};
use evolve_domain::settings::{SearchSettings, Settings};
use evolve_domain::task::Split;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::criteria::Criterion;
use super::effect::Effect;
use super::futility::Signs;
use super::machine::Port;
use super::steering::Strategy;
use crate::budget::{Costs, Means};
use crate::session::{Lesson, Session};

/// Only these can be run by name, diagnosed or shown to a proposer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrainTask {
    pub(super) id: TaskId,
    pub(super) has_answer: bool,
}

impl TrainTask {
    pub(super) fn ids(tasks: &[Self]) -> Vec<TaskId> {
        tasks.iter().map(|task| task.id).collect()
    }
}

/// Every method that spends ends in `Err(Stop::Budget)` once the search's share is gone.
#[derive(Clone)]
pub struct Run {
    pub(super) port: Port,
    pub(super) settings: Arc<Settings>,
    original: HarnessId,
    train: Arc<[TrainTask]>,
    pub(super) validation: Arc<[TaskId]>,
    validates_on: Split,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
pub(super) struct Notes {
    pub findings: Findings,
    pub proposals: u64,
    pub signs: Signs,
    /// The patch that a reviewer has sent back, by the place where it was proposed.
    pub sent_back: HashMap<String, Attempt>,
    /// The harnesses that edits written side by side have come to.
    pub edited: HashSet<HarnessId>,
    pub criteria: Vec<Criterion>,
    pub strategy: Strategy,
    pub lessons: Vec<Lesson>,
    stage: String,
    pub score: Option<f64>,
    pub costs: Costs,
    expected_gain: f64,
}

impl Run {
    pub(super) fn new(
        port: Port,
        settings: Arc<Settings>,
        original: HarnessId,
        train: Vec<TrainTask>,
        validation: Vec<TaskId>,
    ) -> Self {
        // With nothing held out, the train tasks are all that there is to choose by.
        let (validates_on, validation) = match validation.is_empty() {
            true => (Split::Train, train.iter().map(|task| task.id).collect()),
            false => (Split::Validation, validation.into()),
        };
        Self {
            port,
            settings,
            original,
            train: train.into(),
            validation,
            validates_on,
            notes: Arc::default(),
        }
    }

    pub fn settings(&self) -> &SearchSettings {
        &self.settings.search
    }

    pub fn train(&self) -> &[TrainTask] {
        &self.train
    }

    /// In the seed's order, so that any first part is a fair sample.
    pub fn shuffled_train(&self) -> Vec<TrainTask> {
        let mut tasks = self.train.to_vec();
        tasks.shuffle(&mut ChaCha8Rng::seed_from_u64(self.settings().seed));
        tasks
    }

    /// Whether no task is held out of the search.
    pub fn is_unproven(&self) -> bool {
        self.validates_on == Split::Train
    }

    pub fn validation_size(&self) -> usize {
        self.validation.len()
    }

    /// The name of the split that [`Self::validate`] runs.
    pub fn validation_split(&self) -> &'static str {
        self.validates_on.as_str()
    }

    pub fn original(&self) -> HarnessId {
        self.original
    }

    /// The harness that was nominated last, in this search or in one that it restarts.
    pub fn best(&self) -> HarnessId {
        self.notes().findings.best.unwrap_or(self.original)
    }

    /// Names the harness that goes to the final test, however the search stops.
    pub fn nominate(&self, harness: HarnessId) {
        self.notes().findings.best = (harness != self.original).then_some(harness);
    }

    /// The same run, for one step of the search such as "epoch 2, batch 3 of 5". Each has its own trace.
    pub fn at(&self, place: &str) -> Self {
        Self { port: self.port.at(place), ..self.clone() }
    }

    pub fn log(&self, line: String) {
        self.notes().findings.log.push(line);
    }

    /// How the log names a harness.
    pub fn name(&self, harness: HarnessId) -> String {
        let made_by = self
            .notes()
            .findings
            .attempts
            .iter()
            .position(|attempt| attempt.candidate.harness == harness);
        made_by
            .filter(|_| harness != self.original)
            .map_or("the original".to_owned(), |index| format!("patch {}", index + 1))
    }

    /// Whether a second rollout of one harness on one task can differ from the first.
    pub fn can_repeat(&self) -> bool {
        !self.settings.agent_is_deterministic()
    }

    /// The latest estimate of the best harness's score on train.
    pub fn show_score(&self, score: f64) {
        self.notes().score = Some(score);
    }

    /// A large gain shows in a small final test, which leaves the search more.
    pub fn expect_gain(&self, gain: f64) {
        self.notes().expected_gain = gain;
    }

    /// What the search has left to spend, roughly.
    pub async fn means(&self) -> Result<Means, Stop> {
        self.port.perform(Effect::Means).await
    }

    /// Stops the search unless the budget is likely to cover this much more, on each model.
    pub async fn require(&self, rollouts: usize, proposals: u64) -> Result<(), Stop> {
        let rollouts = (rollouts * self.models().count()) as u64;
        self.port.perform(Effect::Afford { rollouts, proposals }).await
    }

    pub(super) async fn ask<W: Work>(&self, work: W) -> Result<W::Output, Stop> {
        self.port.perform(Effect::Job(W::ROLE, Blob(work.encode()))).await
    }

    pub(super) async fn inherit(&self) -> Result<(), Stop> {
        let findings: Findings = self.port.perform(Effect::Inheritance).await?;
        self.notes().findings = findings;
        if self.settings().uses(Stage::Lessons) {
            self.recall_lessons().await?;
        }
        Ok(())
    }

    pub(super) fn begin(&self, stage: &str) {
        self.notes().stage = match self.port.place() {
            "" => stage.to_owned(),
            place => format!("{place}: {stage}"),
        };
    }

    pub(super) fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap()
    }

    /// Shows the user, and the budget, what the policy knows.
    pub(super) fn publish(&self, session: &Session) {
        let notes = self.notes();
        session.begin_stage(&notes.stage);
        session.cashier.ledger().costs.clone_from(&notes.costs);
        session.cashier.ledger().expected_gain = notes.expected_gain;
        let Spent { rollouts, usd, .. } = session.cashier.ledger().spent();
        let patches = notes.findings.attempts.len();
        session.update(|status| {
            status.progress.score =
                notes.score.map(|score| format!("train score {:.0}%", 100.0 * score));
            if let Some(score) = notes.score {
                status.course.pass(Waypoint { patches, score, rollouts, usd });
            }
            if status.findings != notes.findings {
                status.findings.clone_from(&notes.findings);
            }
        });
    }
}

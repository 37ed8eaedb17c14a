//! What all the attempts of a search share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;
use evolve_domain::trial::Habits;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::ledger::{Cause, Ledger};
use super::survey::Survey;
use crate::search::{Run, Sighting, TrainTask};

/// Failures that are each unlike any other are unlikely to share a cure.
const UNITY_OF_THE_UNKNOWN: f64 = 0.25;
const HOPE_AFTER_A_TRY: f64 = 0.87;
/// Of a prospect's gain, what is left once patches that harm and trials that err are counted.
const SHARE_REALISED: f64 = 0.2;

pub struct Board {
    /// In a seeded order.
    pub tasks: Vec<TrainTask>,
    state: Mutex<State>,
}

pub struct State {
    pub ledger: Ledger,
    pub habits: Habits,
    /// Attempts on each cause. One that was accepted counts double: what is left of it is harder.
    pub tries: BTreeMap<Cause, u32>,
    pub in_hand: BTreeSet<Cause>,
    pub failures_in_a_row: u32,
    /// Some patch has brought on failures with a look of their own, so others would too.
    pub harm_shows: bool,
    /// What a proposal costs, in rollouts.
    pub proposal_cost: f64,
    can_repeat: bool,
    as_one: bool,
}

impl Board {
    pub fn new(run: &Run) -> Self {
        let mut tasks = run.train().to_vec();
        tasks.shuffle(&mut ChaCha8Rng::seed_from_u64(run.settings().seed));
        let state = State {
            ledger: Ledger::new(tasks.len(), run.best()),
            habits: Habits::default(),
            tries: BTreeMap::new(),
            in_hand: BTreeSet::new(),
            failures_in_a_row: 0,
            harm_shows: false,
            proposal_cost: 0.0,
            can_repeat: run.can_repeat(),
            as_one: run.has_few_remedies(),
        };
        Self { tasks, state: Mutex::new(state) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub async fn sight(
        &self,
        run: &Run,
        harness: HarnessId,
        tasks: &[usize],
        stage: &str,
    ) -> Result<Vec<Sighting>, Stop> {
        let numbered: Vec<_> = tasks
            .iter()
            .map(|&task| (self.tasks[task], self.state().ledger.next_repeat(task)))
            .collect();
        run.sight(harness, &numbered, stage).await
    }

    /// Runs the best harness on some tasks, for the ledger.
    pub async fn look_at(&self, run: &Run, tasks: &[usize]) -> Result<(), Stop> {
        let harness = run.best();
        tasks.iter().for_each(|&task| self.state().ledger.visit(task));
        let sightings = self.sight(run, harness, tasks, "running").await?;
        let mut state = self.state();
        tasks
            .iter()
            .zip(sightings)
            .for_each(|(&task, sighting)| state.ledger.enter(harness, task, sighting));
        run.show_score(state.survey().score());
        Ok(())
    }

    /// The same, on those that have waited longest. Says whether there were any.
    pub async fn look_around(&self, run: &Run, most: usize) -> Result<bool, Stop> {
        let tasks = self.state().ledger.stalest(most, run.can_repeat());
        self.look_at(run, &tasks).await.map(|()| !tasks.is_empty())
    }
}

impl State {
    pub fn survey(&self) -> Survey<'_> {
        Survey::of(&self.ledger, self.can_repeat, self.as_one)
    }

    /// Each cause with what an attempt on it stands to gain, the most first.
    pub fn prospects(&self) -> Vec<(Cause, f64)> {
        let survey = self.survey();
        let has_known = survey.causes().count() > 1;
        let prospect = |cause: Cause| {
            let tries = self.tries.get(&cause).copied().unwrap_or(0);
            let unity =
                if cause == Cause::Unknown && has_known { UNITY_OF_THE_UNKNOWN } else { 1.0 };
            (cause, survey.cost(cause) * unity * HOPE_AFTER_A_TRY.powi(tries as i32))
        };
        let mut prospects: Vec<_> = survey.causes().map(prospect).collect();
        prospects.sort_by(|a, b| b.1.total_cmp(&a.1));
        prospects
    }

    /// What a rollout would gain if it went to a new attempt, which is what it must gain in a trial.
    pub fn price(&self) -> f64 {
        let prospects = self.prospects();
        // The best two are likely in hand already.
        let next = prospects.get(2).or(prospects.last()).map_or(0.0, |(_, gain)| *gain);
        (SHARE_REALISED * next * self.habits.mean_cure()
            / (self.proposal_cost + super::ROLLOUTS_AN_ATTEMPT as f64))
            .max(1e-6)
    }
}

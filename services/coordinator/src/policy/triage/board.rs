//! What all the jobs of a search share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use evolve_domain::candidate::Candidate;
use evolve_domain::diagnosis::Diagnosis;
use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;
use evolve_domain::trial::Habits;

use super::causes::Members;
use super::ledger::{Cause, Entry, Ledger};
use super::survey::Survey;
use crate::search::{Run, Sighting, TrainTask};

/// More would tell causes apart no better, and make every step slower.
const MOST_TASKS: usize = 5_000;
/// About what an attempt takes, beside its proposal.
pub const ROLLOUTS_AN_ATTEMPT: usize = 14;
/// The odds, before any attempt, that the proposer can cure a cause at all.
const ODDS_OF_A_CURABLE_CAUSE: f64 = 8.0;
/// Of a prospect's gain, what is left once patches that harm and trials that err are counted.
const SHARE_REALISED: f64 = 0.2;
/// A patch for a wide cause cures less of it, and takes longer to try.
const SHARE_REALISED_IF_WIDE: f64 = 0.08;

pub struct Board {
    /// In a seeded order.
    pub tasks: Vec<TrainTask>,
    state: Mutex<State>,
}

pub struct State {
    ledger: Ledger,
    survey: Arc<Survey>,
    is_survey_stale: bool,
    pub habits: Habits,
    /// Attempts on each cause.
    pub tries: BTreeMap<Cause, u32>,
    /// Since a patch was last accepted. One that ended before its proposal counts in part.
    pub fruitless_tries: f64,
    /// Probes of each task, since then too.
    pub probes: BTreeMap<usize, u32>,
    /// Patches whose cause another cured first. They are paid for, so the next attempt on it takes one.
    pub shelf: Vec<(Cause, Candidate)>,
    /// What is left to spend, and what an attempt costs with its proposal, in rollouts.
    pub left: f64,
    pub attempt_cost: f64,
    pub can_repeat: bool,
    /// Each patch acts on all tasks, so failures are not told apart and no patch is audited.
    pub as_one: bool,
}

impl Board {
    pub fn new(run: &Run) -> Self {
        let mut tasks = run.shuffled_train();
        tasks.truncate(MOST_TASKS);
        let state = State {
            ledger: Ledger::new(tasks.len(), run.best()),
            survey: Arc::default(),
            is_survey_stale: false,
            habits: Habits::default(),
            tries: BTreeMap::new(),
            fruitless_tries: 0.0,
            probes: BTreeMap::new(),
            shelf: Vec::new(),
            left: 0.0,
            attempt_cost: 0.0,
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
        let number = |&task: &usize| (self.tasks[task], self.state().ledger.next_repeat(task));
        run.sight(harness, &tasks.iter().map(number).collect::<Vec<_>>(), stage).await
    }

    /// Runs some tasks for the ledger.
    pub async fn look_at(
        &self,
        run: &Run,
        harness: HarnessId,
        tasks: &[usize],
        stage: &str,
    ) -> Result<(), Stop> {
        tasks.iter().for_each(|&task| self.state().ledger.visit(task));
        let sightings = self.sight(run, harness, tasks, stage).await?;
        let mut state = self.state();
        if let Some(stack) = state.ledger.stack_of(harness) {
            for (&task, sighting) in tasks.iter().zip(sightings) {
                state.ledger_mut().enter(task, Entry::new(sighting, stack.clone()));
            }
        }
        Ok(())
    }
}

impl State {
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn ledger_mut(&mut self) -> &mut Ledger {
        self.is_survey_stale = true;
        &mut self.ledger
    }

    /// It may lack the last few outcomes.
    pub fn last_survey(&self) -> Arc<Survey> {
        Arc::clone(&self.survey)
    }

    pub fn survey(&mut self) -> Arc<Survey> {
        if std::mem::take(&mut self.is_survey_stale) {
            let (ledger, habit) = (&self.ledger, self.habits.harm);
            self.survey = self.survey.renewed(ledger, habit, self.can_repeat, self.as_one).into();
        }
        self.last_survey()
    }

    /// The failures of each cause that has no patch, the costliest first.
    pub fn unsolved(&mut self) -> Vec<Vec<Diagnosis>> {
        let survey = self.survey();
        let failures = |(cause, _): (Cause, f64)| {
            let targets = survey.targets(cause).iter();
            targets
                .filter_map(|target| self.ledger.records[target.task].symptom_of(cause))
                .collect()
        };
        let prospects = self.prospects().into_iter();
        prospects.filter(|(cause, _)| !self.ledger.is_patched(*cause)).map(failures).collect()
    }

    /// Only the stage `first-signal` gives such symptoms.
    pub fn is_of_process(&self, cause: Cause) -> bool {
        let worst = self.survey.targets(cause).first().filter(|_| cause != Cause::Unknown);
        let symptom = worst.and_then(|target| self.ledger.records[target.task].symptom_of(cause));
        symptom.is_some_and(|diagnosis| diagnosis.symptom.is_of_process())
    }

    /// Each cause with what an attempt on it stands to gain, the most first. A miss says little
    /// against a cause if the proposer mostly misses.
    pub fn prospects(&self) -> Vec<(Cause, f64)> {
        let kept = (0..self.ledger.patches.len()).filter(|&at| self.ledger.in_force.has(at));
        let tries: u32 = self.tries.values().sum();
        let miss = 1.0 - (kept.count() + 2) as f64 / f64::from(tries + 8);
        let prospect = |(&cause, members): (&Cause, &Members)| {
            // Each attempt on a wide cause is shown other failures.
            let tries = self.tries.get(&cause).filter(|_| !members.is_wide).unwrap_or(&0);
            let odds = ODDS_OF_A_CURABLE_CAUSE * miss.powf(f64::from(*tries));
            (cause, members.cost * members.unity * odds / (1.0 + odds))
        };
        let mut prospects: Vec<_> = self.survey.causes.iter().map(prospect).collect();
        prospects.sort_by(|a, b| b.1.total_cmp(&a.1));
        prospects
    }

    /// What a rollout would gain if it went to a new attempt, which is what it must gain elsewhere.
    pub fn price(&self) -> f64 {
        let prospects = self.prospects();
        // The best two are likely in hand already.
        let next = prospects.get(2).or(prospects.last()).map_or(0.0, |&(cause, gain)| {
            gain * if self.survey.is_wide(cause) { SHARE_REALISED_IF_WIDE } else { SHARE_REALISED }
        });
        (next * self.habits.mean_cure() / self.attempt_cost).max(1e-6)
    }
}

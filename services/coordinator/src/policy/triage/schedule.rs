//! Which jobs to begin, given those that are under way and what is left to spend.

use std::collections::{BTreeMap, BTreeSet};

use evolve_domain::run::Stop;

use super::audit::{self, Phase, Probe};
use super::board::{Board, ROLLOUTS_AN_ATTEMPT, State};
use super::ledger::Cause;
use crate::search::Run;

/// What a proposal is taken to be worth where it or a rollout has no price.
const UNPRICED_PROPOSAL: f64 = 20.0;
/// Even a proposer that is right one time in eight seldom misses so often.
const MOST_FRUITLESS_TRIES: f64 = 30.0;
/// What an attempt that is under way has yet to take, on average.
const ROLLOUTS_OWED: usize = 6;
/// Kept for the last look for harm.
const ROLLOUTS_TO_CLOSE: f64 = 40.0;
const MOST_SHARE_TO_CLOSE: f64 = 0.06;
const MOST_SHARE_TO_VALIDATE: f64 = 0.25;
/// A poor prospect is not worth its cost just because slots are free.
const LEAST_SHARE_OF_BEST_PROSPECT: f64 = 0.08;
/// What a cause is worth for each attempt that is at work on it already.
const WORTH_IF_IN_HAND: f64 = 0.6;
/// A harness cures a failure of process more often than one of content.
const RANK_IF_OF_PROCESS: f64 = 4.0;
/// Attempts that run side by side learn nothing from each other, so a search has several rounds.
const FEWEST_ROUNDS: f64 = 3.0;
const SLOTS_AN_ATTEMPT: f64 = 4.0;
const MOST_ATTEMPTS_AT_ONCE: usize = 64;
/// Each probe decides the next, so few go at once, but enough to be worth planning.
const MOST_PROBES_AT_ONCE: usize = 22;
const FEWEST_PROBES_AT_ONCE: usize = 4;

#[derive(Clone)]
pub enum Job {
    Attempt(Cause),
    Probe(Probe),
    Switch(usize),
}

#[derive(Default)]
pub struct Schedule {
    /// By number.
    in_hand: BTreeMap<usize, Job>,
    /// Why no more attempts begin.
    pub stop: Option<Stop>,
    /// The budget has refused a probe or a switch.
    is_spent: bool,
    begun: usize,
    /// The rollouts that were left at first, once that is known.
    budget: Option<f64>,
}

impl Schedule {
    pub async fn read_budget(&mut self, run: &Run, board: &Board) -> Result<(), Stop> {
        let means = run.means().await?;
        let mut state = board.state();
        state.left = means.rollouts.map_or(f64::INFINITY, |left| left as f64);
        state.attempt_cost =
            means.rollouts_a_proposal.unwrap_or(UNPRICED_PROPOSAL) + ROLLOUTS_AN_ATTEMPT as f64;
        self.budget = self.budget.or(means.rollouts.map(|left| left as f64));
        Ok(())
    }

    /// Takes new jobs in hand, and returns them with their numbers.
    pub async fn next_jobs(&mut self, run: &Run, board: &Board) -> Vec<(usize, Job)> {
        let first = self.begun;
        let is_open = self.begin_attempts(run, board).await;
        if !self.is_spent {
            let phase = if is_open { Phase::Searching } else { Phase::Closing };
            self.begin_audit(&mut board.state(), phase);
        }
        self.in_hand.range(first..).map(|(&number, job)| (number, job.clone())).collect()
    }

    pub fn end(&mut self, number: usize, ended: Result<(), Stop>) {
        let was_an_attempt = matches!(self.in_hand.remove(&number), Some(Job::Attempt(_)));
        self.is_spent |= ended.is_err() && !was_an_attempt;
        self.stop = self.stop.or(ended.err());
    }

    /// Says whether more may follow.
    async fn begin_attempts(&mut self, run: &Run, board: &Board) -> bool {
        if board.state().fruitless_tries >= MOST_FRUITLESS_TRIES {
            self.stop.get_or_insert(Stop::NoProgress);
        }
        let width = self.width(run, board.state().attempt_cost);
        let mut new = 0;
        while self.stop.is_none() && self.causes().count() < width {
            let Some(cause) = self.next_cause(&board.state()) else { break };
            let closing = self.closing(run, &board.state());
            let own = ROLLOUTS_AN_ATTEMPT.min(2 * board.tasks.len());
            new += 1;
            if let Err(stop) = run.require(self.owed() + closing + own, new).await {
                // What is under way may cost less than was kept for it.
                self.stop = Some(stop).filter(|_| self.causes().count() == 0);
                return false;
            }
            self.begin(Job::Attempt(cause));
        }
        self.stop.is_none()
    }

    fn begin_audit(&mut self, state: &mut State, phase: Phase) {
        let causes: Vec<_> = self.causes().collect();
        let is_switching = self.in_hand.values().any(|job| matches!(job, Job::Switch(_)));
        // A patch is not put back while its replacement is being made.
        let patched: BTreeSet<_> =
            causes.iter().filter(|&&cause| state.ledger().is_patched(cause)).collect();
        let is_free =
            |cause| !is_switching && (patched.contains(&cause) || !causes.contains(&cause));
        if let Some(patch) = audit::next_switch(state, phase, |patch| is_free(patch.cause)) {
            self.begin(Job::Switch(patch));
        }
        let busy = self.probed();
        let spare = (state.left as usize).saturating_sub(self.owed());
        let room = MOST_PROBES_AT_ONCE.saturating_sub(busy.len()).min(spare);
        if room >= FEWEST_PROBES_AT_ONCE || self.in_hand.is_empty() {
            for probe in audit::next_probes(state, phase, room, &busy) {
                self.begin(Job::Probe(probe));
            }
        }
    }

    fn begin(&mut self, job: Job) {
        self.in_hand.insert(self.begun, job);
        self.begun += 1;
    }

    fn next_cause(&self, state: &State) -> Option<Cause> {
        let prospects = state.prospects();
        let least = LEAST_SHARE_OF_BEST_PROSPECT * prospects.first()?.1;
        let worth = |(cause, gain): (Cause, f64)| {
            let in_hand = self.causes().filter(|other| *other == cause).count();
            (cause, gain * WORTH_IF_IN_HAND.powi(in_hand as i32))
        };
        let rank = |&(cause, gain): &(Cause, f64)| {
            if state.is_of_process(cause) { gain * RANK_IF_OF_PROCESS } else { gain }
        };
        let worthwhile = prospects.into_iter().map(worth).filter(|(_, gain)| *gain >= least);
        worthwhile.max_by(|a, b| rank(a).total_cmp(&rank(b))).map(|(cause, _)| cause)
    }

    /// How many attempts go at once: enough to fill the agent's slots, and few beside all to come.
    fn width(&self, run: &Run, attempt_cost: f64) -> usize {
        let by_budget = (self.budget() / attempt_cost / FEWEST_ROUNDS) as usize;
        let by_slots = (run.agent_slots() as f64 / SLOTS_AN_ATTEMPT).ceil() as usize;
        let most = if run.has_few_remedies() { 1 } else { run.side_by_side(MOST_ATTEMPTS_AT_ONCE) };
        by_budget.min(by_slots).clamp(1, most)
    }

    fn budget(&self) -> f64 {
        self.budget.unwrap_or(f64::INFINITY)
    }

    /// The rollouts to keep for the end of the search.
    fn closing(&self, run: &Run, state: &State) -> usize {
        if state.ledger().patches.is_empty() {
            return 0;
        }
        let validation = (2 * run.validation_size()) as f64;
        let is_due = run.is_unproven() && validation <= MOST_SHARE_TO_VALIDATE * self.budget();
        let audit = ROLLOUTS_TO_CLOSE.min(MOST_SHARE_TO_CLOSE * self.budget());
        (audit + if is_due { validation } else { 0.0 }) as usize
    }

    /// The rollouts that the jobs in hand are likely to take yet.
    fn owed(&self) -> usize {
        ROLLOUTS_OWED * self.causes().count() + self.probed().len()
    }

    fn causes(&self) -> impl Iterator<Item = Cause> {
        self.in_hand.values().filter_map(|job| match job {
            Job::Attempt(cause) => Some(*cause),
            _ => None,
        })
    }

    fn probed(&self) -> BTreeSet<usize> {
        let tasks = self.in_hand.values().flat_map(|job| match job {
            Job::Probe(probe) => &probe.tasks[..],
            _ => &[],
        });
        tasks.copied().collect()
    }
}

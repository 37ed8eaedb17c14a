//! Runs a patch's trial: sets it up from the ledger, and gets the rollouts that the gate asks for.

use evolve_domain::candidate::Candidate;
use evolve_domain::run::Stop;
use evolve_domain::trial::{Finding, Group, Step, Tally, Trial};

use super::board::Board;
use super::ledger::{Cause, Entry};
use crate::search::Run;

/// So many targets, and as many passing tasks, are checked for a fall in a guarded metric.
const GUARDED_TASKS: usize = 15;
/// Before any is seen, most of what a patch cures is taken to come out as score. A target may go on
/// to fail for another cause, but even then one cause fewer is progress.
const ASSUMED_YIELD: Tally = Tally { bad: 0.8, runs: 8.0 };

/// A trial before its first rollout.
pub struct Plan {
    cause: Cause,
    /// For each witness: its task, and what that loses to the cause.
    tasks: Vec<(usize, f64)>,
    trial: Trial,
}

pub struct Tried {
    pub finding: Finding,
    /// By task, with the parent's stack.
    pub entries: Vec<(usize, Entry)>,
    pub account: String,
}

impl Plan {
    /// `None` if other patches have left the cause no target.
    pub fn of(board: &Board, cause: Cause, shown: &[usize]) -> Option<Self> {
        let mut state = board.state();
        let survey = Some(state.survey()).filter(|survey| !survey.targets(cause).is_empty())?;
        let depth = |task| {
            let target = survey.targets(cause).iter().find(|target| target.task == task);
            target.map_or(1.0, |target| target.depth)
        };
        let witnesses = survey.witnesses(cause, shown, state.tries.values().sum()).into_iter();
        let (tasks, witnesses) = witnesses.map(|(task, it)| ((task, depth(task)), it)).unzip();
        let (own, score) = (survey.cost(cause), survey.score);
        let trial = Trial {
            habits: state.habits,
            witnesses,
            at_stake: [own, (1.0 - score - own).max(0.0)],
            score,
            is_wide: survey.is_wide(cause),
            is_audited: !state.as_one,
            price: state.price(),
            can_repeat: state.can_repeat,
            is_final: false,
        };
        Some(Self { cause, tasks, trial })
    }

    pub async fn try_out(
        mut self,
        run: &Run,
        board: &Board,
        candidate: &Candidate,
    ) -> Result<Tried, Stop> {
        let stack = board.state().ledger().stack_of(candidate.parents[0]).unwrap_or_default();
        let disguise = board.state().last_survey().disguise;
        let (cost, mut lost, mut seen) = (self.trial.at_stake[0], ASSUMED_YIELD, Vec::new());
        let mut finding = loop {
            let round = match run.weigh(&self.trial).await? {
                Step::Decided(finding) => break finding,
                Step::Run(round) => round,
            };
            let on: Vec<_> = round.iter().map(|&at| self.tasks[at].0).collect();
            let sightings = board.sight(run, candidate.harness, &on, "performance gate").await;
            self.trial.is_final = matches!(sightings, Err(Stop::Budget));
            let sightings = if self.trial.is_final { Vec::new() } else { sightings? };
            for (at, sighting) in round.into_iter().zip(sightings) {
                let entry = Entry::new(sighting, stack.clone());
                let (depth, bad) = (self.tasks[at].1, self.badness(at, &entry));
                let (witness, mut runs) = (&mut self.trial.witnesses[at], 1.0);
                if witness.group == Group::Target {
                    lost = lost.with(entry.loss() / depth - bad, 1.0 - bad);
                    // A failure that looks different may be the same one.
                    runs -= disguise * (Cause::Unknown.recurs(depth, &entry) - bad);
                }
                witness.tally = witness.tally.with(bad, runs);
                seen.push((at, entry));
            }
            self.trial.at_stake[0] = cost * (1.0 - lost.bad / lost.runs).clamp(0.0, 1.0);
        };
        board.state().habits.learn(&finding.lesson);

        let mut account = self.describe(&seen);
        if !finding.accepted && !seen.is_empty() {
            account += ", so a gain is too unlikely";
        } else if finding.accepted && !self.is_vouched_for(&seen) {
            finding.accepted = false;
            account += ", and nothing shows that it does no harm";
        }
        if finding.accepted
            && let Some(fall) = self.guard(run, board, candidate).await
        {
            (finding.accepted, account) = (false, fall);
        }
        let has_slipped = |(at, entry): &(usize, Entry)| {
            self.trial.witnesses[*at].group == Group::Passing && entry.has_failed()
        };
        if finding.accepted && self.trial.is_audited && seen.iter().any(has_slipped) {
            account += "; the audit will tell harm from chance";
        }
        let entries = seen.into_iter().map(|(at, entry)| (self.tasks[at].0, entry)).collect();
        Ok(Tried { finding, entries, account })
    }

    /// A patch that makes every task fail in some new way has cured its targets too. Where no other
    /// task has been tried, the targets must score more, and there must be no other to try.
    fn is_vouched_for(&self, seen: &[(usize, Entry)]) -> bool {
        let witnesses = &self.trial.witnesses;
        let gain: f64 = seen.iter().map(|(at, entry)| self.tasks[*at].1 - entry.loss()).sum();
        seen.iter().any(|(at, _)| witnesses[*at].group != Group::Target)
            || gain > 0.0 && witnesses.iter().all(|witness| witness.group != Group::Passing)
    }

    /// How far a witness's rollout speaks against the patch.
    fn badness(&self, at: usize, entry: &Entry) -> f64 {
        match self.trial.witnesses[at].group {
            Group::Target => self.cause.recurs(self.tasks[at].1, entry),
            _ => entry.loss(),
        }
    }

    async fn guard(&self, run: &Run, board: &Board, candidate: &Candidate) -> Option<String> {
        let of = |group: Group| {
            let all = self.trial.witnesses.iter().zip(&self.tasks);
            let members = all.filter(move |(witness, _)| witness.group == group);
            members.take(GUARDED_TASKS).map(|(_, (task, _))| board.tasks[*task])
        };
        let checked: Vec<_> = of(Group::Target).chain(of(Group::Passing)).collect();
        let unchecked = "the budget could not pay for its last checks";
        run.objection(candidate, &checked, 0).await.unwrap_or_else(|_| Some(unchecked.to_owned()))
    }

    fn describe(&self, seen: &[(usize, Entry)]) -> String {
        let of = |(group, words): (Group, &str)| {
            let own = seen.iter().filter(|(at, _)| self.trial.witnesses[*at].group == group);
            let Tally { bad, runs } = own.map(|(at, entry)| self.badness(*at, entry)).collect();
            (runs > 0.0).then(|| format!("{:.0} of {runs} {words}", runs - bad))
        };
        let groups = [
            (Group::Target, "runs of its train targets were rid of their failure"),
            (Group::Failing, "other failing tasks now passed"),
            (Group::Passing, "passing tasks still passed"),
        ];
        let parts: Vec<_> = groups.into_iter().filter_map(of).collect();
        if parts.is_empty() {
            "no rollout could be spared for it".to_owned()
        } else {
            parts.join(", ")
        }
    }
}

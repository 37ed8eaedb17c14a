//! How a run stands: what it has decided, and how far it has come.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Spent, State, Submission, TestResult};
use crate::Problem;
use crate::candidate::{Attempt, Candidate};
use crate::cluster::Queue;
use crate::course::Course;
use crate::expense::Noise;
use crate::goal::Goal;
use crate::id::{HarnessId, RunId, SettingsId};
use crate::protocol::KnownShifts;
use crate::score::Fraction;
use crate::settings::Budget;
use crate::signal::Remainder;
use crate::task::Splits;
use crate::verdict::Verdict;

/// What a run has decided so far. Replaying the journal rebuilds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub attempts: Vec<Attempt>,
    /// Each harness's mean score on the validation split, or on train if there is none, in the order
    /// measured.
    pub validation: Vec<(HarnessId, f64)>,
    /// The harness that would go to the final test now, if it is not the original.
    pub best: Option<HarnessId>,
    /// How far the original differs from itself, if the aim is cost or time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noise: Option<Noise>,
    /// The share of the original's expense that the best harness saves on train tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saving: Option<f64>,
    /// How far the unchanged harness moved, at each check of the stage `no-change`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drifts: Vec<Drift>,
    #[serde(default, skip_serializing_if = "KnownShifts::is_empty")]
    pub shifts: KnownShifts,
    /// It is counted once the run has its verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remainder: Option<Remainder>,
    /// What happened, a line each.
    pub log: Vec<String>,
}

/// How far one harness's mean score differed between two runs of the same train tasks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    pub tasks: usize,
    pub moved: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub stage: String,
    /// The latest mean score, with the split that it was measured on.
    pub score: Option<String>,
    /// Jobs finished and asked for in this stage.
    pub jobs: (u64, u64),
    /// The time until the budget's nearest cap at the pace so far. A search may stop sooner.
    pub seconds_left: Option<f64>,
    /// What the run is waiting for, if it is held up.
    pub waiting: Option<String>,
    /// The roles that owe it a job.
    #[serde(default)]
    pub queues: Vec<Queue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub run: RunId,
    /// Seconds since 1970.
    pub started: u64,
    #[serde(flatten)]
    pub state: State,
    pub goal: Goal,
    pub settings: SettingsId,
    pub original: HarnessId,
    pub tasks: Splits<usize>,
    pub budget: Budget,
    /// The lowest score that passes, if that is not 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass_score: Option<Fraction>,
    /// The policy with any added stages, as in `paper + no-change`, unless it is the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    pub spent: Spent,
    pub progress: Progress,
    pub findings: Findings,
    #[serde(default)]
    pub course: Course,
    /// How many final tests this run has opened.
    pub tests_opened: u32,
}

impl Status {
    pub fn of_new(submission: &Submission, started: u64) -> Self {
        Self {
            run: submission.run.clone(),
            started,
            state: State::Running,
            goal: submission.goal.clone(),
            settings: submission.settings.id(),
            original: submission.harness.id(),
            tasks: submission.tasks.map(Vec::len),
            budget: submission.settings.budget,
            pass_score: submission.settings.scorer.pass_score,
            method: submission.settings.search.method(),
            spent: Spent::default(),
            progress: Progress::default(),
            findings: Findings::default(),
            course: Course::default(),
            tests_opened: 0,
        }
    }

    /// Whether it got past the check of its set-up.
    pub fn has_begun(&self) -> bool {
        !self.findings.log.is_empty() || self.spent.rollouts > 0
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, State::Finished { .. } | State::Measured { .. } | State::Cancelled)
    }

    /// Until then nobody may see a test task, or how it went.
    pub fn has_result(&self) -> bool {
        matches!(self.state, State::Finished { .. } | State::Measured { .. })
    }

    /// For a run that nobody is at work on: a process that was killed had no chance to pause it.
    pub fn abandon(&mut self) {
        if self.state == State::Running {
            let hint = "go on with `harness-evolve resume`";
            self.state = State::Paused { cause: Problem::new("its process was killed", hint) };
            self.progress = Progress::default();
        }
    }

    pub fn test(&self) -> Option<&TestResult> {
        match &self.state {
            State::Finished { test, .. } => test.as_ref(),
            _ => None,
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        let verdict = match self.test() {
            Some(test) => test.conclusion.verdict,
            None if self.tasks.test == 0 && self.findings.best.is_some() => Verdict::Unproven,
            None => Verdict::NotImproved,
        };
        matches!(self.state, State::Finished { .. }).then_some(verdict)
    }

    /// How many patches the proposer made.
    pub fn tried(&self) -> usize {
        let attempts = self.findings.attempts.iter();
        attempts.filter(|it| it.candidate.undoes.is_none() && !self.is_a_join(it)).count()
    }

    /// The proposer's patches that make the best harness of the original, in order.
    pub fn kept(&self) -> Vec<&Attempt> {
        self.ancestry().into_iter().filter(|attempt| !self.is_a_join(attempt)).collect()
    }

    /// The same, with the merges and the router that join them.
    pub fn ancestry(&self) -> Vec<&Attempt> {
        let mut wanted: HashSet<_> = self.findings.best.into_iter().collect();
        let (mut kept, mut undone) = (Vec::new(), Vec::new());
        for (place, attempt) in self.findings.attempts.iter().enumerate().rev() {
            let Candidate { harness, parents, undoes, .. } = &attempt.candidate;
            if attempt.decision.accepted && wanted.remove(harness) {
                wanted.extend(if self.is_a_join(attempt) { parents } else { &parents[..1] });
                match *undoes {
                    _ if undone.contains(&place) => {}
                    Some(earlier) => undone.push(earlier),
                    None => kept.push(attempt),
                }
            }
        }
        kept.reverse();
        kept
    }

    /// Whether it joins harnesses that were each accepted. A patch that is merged before it is
    /// decided is none.
    fn is_a_join(&self, Attempt { candidate, .. }: &Attempt) -> bool {
        let is_accepted = |harness: &HarnessId| {
            let mut attempts = self.findings.attempts.iter();
            attempts.any(|other| other.decision.accepted && other.candidate.harness == *harness)
        };
        candidate.undoes.is_none() && candidate.parents[1..].iter().any(is_accepted)
    }
}

//! A run as a whole.

use evolve_domain::cluster::Queue;
use evolve_domain::id::RunId;
use evolve_domain::money::Usd;
use evolve_domain::run::{Progress, Spent, State, Status, TestResult};
use evolve_domain::task::{Split, Splits};
use evolve_domain::verdict::Verdict;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::excerpt::label;
use crate::{Patch, wording};

const LOG_LINES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    Paused,
    Cancelled,
    Finished,
}

/// A run's status in a size that does not grow with the search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    pub run: RunId,
    /// Seconds since 1970.
    pub started: u64,
    /// The command that started it, such as `run` or `eval`.
    pub command: String,
    /// The policy with any added stages, unless it is the default.
    pub method: Option<String>,
    /// Whether its aim is cost or time. Its proposer is then shown dear rollouts, and not failures.
    pub aims_to_save: bool,
    pub phase: Phase,
    pub verdict: Option<Verdict>,
    pub test: Option<TestResult>,
    /// The result or the state, and then what qualifies it, a line each.
    pub lines: Vec<String>,
    /// What to do about a pause.
    pub hint: Option<String>,
    pub progress: Progress,
    pub spent: Spent,
    pub rollout_cap: Option<u64>,
    pub usd_cap: Option<Usd>,
    pub tasks: Splits<usize>,
    /// The number of the latest patch. It counts reversals too.
    pub last_patch: usize,
    pub patches_tried: usize,
    pub patches_kept: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    pub summary: RunSummary,
    /// The verdict in plain words, a paragraph each.
    pub explanation: Vec<String>,
    /// Score against spend.
    pub curve: Vec<Point>,
    /// Its latest lines. The event stream has all.
    pub log: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    /// On train it is the policy's running estimate, and on test the final test's result.
    pub split: Split,
    pub score: f64,
    pub rollouts: u64,
    pub usd: Usd,
}

#[derive(Serialize, JsonSchema)]
pub struct RunQueue {
    pub run: RunId,
    #[serde(flatten)]
    pub queue: Queue,
}

impl RunSummary {
    pub fn of(status: &Status) -> Self {
        let (phase, hint) = match &status.state {
            State::Running => (Phase::Running, None),
            State::Paused { cause } => (Phase::Paused, Some(label(&cause.hint))),
            State::Cancelled => (Phase::Cancelled, None),
            State::Finished { .. } | State::Measured { .. } => (Phase::Finished, None),
        };
        Self {
            run: status.run.clone(),
            started: status.started,
            command: status.goal.command().to_owned(),
            aims_to_save: status.findings.noise.is_some(),
            phase,
            method: status.method.clone(),
            verdict: status.verdict(),
            test: status.test().cloned(),
            lines: wording::summary(status).iter().map(|line| label(line)).collect(),
            hint,
            progress: status.progress.clone(),
            spent: status.spent.clone(),
            rollout_cap: status.budget.rollout_cap(),
            usd_cap: status.budget.usd,
            tasks: status.tasks.clone(),
            last_patch: status.findings.attempts.len(),
            patches_tried: status.tried(),
            patches_kept: status.kept().len(),
        }
    }
}

impl Overview {
    pub fn of(status: &Status) -> Self {
        let log = &status.findings.log;
        Self {
            summary: RunSummary::of(status),
            explanation: wording::explanation(status),
            curve: curve(status),
            log: log[log.len().saturating_sub(LOG_LINES)..].iter().map(|it| label(it)).collect(),
        }
    }
}

/// Each harness's score stands at what had been spent to find it.
fn curve(status: &Status) -> Vec<Point> {
    let point = |split, score, (rollouts, usd)| Point { split, score, rollouts, usd };
    let (nothing, all) = ((0, Usd::ZERO), (status.spent.rollouts, status.spent.usd));
    let train = status.course.waypoints().iter();
    let mut curve: Vec<_> =
        train.map(|at| point(Split::Train, at.score, (at.rollouts, at.usd))).collect();

    if status.tasks.validation > 0 {
        let original = status.findings.validation.iter().find(|it| it.0 == status.original);
        curve.extend(original.map(|&(_, score)| point(Split::Validation, score, nothing)));
        curve.extend(Patch::all_of(status).iter().filter_map(|patch| {
            let at = status.course.after(patch.number)?;
            Some(point(Split::Validation, patch.validation?, (at.rollouts, at.usd)))
        }));
    }
    if let Some(TestResult { conclusion, .. }) = status.test() {
        curve.push(point(Split::Test, conclusion.baseline, nothing));
        curve.push(point(Split::Test, conclusion.evolved, all));
    }
    curve
}

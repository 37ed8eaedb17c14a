//! Patches: their lineage, the failures behind them, and the evidence on them.

use evolve_domain::candidate::{Attempt, Gate};
use evolve_domain::grounds::Cause;
use evolve_domain::id::{Digest, HarnessId};
use evolve_domain::run::Status;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::excerpt::label;
use crate::{Case, Diff};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It is part of the best harness.
    Kept,
    /// It was accepted, and the best harness does not descend from it.
    Dropped,
    Rejected,
    /// It was accepted, and later taken out again.
    Undone,
    /// No proposer made it: it takes an earlier patch out, or puts that back.
    Reversal,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// Counts from 1, in the order of the decisions.
    pub number: usize,
    pub harness: HarnessId,
    /// The patch that made its parent. Null for the original.
    pub parent: Option<usize>,
    /// How many steps it lies off the line from the original to the best harness.
    pub depth: usize,
    pub fate: Fate,
    pub summary: String,
    /// The gate that had the last word, and why.
    pub gate: Gate,
    pub reason: String,
    /// Its mean score on the validation split, or on train if there is none.
    pub validation: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PatchDetail {
    pub patch: Patch,
    pub dossier: Dossier,
}

/// What a patch changes, and why it was written.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Dossier {
    pub diff: Diff,
    pub targets: Vec<Target>,
    /// The id of its OpenTelemetry trace, if traces were exported.
    pub trace: Option<String>,
}

/// A cause of failures, with a few of them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    pub cause: String,
    pub hint: Option<String>,
    /// How many failures the proposer was shown.
    pub failures: usize,
    pub cases: Vec<Case>,
}

/// A patch that waits for a person.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub id: Digest,
    pub summary: String,
    /// Why the performance gate accepted it.
    pub evidence: String,
    pub dossier: Dossier,
}

/// The failures that were given one cause, over the whole search.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    pub state: ClusterState,
    /// As it was last seen.
    pub target: Target,
    /// Those that were meant to fix it.
    pub patches: Vec<PatchName>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ClusterState {
    /// No kept patch was meant to fix it.
    Unsolved,
    /// It came again after the last kept patch that was.
    Recurring,
    Patched,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PatchName {
    pub number: usize,
    pub fate: Fate,
}

impl Patch {
    /// In the order of their numbers.
    pub fn all_of(status: &Status) -> Vec<Self> {
        let (attempts, kept) = (&status.findings.attempts, status.ancestry());
        let maker = |harness: Option<&HarnessId>, before: usize| {
            let made_it = |attempt: &Attempt| {
                attempt.decision.accepted && Some(&attempt.candidate.harness) == harness
            };
            attempts[..before].iter().rposition(made_it)
        };
        let parent_of = |at: usize| maker(attempts[at].candidate.parents.first(), at);
        let best = maker(Some(&status.findings.best.unwrap_or(status.original)), attempts.len());
        let trunk: Vec<_> = std::iter::successors(best, |&at| parent_of(at)).collect();

        let mut patches: Vec<Self> = Vec::new();
        for (at, attempt @ Attempt { candidate, decision }) in attempts.iter().enumerate() {
            let parent = parent_of(at);
            let validation = status.findings.validation.iter();
            patches.push(Self {
                number: at + 1,
                harness: candidate.harness,
                parent: parent.map(|parent| parent + 1),
                depth: match trunk.contains(&at) {
                    true => 0,
                    false => 1 + parent.map_or(0, |parent| patches[parent].depth),
                },
                fate: match decision.accepted {
                    false => Fate::Rejected,
                    true if kept.iter().any(|it| std::ptr::eq(*it, attempt)) => Fate::Kept,
                    true if candidate.undoes.is_some() => Fate::Reversal,
                    true if trunk.contains(&at) => Fate::Undone,
                    true => Fate::Dropped,
                },
                summary: label(&candidate.summary),
                gate: decision.gate,
                reason: label(&decision.reason),
                validation: validation.rev().find(|it| it.0 == candidate.harness).map(|it| it.1),
            });
        }
        patches
    }
}

/// The patches as a tree is read: each after its parent, and the side branches before the trunk
/// goes on.
pub fn lineage(patches: &[Patch]) -> Vec<Patch> {
    let children = |parent| {
        let mut children: Vec<_> = patches.iter().filter(|it| it.parent == parent).collect();
        children.sort_by_key(|child| std::cmp::Reverse((child.depth == 0, child.number)));
        children
    };
    let (mut ordered, mut stack) = (Vec::new(), children(None));
    while let Some(patch) = stack.pop() {
        stack.extend(children(Some(patch.number)));
        ordered.push(patch.clone());
    }
    ordered
}

impl Target {
    pub fn new(cause: &Cause, cases: Vec<Case>) -> Self {
        let hint = cause.hint.as_deref().map(label);
        Self { cause: label(&cause.cause), hint, failures: cause.size, cases }
    }
}

//! Why a patch was asked for, kept for the people who later read about it.

use serde::{Deserialize, Serialize};

use crate::candidate::Candidate;
use crate::diagnosis::{Cluster, Failure};
use crate::message::{Proposal, Propose};

const MOST_CAUSES: usize = 50;
const FAILURES_A_CAUSE: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grounds {
    /// Counts the run's proposals.
    pub number: u64,
    /// How many patches had been decided by then.
    pub patches: usize,
    /// The heaviest first.
    pub causes: Vec<Cause>,
    /// What the proposer made of them, if anything.
    pub candidate: Option<Candidate>,
    pub trace: Option<String>,
}

/// A cluster with a few of its failures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cause {
    pub cause: String,
    pub hint: Option<String>,
    pub size: usize,
    pub failures: Vec<Failure>,
}

impl Grounds {
    pub fn new(job: &Propose, proposal: &Proposal, trace: Option<String>) -> Self {
        let candidate = match proposal {
            Proposal::Candidate(candidate) => Some(candidate.clone()),
            _ => None,
        };
        Self { candidate, trace, ..Self::unused(job.number, job.history.len(), &job.clusters) }
    }

    /// Clusters that no patch came of.
    pub fn unused(number: u64, patches: usize, clusters: &[Cluster]) -> Self {
        let cause = |cluster: &Cluster| Cause {
            cause: cluster.cause.clone(),
            hint: cluster.hint.clone(),
            size: cluster.members.len(),
            failures: cluster.members.iter().take(FAILURES_A_CAUSE).map(|it| it.failure).collect(),
        };
        let causes = clusters.iter().take(MOST_CAUSES).map(cause).collect();
        Self { number, patches, causes, candidate: None, trace: None }
    }

    /// Those that `candidate` was proposed on. A merge keeps its patch's gist, and names the
    /// harness that was proposed as its second parent.
    pub fn of<'a>(candidate: &Candidate, all: &'a [Self]) -> Option<&'a Self> {
        if candidate.undoes.is_some() {
            return None;
        }
        let made = |is_it: &dyn Fn(&Candidate) -> bool| {
            all.iter().find(|grounds| grounds.candidate.as_ref().is_some_and(is_it))
        };
        let proposed = *candidate.parents.get(1).unwrap_or(&candidate.harness);
        made(&|own| own.harness == proposed && own.gist == candidate.gist)
            .or_else(|| made(&|own| own.gist == candidate.gist))
    }

    /// The causes that the patch is meant to fix: all of them, unless its proposer named some.
    pub fn targets(&self) -> impl Iterator<Item = &Cause> {
        self.causes.iter().filter(|cause| {
            let is_meant = |it: &Candidate| it.fixes.is_empty() || it.fixes.contains(&cause.cause);
            self.candidate.as_ref().is_some_and(is_meant)
        })
    }
}

//! All that a policy can ask of the world, and how each is answered.

use evolve_domain::grounds::Grounds;
use evolve_domain::harness::Blob;
use evolve_domain::id::{HarnessId, RolloutKey, TaskId};
use evolve_domain::message::{self, Interruption, OptimizerWork, Proposal, Role};
use evolve_domain::review::Question;
use evolve_domain::rollout::{Outcome, Rollout};
use evolve_domain::run::Findings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::session::Session;

#[derive(Clone, Serialize)]
pub enum Effect {
    /// What an earlier search of this run found.
    Inheritance,
    /// What other runs tried.
    Lessons,
    /// A reading of the budget.
    Afford {
        rollouts: u64,
        proposals: u64,
    },
    /// Another.
    Means,
    /// Refused unless `spare` more would fit after them.
    Rollouts {
        rollouts: Vec<Rollout>,
        spare: u64,
    },
    Job(Role, Blob),
    Propose(Blob),
    /// Causes that the search has left, for the report.
    Unsolved(Grounds),
    /// A rollout, worded for the user.
    Example(RolloutKey),
    /// Why a candidate cannot work on any task, if that is so.
    FindFault {
        parent: HarnessId,
        candidate: HarnessId,
    },
    /// For each task, the shifts of protocol that apply to the harness on it.
    Shifts {
        harness: HarnessId,
        tasks: Vec<TaskId>,
    },
    /// Pauses the run over an agent that never answers. There is no reply.
    VoidMute(Vec<Outcome>),
    /// A person's word on a patch.
    Review(Question),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observation {
    Result(Value),
    OverBudget,
}

impl Effect {
    /// Whether it asks no worker for anything.
    pub fn is_a_reading(&self) -> bool {
        matches!(
            self,
            Self::Inheritance
                | Self::Lessons
                | Self::Means
                | Self::Afford { .. }
                | Self::Example(_)
        )
    }

    /// `None` if the run is pausing. A policy never sees an outage.
    pub async fn perform(self, session: &Session, inheritance: &Findings) -> Option<Observation> {
        match self.result(session, inheritance).await {
            Ok(result) => Some(Observation::Result(result)),
            Err(Interruption::OverBudget) => Some(Observation::OverBudget),
            Err(Interruption::Cancelled) => None,
            Err(Interruption::Outage(problem)) => {
                session.halt(problem);
                None
            }
        }
    }

    async fn result(
        self,
        session: &Session,
        inheritance: &Findings,
    ) -> Result<Value, Interruption> {
        let _turn = match self {
            Self::Review(_) => None,
            _ => Some(session.turn_to_work().await),
        };
        match self {
            Self::Review(question) => Ok(json!(session.ask_reviewer(&question).await?)),
            Self::Inheritance => Ok(json!(inheritance)),
            Self::Lessons => Ok(json!(session.lessons().await?)),
            Self::Afford { rollouts, proposals } => {
                let ledger = session.cashier.ledger();
                let fits = ledger.affords(rollouts, proposals) && ledger.has_time_for(rollouts);
                fits.then_some(Value::Null).ok_or(Interruption::OverBudget)
            }
            Self::Means => Ok(json!(session.cashier.ledger().means())),
            Self::Rollouts { rollouts, spare } => {
                Ok(json!(session.rollouts(&rollouts, spare).await?))
            }
            Self::Job(role, work) => session.job(role, work.0, None).await,
            Self::Propose(work) => Ok(json!(propose(session, work).await?)),
            Self::Unsolved(grounds) => {
                let key = session.job_key(&message::encode(&grounds));
                Ok(json!(session.store.put_grounds(&session.lease, key, &grounds).await?))
            }
            Self::Example(key) => Ok(json!(session.example(key).await?)),
            Self::FindFault { parent, candidate } => {
                Ok(json!(session.find_fault(parent, candidate).await?))
            }
            Self::Shifts { harness, tasks } => Ok(json!(session.shifts(harness, &tasks).await?)),
            Self::VoidMute(outcomes) => Err(session.void_mute(&outcomes).await?.into()),
        }
    }
}

async fn propose(session: &Session, work: Blob) -> Result<Proposal, Interruption> {
    let key = session.job_key(&work.0);
    {
        let mut ledger = session.cashier.ledger();
        if !ledger.affords(0, ledger.proposals.new_among(&[key])) {
            return Err(Interruption::OverBudget);
        }
        ledger.proposals.promise(&[key]);
    }
    let proposal = session.job(Role::Optimizer, work.0.clone(), None).await;
    let made = matches!(proposal, Ok(Proposal::Candidate(_) | Proposal::Unusable(_)));
    session.cashier.ledger().proposals.close(key, made);
    let proposal = proposal?;
    if let Ok(OptimizerWork::Propose(job)) = message::decode(&work.0) {
        let grounds = Grounds::new(&job, &proposal, evolve_telemetry::trace_id());
        session.store.put_grounds(&session.lease, key, &grounds).await?;
    }
    Ok(proposal)
}

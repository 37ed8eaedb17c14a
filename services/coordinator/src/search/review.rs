//! Review mode: a person has the last word on each patch that passes the gates.

use evolve_domain::candidate::{Attempt, Candidate, Decision};
use evolve_domain::review::{Answer, Question};
use evolve_domain::run::Stop;

use super::Run;
use super::effect::Effect;

impl Run {
    /// What becomes of the gates' decision. Outside review mode, and if they reject, it stands.
    pub async fn review(&self, candidate: &Candidate, gates: Decision) -> Result<Decision, Stop> {
        if !gates.accepted || !self.settings().review {
            return Ok(gates);
        }
        self.begin("review");
        self.log(format!("A patch waits for review: {}", candidate.summary));
        let question = Question { candidate: candidate.clone(), evidence: gates.reason.clone() };
        let answer: Answer = self.port.perform(Effect::Review(question)).await?;
        let decision = answer.decision(&gates.reason);
        if let Answer::Revise { .. } = answer {
            let attempt = Attempt { candidate: candidate.clone(), decision: decision.clone() };
            self.notes().sent_back.insert(self.port.place().to_owned(), attempt);
        }
        Ok(decision)
    }

    /// Takes a step that proposes and tries a patch, and takes it again for as long as the reviewer
    /// sends that back. The step must have a place of its own: see [`Self::at`].
    pub async fn with_revisions<T, F>(&self, step: impl Fn() -> F) -> Result<T, Stop>
    where
        F: Future<Output = Result<T, Stop>>,
    {
        let mut revising = None;
        loop {
            let ended = step().await?;
            let sent_back = self.notes().sent_back.get(self.port.place()).cloned();
            // It is still the same one if the step saw no reason to propose.
            if sent_back.is_none() || sent_back == revising {
                return Ok(ended);
            }
            revising = sent_back;
        }
    }

    /// How many patches may be tried at once. A reviewer is shown one at a time.
    pub fn side_by_side(&self, wanted: usize) -> usize {
        if self.settings().review { 1 } else { wanted }
    }

    /// The patch that the next proposal is to revise.
    pub(super) fn take_sent_back(&self) -> Option<Attempt> {
        self.notes().sent_back.remove(self.port.place())
    }
}

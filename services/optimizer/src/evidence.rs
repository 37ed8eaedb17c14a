//! A failure as its readers see it: the diagnosing model, and each kind of proposer.

use evolve_domain::diagnosis::Failure;
use evolve_domain::expense::Gauge;
use evolve_domain::message::Interruption;
use evolve_domain::text::shorten;
use evolve_domain::trajectory::Trajectory;
use evolve_store::TrainRollout;
use evolve_worker::Prompt;
use serde_json::json;

use crate::{Context, expense};

pub struct Evidence {
    pub failed: TrainRollout,
    pub reference: Option<Trajectory>,
    /// Set if its fault is not its score, but how much it took of this.
    gauge: Option<Gauge>,
}

impl Evidence {
    pub async fn load(failure: Failure, context: &Context<'_>) -> Result<Self, Interruption> {
        let read = |key| context.store.rollout(&context.claim.run, context.settings, key);
        let reference = match failure.reference {
            Some(key) => Some(read(key).await?.trajectory),
            None => None,
        };
        Ok(Self {
            failed: read(failure.rollout).await?,
            reference,
            gauge: context.settings.gauge(),
        })
    }

    fn divergence(&self) -> Option<usize> {
        self.failed.trajectory.first_divergence(self.reference.as_ref()?)
    }

    /// Markdown of about `room` bytes at most, without the instructions, which the reader has.
    pub fn describe(&self, room: usize) -> String {
        let TrainRollout { task, trajectory, score } = &self.failed;
        let divergence = self.divergence();
        let has_many_actions = trajectory.actions().count() > 1;
        let transcript =
            |run: &Trajectory, room| run.without_instructions().transcript(room, divergence);
        let rounded = (score.value.get() * 100.0).round() / 100.0;
        if let Some(gauge) = self.gauge {
            let context = json!({
                "transcript": transcript(trajectory, room * 3 / 4),
                "score": rounded,
                "breakdown": expense::breakdown(trajectory, gauge),
            });
            return Prompt::render(include_str!("../prompts/dear_run.md"), &context);
        }
        let context = json!({
            "transcript": transcript(trajectory, room / 2),
            "expected": task.answer().map(|answer| shorten(&answer, room / 8).into_owned()),
            "criteria": task.grading.criteria().map(|criteria| shorten(&criteria, room / 8).into_owned()),
            "score": rounded,
            "feedback": score.feedback.as_ref().map(|feedback| shorten(feedback, room / 8)),
            "reference": self.reference.as_ref().map(|reference| transcript(reference, room / 4)),
            "divergence": divergence.filter(|_| has_many_actions).map(|index| index + 1),
        });
        Prompt::render(include_str!("../prompts/failure.md"), &context)
    }
}

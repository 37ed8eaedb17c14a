//! A failure as its readers see it: the diagnosing model, and each kind of proposer.

use evolve_domain::diagnosis::{Failure, Peer};
use evolve_domain::expense::Gauge;
use evolve_domain::message::Interruption;
use evolve_domain::method::Stage;
use evolve_domain::score::Score;
use evolve_domain::settings::AGENT;
use evolve_domain::task::Part;
use evolve_domain::text::shorten;
use evolve_domain::trajectory::Trajectory;
use evolve_store::TrainRollout;
use evolve_worker::Prompt;
use serde_json::json;

use crate::{Context, expense};

const IMAGES_A_RUN: usize = 2;

pub struct Evidence {
    pub failed: TrainRollout,
    pub reference: Option<Trajectory>,
    /// Whether this search makes references by telling the agent the answer.
    pub may_be_told: bool,
    /// The task's other runs, each with its model's name if that is not the agent's own.
    peers: Vec<(Option<String>, TrainRollout)>,
    /// Set if its fault is not its score, but how much it took of this.
    gauge: Option<Gauge>,
}

impl Evidence {
    pub async fn load(
        failure: Failure,
        peers: &[Peer],
        context: &Context<'_>,
    ) -> Result<Self, Interruption> {
        let reference = match failure.reference {
            Some(key) => Some(context.rollout(key).await?.trajectory),
            None => None,
        };
        let (failed, gauge) = (context.rollout(failure.rollout).await?, context.settings.gauge());
        let search = &context.settings.search;
        let may_be_told = search.uses(Stage::References) && search.reference_attempts > 0;
        let mut evidence = Self { failed, reference, may_be_told, peers: Vec::new(), gauge };
        for Peer { rollout, model } in peers {
            let model = (model != AGENT).then(|| model.clone());
            evidence.peers.push((model, context.rollout(*rollout).await?));
        }
        Ok(evidence)
    }

    pub fn has_peers(&self) -> bool {
        !self.peers.is_empty()
    }

    /// The last images of the failed run, and then of each other one.
    pub fn images(&self) -> Vec<Part> {
        let runs = [&self.failed].into_iter().chain(self.peers.iter().map(|(_, peer)| peer));
        let mut shown = Vec::new();
        for (run, number) in runs.zip(0..) {
            let steps = run.trajectory.steps.iter().zip(1..);
            let parts =
                steps.flat_map(|(step, at)| step.message.parts.iter().map(move |it| (at, it)));
            let images: Vec<_> = parts.filter(|(_, it)| matches!(it, Part::Image { .. })).collect();
            for &(at, image) in &images[images.len().saturating_sub(IMAGES_A_RUN)..] {
                let text = match number {
                    0 => format!("From step {at} of the failed run:"),
                    _ => format!("From step {at} of other run {number}:"),
                };
                if !shown.contains(image) {
                    shown.extend([Part::Text { text }, image.clone()]);
                }
            }
        }
        shown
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
        let round = |score: &Score| (score.value.get() * 100.0).round() / 100.0;
        let rounded = round(score);
        if let Some(gauge) = self.gauge {
            let context = json!({
                "transcript": transcript(trajectory, room * 3 / 4),
                "score": rounded,
                "breakdown": expense::breakdown(trajectory, gauge),
            });
            return Prompt::render(include_str!("../prompts/dear_run.md"), &context);
        }
        let peer = |(model, peer): &(Option<String>, TrainRollout)| {
            let text = transcript(&peer.trajectory, room / 2 / self.peers.len());
            json!({ "model": model, "score": round(&peer.score), "transcript": text })
        };
        let context = json!({
            "may_be_told": self.may_be_told,
            "peers": self.peers.iter().map(peer).collect::<Vec<_>>(),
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

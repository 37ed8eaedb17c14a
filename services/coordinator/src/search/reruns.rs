//! Evidence from more runs of a failed task: the stages `contrast` and `repeats`.

use evolve_domain::diagnosis::Peer;
use evolve_domain::id::HarnessId;
use evolve_domain::method::Stage;
use evolve_domain::rollout::Outcome;
use evolve_domain::settings::AGENT;
use futures::future::join_all;

use super::repeats::RERUN;
use super::{Lead, Run};

/// Beside the run that failed.
const CONTRAST_RERUNS: u32 = 3;
const REPEATS: u32 = 2;

impl Run {
    /// Reruns are skipped where they would leave fewer than `spare` rollouts.
    pub(super) async fn with_reruns(
        &self,
        harness: HarnessId,
        mut leads: Vec<Lead>,
        spare: u64,
    ) -> Vec<Lead> {
        let rerun = async |lead: &Lead, turn: u32| -> Option<Outcome> {
            self.begin("rerunning");
            let rollout = self.rollout(harness, lead.task.id, RERUN + turn);
            self.outcomes_leaving(vec![rollout], spare).await.ok()?.pop()
        };
        if self.settings().uses(Stage::Contrast) {
            join_all(leads.iter_mut().map(async |lead| {
                for turn in 0..CONTRAST_RERUNS {
                    if lead.failure.reference.is_none() {
                        let pass = rerun(lead, turn).await.filter(|it| self.passes(it));
                        lead.failure.reference = pass.map(|pass| pass.rollout);
                    }
                }
            }))
            .await;
            // With no task that goes both ways, the failures are still better than nothing.
            if leads.iter().any(|lead| lead.failure.reference.is_some()) {
                leads.retain(|lead| lead.failure.reference.is_some());
            }
        } else if self.settings().uses(Stage::Repeats) {
            join_all(leads.iter_mut().map(async |lead| {
                let runs = join_all((0..REPEATS).map(|turn| rerun(lead, turn))).await;
                let peer = |run: Outcome| Peer { rollout: run.rollout, model: AGENT.to_owned() };
                lead.peers = runs.into_iter().flatten().map(peer).collect();
            }))
            .await;
        }
        leads
    }
}

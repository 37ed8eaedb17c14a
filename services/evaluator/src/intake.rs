//! Takes trajectories from executors. The reply is the promise that one is stored.

use std::sync::Arc;

use evolve_bus::{Bus, Incoming};
use evolve_domain::Problem;
use evolve_domain::message::{self, KeepTrajectory, Undecodable};
use evolve_domain::money::Usd;
use evolve_store::StoredTrajectory;
use futures::StreamExt;

use crate::{Evaluator, rules, scored};

impl Evaluator {
    /// Starts to listen, and returns the future that answers. It never ends by itself.
    pub async fn take_trajectories(
        self: Arc<Self>,
        bus: &dyn Bus,
    ) -> Result<impl Future<Output = ()> + use<>, evolve_bus::Error> {
        let answer = move |request: Incoming| {
            let evaluator = Arc::clone(&self);
            tokio::spawn(async move {
                let stored = evaluator.keep(&request.body).await;
                request.reply(message::encode(&stored)).await;
            });
            std::future::ready(())
        };
        Ok(bus.listen(message::TRAJECTORIES).await?.for_each(answer))
    }

    async fn keep(&self, request: &[u8]) -> Result<(), Problem> {
        let unreadable = |error: Undecodable| {
            Problem::mixed_versions(format!("the evaluator cannot read a trajectory: {error}"))
        };
        let KeepTrajectory { run, settings, rollout, trajectory } =
            message::decode(request).map_err(unreadable)?;
        let settings = self.store.settings(settings).await?;
        let trajectory = trajectory.unpack(|id| self.store.parcel_blob(&run, id)).await?;
        let trajectory = message::decode(&trajectory).map_err(unreadable)?;
        let key = rollout.key(&settings);
        let stored = StoredTrajectory { payer: run.clone(), rollout, trajectory };

        // A rule is free, so its score shares the commit and saves a job.
        let mut score = None;
        if settings.scorer.is_rule() {
            let task = self.store.task(&run, stored.rollout.task).await?;
            let ruled = rules::score(&task, &stored.trajectory, &settings.scorer).ok();
            score = ruled.map(|score| scored(&stored, score, Usd::ZERO));
        }
        let score = score.as_ref().map(|scored| (key.score_key(&run, &settings), scored));
        Ok(self.store.put_trajectory(key, &stored, score).await?)
    }
}

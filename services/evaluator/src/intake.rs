//! Takes trajectories from executors. The reply is the promise that one is stored.

use std::sync::Arc;

use evolve_bus::{Bus, Incoming};
use evolve_domain::Problem;
use evolve_domain::id::Digest;
use evolve_domain::message::{self, KeepTrajectory, Role};
use evolve_domain::money::Usd;
use evolve_store::StoredTrajectory;
use evolve_worker::notices;
use futures::StreamExt;
use tracing::Instrument;

use crate::{Evaluator, rules, scored};

impl Evaluator {
    /// Starts to listen, and returns the future that answers. It never ends by itself.
    pub async fn take_trajectories(
        self: Arc<Self>,
        bus: Arc<dyn Bus>,
    ) -> Result<impl Future<Output = ()>, evolve_bus::Error> {
        let requests = bus.listen(message::TRAJECTORIES).await?;
        Ok(requests.for_each(move |request| {
            tokio::spawn(Arc::clone(&self).answer(request, Arc::clone(&bus)));
            std::future::ready(())
        }))
    }

    async fn answer(self: Arc<Self>, request: Incoming, bus: Arc<dyn Bus>) {
        // While the database is away, each copy that is resent would wait here too.
        let copy = Digest::of_bytes(&request.delivery.body);
        if !self.being_kept.lock().unwrap().insert(copy) {
            return;
        }
        let span = tracing::info_span!("keep_trajectory", otel.kind = "server");
        let span = evolve_telemetry::continuing(span, request.delivery.traceparent.clone());
        let stored = match request.delivery.decode() {
            Ok(keep) => self.keep(keep).instrument(span).await,
            Err(error) => {
                let problem = unreadable(error);
                notices::set_aside(&*bus, Role::Evaluator.as_str(), None, &problem.message).await;
                Err(problem)
            }
        };
        self.being_kept.lock().unwrap().remove(&copy);
        request.reply(message::encode(&stored)).await;
    }

    async fn keep(&self, request: KeepTrajectory) -> Result<(), Problem> {
        let KeepTrajectory { run, settings, rollout, trajectory } = request;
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
            score = ruled.map(|score| scored(&stored, score, Usd::ZERO, &settings));
        }
        let score = score.as_ref().map(|scored| (key.score_key(&run, &settings), scored));
        Ok(self.store.put_trajectory(key, &stored, score).await?)
    }
}

fn unreadable(error: impl std::fmt::Display) -> Problem {
    Problem::mixed_versions(format!("the evaluator cannot read a trajectory: {error}"))
}

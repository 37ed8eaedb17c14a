//! A coordinator's duties to its cluster: orphaned runs, notices, and leaving in good order.

use std::sync::Arc;
use std::time::Duration;

use evolve_bus::Incoming;
use evolve_domain::cluster::{NOTICES, Notice};
use evolve_domain::message;
use evolve_worker::notices;
use futures::StreamExt;

use crate::Coordinator;

pub const COORDINATOR: &str = "coordinator";
const NOTICES_AT_ONCE: usize = 64;

impl Coordinator {
    /// Starts to listen, and returns the future that serves. That ends after [`Self::drain`], once
    /// every run is handed over.
    pub async fn serve_cluster(
        self: Arc<Self>,
    ) -> Result<impl Future<Output = ()>, evolve_bus::Error> {
        let incoming = self.services.bus.listen(NOTICES).await?;
        Ok(async move {
            let member = || {
                notices::member(
                    COORDINATOR,
                    self.sessions().len(),
                    None,
                    self.draining.is_cancelled(),
                )
            };
            tokio::select! {
            () = notices::present_during(&*self.services.bus, member, self.conduct_runs()) => {}
            () = incoming.for_each_concurrent(NOTICES_AT_ONCE, |notice| self.take_notice(notice)) => {}
            }
        })
    }

    async fn conduct_runs(&self) {
        self.draining.run_until_cancelled(self.adopt_orphans()).await;
        let sessions = self.sessions();
        sessions.iter().for_each(|session| session.hand_over());
        for session in sessions {
            session.ended().await;
        }
    }

    pub fn drain(&self) {
        self.draining.cancel();
    }

    /// Takes over the runs whose coordinator has died or left.
    async fn adopt_orphans(&self) {
        loop {
            // One that cannot reach the workers would only keep a run from one that can.
            let orphans = if self.services.bus.is_connected() {
                self.services.store.orphans().await.ok()
            } else {
                None
            };
            for run in orphans.unwrap_or_default() {
                if self.live(&run).is_none()
                    && let Err(problem) = self.start_if_free(&run).await
                {
                    tracing::warn!(%run, "cannot take over: {}", problem.message);
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn take_notice(&self, incoming: Incoming) {
        let notice = incoming.delivery.decode().unwrap_or_else(|error| {
            Notice::SetAside(notices::note_set_aside(
                COORDINATOR,
                None,
                &format!("a notice: {error}"),
            ))
        });
        if let Err(error) = self.services.store.take_notice(&notice).await {
            tracing::warn!("cannot keep a notice: {error}");
        }
        incoming.reply(message::encode(&())).await;
    }
}

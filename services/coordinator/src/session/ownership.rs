//! Holding a run: answering its workers, renewing its lease, and letting it go.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evolve_domain::Problem;
use evolve_domain::message::{self, Interruption};
use evolve_domain::run::{Progress, State, Status, Wish};
use evolve_telemetry::metrics::Counted;
use futures::{FutureExt, StreamExt};

use super::Session;
use crate::policy::Policy;

impl Session {
    /// Runs to an end, a pause or a handover. Says whether the store now has the last word on the run.
    pub async fn conduct(self: Arc<Self>, policy: Policy) -> bool {
        tracing::info!(run = %self.run(), "started");
        let _counted = Counted::run();
        let work = async {
            self.heed_wish().await?;
            let answer_calls = self.listen().await?;
            tokio::select! {
                state = AssertUnwindSafe(self.heirs.gather().then(|()| self.reach_verdict(policy))).catch_unwind() => state.unwrap_or_else(|_| {
                    Err(Problem::new("the coordinator panicked", "this is a bug; please report it").into())
                }),
                () = answer_calls => Err(Interruption::Cancelled),
            }
        };
        let ended = tokio::select! {
            ended = work => ended,
            never = self.keep_lease() => never,
        };
        let state = ended.unwrap_or_else(|interruption| self.state_after(interruption));
        let waiting =
            (state == State::Running).then(|| "for a coordinator that can reach NATS".to_owned());
        let last = Status {
            state,
            progress: Progress { waiting, ..Progress::default() },
            ..self.status()
        };
        let run = self.run();
        match &last.state {
            State::Running => tracing::info!(%run, "handed over"),
            State::Paused { cause } => tracing::info!(%run, cause = ?cause.message, "paused"),
            State::Cancelled => tracing::info!(%run, "cancelled"),
            _ => {
                let verdict = last.verdict().map(tracing::field::debug);
                tracing::info!(%run, verdict, "finished");
            }
        }
        let saved = async {
            self.store.save_status(&self.lease, &last).await?;
            self.store.release(&self.lease).await
        };
        let saved = saved.await;
        // After a takeover the run has not paused: it goes on elsewhere.
        let taken_over = matches!(saved, Err(evolve_store::Error::Fenced));
        if !taken_over {
            self.update(|status| *status = last);
        }
        self.ended.cancel();
        saved.is_ok() || taken_over
    }

    /// Returns the future that answers. Jobs that an earlier owner issued come to the second address.
    async fn listen(self: &Arc<Self>) -> Result<impl Future<Output = ()>, Problem> {
        let listen = async |fence| {
            let calls = self.bus.listen(&message::owner_of(self.run(), fence)).await;
            calls.map_err(|error| Problem::new(error.to_string(), "check the NATS server"))
        };
        let calls =
            futures::stream::select(listen(Some(self.lease.fence)).await?, listen(None).await?);
        Ok(calls.for_each(move |call| {
            tokio::spawn(Arc::clone(self).answer(call));
            std::future::ready(())
        }))
    }

    fn state_after(&self, interruption: Interruption) -> State {
        let cause = match interruption {
            _ if self.is_cancelled() => return State::Cancelled,
            Interruption::Outage(problem) => problem,
            _ => Problem::new(
                "the budget ran out before the run could reach a verdict",
                "raise [budget] in evolve.toml, then go on with `harness-evolve resume`",
            ),
        };
        self.halted_as.get_or_init(|| State::Paused { cause }).clone()
    }

    async fn keep_lease<Never>(&self) -> Never {
        /// By then it may be this coordinator alone that NATS is lost to, and another could go on.
        const SECONDS_WITHOUT_A_BUS: u32 = 15;
        let mut seconds_cut_off = 0;
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            seconds_cut_off = if self.bus.is_connected() { 0 } else { seconds_cut_off + 1 };
            if seconds_cut_off >= SECONDS_WITHOUT_A_BUS {
                self.hand_over();
            }
            let renewed = async {
                self.store.save_status(&self.lease, &self.status()).await?;
                *self.lease_renewed.lock().unwrap() = Instant::now();
                self.heed_wish().await
            };
            if let Err(error) = renewed.await {
                self.halt(error.into());
            }
        }
    }

    async fn heed_wish(&self) -> evolve_store::Result<()> {
        self.store.wish(self.run()).await?.into_iter().for_each(|wish| self.grant(wish));
        Ok(())
    }

    pub fn grant(&self, wish: Wish) {
        if wish == Wish::Cancel {
            self.cancelled.get_or_init(|| ());
        }
        self.halt_as(wish.state());
    }

    /// Stops all new spending. Calls in flight finish, and are kept.
    pub fn halt(&self, cause: Problem) {
        self.halt_as(State::Paused { cause });
    }

    /// The same, but the run is left for the next coordinator to go on with.
    pub fn hand_over(&self) {
        self.halt_as(State::Running);
    }

    fn halt_as(&self, state: State) {
        self.halted_as.get_or_init(|| state);
        self.halted.cancel();
    }

    pub fn is_halted(&self) -> bool {
        self.halted.is_cancelled()
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.get().is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }
}

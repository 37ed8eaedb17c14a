//! Starts workers. Embedded and on a cluster, only the bus and the store differ.

use std::sync::Arc;

use evolve_bus::Bus;
use evolve_domain::Problem;
use evolve_domain::message::Role;
use evolve_evaluator::Evaluator;
use evolve_executor::Executor;
use evolve_gating::Gating;
use evolve_model::Models;
use evolve_optimizer::Optimizer;
use evolve_store::{Store, TrainStore};
use evolve_worker::Worker;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub struct Workers {
    bus: Arc<dyn Bus>,
    models: Arc<Models>,
    slots: usize,
    stop: CancellationToken,
    running: TaskTracker,
}

impl Workers {
    pub fn new(bus: Arc<dyn Bus>, models: Models, slots: usize) -> Self {
        Self {
            bus,
            models: Arc::new(models),
            slots,
            stop: CancellationToken::new(),
            running: TaskTracker::new(),
        }
    }

    pub fn start_executor(&self) {
        self.serve(Arc::new(Executor::new(Arc::clone(&self.bus), Arc::clone(&self.models))));
    }

    pub async fn start(&self, role: Role, store: &Store) -> Result<(), Problem> {
        let (store, models) = (store.clone(), Arc::clone(&self.models));
        match role {
            Role::Executor => self.start_executor(),
            Role::Optimizer => self.serve(Arc::new(Optimizer::new(TrainStore::new(store), models))),
            Role::Gating => self.serve(Arc::new(Gating::new(TrainStore::new(store), models))),
            Role::Evaluator => {
                let evaluator = Arc::new(Evaluator::new(store, models));
                tokio::spawn(
                    Arc::clone(&evaluator)
                        .take_trajectories(Arc::clone(&self.bus))
                        .await
                        .map_err(bus_problem)?,
                );
                self.serve(evaluator);
            }
        }
        Ok(())
    }

    /// Takes no more jobs, and finishes those in hand.
    pub async fn drain(&self) {
        self.stop.cancel();
        self.running.close();
        self.running.wait().await;
    }

    fn serve(&self, worker: Arc<impl Worker>) {
        self.running.spawn(evolve_worker::serve(
            worker,
            Arc::clone(&self.bus),
            self.slots,
            self.stop.clone(),
        ));
    }
}

pub fn bus_problem(error: evolve_bus::Error) -> Problem {
    Problem::new(
        error.to_string(),
        "check --nats (or NATS_URL) with its user and password, --nats-ca, and that the server has --jetstream",
    )
}

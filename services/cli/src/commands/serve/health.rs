//! What an orchestrator and Prometheus ask of a service.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;
use evolve_bus::Bus;
use evolve_domain::Problem;
use evolve_store::Store;
use evolve_telemetry::metrics;

#[derive(Default)]
pub struct Health {
    /// Set once the service has started.
    needs: OnceLock<(Arc<dyn Bus>, Option<Store>)>,
    draining: OnceLock<()>,
}

impl Health {
    pub async fn serve(self: Arc<Self>, address: SocketAddr) -> Result<(), Problem> {
        let (listener, address) = crate::commands::bind(address, "--health").await?;
        let ready = async |State(health): State<Arc<Self>>| match health.obstacle().await {
            None => (StatusCode::OK, "ready\n"),
            Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, obstacle),
        };
        let routes = Router::new()
            .route("/healthz", get(async || "alive\n"))
            .route("/readyz", get(ready))
            .route(
                "/metrics",
                get(async || ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render())),
            );
        tracing::info!("health and metrics at http://{address}");
        tokio::spawn(axum::serve(listener, routes.with_state(self)).into_future());
        Ok(())
    }

    pub fn start(&self, bus: Arc<dyn Bus>, store: Option<Store>) {
        self.needs.get_or_init(|| (bus, store));
    }

    pub fn drain(&self) {
        self.draining.get_or_init(|| ());
    }

    async fn obstacle(&self) -> Option<&'static str> {
        match self.needs.get() {
            None => Some("waiting for NATS or Postgres\n"),
            _ if self.draining.get().is_some() => Some("draining\n"),
            Some((bus, _)) if !bus.is_connected() => Some("waiting for NATS\n"),
            Some((_, Some(store))) if !store.is_ready().await => Some("waiting for Postgres\n"),
            _ => None,
        }
    }
}

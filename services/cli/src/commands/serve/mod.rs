//! `serve`: one service of a cluster, or all five.

mod health;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use evolve_bus::{Bus, Nats, NatsSettings};
use evolve_coordinator::http::{Home, Site};
use evolve_coordinator::policy;
use evolve_coordinator::{Coordinator, Ownership, http};
use evolve_domain::Problem;
use evolve_domain::message::Role;
use evolve_domain::permissions::{Allowed, Permissions};
use evolve_model::Models;
use evolve_store::Store;
use tokio::task::JoinHandle;
use url::Url;

use self::health::Health;
use crate::args;
use crate::logging::LogFormat;
use crate::services::{Workers, bus_problem};
use crate::terminal::Interrupts;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Service {
    Executor,
    Evaluator,
    Optimizer,
    Gating,
    Coordinator,
    All,
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "ROLE")]
    service: Service,
    /// The NATS server, with JetStream on
    #[arg(
        long,
        value_name = "URL",
        env = "NATS_URL",
        hide_env_values = true,
        default_value = "nats://127.0.0.1:4222"
    )]
    nats: String,
    /// The certificate of the authority that signed NATS's own. With it, TLS is required
    #[arg(long, value_name = "FILE", env = "NATS_CA")]
    nats_ca: Option<PathBuf>,
    /// The Postgres database. An executor needs none
    #[arg(long, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    database: Option<String>,
    /// Where the coordinator serves its API and dashboard. Beyond loopback it needs a token in HARNESS_EVOLVE_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7400")]
    listen: SocketAddr,
    #[command(flatten)]
    traces: args::Traces,
    /// Serve /healthz, /readyz and /metrics here, with no token
    #[arg(long, value_name = "ADDRESS", env = "HARNESS_EVOLVE_HEALTH")]
    health: Option<SocketAddr>,
    #[arg(long, value_enum, env = "HARNESS_EVOLVE_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// How many jobs a worker takes at once
    #[arg(long, value_name = "N", env = "HARNESS_EVOLVE_SLOTS", default_value = "32")]
    slots: NonZeroUsize,
    /// Let runs send the key in the environment variable NAME to URL, and nowhere else
    #[arg(long, value_name = "NAME=URL", value_parser = key_pair)]
    key: Vec<(String, Url)>,
    /// Let runs name commands that are not confined, and grant any path or host to those that are
    #[arg(long)]
    allow_commands: bool,
    /// Let runs grant this environment variable to their commands
    #[arg(long, value_name = "NAME")]
    allow_env: Vec<String>,
    /// Let runs grant confined code this path, or one inside it, to read
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,
    /// Let runs grant confined code this host, written as they write it in `network`
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
}

fn key_pair(text: &str) -> Result<(String, Url), String> {
    let pair =
        text.split_once('=').and_then(|(name, url)| Some((name.to_owned(), url.parse().ok()?)));
    pair.ok_or_else(|| "write it as OPENAI_API_KEY=https://api.openai.com".to_owned())
}

impl Args {
    pub fn logging(&self) -> (String, LogFormat) {
        let role =
            clap::ValueEnum::to_possible_value(&self.service).expect("every role has a name");
        (role.get_name().to_owned(), self.log_format)
    }

    fn permissions(&self) -> Permissions {
        Permissions::Operator(Allowed {
            keys: self.key.clone(),
            commands: self.allow_commands,
            env: self.allow_env.clone(),
            read: self.allow_read.clone(),
            hosts: self.allow_host.clone(),
        })
    }
}

pub async fn serve(args: Args) -> Result<(), Problem> {
    let mut interrupts = Interrupts::catch();
    let health = Arc::new(Health::default());
    if let Some(address) = args.health {
        Arc::clone(&health).serve(address).await?;
    }
    let (coordinator, workers) = tokio::select! {
    started = start(&args, &health) => started?,
    () = interrupts.next() => return Ok(()),
    };
    tracing::info!("ready");
    interrupts.next().await;

    tracing::info!("finishing the jobs in hand");
    health.drain();
    // A coordinator's jobs in flight need the workers of the same process.
    let drain = async {
        if let Some((coordinator, serving)) = coordinator {
            coordinator.drain();
            serving.await.ok();
        }
        workers.drain().await;
    };
    tokio::select! {
    () = drain => {}
    () = interrupts.next() => {}
    }
    Ok(())
}

type Serving = (Arc<Coordinator>, JoinHandle<()>);

/// Waits for NATS and Postgres, after all that can be refused without them.
async fn start(args: &Args, health: &Health) -> Result<(Option<Serving>, Workers), Problem> {
    let roles: &[Role] = match args.service {
        Service::Executor => &[Role::Executor],
        Service::Evaluator => &[Role::Evaluator],
        Service::Optimizer => &[Role::Optimizer],
        Service::Gating => &[Role::Gating],
        Service::Coordinator => &[],
        Service::All => &Role::ALL,
    };
    let hint = "set --database (or DATABASE_URL) to postgres://USER:PASSWORD@HOST/NAME";
    let database = match args.service {
        Service::Executor => None,
        _ => Some(
            args.database
                .as_ref()
                .ok_or_else(|| Problem::new("this service needs Postgres", hint))?,
        ),
    };
    let token = args::token();
    let api = match args.service {
        Service::Coordinator | Service::All => {
            Some(super::listen(args.listen, token.as_deref()).await?)
        }
        _ => None,
    };

    let nats = NatsSettings { url: args.nats.clone(), ca: args.nats_ca.clone() };
    let bus: Arc<dyn Bus> = Arc::new(Nats::connect(&nats).await.map_err(bus_problem)?);
    let workers = Workers::new(Arc::clone(&bus), Models::new(args.permissions()), args.slots.get());
    let Some(database) = database else {
        workers.start_executor();
        health.start(bus, None);
        return Ok((None, workers));
    };
    let store = Store::postgres(database).await?;
    let mut serving = None;
    if let Some((listener, address)) = api {
        store.migrate().await?;
        let coordinator = Arc::new(Coordinator::new(
            store.clone(),
            Arc::clone(&bus),
            policy::of_the_settings,
            Ownership::Shared,
        ));
        let duties = Arc::clone(&coordinator).serve_cluster().await.map_err(bus_problem)?;
        let jaeger = args.traces.jaeger(&args.logging().0);
        let site = Site { coordinator: Arc::clone(&coordinator), home: Home::Cluster, jaeger };
        tokio::spawn(axum::serve(listener, http::router(site, token.as_deref())).into_future());
        tracing::info!("listening on http://{address}");
        serving = Some((coordinator, tokio::spawn(duties)));
    }
    for &role in roles {
        workers.start(role, &store).await?;
    }
    health.start(bus, Some(store));
    Ok((serving, workers))
}

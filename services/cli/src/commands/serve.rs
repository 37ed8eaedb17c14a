//! `serve`: one service of a cluster, or all five.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use evolve_bus::{Bus, Nats};
use evolve_coordinator::policy::Policies;
use evolve_coordinator::{Coordinator, Ownership, http};
use evolve_domain::Problem;
use evolve_domain::message::Role;
use evolve_domain::permissions::{Allowed, Permissions};
use evolve_model::Models;
use evolve_store::Store;
use url::Url;

use crate::args;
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
    /// The Postgres database. An executor needs none
    #[arg(long, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    database: Option<String>,
    /// Where the coordinator listens. Beyond loopback it needs a token in HARNESS_EVOLVE_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7400")]
    listen: SocketAddr,
    /// How many jobs a worker takes at once
    #[arg(long, value_name = "N", default_value = "32")]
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

pub async fn serve(args: Args) -> Result<(), Problem> {
    let bus: Arc<dyn Bus> = Arc::new(Nats::connect(&args.nats).await.map_err(bus_problem)?);
    let permissions = Permissions::Operator(Allowed {
        keys: args.key.clone(),
        commands: args.allow_commands,
        env: args.allow_env.clone(),
        read: args.allow_read.clone(),
        hosts: args.allow_host.clone(),
    });
    let workers = Workers::new(Arc::clone(&bus), Models::new(permissions), args.slots.get());
    match args.service {
        Service::Executor => workers.start_executor(),
        Service::Evaluator => workers.start(Role::Evaluator, &store(&args).await?).await?,
        Service::Optimizer => workers.start(Role::Optimizer, &store(&args).await?).await?,
        Service::Gating => workers.start(Role::Gating, &store(&args).await?).await?,
        Service::Coordinator => coordinate(&args, store(&args).await?, bus).await?,
        Service::All => {
            let store = store(&args).await?;
            coordinate(&args, store.clone(), bus).await?;
            for role in Role::ALL {
                workers.start(role, &store).await?;
            }
        }
    }
    let mut interrupts = Interrupts::catch();
    tracing::info!("ready");
    interrupts.next().await;
    tracing::info!("finishing the jobs in hand");
    tokio::select! {
        () = workers.drain() => {}
        () = interrupts.next() => {}
    }
    Ok(())
}

async fn store(args: &Args) -> Result<Store, Problem> {
    let hint = "set --database (or DATABASE_URL) to postgres://USER:PASSWORD@HOST/NAME";
    let url =
        args.database.as_ref().ok_or_else(|| Problem::new("this service needs Postgres", hint))?;
    Ok(Store::postgres(url).await?)
}

async fn coordinate(args: &Args, store: Store, bus: Arc<dyn Bus>) -> Result<(), Problem> {
    let token = args::token();
    store.migrate().await?;
    let (listener, address) = super::listen(args.listen, token.as_deref()).await?;
    tracing::info!("listening on http://{address}");
    let coordinator =
        Arc::new(Coordinator::new(store, bus, Policies::default(), Ownership::Shared));
    tokio::spawn(
        axum::serve(listener, http::router(Arc::clone(&coordinator), token.as_deref()))
            .into_future(),
    );
    tokio::spawn(async move { coordinator.adopt_orphans().await });
    Ok(())
}

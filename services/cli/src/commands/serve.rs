//! `serve`: one service of a cluster, or all five.

use std::sync::Arc;

use evolve_bus::{Bus, Nats};
use evolve_coordinator::policy::Policies;
use evolve_coordinator::{Coordinator, Ownership, http};
use evolve_domain::Problem;
use evolve_domain::message::Role;
use evolve_domain::permissions::Permissions;
use evolve_model::Models;
use evolve_store::Store;
use tokio::net::TcpListener;

use crate::args::{self, ServeArgs, Service};
use crate::services::{Workers, bus_problem};
use crate::terminal::Interrupts;

pub async fn serve(args: ServeArgs) -> Result<(), Problem> {
    let bus: Arc<dyn Bus> = Arc::new(Nats::connect(&args.nats).await.map_err(bus_problem)?);
    let permissions = Permissions::Operator {
        keys: args.key.clone(),
        commands: args.allow_commands,
        env: args.allow_env.clone(),
    };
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

async fn store(args: &ServeArgs) -> Result<Store, Problem> {
    let hint = "set --database (or DATABASE_URL) to postgres://USER:PASSWORD@HOST/NAME";
    let url =
        args.database.as_ref().ok_or_else(|| Problem::new("this service needs Postgres", hint))?;
    Ok(Store::postgres(url).await?)
}

async fn coordinate(args: &ServeArgs, store: Store, bus: Arc<dyn Bus>) -> Result<(), Problem> {
    let (address, token) = (args.listen, args::token());
    if token.is_none() && !address.ip().is_loopback() {
        return Err(Problem::new(
            format!("anyone who can reach {address} could spend this cluster's keys"),
            "set HARNESS_EVOLVE_TOKEN to a long random text, or listen on 127.0.0.1",
        ));
    }
    store.migrate().await?;
    let cannot_listen = |error| {
        Problem::new(format!("cannot listen on {address}: {error}"), "choose another --listen")
    };
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    tracing::info!("listening on http://{}", listener.local_addr().map_err(cannot_listen)?);
    let coordinator =
        Arc::new(Coordinator::new(store, bus, Policies::default(), Ownership::Shared));
    tokio::spawn(
        axum::serve(listener, http::router(Arc::clone(&coordinator), token.as_deref()))
            .into_future(),
    );
    tokio::spawn(async move { coordinator.adopt_orphans().await });
    Ok(())
}

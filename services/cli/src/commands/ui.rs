//! `ui`: the dashboard of a project's own runs.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use evolve_coordinator::http::{self, Home, Site};
use evolve_domain::Problem;
use evolve_domain::id::RunId;
use futures::FutureExt;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::run::RESUMED;
use crate::args::{self, Traces, WhichProject};
use crate::terminal::{self, Interrupts};
use crate::{backend, logging};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: WhichProject,
    /// The port on 127.0.0.1. With 0 the system picks one
    #[arg(long, default_value = "7401")]
    port: u16,
    #[command(flatten)]
    traces: Traces,
}

pub async fn ui(args: Args) -> Result<(), Problem> {
    if let Some(server) = &args.which.place.server {
        terminal::print(&format!("A cluster's coordinator serves its dashboard, at {server}"));
        return Ok(());
    }
    let project = args.which.project();
    if !project.config.is_file() && !project.state_folder().is_dir() {
        return Err(project.has_no_runs());
    }
    let mut interrupts = Interrupts::catch();
    let (listener, address) =
        super::bind((Ipv4Addr::LOCALHOST, args.port).into(), "--port").await?;
    let site = Site {
        coordinator: Arc::new(backend::onlooker(&project).await?),
        home: Home::Project(Box::new(move |run| resume(project.config.clone(), run).boxed())),
        jaeger: args.traces.jaeger(logging::COMMAND_SERVICE),
    };
    tokio::spawn(axum::serve(listener, http::router(site, args::token().as_deref())).into_future());
    terminal::note(&format!("The dashboard is at http://{address}"));
    interrupts.next().await;
    Ok(())
}

/// Has `harness-evolve resume` do it, which also writes the results and evolve.lock. That shares
/// our terminal, so Ctrl-C pauses it. Returns once it has the run in hand, or has failed to.
async fn resume(config: PathBuf, run: RunId) -> Result<(), Problem> {
    let hint = format!("run `harness-evolve resume {run}` yourself");
    let started = std::env::current_exe().and_then(|program| {
        let mut command = Command::new(program);
        command.args(["resume", &run.to_string(), "-C"]).arg(config);
        command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn()
    });
    let mut child =
        started.map_err(|error| Problem::new(format!("cannot resume: {error}"), &hint))?;
    let mut lines = BufReader::new(child.stderr.take().expect("it is piped")).lines();

    let mut said = String::new();
    while let Ok(Some(line)) = lines.next_line().await {
        terminal::note(&line);
        if line.starts_with(&format!("{RESUMED} {run} ")) {
            tokio::spawn(async move {
                while let Ok(Some(line)) = lines.next_line().await {
                    terminal::note(&line);
                }
                child.wait().await
            });
            return Ok(());
        }
        said.extend([&line, "\n"]);
    }
    let error = said.split_once("error: ").map_or(said.as_str(), |(_, error)| error);
    let (message, hint) = error.rsplit_once("\nhint: ").unwrap_or((error, &hint));
    Err(Problem::new(message, hint.trim_end()))
}

//! The command line.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use url::Url;

/// Evolves an agent's harness, and proves the gain or says that it found none.
#[derive(Parser)]
#[command(name = "harness-evolve", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Search for a better harness, and put it to the final test
    Run(RunArgs),
    /// Go on with a run, under the budget that evolve.toml has now
    Resume(ResumeArgs),
    /// Put a run's evolved harness in place of yours, or on a git branch
    Apply(ApplyArgs),
    /// List runs
    Runs(RunsArgs),
    /// Show a run's result and patches
    Show(ShowArgs),
    /// Run a service of a cluster, on NATS and Postgres
    Serve(ServeArgs),
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// evolve.toml, or its folder
    #[arg(default_value = ".")]
    pub path: PathBuf,
    /// The same as PATH
    #[arg(long, short = 'C', value_name = "PATH", conflicts_with = "path")]
    pub project: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub server: Server,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    pub which: WhichRun,
    #[command(flatten)]
    pub output: Output,
}

#[derive(clap::Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    pub which: WhichRun,
    /// Commit to a new git branch and leave your files alone [default name: evolve/RUN]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<Option<String>>,
    /// Take the best candidate even if the final test did not prove it better
    #[arg(long)]
    pub unproven: bool,
}

#[derive(clap::Args)]
pub struct RunsArgs {
    #[command(flatten)]
    pub place: Place,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    #[command(flatten)]
    pub which: WhichRun,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print only the difference between the original and the best candidate
    #[arg(long, conflicts_with = "json")]
    pub diff: bool,
}

#[derive(clap::Args)]
pub struct Output {
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Where the harness to use, the best candidate, the diff and the report go
    /// [default: .harness-evolve/runs/RUN]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct WhichRun {
    /// A run's id, or a project's folder for its latest run [default: the latest run]
    pub run: Option<String>,
    #[command(flatten)]
    pub place: Place,
}

#[derive(clap::Args)]
pub struct Place {
    /// evolve.toml, or its folder
    #[arg(long, short = 'C', value_name = "PATH", default_value = ".")]
    pub project: PathBuf,
    #[command(flatten)]
    pub server: Server,
}

#[derive(clap::Args)]
pub struct Server {
    /// Use the cluster whose coordinator is at this URL. Its token is read from HARNESS_EVOLVE_TOKEN
    #[arg(long = "server", value_name = "URL", env = "HARNESS_EVOLVE_SERVER")]
    pub url: Option<Url>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Service {
    Executor,
    Evaluator,
    Optimizer,
    Gating,
    Coordinator,
    All,
}

#[derive(clap::Args)]
pub struct ServeArgs {
    #[arg(value_name = "ROLE")]
    pub service: Service,
    /// The NATS server, with JetStream on
    #[arg(
        long,
        value_name = "URL",
        env = "NATS_URL",
        hide_env_values = true,
        default_value = "nats://127.0.0.1:4222"
    )]
    pub nats: String,
    /// The Postgres database. An executor needs none
    #[arg(long, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    pub database: Option<String>,
    /// Where the coordinator listens. Beyond loopback it needs a token in HARNESS_EVOLVE_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7400")]
    pub listen: SocketAddr,
    /// How many jobs a worker takes at once
    #[arg(long, value_name = "N", default_value = "32")]
    pub slots: NonZeroUsize,
    /// Let runs send the key in the environment variable NAME to URL, and nowhere else
    #[arg(long, value_name = "NAME=URL", value_parser = key_pair)]
    pub key: Vec<(String, Url)>,
    /// Let runs name commands as agent, scorer, proposer or model. They run as this process's user
    #[arg(long)]
    pub allow_commands: bool,
    /// Let runs grant this environment variable to their commands
    #[arg(long, value_name = "NAME")]
    pub allow_env: Vec<String>,
}

fn key_pair(text: &str) -> Result<(String, Url), String> {
    let pair =
        text.split_once('=').and_then(|(name, url)| Some((name.to_owned(), url.parse().ok()?)));
    pair.ok_or_else(|| "write it as OPENAI_API_KEY=https://api.openai.com".to_owned())
}

/// The API's token never appears on a command line, where other users could read it.
pub fn token() -> Option<String> {
    std::env::var("HARNESS_EVOLVE_TOKEN").ok().filter(|token| !token.is_empty())
}

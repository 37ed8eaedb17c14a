//! The command line. Each command's own flags are beside its code.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use evolve_coordinator::http::Jaeger;
use url::Url;

use crate::commands::{
    ablate, agent, apply, checks, export, import, init, inspect, manage, measure, methods,
    reference, review, run, serve, ui,
};

/// Evolves an agent's harness, and proves the gain or says that it found none.
#[derive(Parser)]
#[command(name = "harness-evolve", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Find the harness and the tasks in a folder, and write evolve.toml
    Init(init::Args),
    /// Try each part once, and give the baseline, its noise and a cost estimate
    Check(measure::CheckArgs),
    /// Search for a better harness, and put it to the final test
    Run(run::RunArgs),
    /// Go on with a run, under the budget that evolve.toml has now
    Resume(run::ResumeArgs),
    /// Stop a run once its calls in flight are stored, so that it can be resumed
    Pause(WhichRun),
    /// Stop a run at once, and for good
    Cancel(WhichRun),
    /// Put a run's evolved harness in place of yours, or on a git branch
    Apply(apply::Args),
    /// List runs
    Runs(inspect::RunsArgs),
    /// Show a run's result and patches
    Show(inspect::ShowArgs),
    /// Show the patch that waits for a person, or answer on it
    Review(review::Args),
    /// Serve the dashboard of a project's runs, on this machine alone
    Ui(ui::Args),
    /// Score one harness
    Eval(measure::EvalArgs),
    /// Say whether one harness is better than another, with an exit status for CI
    Compare(measure::CompareArgs),
    /// Write checks of an answer from train failures, and keep those that your labels bear out
    Checks(checks::Args),
    /// Say what each patch and each file is worth, and prune those that are worth nothing
    Ablate(ablate::Args),
    /// Put a harness to use, on the command line or as a Chat Completions endpoint
    Agent(agent::Args),
    /// Turn logged conversations into tasks to review
    Import(import::Args),
    /// Write a run's trajectories as ATIF, or as data to train a model on
    Export(export::Args),
    /// Delete old runs, with the rollouts that no other run has used
    Prune(manage::PruneArgs),
    /// List a cluster's services, and what they have set aside
    Workers(manage::WorkersArgs),
    /// Run a service of a cluster, on NATS and Postgres
    Serve(serve::Args),
    /// List the search policies, and the stages that they are made of
    Methods(methods::Args),
    /// Print the JSON Schema of evolve.toml
    Schema(reference::SchemaArgs),
    /// Print a shell's completion script
    Completions(reference::CompletionsArgs),
    #[command(name = evolve_script::HOST_COMMAND, hide = true)]
    ScriptHost,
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
    /// Use the cluster whose coordinator is at this URL. Its token is read from HARNESS_EVOLVE_TOKEN
    #[arg(long, value_name = "URL", env = "HARNESS_EVOLVE_SERVER", value_parser = web_address)]
    pub server: Option<Url>,
}

/// For a command that also takes the project as its argument.
#[derive(clap::Args)]
pub struct WhichProject {
    /// evolve.toml, or its folder [default: .]
    #[arg(conflicts_with = "project")]
    pub path: Option<PathBuf>,
    #[command(flatten)]
    pub place: Place,
}

#[derive(clap::Args)]
pub struct Traces {
    /// Where a browser finds Jaeger, for the dashboard's links to traces
    #[arg(long, value_name = "URL", env = "HARNESS_EVOLVE_JAEGER", value_parser = web_address)]
    jaeger: Option<Url>,
}

impl Traces {
    /// `role` is that of the process that coordinates.
    pub fn jaeger(&self, role: &str) -> Option<Jaeger> {
        let url = self.jaeger.as_ref()?.as_str().trim_end_matches('/').to_owned();
        Some(Jaeger { url, service: evolve_telemetry::service_name(role) })
    }
}

/// The API's token never appears on a command line, where other users could read it.
pub fn token() -> Option<String> {
    std::env::var("HARNESS_EVOLVE_TOKEN").ok().filter(|token| !token.is_empty())
}

fn web_address(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("write it with http:// or https://, as in http://127.0.0.1:7400")
}

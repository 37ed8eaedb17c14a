//! The binary: commands, terminal output and wiring.

mod args;
mod backend;
mod commands;
mod follower;
mod logging;
mod progress;
mod project;
mod report;
mod services;
mod terminal;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use evolve_domain::Problem;
use evolve_domain::run::Wish;

use self::args::{Args, Command};
use self::commands::{
    ablate, agent, apply, checks, export, import, init, inspect, manage, measure, methods,
    reference, review, run, serve, ui,
};

fn main() -> ExitCode {
    let command = Args::parse().command;
    if let Command::ScriptHost = command {
        return evolve_script::host();
    }
    with_runtime(command).unwrap_or_else(|problem| {
        terminal::note(&format!("error: {problem}"));
        ExitCode::FAILURE
    })
}

fn with_runtime(command: Command) -> Result<ExitCode, Problem> {
    let service = match &command {
        Command::Serve(args) => Some(args.logging()),
        _ => None,
    };
    let _exporter = logging::start(service)?;
    let runtime = tokio::runtime::Runtime::new().expect("the system can start threads");
    let ended = runtime.block_on(carry_out(command));
    // Dropping the tasks kills any command that is still running.
    runtime.shutdown_timeout(Duration::from_secs(2));
    ended
}

async fn carry_out(command: Command) -> Result<ExitCode, Problem> {
    match command {
        Command::Init(args) => init::init(args).await?,
        Command::Check(args) => measure::check(args).await?,
        Command::Run(args) => run::run(args).await?,
        Command::Resume(args) => return run::resume(args).await,
        Command::Pause(which) => manage::stop(which, Wish::Pause).await?,
        Command::Cancel(which) => manage::stop(which, Wish::Cancel).await?,
        Command::Prune(args) => manage::prune(args).await?,
        Command::Workers(args) => manage::workers(args).await?,
        Command::Apply(args) => apply::apply(args).await?,
        Command::Runs(args) => inspect::runs(args).await?,
        Command::Show(args) => inspect::show(args).await?,
        Command::Review(args) => review::review(args).await?,
        Command::Ui(args) => ui::ui(args).await?,
        Command::Eval(args) => measure::eval(args).await?,
        Command::Compare(args) => return measure::compare(args).await,
        Command::Checks(args) => checks::checks(args).await?,
        Command::Ablate(args) => ablate::ablate(args).await?,
        Command::Agent(args) => agent::agent(args).await?,
        Command::Import(args) => import::import(&args)?,
        Command::Export(args) => export::export(args).await?,
        Command::Serve(args) => serve::serve(args).await?,
        Command::Methods(args) => methods::methods(&args),
        Command::Schema(args) => reference::schema(&args),
        Command::Completions(args) => reference::completions(&args),
        Command::ScriptHost => unreachable!("it needs no runtime"),
    }
    Ok(ExitCode::SUCCESS)
}

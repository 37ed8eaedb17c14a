//! The binary: commands, terminal output and wiring.

mod args;
mod backend;
mod commands;
mod progress;
mod project;
mod report;
mod services;
mod terminal;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use self::args::{Args, Command};

fn main() -> ExitCode {
    let command = Args::parse().command;
    terminal::start_logging(matches!(command, Command::Serve(_)));
    let runtime = tokio::runtime::Runtime::new().expect("the system can start threads");
    let ended = runtime.block_on(async {
        match command {
            Command::Run(args) => commands::run::run(args).await,
            Command::Resume(args) => commands::run::resume(args).await,
            Command::Apply(args) => commands::apply::apply(args).await,
            Command::Runs(args) => commands::inspect::runs(args).await,
            Command::Show(args) => commands::inspect::show(args).await,
            Command::Serve(args) => commands::serve::serve(args).await,
        }
    });
    // Dropping the tasks kills any command that is still running.
    runtime.shutdown_timeout(Duration::from_secs(2));
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            terminal::note(&format!("error: {problem}"));
            ExitCode::FAILURE
        }
    }
}

//! Commands that cost money: scorers, proposers, and models.

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::money::Usd;
use evolve_domain::settings::Command;
use evolve_sandbox::{Exit, Finished, Outage};

use crate::chat::Completion;
use crate::meter::{Attempt, Failure, Meter, Payer, Retry};
use crate::price::{Charge, Price, Tokens};
use crate::request::{LimitField, Request};

const RETRIES: usize = 3;

/// Runs `command`, and again if it reports an outage. Each run is booked to `account` at `price`.
pub async fn call_command(
    command: &Command,
    folder: &Path,
    stdin: &[u8],
    account: &str,
    price: Usd,
    meter: &dyn Meter,
) -> Result<Finished, Interruption> {
    let (finished, _) = payer(meter, account, price).call(|| run(command, folder, stdin)).await?;
    Ok(finished)
}

pub(crate) fn payer<'a>(meter: &'a dyn Meter, account: &'a str, price: Usd) -> Payer<'a> {
    let price = Price::per_call(price);
    Payer { meter, account, price, most_tokens: Tokens::default(), retries: RETRIES }
}

/// Asks a model that is a command. Its crash is no fault of the harness, so it is never scored.
pub(crate) async fn complete(command: &Command, request: &Request<'_>) -> Attempt<Completion> {
    let folder = match tempfile::tempdir() {
        Ok(folder) => folder,
        Err(error) => {
            let problem = Problem::new(
                format!("cannot make a folder for `{command}`: {error}"),
                "set TMPDIR to a folder that can be written to",
            );
            return Attempt::failed(problem, Retry::Never, Charge::Nothing);
        }
    };
    let stdin = request.body(LimitField::MaxTokens).to_string();
    let Attempt { outcome, charge } = run(command, folder.path(), stdin.as_bytes()).await;
    let outcome = outcome.and_then(|Finished { stdout, stderr, status, .. }| match status {
        Exit::Success => {
            let model = request.settings.name.clone().unwrap_or_else(|| command.to_string());
            Ok(Completion::of_text(&model, stdout.trim_end().to_owned(), false))
        }
        Exit::Failed(how) => Err(Failure {
            problem: Problem::new(
                format!("`{command}` {how}\n{stderr}").trim_end(),
                "it must read a Chat Completions request on stdin, print the reply's text and exit with 0, or with 75 to be tried again",
            ),
            retry: Retry::Never,
        }),
    });
    Attempt { outcome, charge }
}

async fn run(command: &Command, folder: &Path, stdin: &[u8]) -> Attempt<Finished> {
    match evolve_sandbox::attempt(command, folder, stdin).await {
        Ok(finished) => Attempt { outcome: Ok(finished), charge: Charge::Call(None) },
        Err(outage) => failed_attempt(outage),
    }
}

pub(crate) fn failed_attempt<T>(outage: Outage) -> Attempt<T> {
    match outage {
        Outage::Temporary(problem) => {
            Attempt::failed(problem, Retry::WithBackoff, Charge::Call(None))
        }
        Outage::CannotRun(problem) | Outage::LacksProgram(problem) => {
            Attempt::failed(problem, Retry::Never, Charge::Nothing)
        }
    }
}

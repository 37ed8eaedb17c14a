//! Models through the public interface, against servers and commands that the tests start.

mod apis;
mod asking;
mod commands;
mod failures;
mod ledger;
mod probing;
mod replies;
mod requests;
mod server;

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::permissions::Permissions;
use evolve_domain::settings::ModelSettings;
use evolve_domain::task::{Message, Speaker};
use evolve_model::{Chat, Model, Models};
use serde_json::Value;

/// Cargo sets this variable for every test, so it can stand in for a key.
const KEY_VARIABLE: &str = "CARGO_PKG_NAME";
const KEY: &str = env!("CARGO_PKG_NAME");

fn settings(keys: Value) -> ModelSettings {
    serde_json::from_value(keys).unwrap()
}

async fn connect(settings: &ModelSettings) -> Model {
    Models::new(Permissions::Owner).connect("agent", settings).await.unwrap()
}

fn hello() -> Chat {
    let messages = vec![Message::new(Speaker::User, "hello")];
    Chat { messages, tools: Vec::new(), choices: Vec::new(), seed: 7, default_max_tokens: 100 }
}

#[track_caller]
fn assert_says(problem: &Problem, expected: &str) {
    let text = problem.to_string();
    assert!(text.starts_with("[models.agent]: ") && text.contains(expected), "{text}");
    assert!(!text.contains(KEY), "{text}");
}

fn outage<T: std::fmt::Debug>(result: Result<T, Interruption>) -> Problem {
    match result {
        Err(Interruption::Outage(problem)) => problem,
        other => panic!("expected an outage, got {other:?}"),
    }
}

#[tokio::test]
async fn a_local_model_that_cannot_load_says_so() {
    let settings = settings(serde_json::json!({"local": "./no such folder"}));
    let models = Models::new(Permissions::Owner);
    let loaded = async { models.connect("agent", &settings).await?.probe().await };
    let expected = if cfg!(feature = "local") { "no such folder" } else { "`local` feature" };
    assert_says(&loaded.await.unwrap_err(), expected);
}

//! Commands that are paid for.

use std::time::Duration;

use evolve_domain::money::Usd;
use evolve_domain::settings::Command;
use evolve_model::call_command;
use serde_json::json;

use crate::ledger::Ledger;
use crate::{assert_says, connect, hello, outage, settings};

#[tokio::test]
async fn a_command_is_billed_for_each_time_that_it_ran() {
    let check = async |argv: &[&str], stdout: Option<&str>, costs: &[f64]| {
        let argv = argv.iter().map(|&word| word.into()).collect();
        let command =
            Command { argv, env: Vec::new(), timeout: Duration::from_secs(600), confinement: None };
        let (folder, ledger) = (tempfile::tempdir().unwrap(), Ledger::default());
        let price = Usd::try_from(0.5).unwrap();
        let called = call_command(&command, folder.path(), b"in", "agent", price, &ledger);
        let finished = assert_send(called).await.ok();
        assert_eq!(finished.map(|finished| finished.stdout).as_deref(), stdout);
        assert_eq!(ledger.costs(), costs.iter().copied().map(Some).collect::<Vec<_>>());
    };
    check(&["cat"], Some("in"), &[0.5]).await;
    check(&["false"], Some(""), &[0.5]).await;
    check(&["sh", "-c", "[ -e up ] && exec cat; touch up; exit 75"], Some("in"), &[0.5, 0.5]).await;
    check(&["no-such-program"], None, &[0.0]).await;
}

fn assert_send<T: Send>(value: T) -> T {
    value
}

#[tokio::test]
async fn a_command_can_be_a_model() {
    let model = connect(&settings(json!({"command": ["sh", "-c", "cat; echo"]}))).await;
    assert_eq!(assert_send(model.probe()).await, Ok(()));
    let reply = model.chat(&hello(), &Ledger::default()).await.unwrap();
    assert_eq!(reply.text, r#"{"messages":[{"role":"user","content":"hello"}]}"#);
}

#[tokio::test]
async fn a_broken_model_command_is_an_outage() {
    let crashing =
        connect(&settings(json!({"command": ["sh", "-c", "echo no >&2; exit 1"]}))).await;
    assert_says(&outage(crashing.chat(&hello(), &Ledger::default()).await), "status 1\n  no");
    let missing = connect(&settings(json!({"command": ["no-such-program"]}))).await;
    assert_says(&missing.probe().await.unwrap_err(), "cannot find the program");
}

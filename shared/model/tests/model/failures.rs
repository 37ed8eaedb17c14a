//! Which failures are retried, and what they cost.

use serde_json::json;
use tokio::net::TcpSocket;

use crate::ledger::Ledger;
use crate::server::{Server, completion, error, says};
use crate::{KEY, KEY_VARIABLE, assert_says, connect, hello, outage, settings};

#[tokio::test]
async fn passing_failures_are_retried() {
    let check = async |answer, cost| {
        let (server, ledger) = (Server::start([answer, says("hi")]).await, Ledger::default());
        let model = connect(&server.settings(json!({"usd_per_call": 1}))).await;
        assert_eq!(model.chat(&hello(), &ledger).await.unwrap().text, "hi");
        assert_eq!(ledger.costs(), [cost, Some(1.0)]);
    };
    for status in [408, 409, 429, 500, 503, 529] {
        check((status, json!("<html>")), Some(0.0)).await;
    }
    check(error(429, "rate_limit_exceeded", "over quota: the prompt is too long"), Some(0.0)).await;
    check(error(500, "content_filter_error", "the filter is down"), Some(0.0)).await;
    check(error(200, "overloaded", "try later"), None).await;
    check(completion(json!({"content": "half"}), "error"), None).await;
    check((200, json!({"choices": []})), None).await;
    check((200, json!("{\"choices\": [")), None).await;
}

#[tokio::test]
async fn lasting_failures_stop_with_their_remedy() {
    let check = async |answer, attempts: usize, expected: &str| {
        let (server, ledger) = (Server::start([answer]).await, Ledger::default());
        let keys = json!({"api_key_env": KEY_VARIABLE, "retries": 2, "usd_per_call": 1});
        let problem = outage(connect(&server.settings(keys)).await.chat(&hello(), &ledger).await);
        assert_says(&problem, expected);
        assert_says(&problem, &server.origin);
        assert_eq!(server.received().len(), attempts);
        assert_eq!(ledger.costs(), vec![Some(0.0); attempts]);
    };
    check(error(401, "invalid_api_key", KEY), 1, "CARGO_PKG_NAME holds a valid key").await;
    let escaped = format!("{{\"error\": \"bad {}\"}}", KEY.replace('-', "\\u002d"));
    check((401, escaped.into()), 1, "bad [CARGO_PKG_NAME]").await;
    check(error(402, "", "pay"), 1, "add credit").await;
    check(error(429, "insufficient_quota", "pay"), 1, "add credit").await;
    check((400, json!({"error": {"type": "budget_exceeded"}})), 1, "add credit").await;
    check(error(403, "", "no"), 1, "may use `small-1`").await;
    check(error(404, "model_not_found", "no"), 1, "check `name`").await;
    check((404, json!("")), 1, "check `base_url`").await;
    check(error(400, "unsupported_value", "only 1 is allowed"), 1, "only 1 is allowed").await;
    check((307, json!("")), 1, "/elsewhere").await;
    check(error(429, "rate_limit_exceeded", "slow down"), 3, "lower `concurrency`").await;
}

#[tokio::test]
async fn what_may_have_been_served_keeps_its_reservation() {
    let check = async |server: Server, keys, expected| {
        let (model, ledger) = (connect(&server.settings(keys)).await, Ledger::default());
        assert_says(&outage(model.chat(&hello(), &ledger).await), expected);
        assert_eq!(ledger.costs(), [None]);
    };
    let impatient = json!({"timeout_seconds": 1, "retries": 0});
    check(Server::start([]).await, impatient, "did not answer within 1 s").await;
    let flood = (200, "x".repeat(17 << 20).into());
    check(Server::start([flood]).await, json!({}), "more than 16 MiB").await;
}

#[tokio::test]
async fn a_refused_connection_is_retried_and_free() {
    // Bound, so that the port is no one else's, but not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let keys = json!({"base_url": url, "name": "m", "retries": 1, "usd_per_call": 1});
    let (model, ledger) = (connect(&settings(keys)).await, Ledger::default());
    assert_says(&outage(model.chat(&hello(), &ledger).await), "cannot connect");
    assert_eq!(ledger.costs(), [Some(0.0); 2]);
    assert_says(&model.probe().await.unwrap_err(), "check `base_url`");
}

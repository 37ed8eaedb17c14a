//! What is sent, and to whom.

use evolve_domain::message::Interruption;
use evolve_domain::money::Usd;
use evolve_domain::permissions::Permissions;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_model::{Chat, Models};
use serde_json::{Value, json};

use crate::ledger::Ledger;
use crate::server::{Received, Server, error, says};
use crate::{KEY, KEY_VARIABLE, assert_says, connect, hello};

async fn sent(keys: Value, chat: &Chat) -> Received {
    let server = Server::start([says("hi")]).await;
    connect(&server.settings(keys)).await.chat(chat, &Ledger::default()).await.unwrap();
    server.received().remove(0)
}

#[tokio::test]
async fn only_what_is_set_is_sent() {
    let check = async |keys, mut expected: Value| {
        expected["model"] = json!("small-1");
        expected["messages"] = json!([{"role": "user", "content": "hello"}]);
        assert_eq!(sent(keys, &hello()).await.body, expected);
    };
    check(json!({"usd_per_call": 1}), json!({})).await;
    check(json!({"temperature": 0.0}), json!({"temperature": 0.0})).await;
    check(json!({"body": {"top_k": 3}}), json!({"top_k": 3})).await;
    check(json!({"max_output_tokens": 9}), json!({"max_tokens": 9})).await;
    let openai = json!({"provider": "openai", "max_output_tokens": 9});
    check(openai, json!({"max_completion_tokens": 9})).await;
    let priced = json!({"usd_per_million_input": 1, "usd_per_million_output": 1});
    check(priced, json!({"max_tokens": 100})).await;
}

#[tokio::test]
async fn images_and_tool_use_are_encoded() {
    let message = |speaker, part| Message { speaker, parts: vec![part] };
    let call = Part::ToolCall { id: "1".into(), name: "f".into(), arguments: "{".into() };
    let messages = vec![
        message(Speaker::User, Part::Image { url: "data:,".into() }),
        message(Speaker::Assistant, call),
        message(Speaker::Tool, Part::ToolResult { id: "1".into(), text: "ok".into() }),
    ];
    let call = json!({"id": "1", "type": "function", "function": {"name": "f", "arguments": "{"}});
    let expected = json!([
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
    ]);
    assert_eq!(sent(json!({}), &Chat { messages, ..hello() }).await.body["messages"], expected);
}

#[tokio::test]
async fn a_key_goes_in_its_providers_header() {
    let check = async |keys, expected: &[(&str, &str)]| {
        let headers = sent(keys, &hello()).await.headers;
        let value = |name| Some((name, headers.get(name)?.to_str().unwrap()));
        let found = ["authorization", "api-key", "x-team"].into_iter().filter_map(value);
        assert_eq!(found.collect::<Vec<_>>(), expected);
    };
    let bearer = format!("Bearer {KEY}");
    check(json!({"provider": "openai"}), &[]).await;
    check(json!({"api_key_env": KEY_VARIABLE}), &[("authorization", &bearer)]).await;
    check(json!({"provider": "azure", "api_key_env": KEY_VARIABLE}), &[("api-key", KEY)]).await;
    check(json!({"headers": {"X-Team": "a"}}), &[("x-team", "a")]).await;
    check(json!({"headers_env": {"X-Team": KEY_VARIABLE}}), &[("x-team", KEY)]).await;
}

#[tokio::test]
async fn a_refused_name_for_the_limit_is_switched_once_for_all_jobs() {
    let refusal = error(400, "unsupported_parameter", "'max_tokens' is not supported");
    let server = Server::start([refusal, says("hi")]).await;
    let (models, ledger) = (Models::new(Permissions::Owner), Ledger::default());
    let settings = server.settings(json!({"max_output_tokens": 9}));
    for _ in 0..2 {
        models.connect("agent", &settings).await.unwrap().chat(&hello(), &ledger).await.unwrap();
    }
    let limits = |Received { body, .. }: Received| {
        (body["max_tokens"].as_u64(), body["max_completion_tokens"].as_u64())
    };
    let limits: Vec<_> = server.received().into_iter().map(limits).collect();
    assert_eq!(limits, [(Some(9), None), (None, Some(9)), (None, Some(9))]);
}

#[tokio::test]
async fn nothing_is_sent_without_the_money() {
    let server = Server::start([says("hi")]).await;
    let model = connect(&server.settings(json!({"usd_per_call": 1}))).await;
    let refused = model.chat(&hello(), &Ledger::capped(Usd::ZERO)).await;
    assert_eq!(refused, Err(Interruption::OverBudget));
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn bad_or_forbidden_settings_do_not_connect() {
    let server = Server::start([]).await;
    let keys = vec![(KEY_VARIABLE.to_owned(), format!("{}/v1", server.origin).parse().unwrap())];
    let operator =
        Permissions::Operator(evolve_domain::permissions::Allowed { keys, ..Default::default() });
    let (owner, operator) = (Models::new(Permissions::Owner), Models::new(operator));
    let check = async |models: &Models, keys, expected| {
        assert_says(
            &models.connect("agent", &server.settings(keys)).await.err().unwrap(),
            expected,
        );
    };
    for field in ["stream", "n", "messages", "model", "max_tokens", "n_predict"] {
        check(&owner, json!({"body": {field: 2}}), "`body` cannot set").await;
    }
    check(&owner, json!({"api_key_env": "EVOLVE_NEVER_SET"}), "export EVOLVE_NEVER_SET").await;
    check(&owner, json!({"headers": {"a b": "c"}}), "`a b` cannot be sent").await;
    check(&owner, json!({"provider": "azure", "base_url": null}), "no `base_url`").await;

    let elsewhere = format!("{}/other", server.origin);
    check(&operator, json!({"api_key_env": KEY_VARIABLE, "base_url": elsewhere}), "--key").await;
    check(&operator, json!({"headers_env": {"x": "PATH"}}), "does not send PATH").await;
    check(&operator, json!({"base_url": null, "command": ["cat"]}), "--allow-commands").await;
    let paired = server.settings(json!({"api_key_env": KEY_VARIABLE}));
    assert!(operator.connect("agent", &paired).await.is_ok());
}

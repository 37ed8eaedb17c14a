//! Answers that are outcomes, and what they cost.

use evolve_domain::task::Part;
use evolve_domain::trajectory::Ending::{self, *};
use evolve_model::Reply;
use serde_json::{Value, json};

use crate::ledger::Ledger;
use crate::server::{Answer, Server, completion, error, says};
use crate::{KEY, KEY_VARIABLE, connect, hello};

async fn reply_to(answer: Answer, keys: Value) -> (Reply, Ledger) {
    let (server, ledger) = (Server::start([answer]).await, Ledger::default());
    let reply = connect(&server.settings(keys)).await.chat(&hello(), &ledger).await.unwrap();
    assert_eq!(server.received().len(), 1);
    (reply, ledger)
}

#[tokio::test]
async fn completions_are_read_in_every_shape() {
    let check = async |answer, ending: Ending, text: &str| {
        let (reply, _) = reply_to(answer, json!({"api_key_env": KEY_VARIABLE})).await;
        assert_eq!((reply.ending, &*reply.text), (ending, text));
    };
    check(says("é\0"), Answered, "é\0").await;
    check(says("<think>hm</think>\nyes"), Answered, "yes").await;
    check(says(&format!("you sent {KEY}")), Answered, "you sent [CARGO_PKG_NAME]").await;
    let parts = json!([{"type": "thinking", "text": "hm"}, {"type": "text", "text": "yes"}]);
    check(completion(json!({"content": parts}), "stop"), Answered, "yes").await;
    let only_reasoning = json!({"content": null, "reasoning_content": "hm", "tool_calls": null});
    check(completion(only_reasoning, "stop"), NoAnswer, "").await;
    check(completion(json!({"content": "ye"}), "length"), CutOff, "ye").await;
    check(completion(json!({"content": "<think>hm"}), "length"), CutOff, "").await;
    check(completion(json!({"refusal": "no"}), "stop"), Refused, "").await;
    check(completion(Value::Null, "content_filter"), Refused, "").await;
}

#[tokio::test]
async fn a_malformed_tool_call_is_kept_as_it_came() {
    let calls = json!([{"id": "1", "function": {"name": "f", "arguments": "{\"a\": "}}]);
    let (reply, _) =
        reply_to(completion(json!({"tool_calls": calls}), "tool_calls"), json!({})).await;
    let expected =
        Part::ToolCall { id: "1".into(), name: "f".into(), arguments: "{\"a\": ".into() };
    assert_eq!((reply.message.parts, reply.ending), (vec![expected], Answered));
}

#[tokio::test]
async fn overflows_and_filters_are_free_outcomes() {
    let check = async |answer, ending: Ending| {
        let (reply, ledger) = reply_to(answer, json!({"usd_per_call": 1})).await;
        assert_eq!((reply.ending, ledger.costs()), (ending, vec![Some(0.0)]));
        assert!(reply.error.is_some());
    };
    check(error(400, "context_length_exceeded", "too long"), ContextOverflow).await;
    let vllm = json!({"object": "error", "message": "This model's maximum context length is 9"});
    check((400, vllm), ContextOverflow).await;
    let llama = json!({"error": {"code": 400, "type": "exceed_context_size_error"}});
    check((400, llama), ContextOverflow).await;
    let relayed = json!({"message": "Provider error", "metadata": {"raw": "prompt is too long"}});
    check((400, json!({"error": relayed})), ContextOverflow).await;
    check(error(400, "content_filter", "filtered"), Refused).await;
    check(error(403, "", "Your input was flagged for \"violence\""), Refused).await;
}

#[tokio::test]
async fn tokens_are_charged_at_their_prices() {
    let check = async |usage, expected: Option<f64>| {
        let (status, mut body) = says("hi");
        body["usage"] = usage;
        let prices = json!({
            "usd_per_call": 1,
            "usd_per_million_input": 1_000,
            "usd_per_million_cached_input": 100,
            "usd_per_million_output": 10_000,
        });
        let (reply, ledger) = reply_to((status, body), prices).await;
        assert_eq!(ledger.costs(), [expected]);
        let booked = expected.unwrap_or(ledger.first_reservation().dollars());
        assert_eq!(reply.call.usage.usd.dollars(), booked);
    };
    check(json!({"prompt_tokens": 20, "completion_tokens": 100}), Some(2.02)).await;
    let details = json!({"cached_tokens": 10});
    let cached =
        json!({"prompt_tokens": 20, "completion_tokens": 0, "prompt_tokens_details": details});
    check(cached, Some(1.011)).await;
    check(json!({"prompt_tokens": 20, "completion_tokens": 1, "total_tokens": 70}), Some(1.52))
        .await;
    check(json!({"prompt_tokens": 0, "completion_tokens": 0}), None).await;
    check(Value::Null, None).await;
}

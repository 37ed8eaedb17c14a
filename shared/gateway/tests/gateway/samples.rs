//! One exchange in each API: "Let me see." and a call of `add`, for 30 tokens in, of which 20 are
//! cached, and 5 out.

use evolve_model::{Api, write_event};
use serde_json::{Value, json};

use crate::rig::{Answer, with};

/// A nanodollar a token in, and a dollar a token out, so that a sum shows both counts.
pub fn priced() -> Value {
    json!({"usd_per_million_input": 0.001, "usd_per_million_output": 1_000_000})
}

pub fn hello(api: Api, more: Value) -> Value {
    with(json!({api.conversation_field(): [{"role": "user", "content": "hello"}]}), more)
}

pub fn says(text: &str) -> Answer {
    (200, json!({"choices": [{"message": {"role": "assistant", "content": text}}]}))
}

pub fn error(status: u16, message: &str) -> Answer {
    (status, json!({"error": {"message": message}}))
}

pub fn whole(api: Api) -> Value {
    let call = json!({"name": "add", "arguments": "{\"a\":1}"});
    match api {
        Api::Chat => json!({
            "model": "small-1",
            "choices": [{"finish_reason": "tool_calls", "message": {
                "role": "assistant", "content": "Let me see.",
                "tool_calls": [{"id": "c1", "type": "function", "function": call}],
            }}],
            "usage": {
                "prompt_tokens": 30, "completion_tokens": 5,
                "prompt_tokens_details": {"cached_tokens": 20},
            },
        }),
        Api::Responses => json!({
            "model": "small-1", "status": "completed", "error": null,
            "output": [
                {"type": "reasoning", "summary": []},
                {"type": "message", "role": "assistant",
                 "content": [{"type": "output_text", "text": "Let me see."}]},
                with(call, json!({"type": "function_call", "id": "fc1", "call_id": "c1"})),
            ],
            "usage": {
                "input_tokens": 30, "output_tokens": 5,
                "input_tokens_details": {"cached_tokens": 20},
            },
        }),
        Api::Messages => json!({
            "model": "small-1", "type": "message",
            "content": [
                {"type": "thinking", "thinking": "hm"},
                {"type": "text", "text": "Let me see."},
                {"type": "tool_use", "id": "c1", "name": "add", "input": {"a": 1}},
            ],
            "usage": {
                "input_tokens": 4, "cache_creation_input_tokens": 6,
                "cache_read_input_tokens": 20, "output_tokens": 5,
            },
        }),
    }
}

pub fn events(api: Api) -> Vec<Value> {
    let whole = whole(api);
    let chunk = |delta| json!({"model": "small-1", "choices": [{"index": 0, "delta": delta}]});
    let call = |call| chunk(json!({"tool_calls": [with(json!({"index": 0}), call)]}));
    let start =
        |at, block| json!({"type": "content_block_start", "index": at, "content_block": block});
    let delta = |at, delta| json!({"type": "content_block_delta", "index": at, "delta": delta});
    match api {
        Api::Chat => vec![
            chunk(json!({"content": "Let me"})),
            chunk(json!({"content": " see."})),
            call(json!({"id": "c1", "function": {"name": "add", "arguments": "{\"a\""}})),
            call(json!({"function": {"arguments": ":1}"}})),
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}),
            json!({"choices": [], "usage": whole["usage"]}),
        ],
        Api::Responses => vec![
            json!({"type": "response.created", "response": {"output": [], "error": null}}),
            json!({"type": "response.output_text.delta", "delta": "Let me see."}),
            json!({"type": "response.completed", "response": whole}),
        ],
        Api::Messages => vec![
            json!({"type": "message_start", "message": {
                "model": "small-1", "usage": with(whole["usage"].clone(), json!({"output_tokens": 1})),
            }}),
            start(0, json!({"type": "text", "text": ""})),
            delta(0, json!({"type": "text_delta", "text": "Let me see."})),
            start(1, json!({"type": "tool_use", "id": "c1", "name": "add", "input": {}})),
            delta(1, json!({"type": "input_json_delta", "partial_json": "{\"a\""})),
            delta(1, json!({"type": "input_json_delta", "partial_json": ":1}"})),
            json!({"type": "message_delta", "usage": {"input_tokens": null, "output_tokens": 5}}),
            json!({"type": "message_stop"}),
        ],
    }
}

pub fn stream(api: Api, events: &[Value]) -> Answer {
    let mut stream = String::new();
    events.iter().for_each(|event| write_event(&mut stream, api, event));
    (200, stream.into())
}

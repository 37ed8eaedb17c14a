//! A provider of all three APIs, streamed or not. It calls `add`, and then reports the sum.

use std::sync::{Arc, Mutex};

use axum::extract::Path;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

const ARGUMENTS: &str = r#"{"a":2,"b":3}"#;

pub struct Provider {
    pub url: String,
    /// The path of each request, and whether it asked for a stream.
    pub seen: Arc<Mutex<Vec<(String, bool)>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Provider {
    pub fn start() -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&seen);
        let answer = async move |Path(path): Path<String>, Json(request): Json<Value>| {
            let (is_streamed, text) = (request["stream"] == true, says(&request));
            let (whole, events) = match path.as_str() {
                "responses" => responses(text),
                "messages" => messages(text),
                _ => chat(text),
            };
            let stream = stream(&events);
            log.lock().unwrap().push((path, is_streamed));
            match is_streamed {
                true => ([("content-type", "text/event-stream")], stream),
                false => ([("content-type", "application/json")], whole.to_string()),
            }
        };
        let app = Router::new()
            .route("/v1/models", get(async || Json(json!({"data": [{"id": "mock"}]}))))
            .route("/v1/{*path}", post(answer));
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, app).await });
        Self { url, seen, _runtime: runtime }
    }
}

/// `None` stands for the call.
fn says(request: &Value) -> Option<&'static str> {
    let asked = request.to_string();
    let in_dspys_form = "[[ ## answer ## ]]\nfive\n\n[[ ## completed ## ]]";
    asked
        .contains("the sum is 5")
        .then(|| if asked.contains("[[ ##") { in_dspys_form } else { "five" })
}

fn stream(events: &[Value]) -> String {
    let spell = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    let end = if events[0]["type"].is_null() { "data: [DONE]\n\n" } else { "" };
    events.iter().map(spell).collect::<String>() + end
}

fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn chat(text: Option<&str>) -> (Value, Vec<Value>) {
    let function = json!({"name": "add", "arguments": ARGUMENTS});
    let call = json!({"index": 0, "id": "c1", "type": "function", "function": function});
    let (message, reason) = match text {
        Some(text) => (json!({"role": "assistant", "content": text}), "stop"),
        None => (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls"),
    };
    let usage = json!({"prompt_tokens": 30, "completion_tokens": 5, "total_tokens": 35});
    let head =
        json!({"id": "r1", "created": 1, "model": "mock-1", "object": "chat.completion.chunk"});
    let chunk = |more| with(head.clone(), more);
    let choice = json!({"index": 0, "message": message, "finish_reason": reason});
    let events = vec![
        chunk(json!({"choices": [{"index": 0, "delta": message}]})),
        chunk(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})),
        chunk(json!({"choices": [], "usage": usage})),
    ];
    (chunk(json!({"object": "chat.completion", "choices": [choice], "usage": usage})), events)
}

fn responses(text: Option<&str>) -> (Value, Vec<Value>) {
    let part = |text| json!({"type": "output_text", "text": text, "annotations": []});
    let (item, empty) = match text {
        Some(text) => (
            json!({"type": "message", "role": "assistant", "content": [part(text)]}),
            json!({"content": []}),
        ),
        None => (
            json!({"type": "function_call", "call_id": "c1", "name": "add", "arguments": ARGUMENTS}),
            json!({"arguments": ""}),
        ),
    };
    let item = with(item, json!({"id": "i1", "status": "completed"}));
    let whole = json!({
        "id": "r1", "object": "response", "created_at": 1, "model": "mock-1", "status": "completed",
        "output": [item], "tools": [], "tool_choice": "auto", "parallel_tool_calls": true,
        "usage": {
            "input_tokens": 30, "output_tokens": 5, "total_tokens": 35,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    });
    let begun = with(whole.clone(), json!({"status": "in_progress", "output": [], "usage": null}));
    let deltas = match text {
        Some(text) => vec![
            ("content_part.added", json!({"part": part("")})),
            ("output_text.delta", json!({"delta": text, "logprobs": []})),
        ],
        None => vec![("function_call_arguments.delta", json!({"delta": ARGUMENTS}))],
    };
    let first = [
        ("created", json!({"response": begun})),
        ("output_item.added", json!({"item": with(item.clone(), empty)})),
    ];
    let last =
        [("output_item.done", json!({"item": item})), ("completed", json!({"response": whole}))];
    let events = first.into_iter().chain(deltas).chain(last).enumerate().map(|(at, (kind, event))| {
        let place = json!({"item_id": "i1", "output_index": 0, "content_index": 0, "sequence_number": at});
        with(with(event, place), json!({"type": format!("response.{kind}")}))
    });
    (whole, events.collect())
}

fn messages(text: Option<&str>) -> (Value, Vec<Value>) {
    let call = |input| json!({"type": "tool_use", "id": "c1", "name": "add", "input": input});
    let say = |text| json!({"type": "text", "text": text});
    let (block, empty, delta, reason) = match text {
        Some(text) => (say(text), say(""), json!({"type": "text_delta", "text": text}), "end_turn"),
        None => {
            let delta = json!({"type": "input_json_delta", "partial_json": ARGUMENTS});
            (call(json!({"a": 2, "b": 3})), call(json!({})), delta, "tool_use")
        }
    };
    let usage = json!({"input_tokens": 30, "output_tokens": 5});
    let begun = json!({"id": "r1", "type": "message", "role": "assistant", "model": "mock-1", "content": [], "usage": usage});
    let events = vec![
        json!({"type": "message_start", "message": begun}),
        json!({"type": "content_block_start", "index": 0, "content_block": empty}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    (with(begun, json!({"content": [block], "stop_reason": reason})), events)
}

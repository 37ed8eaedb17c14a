//! A scripted server of Responses and Anthropic Messages, streamed or not.

use std::sync::{Arc, Mutex};

use axum::http::{Method, StatusCode, Uri};
use serde_json::{Value, json};

pub struct Provider {
    pub origin: String,
    bodies: Arc<Mutex<Vec<String>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Provider {
    /// Runs `shell` once if it is offered a shell tool, and then says `text`. The first call meets
    /// an overload. Each reply reports 100 tokens in, 60 of them cached, and 10 out.
    pub fn start(shell: &'static str, text: &'static str) -> Self {
        let bodies = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&bodies);
        let answer = async move |method: Method, uri: Uri, body: String| {
            let mut log = log.lock().unwrap();
            log.extend((method == Method::POST).then(|| body.clone()));
            let is_streamed = body.contains(r#""stream":true"#);
            let (status, whole, events) = match uri.path() {
                "/v1/models" => (200, json!({"data": [{"id": "mock"}]}), None),
                _ if method != Method::POST => (404, json!({}), None),
                _ if log.len() == 1 => (529, json!({"error": {"type": "overloaded_error"}}), None),
                "/v1/messages" => message(&body, shell, text),
                _ => response(&body, shell, text),
            };
            let event = |event: &Value| {
                format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
            };
            let (kind, reply) = match events.filter(|_| is_streamed) {
                Some(events) => ("text/event-stream", events.iter().map(event).collect()),
                None => ("application/json", whole.to_string()),
            };
            (
                StatusCode::from_u16(status).unwrap(),
                [("content-type", kind), ("retry-after-ms", "1")],
                reply,
            )
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { origin, bodies, _runtime: runtime }
    }

    pub fn bodies(&self) -> Vec<String> {
        self.bodies.lock().unwrap().clone()
    }
}

/// A status, and the reply both whole and as events.
type Answer = (u16, Value, Option<Vec<Value>>);

fn message(request: &str, shell: &str, text: &str) -> Answer {
    let acts = request.contains(r#""name":"Bash""#) && !request.contains(r#""tool_result""#);
    let (block, delta, stop) = if acts {
        let input = json!({"command": shell}).to_string();
        let block = json!({"type": "tool_use", "id": "t1", "name": "Bash", "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input}), "tool_use")
    } else {
        (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        )
    };
    let usage = json!({"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 10});
    let start = json!({"id": stop, "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage});
    let events = vec![
        json!({"type": "message_start", "message": start}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    (200, json!({"content": [{"type": "text", "text": text}], "usage": usage}), Some(events))
}

fn response(request: &str, shell: &str, text: &str) -> Answer {
    let acts = request.contains(r#""name":"exec_command""#)
        && !request.contains(r#""function_call_output""#);
    let item = if acts {
        let arguments = json!({"cmd": shell}).to_string();
        json!({"type": "function_call", "call_id": "c1", "name": "exec_command", "arguments": arguments})
    } else {
        json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
    };
    let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 10, "total_tokens": 110});
    let whole = json!({"id": "r", "status": "completed", "output": [item], "usage": usage});
    let events = vec![
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": whole}),
    ];
    (200, whole, Some(events))
}

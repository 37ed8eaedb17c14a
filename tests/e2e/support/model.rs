//! A scripted Chat Completions server that records what it is asked.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    /// Counts from 0, in order of arrival.
    pub number: usize,
    pub body: Value,
    pub key: Option<String>,
}

impl Request {
    pub fn messages(&self) -> Vec<&str> {
        self.body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|m| m["content"].as_str().unwrap())
            .collect()
    }

    pub fn system(&self) -> &str {
        self.messages()[0]
    }

    pub fn last(&self) -> &str {
        self.messages().pop().unwrap()
    }
}

pub struct Reply {
    status: u16,
    body: Value,
    delay: Duration,
}

impl Reply {
    pub fn text(text: impl ToString) -> Self {
        Self::ending(text, "stop")
    }

    /// Every reply reports 100 tokens in and 10 out.
    pub fn ending(text: impl ToString, reason: &str) -> Self {
        let choice = json!({"finish_reason": reason, "message": {"role": "assistant", "content": text.to_string()}});
        let body = json!({"model": "mock-1", "choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}});
        Self { status: 200, body, delay: Duration::ZERO }
    }

    /// Calls each tool with its raw arguments.
    pub fn calls(calls: &[(&str, &str)]) -> Self {
        let call = |(at, (name, arguments)): (usize, &(&str, &str))| json!({"id": format!("call{at}"), "type": "function", "function": {"name": name, "arguments": arguments}});
        let mut reply = Self::ending("", "tool_calls");
        reply.body["choices"][0]["message"]["tool_calls"] =
            calls.iter().enumerate().map(call).collect();
        reply
    }

    pub fn error(status: u16, code: &str) -> Self {
        Self {
            status,
            body: json!({"error": {"code": code, "message": code}}),
            delay: Duration::ZERO,
        }
    }

    pub fn using(mut self, input_tokens: usize, output_tokens: usize) -> Self {
        self.body["usage"] =
            json!({"prompt_tokens": input_tokens, "completion_tokens": output_tokens});
        self
    }

    pub fn after(self, milliseconds: u64) -> Self {
        Self { delay: Duration::from_millis(milliseconds), ..self }
    }
}

pub struct Mock {
    pub url: String,
    seen: Arc<Seen>,
    runtime: Option<tokio::runtime::Runtime>,
}

#[derive(Default)]
struct Seen {
    requests: Mutex<Vec<Request>>,
    in_flight: AtomicUsize,
    most_in_flight: AtomicUsize,
}

impl Mock {
    /// It takes any key but `wrong`.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (seen, script) = (Arc::new(Seen::default()), Arc::new(script));
        let key_of = |headers: &HeaderMap| {
            Some(headers.get("authorization")?.to_str().ok()?.replace("Bearer ", ""))
        };
        let shared = Arc::clone(&seen);
        let chat = async move |headers: HeaderMap, Json(body): Json<Value>| {
            let request = {
                let mut requests = shared.requests.lock().unwrap();
                let request = Request { number: requests.len(), body, key: key_of(&headers) };
                requests.push(request.clone());
                request
            };
            let reply = script(&request);
            shared.most_in_flight.fetch_max(shared.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::time::sleep(reply.delay).await;
            shared.in_flight.fetch_sub(1, SeqCst);
            (
                StatusCode::from_u16(reply.status).unwrap(),
                [("retry-after-ms", "1")],
                Json(reply.body),
            )
        };
        let models = async move |headers: HeaderMap| match key_of(&headers).as_deref() {
            Some("wrong") => {
                (StatusCode::UNAUTHORIZED, Json(json!({"error": {"message": "bad key"}})))
            }
            _ => (StatusCode::OK, Json(json!({"data": [{"id": "mock"}]}))),
        };
        let app = Router::new()
            .route("/v1/chat/completions", post(chat))
            .route("/v1/models", get(models));
        let app = app.layer(axum::extract::DefaultBodyLimit::disable());

        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await
        });
        Self { url, seen, runtime: Some(runtime) }
    }

    /// A `[models.ROLE]` table, open for more keys.
    pub fn table(&self, role: &str) -> String {
        format!("[models.{role}]\nbase_url = '{}'\nname = 'mock'\n", self.url)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.requests.lock().unwrap().clone()
    }

    pub fn calls(&self) -> usize {
        self.seen.requests.lock().unwrap().len()
    }

    pub fn most_in_flight(&self) -> usize {
        self.seen.most_in_flight.load(SeqCst)
    }

    pub fn wait_for_calls(&self, calls: usize) {
        super::wait_until("the model is called", || self.calls() >= calls);
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

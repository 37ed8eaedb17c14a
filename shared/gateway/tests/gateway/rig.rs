//! A visit, with a scripted provider behind it and a meter that keeps accounts.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, Uri};
use evolve_domain::message::{Interruption, Ticket};
use evolve_domain::money::{Usage, Usd};
use evolve_domain::permissions::Permissions;
use evolve_gateway::{Gateway, Limits, Record, Visit};
use evolve_model::{Api, Meter, Models, http_client};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;

/// Cargo sets this variable for every test, so it can stand in for a key.
const KEY_VARIABLE: &str = "CARGO_PKG_NAME";
pub const KEY: &str = env!("CARGO_PKG_NAME");
pub const MOST_CALLS: u32 = 4;

/// A status and a body. A string is sent as it is.
pub type Answer = (u16, Value);

#[derive(Clone)]
pub struct Received {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

/// What has happened so far, and what a test holds back.
#[derive(Default)]
pub struct World {
    pub received: Vec<Received>,
    pub reserved: Vec<Usd>,
    pub settled: Vec<Option<Usage>>,
    pub refusal: Option<Interruption>,
    pub holds_slots: bool,
    pub holds_answers: bool,
}

struct Ledger(watch::Sender<World>);

#[async_trait]
impl Meter for Ledger {
    async fn reserve(&self, _: &str, worst: Usd) -> Result<Ticket, Interruption> {
        if let Some(refusal) = self.0.borrow().refusal.clone() {
            return Err(refusal);
        }
        self.0.send_modify(|world| world.reserved.push(worst));
        self.0.subscribe().wait_for(|world| !world.holds_slots).await.unwrap();
        Ok(Ticket::random())
    }

    async fn settle(&self, _: Ticket, usage: Option<Usage>) {
        self.0.send_modify(|world| world.settled.push(usage));
    }
}

pub struct Rig {
    pub gateway: Gateway,
    pub visit: Visit,
    pub agent: Agent,
    pub world: watch::Sender<World>,
}

#[derive(Clone)]
pub struct Agent {
    pub base: String,
    pub key: String,
    pub client: reqwest::Client,
}

impl Rig {
    /// `more` is laid over the model's settings. The last answer is repeated.
    pub async fn endpoint(more: Value, answers: impl Into<Vec<Answer>>) -> Self {
        let world = watch::Sender::new(World::default());
        let (answers, log) = (answers.into(), world.clone());
        let answer = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let (path, body) = (uri.to_string(), serde_json::from_str(&body).unwrap());
            let at = log.borrow().received.len().min(answers.len() - 1);
            log.send_modify(|world| world.received.push(Received { path, headers, body }));
            log.subscribe().wait_for(|world| !world.holds_answers).await.unwrap();
            let (status, body) = &answers[at];
            let body = body.as_str().map_or_else(|| body.to_string(), str::to_owned);
            (StatusCode::from_u16(*status).unwrap(), [("retry-after-ms", "0")], body)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base_url = format!("http://{}/v1", listener.local_addr().unwrap());
        let app = Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, app).into_future());
        let settings = json!({"base_url": base_url, "name": "small", "api_key_env": KEY_VARIABLE, "retries": 1});
        Self::open(with(settings, more), world).await
    }

    pub async fn command(script: &str) -> Self {
        Self::open(json!({"command": ["sh", "-c", script]}), watch::Sender::default()).await
    }

    async fn open(settings: Value, world: watch::Sender<World>) -> Self {
        let settings = serde_json::from_value(settings).unwrap();
        let model = Models::new(Permissions::Owner).connect("agent", &settings).await.unwrap();
        let gateway = Gateway::start().await.unwrap();
        let limits = Limits { default_max_tokens: 100, most_calls: MOST_CALLS, seed: 7 };
        let visit = gateway.open(model, Arc::new(Ledger(world.clone())), limits);
        let env: HashMap<_, _> = visit.env().into_iter().collect();
        let (base, key) = (env["OPENAI_BASE_URL"].clone(), env["OPENAI_API_KEY"].clone());
        let client = http_client().no_proxy().build().unwrap();
        Self { gateway, visit, agent: Agent { base, key, client }, world }
    }

    pub async fn until(&self, condition: impl FnMut(&World) -> bool) {
        self.world.subscribe().wait_for(condition).await.unwrap();
    }

    pub async fn close(self) -> (Result<Record, Interruption>, World) {
        let record = self.visit.close().await;
        let world = self.world.send_replace(World::default());
        assert_eq!(world.reserved.len(), world.settled.len(), "a reservation was never settled");
        (record, world)
    }
}

impl Agent {
    pub fn post(&self, api: Api, body: &Value) -> impl Future<Output = Answer> + use<> {
        let request = self.client.post(format!("{}/{}", self.base, api.path())).json(body);
        send(match api {
            Api::Messages => request.header("x-api-key", &self.key).header("anthropic-beta", "b"),
            _ => request.bearer_auth(&self.key),
        })
    }
}

pub async fn send(request: reqwest::RequestBuilder) -> Answer {
    let response = request.send().await.unwrap();
    let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
    (status, serde_json::from_str(&text).unwrap_or(text.into()))
}

pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

pub fn lines(record: &Record) -> Vec<String> {
    record.steps.iter().map(|step| format!("{:?}: {}", step.actor, step.message.text())).collect()
}

#[track_caller]
pub fn assert_error((status, body): &Answer, expected_status: u16, words: &str) {
    assert_eq!(*status, expected_status, "{body}");
    assert!(body["error"]["message"].as_str().unwrap().contains(words), "{body}");
}

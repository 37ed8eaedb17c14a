//! A run as server-sent events.
//!
//! An event's id says how much of the log its reader has, with a digest of those lines. So any
//! coordinator can resume any stream, and none keeps anything for it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use evolve_domain::id::{Digest, RunId};
use evolve_domain::run::{State, Status};
use evolve_views::RunSummary;
use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::openapi::{Described, Operation};
use super::replies::Reply;
use crate::Coordinator;

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const RECONNECT_AFTER: Duration = Duration::from_secs(2);

/// The data of each event is JSON, and its name is that of the variant.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum News {
    /// `log`: a line of the run's log. They count from 1.
    Log { number: usize, line: String },
    /// `status`: the run as it is now. One comes first on every connection, after any lines.
    Status(Box<RunSummary>),
    /// `reset`: the log was rewritten, and is sent again from its start. `end`: the run is not
    /// running, and the stream closes.
    Signal {},
}

#[derive(JsonSchema)]
pub struct LastEventId {
    /// The `id` of the last event that was read. Without it the log is sent from its start.
    #[serde(rename = "Last-Event-ID")]
    id: Option<String>,
}

pub struct Events(Response);

/// What a reader has been told.
struct Reader {
    lines: usize,
    digest: Digest,
    summary: Option<RunSummary>,
}

impl Events {
    pub fn new(coordinator: Arc<Coordinator>, status: Status, last: LastEventId) -> Self {
        let mut reader = Reader::after(last);
        let (run, first) = (status.run.clone(), reader.catch_up(&status));
        let reader = (status.state == State::Running).then_some(reader);
        let later = stream::unfold(reader, move |reader| {
            let (coordinator, run) = (Arc::clone(&coordinator), run.clone());
            async move { look_again(&coordinator, &run, reader?).await }
        });
        let events = stream::iter([first]).chain(later).flat_map(stream::iter);
        let events = Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::new());
        Self(events.into_response())
    }
}

async fn look_again(
    coordinator: &Coordinator,
    run: &RunId,
    mut reader: Reader,
) -> Option<(Vec<Event>, Option<Reader>)> {
    tokio::time::sleep(BETWEEN_LOOKS).await;
    let status = coordinator.view(run).await.ok()?.status;
    Some((reader.catch_up(&status), (status.state == State::Running).then_some(reader)))
}

impl Reader {
    fn new() -> Self {
        Self { lines: 0, digest: Digest::of(""), summary: None }
    }

    fn after(LastEventId { id }: LastEventId) -> Self {
        let Some(id) = id else { return Self::new() };
        let place = id.split_once('-');
        let place = place.and_then(|(lines, digest)| lines.parse().ok().zip(digest.parse().ok()));
        // One that is not ours fits no log, and so brings a reset.
        let (lines, digest) = place.unwrap_or((0, Digest::of(&[id])));
        Self { lines, digest, summary: None }
    }

    fn catch_up(&mut self, status: &Status) -> Vec<Event> {
        let (log, mut events) = (&status.findings.log, Vec::new());
        let mut again = Self::new();
        log.iter().take(self.lines).for_each(|line| again.read(line));
        if (again.lines, again.digest) != (self.lines, self.digest) {
            *self = Self::new();
            events.push(self.event("reset", &News::Signal {}));
        }
        for line in &log[self.lines..] {
            self.read(line);
            events.push(self.event("log", &News::Log { number: self.lines, line: line.clone() }));
        }
        let summary = RunSummary::of(status);
        if self.summary.as_ref() != Some(&summary) {
            events.push(self.event("status", &News::Status(Box::new(summary.clone()))));
            self.summary = Some(summary);
        }
        if status.state != State::Running {
            events.push(self.event("end", &News::Signal {}));
        }
        events
    }

    fn read(&mut self, line: &str) {
        self.lines += 1;
        self.digest = Digest::of(&(self.digest, line));
    }

    fn event(&self, name: &str, news: &News) -> Event {
        let id = format!("{}-{}", self.lines, self.digest);
        Event::default().event(name).id(id).retry(RECONNECT_AFTER).data(json!(news).to_string())
    }
}

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<S: Sync> FromRequestParts<S> for LastEventId {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let id = parts.headers.get("last-event-id");
        Ok(Self { id: id.map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned()) })
    }
}

impl Described for LastEventId {
    fn describe(operation: &mut Operation) {
        operation.takes::<Self>("header");
    }
}

impl Described for Reply<Events> {
    fn describe(operation: &mut Operation) {
        let data = json!({
            "type": "string",
            "contentMediaType": "application/json",
            "contentSchema": operation.schema_of::<News>(),
        });
        let event = json!({
            "type": "object",
            "properties": { "event": { "enum": ["log", "status", "reset", "end"] }, "data": data },
        });
        operation.gives("Events", json!({ "text/event-stream": { "schema": event } }));
    }
}

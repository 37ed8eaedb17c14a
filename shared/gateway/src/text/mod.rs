//! Serves the three APIs from a model that only turns text into text.

mod chat;
mod messages;
mod responses;

use std::time::SystemTime;

use axum::http::StatusCode;
use evolve_domain::Problem;
use evolve_domain::money::Usage;
use evolve_domain::task::{Message, Part};
use evolve_domain::trajectory::Ending;
use evolve_model::{AgentRequest, Answer, Api, Reply, write_event};
use serde_json::Value;
use uuid::Uuid;

use crate::conversation::{is_all_text, one_or_many};

/// Fields that a reply could not honour.
const UNSERVED: [&str; 6] =
    ["tools", "functions", "previous_response_id", "conversation", "prompt", "background"];

pub struct TextRequest<'a> {
    pub limit: Option<u32>,
    api: Api,
    body: &'a Value,
}

/// A reply, before it takes an API's form.
struct Said<'a> {
    id: String,
    created: u64,
    model: &'a str,
    text: &'a str,
    /// The stop sequence that ended it.
    stop: Option<&'a str>,
    is_cut_off: bool,
    usage: Usage,
}

impl<'a> TextRequest<'a> {
    /// Refuses what a model of text alone cannot honour.
    pub fn read(request: &'a AgentRequest, messages: &[Message]) -> Result<Self, Problem> {
        let AgentRequest { api, body, .. } = request;
        let unserved = |what: &str| {
            Err(Problem::new(
                format!("a `local` or `command` model cannot take {what}"),
                "send a conversation of text alone, or run the model in a server and set `base_url`",
            ))
        };
        let is_set = |value: &Value| !one_or_many(value).is_empty() && *value != false;
        if let Some(field) = UNSERVED.iter().find(|&&field| is_set(&body[field])) {
            return unserved(&format!("`{field}`"));
        }
        if body["n"].as_u64().is_some_and(|copies| copies > 1) {
            return unserved("`n` above 1");
        }
        let mut parts = messages.iter().flat_map(|message| &message.parts);
        if !parts.all(|part| matches!(part, Part::Text { .. }))
            || !is_all_text(&body[api.conversation_field()])
        {
            return unserved("images, files, tool calls or their results");
        }
        if messages.is_empty() {
            return unserved("an empty conversation");
        }
        Ok(Self::of(request))
    }

    pub fn of(AgentRequest { api, body, .. }: &'a AgentRequest) -> Self {
        let limit = api.limit_fields().iter().find_map(|&field| body[field].as_u64());
        let limit = limit.and_then(|limit| limit.try_into().ok()).filter(|&limit| limit > 0);
        Self { limit, api: *api, body }
    }

    pub fn answer(&self, reply: &Reply) -> Answer {
        let stops = ["stop", "stop_sequences"].map(|field| one_or_many(&self.body[field]));
        let stops =
            stops.into_iter().flatten().filter_map(Value::as_str).filter(|stop| !stop.is_empty());
        let stop = stops.filter_map(|stop| Some((reply.text.find(stop)?, stop))).min();
        let said = Said {
            id: Uuid::new_v4().simple().to_string(),
            created: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            model: &reply.call.model,
            text: &reply.text[..stop.map_or(reply.text.len(), |(at, _)| at)],
            stop: stop.map(|(_, stop)| stop),
            is_cut_off: reply.ending == Ending::CutOff && stop.is_none(),
            usage: reply.call.usage,
        };
        let (body, events) = match self.api {
            Api::Chat => chat::write(&said, self.body["stream_options"]["include_usage"] == true),
            Api::Responses => responses::write(&said),
            Api::Messages => messages::write(&said),
        };
        let stream = (self.body["stream"] == true).then(|| {
            let mut stream = String::new();
            events.iter().for_each(|event| write_event(&mut stream, self.api, event));
            stream + if self.api == Api::Chat { "data: [DONE]\n\n" } else { "" }
        });
        Answer { status: StatusCode::OK, body, stream }
    }
}

/// `object` with the fields of `more` laid over it.
fn with(object: &Value, more: Value) -> Value {
    let fields = [object, &more].into_iter().filter_map(Value::as_object).flatten();
    fields.map(|(name, value)| (name.clone(), value.clone())).collect()
}

//! The GenAI events, whether they came as log records or inside a span.

use serde_json::{Value, json};

use super::attributes::Attributes;
use super::describe;
use crate::log::{Kind, Log, Place, Rating, Remark, Subject};
use crate::payload::decoded;

pub struct Event {
    pub name: Option<String>,
    pub attributes: Attributes,
    pub body: Value,
    /// The ids of its trace and its span.
    pub span: Option<(String, String)>,
    pub time: String,
}

impl Event {
    pub fn add(self, log: &mut Log, place: &Place) {
        let Some(name) = self.name.as_deref().and_then(|name| name.strip_prefix("gen_ai.")) else {
            return;
        };
        if name == "evaluation.result" {
            return log.ratings.extend(self.rating(place));
        }
        // An event outside any span can only stand alone.
        let alone = || (format!("event-{}", log.traces.len()), "event".to_owned());
        let (trace, id) = self.span.clone().unwrap_or_else(alone);
        let step = log.step(&trace, &id, place);
        describe(step, &self.attributes);
        if step.start.is_empty() {
            step.start.clone_from(&self.time);
        }
        // Up to version 1.36, the conventions had an event for each message and for each choice.
        let role = name.strip_suffix(".message");
        if step.kind == Kind::Other && (role.is_some() || name == "choice") {
            step.kind = Kind::ModelCall;
        }
        if let Some(role) = role {
            let mut message = self.fields();
            message["role"] = role.into();
            match &mut step.input {
                Value::Array(messages) => messages.push(message),
                input => *input = json!([message]),
            }
        } else if name == "choice" && step.output.is_null() {
            step.output = decoded(self.fields()["message"].take());
        }
    }

    /// An event inside a span has no body, and carries the same fields as attributes.
    fn fields(&self) -> Value {
        let body = self.attributes.payload(&["gen_ai.event.content"]);
        let body = body.unwrap_or_else(|| decoded(self.body.clone()));
        if body.is_object() { body } else { self.attributes.0.clone().into() }
    }

    fn rating(&self, place: &Place) -> Option<Rating> {
        let text = |key: &str| self.attributes.text(&[&format!("gen_ai.{key}")]);
        let comment = text("evaluation.explanation");
        let value = match (text("evaluation.score.label"), text("evaluation.score.value")) {
            (Some(label), Some(number)) => Some(format!("{label} ({number})")),
            (label, number) => label.or(number),
        };
        let name = text("evaluation.name").unwrap_or_else(|| "score".to_owned());
        let remark = match value {
            _ if self.attributes.text(&["error.type"]).is_some() => return None,
            Some(value) => Remark::Score { name, value, comment },
            None => Remark::Comment(comment?),
        };
        let span = self.span.clone().into_iter();
        let span = span.flat_map(|(trace, id)| [Subject::Step(id), Subject::Trace(trace)]);
        let subjects = text("response.id").map(Subject::Response).into_iter().chain(span).collect();
        Some(Rating { place: place.clone(), subjects, remark })
    }
}

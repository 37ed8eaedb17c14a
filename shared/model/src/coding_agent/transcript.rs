//! What a coding agent did, from the events that it prints.

use evolve_domain::settings::Preset;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::Ending;
use serde_json::Value;

use super::program;
use crate::price::Tokens;

#[derive(Debug, Default)]
pub struct Transcript {
    pub messages: Vec<Message>,
    /// Its final message. If it was told to print no events, all that it printed.
    pub answer: String,
    /// The version that answered.
    pub model: Option<String>,
    /// Without any, it may have stopped at an option that it does not know.
    pub has_events: bool,
    /// What it said of a failure that it did not get over.
    pub error: Option<String>,
    /// How that failure ends a rollout. `None` if it is the provider's, and so an outage.
    pub ending: Option<Ending>,
    pub(super) tokens: Option<Tokens>,
}

impl Transcript {
    /// Lines and events that it does not know are passed over, since new versions add some.
    pub fn read(preset: Preset, printed: &str) -> Self {
        let mut transcript = Self::default();
        let events = printed.lines().flat_map(serde_json::from_str::<Value>);
        for event in events.filter(|event| event["type"].is_string()) {
            transcript.has_events = true;
            program(preset).read_event(&event, &mut transcript);
        }
        if !transcript.has_events {
            transcript.finish(printed);
        }
        transcript
    }

    pub(super) fn add(&mut self, messages: Vec<Message>) {
        for message in messages.into_iter().filter(|message| !message.parts.is_empty()) {
            (self.error, self.ending) = (None, None);
            self.messages.push(message);
        }
    }

    pub(super) fn fail(&mut self, own_fault: Option<Ending>, words: String) {
        (self.error, self.ending) = (Some(words), own_fault);
    }

    pub(super) fn finish(&mut self, answer: &str) {
        (self.answer, self.error, self.ending) = (answer.trim().to_owned(), None, None);
    }

    pub(super) fn last_said(&self) -> String {
        let is_text = |part: &Part| matches!(part, Part::Text { .. });
        let said = |message: &&Message| {
            message.speaker == Speaker::Assistant && message.parts.iter().all(is_text)
        };
        self.messages.iter().rfind(said).map(Message::text).unwrap_or_default()
    }

    pub(super) fn outage(&self) -> Option<&str> {
        self.error.as_deref().filter(|_| self.ending.is_none())
    }
}

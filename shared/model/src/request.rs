//! A Chat Completions request, and the most tokens that it can use.

use evolve_domain::Problem;
use evolve_domain::settings::ModelSettings;
use evolve_domain::task::{Message, Part};
use serde_json::{Value, json};

use crate::price::Tokens;
use crate::{Chat, Tool};

/// What a chat template may add unasked, such as a default system message.
pub const TEMPLATE_TOKENS: u64 = 256;
/// An image's tokens follow from its pixels and the model, not from its bytes.
pub const IMAGE_TOKENS: u64 = 50_000;

/// The two names that servers know the output limit by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LimitField {
    MaxTokens,
    MaxCompletionTokens,
}

impl LimitField {
    pub fn name(self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::MaxCompletionTokens => "max_completion_tokens",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::MaxTokens => Self::MaxCompletionTokens,
            Self::MaxCompletionTokens => Self::MaxTokens,
        }
    }
}

pub struct Request<'a> {
    pub chat: &'a Chat,
    pub settings: &'a ModelSettings,
    pub limit: Option<u32>,
}

impl<'a> Request<'a> {
    pub fn new(chat: &'a Chat, settings: &'a ModelSettings) -> Self {
        let default = settings.is_priced_by_tokens().then_some(chat.default_max_tokens);
        let limit = settings.max_output_tokens.or(default);
        Self { chat, settings, limit }
    }

    /// Holds only what is set, since some models refuse even a field's default value.
    pub fn body(&self, limit_field: LimitField) -> Value {
        let messages = chat_messages(&self.chat.messages).into();
        let fields = [
            ("model", self.settings.name.as_deref().map(Value::from)),
            ("messages", Some(messages)),
            (
                "tools",
                (!self.chat.tools.is_empty())
                    .then(|| self.chat.tools.iter().map(declare).collect()),
            ),
            ("temperature", self.settings.temperature.map(Value::from)),
            (limit_field.name(), self.limit.map(Value::from)),
        ];
        let mut body = self.settings.body.clone();
        body.extend(fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        body.into()
    }

    /// No token is shorter than a byte, and a message's JSON is longer than its template.
    pub fn most_tokens(&self) -> Tokens {
        let bytes = self.body(LimitField::MaxTokens).to_string().len() as u64;
        let input = self
            .images()
            .fold(bytes + TEMPLATE_TOKENS, |tokens, url| tokens + IMAGE_TOKENS - url.len() as u64);
        Tokens { input, cached: 0, output: self.limit.unwrap_or(0).into() }
    }

    /// The URL of each image in the conversation.
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.chat.messages.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
            Part::Image { url } => Some(url.as_str()),
            _ => None,
        })
    }
}

/// Refuses fields of `body` under which a reply could not be read, or could outgrow its reservation.
pub fn check_extra_fields(settings: &ModelSettings) -> Result<(), Problem> {
    for field in settings.body.keys() {
        let hint = match field.as_str() {
            "model" => "set `name` instead",
            "messages" => "remove it: the messages come from the harness and the task",
            "stream" | "stream_options" => "remove it: replies are read whole",
            "n" | "n_cmpl" | "best_of" => "remove it: a call is metered as one reply",
            "max_tokens"
            | "max_completion_tokens"
            | "max_output_tokens"
            | "max_new_tokens"
            | "n_predict" => "set `max_output_tokens` beside `body` instead",
            _ => continue,
        };
        return Err(Problem::new(format!("`body` cannot set `{field}`"), hint));
    }
    Ok(())
}

/// A conversation in the form of Chat Completions.
pub fn chat_messages(messages: &[Message]) -> Vec<Value> {
    messages.iter().flat_map(encode).collect()
}

fn declare(Tool { name, description, parameters }: &Tool) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

/// Each tool result is a message of its own on the wire.
fn encode(message: &Message) -> Vec<Value> {
    let (mut encoded, mut content, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    for part in &message.parts {
        match part {
            Part::Text { text } => content.push(json!({"type": "text", "text": text})),
            Part::Image { url } => {
                content.push(json!({"type": "image_url", "image_url": {"url": url}}));
            }
            Part::ToolCall { id, name, arguments } => calls.push(json!({
                "id": id, "type": "function", "function": {"name": name, "arguments": arguments},
            })),
            Part::ToolResult { id, text } => {
                encoded.push(json!({"role": "tool", "tool_call_id": id, "content": text}));
            }
        }
    }
    if encoded.is_empty() || !content.is_empty() || !calls.is_empty() {
        // Every server takes a string; not every one takes a list of parts.
        let texts: Option<Vec<_>> = content.iter().map(|part| part["text"].as_str()).collect();
        let content = texts.map(|texts| texts.join("\n").into()).unwrap_or(Value::Array(content));
        let mut own = json!({"role": message.speaker.as_str(), "content": content});
        if !calls.is_empty() {
            own["tool_calls"] = calls.into();
        }
        encoded.push(own);
    }
    encoded
}

//! A request of our own, and the most tokens that it can use.

use evolve_domain::Problem;
use evolve_domain::settings::{Api, ModelSettings};
use evolve_domain::task::Part;
use serde_json::Value;

use crate::Chat;
use crate::price::Tokens;
use crate::wire::{self, Thoughts};

/// What a chat template may add unasked, such as a default system message.
pub const TEMPLATE_TOKENS: u64 = 256;
/// An image's tokens follow from its pixels and the model, not from its bytes.
pub const IMAGE_TOKENS: u64 = 50_000;

/// Providers add their own instructions on the use of tools, and spell out those they define.
pub const TOOL_TOKENS: u64 = 4_096;

/// The two names that Chat Completions servers know the output limit by.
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

    pub fn name_in(self, api: Api) -> &'static str {
        if api == Api::Chat { self.name() } else { api.limit_fields()[0] }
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
    thoughts: &'a Thoughts,
}

impl<'a> Request<'a> {
    pub fn new(chat: &'a Chat, settings: &'a ModelSettings, thoughts: &'a Thoughts) -> Self {
        let default = settings.needs_output_limit().then_some(chat.default_max_tokens);
        let limit = settings.max_output_tokens.or(default);
        Self { chat, settings, limit, thoughts }
    }

    /// Holds only what is set, since some models refuse even a field's default value.
    pub fn body(&self, limit_field: LimitField) -> Value {
        let api = self.settings.api();
        let mut fields = vec![("model", self.settings.name.as_deref().map(Value::from))];
        fields.extend(wire::write(api, self.chat, self.thoughts));
        fields.extend([
            ("temperature", self.settings.temperature.map(Value::from)),
            (limit_field.name_in(api), self.limit.map(Value::from)),
        ]);
        let mut body = self.settings.body.clone();
        body.extend(fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        if api == Api::Responses {
            // Otherwise the provider keeps every task and answer.
            body.entry("store").or_insert(false.into());
        }
        body.into()
    }

    /// No token is shorter than a byte, and a message's JSON is longer than its template.
    pub fn most_tokens(&self) -> Tokens {
        let bytes = self.body(LimitField::MaxTokens).to_string().len() as u64;
        let for_tools = if self.chat.tools.is_empty() { 0 } else { TOOL_TOKENS };
        let input = self.images().fold(bytes + TEMPLATE_TOKENS + for_tools, |tokens, url| {
            tokens + IMAGE_TOKENS - url.len() as u64
        });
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
            "messages"
            | "input"
            | "system"
            | "instructions"
            | "previous_response_id"
            | "conversation" => "remove it: the messages come from the harness and the task",
            "stream" | "stream_options" | "background" => "remove it: replies are read whole",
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

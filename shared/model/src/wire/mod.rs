//! The three APIs as they are on the wire: each has a writer, and they share their readers.

mod chat;
pub(crate) mod completion;
pub mod conversation;
mod messages;
mod responses;
mod thoughts;
pub(crate) mod usage;

use evolve_domain::settings::Api;
use evolve_domain::task::Speaker;
use serde_json::Value;

pub use self::chat::chat_messages;
pub(crate) use self::thoughts::Thoughts;
use crate::{Chat, Tool};

/// A request's fields, with `None` for those that it leaves out.
pub(crate) type Fields = Vec<(&'static str, Option<Value>)>;

/// The fields that hold the conversation and its tools.
pub(crate) fn write(api: Api, chat: &Chat, thoughts: &Thoughts) -> Fields {
    let (mut fields, declare): (_, fn(&Tool) -> Value) = match api {
        Api::Chat => (chat::write(&chat.messages), chat::declare),
        Api::Responses => (responses::write(&chat.messages, thoughts), responses::declare),
        Api::Messages => (messages::write(&chat.messages, thoughts), messages::declare),
    };
    let tools = (!chat.tools.is_empty()).then(|| chat.tools.iter().map(declare).collect());
    fields.push(("tools", tools));
    fields
}

/// What a tool gives beside its result, such as an image, can only come from the user.
fn role(speaker: Speaker) -> &'static str {
    match speaker {
        Speaker::Tool => "user",
        speaker => speaker.as_str(),
    }
}

/// Every server takes a string; not every one takes a list of parts.
fn plainest(content: Vec<Value>) -> Value {
    let texts: Option<Vec<_>> = content.iter().map(|part| part["text"].as_str()).collect();
    texts.map(|texts| texts.join("\n").into()).unwrap_or(Value::Array(content))
}

//! Writes a conversation for Anthropic's Messages.

use evolve_domain::task::{Message, Part, Speaker};
use serde_json::{Map, Value, json};

use super::{Fields, Thoughts};
use crate::Tool;

pub fn write(messages: &[Message], thoughts: &Thoughts) -> Fields {
    let opening = messages.iter().take_while(|message| message.speaker == Speaker::System).count();
    let (system, rest) = messages.split_at(opening);
    let system = system.iter().map(Message::text).collect::<Vec<_>>().join("\n\n");
    // There are two sides, which take turns. A later system message is on the user's.
    let is_own = |message: &Message| message.speaker == Speaker::Assistant;
    let turns = rest.chunk_by(|a, b| is_own(a) == is_own(b)).map(|turn| {
        let role = if is_own(&turn[0]) { "assistant" } else { "user" };
        json!({"role": role, "content": content(turn, thoughts)})
    });
    vec![
        ("system", (!system.trim().is_empty()).then(|| system.into())),
        ("messages", Some(turns.collect())),
    ]
}

pub fn declare(Tool { name, description, parameters }: &Tool) -> Value {
    let mut schema = parameters.as_object().cloned().unwrap_or_default();
    schema.entry("type").or_insert("object".into());
    json!({"name": name, "description": description, "input_schema": schema})
}

fn content(turn: &[Message], thoughts: &Thoughts) -> Vec<Value> {
    let encode = |message: &Message| message.parts.iter().filter_map(block).collect();
    let blocks = |message| thoughts.recall(message).unwrap_or_else(|| encode(message));
    let mut content: Vec<_> = turn.iter().flat_map(blocks).collect();
    // The API refuses a turn that is empty, or has anything before its results.
    content.sort_by_key(|block| block["type"] != "tool_result");
    if content.is_empty() {
        content.push(json!({"type": "text", "text": "(nothing)"}));
    }
    content
}

/// `None` for blank text, which the API refuses.
fn block(part: &Part) -> Option<Value> {
    Some(match part {
        Part::Text { text } if text.trim().is_empty() => return None,
        Part::Text { text } => json!({"type": "text", "text": text}),
        Part::Image { url } => json!({"type": "image", "source": source(url)}),
        Part::ToolCall { id, name, arguments } => {
            json!({"type": "tool_use", "id": id, "name": name, "input": input(arguments)})
        }
        Part::ToolResult { id, text } if text.trim().is_empty() => {
            json!({"type": "tool_result", "tool_use_id": id})
        }
        Part::ToolResult { id, text } => {
            json!({"type": "tool_result", "tool_use_id": id, "content": text})
        }
    })
}

fn source(url: &str) -> Value {
    match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((kind, data)) => json!({"type": "base64", "media_type": kind, "data": data}),
        None => json!({"type": "url", "url": url}),
    }
}

/// Only an object will do, so malformed arguments go inside one.
fn input(arguments: &str) -> Value {
    match serde_json::from_str::<Map<_, _>>(arguments) {
        Ok(object) => object.into(),
        Err(_) if arguments.trim().is_empty() => json!({}),
        Err(_) => json!({"malformed_arguments": arguments}),
    }
}

//! Writes a conversation for Chat Completions.

use evolve_domain::task::{Message, Part, Speaker};
use serde_json::{Value, json};

use super::{Fields, plainest, role};
use crate::Tool;

pub fn write(messages: &[Message]) -> Fields {
    vec![("messages", Some(chat_messages(messages).into()))]
}

/// A conversation in the form of Chat Completions.
pub fn chat_messages(messages: &[Message]) -> Vec<Value> {
    let runs = messages.chunk_by(|a, b| a.speaker == Speaker::Tool && b.speaker == Speaker::Tool);
    let encode_run = |run: &[Message]| {
        let mut encoded: Vec<_> = run.iter().flat_map(encode).collect();
        // Nothing may come between the results of one turn's calls.
        encoded.sort_by_key(|message| message["role"] != "tool");
        encoded
    };
    runs.flat_map(encode_run).collect()
}

pub fn declare(Tool { name, description, parameters }: &Tool) -> Value {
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
        let mut own = json!({"role": role(message.speaker), "content": plainest(content)});
        if !calls.is_empty() {
            own["tool_calls"] = calls.into();
        }
        encoded.push(own);
    }
    encoded
}

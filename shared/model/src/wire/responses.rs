//! Writes a conversation for OpenAI's Responses.

use evolve_domain::task::{Message, Part};
use serde_json::{Value, json};

use super::{Fields, Thoughts, plainest, role};
use crate::Tool;

pub fn write(messages: &[Message], thoughts: &Thoughts) -> Fields {
    let items = |message| thoughts.recall(message).unwrap_or_else(|| encode(message));
    vec![("input", Some(messages.iter().flat_map(items).collect()))]
}

pub fn declare(Tool { name, description, parameters }: &Tool) -> Value {
    // Strict is the default here, and would make every optional argument a required one.
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

/// Items go without their `id`, which would name something that the provider has not stored.
fn encode(message: &Message) -> Vec<Value> {
    let (mut results, mut content, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    for part in &message.parts {
        match part {
            Part::Text { text } => content.push(json!({"type": "input_text", "text": text})),
            Part::Image { url } => {
                content.push(json!({"type": "input_image", "image_url": url, "detail": "auto"}));
            }
            Part::ToolCall { id, name, arguments } => calls.push(
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
            ),
            Part::ToolResult { id, text } => {
                results.push(json!({"type": "function_call_output", "call_id": id, "output": text}));
            }
        }
    }
    let said = (!content.is_empty()).then(
        || json!({"type": "message", "role": role(message.speaker), "content": plainest(content)}),
    );
    results.into_iter().chain(said).chain(calls).collect()
}

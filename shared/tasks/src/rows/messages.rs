//! An input from a field's value: text, a conversation, or other data.

use evolve_domain::Problem;
use evolve_domain::harness::Files;
use evolve_domain::task::{Input, Message, Part, Speaker};
use serde_json::Value;

use crate::field::as_text;
use crate::wording::quoted;

/// Conversations are in the form of OpenAI's Chat Completions. An empty list has no messages.
pub fn input(value: &Value) -> Result<Input, Problem> {
    let items = match value {
        Value::Array(items) if items.is_empty() || is_conversation(items) => items.as_slice(),
        Value::Object(fields) if fields.is_empty() => &[],
        other => return Ok(Input::from_text(as_text(other))),
    };
    let messages = items.iter().zip(1_usize..).map(|(item, number)| {
        message(item).map_err(|problem| problem.at(format!("message {number}")))
    });
    Ok(Input { messages: messages.collect::<Result<_, _>>()?, files: Files::new() })
}

/// A list of people with a `role` each is data. One real message makes it a conversation.
fn is_conversation(items: &[Value]) -> bool {
    items.iter().any(|item| speaker(item).is_some() && item.get("content").is_some())
}

fn speaker(item: &Value) -> Option<Speaker> {
    match item["role"].as_str()?.trim().to_lowercase().as_str() {
        "system" | "developer" => Some(Speaker::System),
        "user" | "human" => Some(Speaker::User),
        "assistant" | "ai" => Some(Speaker::Assistant),
        "tool" => Some(Speaker::Tool),
        _ => None,
    }
}

fn message(item: &Value) -> Result<Message, Problem> {
    let speaker = speaker(item).ok_or_else(|| {
        Problem::new(
            format!("unknown role {}", quoted(&as_text(&item["role"]))),
            "set `role` to `system`, `user`, `assistant` or `tool`",
        )
    })?;
    let mut parts = match &item["content"] {
        Value::Null => Vec::new(),
        Value::Array(parts) => parts.iter().map(part).collect::<Result<_, _>>()?,
        other => vec![Part::Text { text: as_text(other).into_owned() }],
    };
    if let Some(id) = item["tool_call_id"].as_str() {
        let text = Message { speaker, parts }.text();
        parts = vec![Part::ToolResult { id: id.to_owned(), text }];
    }
    for call in item["tool_calls"].as_array().into_iter().flatten() {
        parts.push(tool_call(call)?);
    }
    if parts.is_empty() {
        return Err(Problem::new("`content` is missing", "fill it in, or remove the message"));
    }
    Ok(Message { speaker, parts })
}

fn part(part: &Value) -> Result<Part, Problem> {
    if let Some(text) = part.as_str().or(part["text"].as_str()) {
        return Ok(Part::Text { text: text.to_owned() });
    }
    match part["image_url"].as_str().or(part["image_url"]["url"].as_str()) {
        Some(url) if url.starts_with("https:") || url.starts_with("data:") => {
            Ok(Part::Image { url: url.to_owned() })
        }
        _ => Err(Problem::new(
            format!("cannot read the content part {}", quoted(&part.to_string())),
            "give each part a `text`, or an `image_url` that starts with `https:` or `data:`",
        )),
    }
}

fn tool_call(call: &Value) -> Result<Part, Problem> {
    let function = &call["function"];
    let (Some(id), Some(name), Some(arguments)) =
        (call["id"].as_str(), function["name"].as_str(), function.get("arguments"))
    else {
        return Err(Problem::new(
            format!("cannot read the tool call {}", quoted(&call.to_string())),
            "give it an `id`, and a `function` with a `name` and `arguments`",
        ));
    };
    Ok(Part::ToolCall { id: id.into(), name: name.into(), arguments: as_text(arguments).into() })
}

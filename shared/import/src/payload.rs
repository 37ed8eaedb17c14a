//! What a logged input or output says. Applications log whatever their functions took and returned.

use evolve_domain::task::{Message, Part, Speaker};
use evolve_tasks::conversation::{self, is_conversation};
use serde_json::{Value, json};

use crate::report::Reason;

/// JSON that was logged as text, even twice over, as JSON. Blank text is nothing.
pub fn decoded(value: Value) -> Value {
    match value.as_str().map(str::trim) {
        Some("" | "null") => Value::Null,
        Some(text) if text.starts_with(['{', '[', '"']) => {
            serde_json::from_str(text).map_or(value, decoded)
        }
        _ => value,
    }
}

/// Text that is not blank, a number or a truth value.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The conversation up to the user's last message. The system prompt is the harness, and what
/// follows that message is the agent's own work, so neither is part of it.
pub fn question(input: &Value) -> Result<Vec<Message>, Reason> {
    let input = argument(input);
    let mut messages = match messages_in(input) {
        Some(items) => read(items)?,
        None => vec![Message::new(Speaker::User, text(input).ok_or(Reason::NoContent)?)],
    };
    messages.retain(|message| message.speaker != Speaker::System);
    let last = messages.iter().rposition(|message| message.speaker == Speaker::User);
    messages.truncate(last.ok_or(Reason::NoContent)? + 1);
    if messages.iter().all(|message| message.text().trim().is_empty()) {
        return Err(Reason::NoContent);
    }
    // A log that was trimmed may have parted a call from its result.
    if conversation::pair_tool_calls(&mut messages).is_err() {
        for message in &mut messages {
            message.parts.retain(|part| matches!(part, Part::Text { .. } | Part::Image { .. }));
        }
        messages.retain(|message| !message.parts.is_empty());
    }
    Ok(messages)
}

/// The agent's answer. A call for a tool is none: the turn goes on.
pub fn reply(output: &Value) -> Result<String, Reason> {
    let inner =
        ["/choices/0/message", "/choices/0/text", "/candidates/0/content", "/output", "/outputs"];
    let output = inner.iter().find_map(|at| output.pointer(at)).unwrap_or(output);
    let items = match messages_in(output) {
        Some(items) => items.to_vec(),
        None => match output.as_array().map_or(std::slice::from_ref(output), Vec::as_slice) {
            items if items.iter().any(|item| item["type"] == "function_call") => {
                return Err(Reason::NoReply);
            }
            [message] if message.get("content").or(message.get("tool_calls")).is_some() => {
                vec![
                    json!({"role": "assistant", "content": message["content"], "tool_calls": message["tool_calls"]}),
                ]
            }
            [part, ..] if output.is_array() && part["text"].is_string() => {
                vec![json!({"role": "assistant", "content": output})]
            }
            _ => return text(output).ok_or(Reason::NoReply),
        },
    };
    let is_answer = |message: &Message| {
        let calls = message.parts.iter().any(|part| matches!(part, Part::ToolCall { .. }));
        message.speaker == Speaker::Assistant && !calls && !message.text().trim().is_empty()
    };
    let last = read(&items).ok().and_then(|mut messages| messages.pop());
    last.filter(is_answer).map(|message| message.text()).ok_or(Reason::NoReply)
}

/// What was passed, without the wrapping of a logged function call or of a single field.
fn argument(input: &Value) -> &Value {
    let inner = match input {
        Value::Object(fields) if messages_in(input).is_none() => {
            let mut filled = fields.values().filter(|value| !is_empty(value));
            filled.next().filter(|_| filled.next().is_none())
        }
        Value::Array(items) if items.len() == 1 && !is_conversation(items) => items.first(),
        _ => None,
    };
    inner.map_or(input, argument)
}

fn messages_in(value: &Value) -> Option<&[Value]> {
    let lists = ["", "/messages", "/messages/0", "/kwargs/messages", "/input", "/contents"];
    let lists = lists.iter().filter_map(|at| Some(value.pointer(at)?.as_array()?.as_slice()));
    lists.chain([std::slice::from_ref(value)]).find(|items| is_conversation(items))
}

/// Attributes hold no lists of objects, so a message's parts may be JSON text.
fn read(items: &[Value]) -> Result<Vec<Message>, Reason> {
    let mut items = items.to_vec();
    for content in items.iter_mut().filter_map(|item| item.get_mut("content")) {
        let parts = content.as_str().filter(|text| text.starts_with("[{"));
        let parts = parts.and_then(|text| serde_json::from_str::<Value>(text).ok());
        if let Some(parts) =
            parts.filter(|parts| parts[0]["text"].is_string() || parts[0]["type"] == "image_url")
        {
            *content = parts;
        }
    }
    conversation::read(&items).map_err(|_| Reason::Unreadable)
}

fn text(value: &Value) -> Option<String> {
    (!is_empty(value)).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        other => scalar(other).is_none(),
    }
}

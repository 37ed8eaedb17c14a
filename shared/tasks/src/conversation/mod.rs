//! Conversations, in the forms that model APIs, data sets and tracing tools write them.

mod parts;
mod tool_ids;

use evolve_domain::Problem;
use evolve_domain::task::{Message, Part, Speaker};
use serde_json::Value;

use crate::field::as_text;
use crate::wording::quoted;
pub use tool_ids::pair_tool_calls;

/// A list of people with a `role` each is data. One real message makes it a conversation.
pub fn is_conversation(items: &[Value]) -> bool {
    items.iter().any(|item| {
        let has_body = content(item).is_some() || item.get("tool_calls").is_some();
        has_body && speaker(item).is_some()
    })
}

/// The URLs of images are left as they were written.
pub fn read(items: &[Value]) -> Result<Vec<Message>, Problem> {
    let mut messages = Vec::new();
    for (item, number) in items.iter().zip(1_usize..) {
        append(&mut messages, item).map_err(|problem| problem.at(format!("message {number}")))?;
    }
    Ok(messages)
}

fn append(messages: &mut Vec<Message>, item: &Value) -> Result<(), Problem> {
    let (speaker, parts) = match (speaker(item), item["type"].as_str()) {
        (Some(speaker), _) => (speaker, parts_of(item, speaker)?),
        // The Responses API lists these beside the messages.
        (None, Some("function_call" | "function_call_output" | "reasoning")) => {
            (Speaker::Assistant, Vec::from_iter(parts::read(item)?))
        }
        (None, _) => {
            return Err(Problem::new(
                format!("unknown role {}", quoted(&as_text(&item["role"]))),
                "set `role` to `system`, `user`, `assistant` or `tool`",
            ));
        }
    };
    // Some APIs put a tool's results in a user's message. Here each is a message of its own.
    let (results, rest): (Vec<_>, Vec<_>) =
        parts.into_iter().partition(|part| matches!(part, Part::ToolResult { .. }));
    let results = results.into_iter();
    messages.extend(results.map(|part| Message { speaker: Speaker::Tool, parts: vec![part] }));
    match (messages.last_mut(), rest.first()) {
        (_, None) => {}
        (Some(last), Some(Part::ToolCall { .. })) if last.speaker == Speaker::Assistant => {
            last.parts.extend(rest)
        }
        _ => messages.push(Message { speaker, parts: rest }),
    }
    Ok(())
}

fn speaker(item: &Value) -> Option<Speaker> {
    // LangChain's `type` and ShareGPT's `from` stand for the role.
    let role = ["role", "from", "type"].iter().find_map(|key| item[key].as_str())?;
    match role.trim().to_lowercase().as_str() {
        "system" | "developer" => Some(Speaker::System),
        "user" | "human" => Some(Speaker::User),
        "assistant" | "ai" | "model" | "gpt" => Some(Speaker::Assistant),
        "tool" | "function" => Some(Speaker::Tool),
        _ => None,
    }
}

fn content(item: &Value) -> Option<&Value> {
    let shared = item.get("value").filter(|_| item.get("from").is_some());
    item.get("content").or(item.get("parts")).or(shared)
}

fn parts_of(item: &Value, speaker: Speaker) -> Result<Vec<Part>, Problem> {
    let content = content(item).filter(|content| !content.is_null());
    let content = content.or(item.get("refusal")).unwrap_or(&Value::Null);
    let listed = item["tool_calls"].as_array().into_iter().flatten();
    let calls = listed.chain(item.get("function_call").filter(|call| call.is_object()));
    let calls: Vec<_> = calls.map(parts::tool_call).collect::<Result<_, _>>()?;
    if content.is_null() && calls.is_empty() {
        return Err(Problem::new("`content` is missing", "fill it in, or remove the message"));
    }
    let is_result = |part: &Part| matches!(part, Part::ToolResult { .. });
    let mut parts = match parts::read_all(content) {
        Ok(parts) if parts.iter().any(is_result) => parts,
        _ if speaker == Speaker::Tool => vec![parts::tool_result(item, content)],
        parts => parts?,
    };
    if !calls.is_empty() {
        // Providers refuse empty text, and LangChain lists a call in the content as well.
        parts.retain(|part| matches!(part, Part::Text { text } if !text.is_empty()));
    }
    parts.extend(calls);
    Ok(parts)
}

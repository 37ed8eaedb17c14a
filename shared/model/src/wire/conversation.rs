//! Reads the messages in a request or a reply. The three APIs' names never clash, so one reader
//! serves them all. It refuses nothing: judging a request is the provider's job.

use evolve_domain::settings::Api;
use evolve_domain::task::{Message, Part, Speaker};
use serde_json::Value;

pub fn of_request(api: Api, body: &Value) -> Vec<Message> {
    let system = match api {
        Api::Chat => &Value::Null,
        Api::Responses => &body["instructions"],
        Api::Messages => &body["system"],
    };
    let mut messages = vec![Message { speaker: Speaker::System, parts: parts(system) }];
    let turns = one_or_many(&body[api.conversation_field()]);
    for turn in turns.iter().filter(|turn| kind(turn) != "additional_tools") {
        let speaker = match turn["role"].as_str() {
            Some("system" | "developer") => Speaker::System,
            Some("assistant") => Speaker::Assistant,
            Some("tool" | "function") => Speaker::Tool,
            None if turn.is_object() && !is_result(turn) => Speaker::Assistant,
            _ => Speaker::User,
        };
        // Anthropic puts the results of tools in a user's turn.
        let blocks = one_or_many(&turn["content"]).iter().chain([turn]);
        messages.extend(blocks.filter(|block| is_result(block)).map(result));
        if !is_result(turn) {
            messages.push(Message { speaker, parts: parts(turn) });
        }
    }
    messages.retain(|message| !message.parts.is_empty());
    messages
}

/// One message for each choice, and at least one.
pub fn of_reply(api: Api, body: &Value) -> Vec<Message> {
    let message = |said| Message { speaker: Speaker::Assistant, parts: parts(said) };
    match api {
        Api::Chat => {
            one_or_many(&body["choices"]).iter().map(|one| message(&one["message"])).collect()
        }
        Api::Responses => vec![message(&body["output"])],
        Api::Messages => vec![message(&body["content"])],
    }
}

/// Whether the conversation holds nothing that [`of_request`] would stand a note in for.
pub fn is_all_text(value: &Value) -> bool {
    one_or_many(value).iter().all(|item| match kind(item) {
        "" | "message" => is_all_text(&item["content"]),
        kind => TEXT.contains(&kind) || THINKING.contains(&kind),
    })
}

const TEXT: [&str; 3] = ["text", "input_text", "output_text"];
const THINKING: [&str; 3] = ["thinking", "redacted_thinking", "reasoning"];

pub(crate) fn parts(value: &Value) -> Vec<Part> {
    let text =
        |text: &str| Vec::from_iter((!text.is_empty()).then(|| Part::Text { text: text.into() }));
    match (value, kind(value)) {
        (Value::String(said), _) => text(said),
        (Value::Array(items), _) => items.iter().flat_map(parts).collect(),
        (Value::Object(_), "" | "message") => {
            let calls = one_or_many(&value["tool_calls"])
                .iter()
                .chain(one_or_many(&value["function_call"]));
            let said = [&value["content"], &value["refusal"]].into_iter().flat_map(parts);
            said.chain(calls.map(tool_call)).collect()
        }
        (_, "" | "tool_result") => Vec::new(),
        (_, kind) if THINKING.contains(&kind) => Vec::new(),
        (_, kind) if TEXT.contains(&kind) => parts(&value["text"]),
        (_, "refusal") => parts(&value["refusal"]),
        (_, "image" | "image_url" | "input_image" | "computer_screenshot") => {
            image_url(value).map_or_else(|| text("[image]"), |url| vec![Part::Image { url }])
        }
        (_, kind) if kind.ends_with("_call") || kind.ends_with("tool_use") => {
            vec![tool_call(value)]
        }
        (_, kind) => text(&format!("[{kind}]")),
    }
}

fn tool_call(call: &Value) -> Part {
    let inner = first(call, &["function", "custom"]);
    let inner = if inner.is_object() { inner } else { call };
    Part::ToolCall {
        id: raw(first(call, &["call_id", "id"])),
        name: raw(first(inner, &["name", "type"])),
        arguments: raw(first(inner, &["arguments", "input", "action", "operation"])),
    }
}

fn is_result(item: &Value) -> bool {
    matches!(item["role"].as_str(), Some("tool" | "function"))
        || kind(item) == "tool_result"
        || kind(item).ends_with("_call_output")
}

fn result(item: &Value) -> Message {
    let id = raw(first(item, &["tool_call_id", "tool_use_id", "call_id", "name"]));
    let (images, rest) = parts(first(item, &["content", "output"]))
        .into_iter()
        .partition::<Vec<_>, _>(|part| matches!(part, Part::Image { .. }));
    let text = Message { speaker: Speaker::Tool, parts: rest }.text();
    let parts = [Part::ToolResult { id, text }].into_iter().chain(images).collect();
    Message { speaker: Speaker::Tool, parts }
}

/// `None` for a file that the provider holds.
fn image_url(part: &Value) -> Option<String> {
    let source = &part["source"];
    let urls = [&part["image_url"], &part["image_url"]["url"], &source["url"]];
    urls.into_iter().find_map(Value::as_str).map(str::to_owned).or_else(|| {
        Some(format!("data:{};base64,{}", source["media_type"].as_str()?, source["data"].as_str()?))
    })
}

fn kind(value: &Value) -> &str {
    value["type"].as_str().unwrap_or_default()
}

fn first<'a>(value: &'a Value, fields: &[&str]) -> &'a Value {
    fields.iter().map(|&field| &value[field]).find(|found| !found.is_null()).unwrap_or(&Value::Null)
}

fn raw(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

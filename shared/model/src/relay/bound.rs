//! The most input tokens that an agent's request can be billed for.

use evolve_domain::Problem;
use serde_json::Value;

use super::{Api, items};
use crate::request::{IMAGE_TOKENS, TEMPLATE_TOKENS, TOOL_TOKENS};

/// These have the provider add input of its own, or bill for work that the reply does not show.
const UNBOUNDED_FIELDS: &[&str] = &[
    "previous_response_id", // Responses
    "conversation",         // Responses
    "prompt",               // Responses
    "background",           // Responses
    "web_search_options",   // Chat Completions
    "mcp_servers",          // Anthropic
    "container",            // Anthropic
    "models",               // OpenRouter
    "plugins",              // OpenRouter
];
const UNBOUNDED_PARTS: &[&str] =
    &["item_reference", "file", "input_file", "document", "video_url", "audio_url"];
const IMAGE_PARTS: &[&str] = &["image_url", "input_image", "image", "computer_screenshot"];
/// How the types of tools begin that the agent runs. The provider runs the others, in a loop.
const AGENTS_TOOLS: &[&str] = &[
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "computer",
    "bash_",
    "text_editor_",
    "memory_",
];

/// No token is shorter than a byte, and a message's JSON is longer than its template.
pub fn most_input_tokens(api: Api, body: &Value) -> Result<u64, Problem> {
    let is_set = |value: &Value| !value.is_null() && *value != false;
    if let Some(field) = UNBOUNDED_FIELDS.iter().find(|&&field| is_set(&body[field])) {
        return Err(unbounded(&format!("`{field}`")));
    }
    // Responses also takes tools as an item of its input.
    let holders = items(&body["input"]).iter().chain([body]);
    let tools: Vec<_> = holders.flat_map(|holder| items(&holder["tools"])).collect();
    let undecided = tools.iter().filter(|tool| tool["execution"] != "client");
    let mut kinds = undecided.filter_map(|tool| tool["type"].as_str());
    if let Some(kind) = kinds.find(|kind| !AGENTS_TOOLS.iter().any(|own| kind.starts_with(own))) {
        return Err(unbounded(&format!("the provider's tool `{kind}`")));
    }
    let mut images = Vec::new();
    find_images(&body[api.conversation_field()], &mut images)?;
    let bytes = |value: &Value| value.to_string().len() as u64;
    let text = bytes(body) - images.iter().copied().map(bytes).sum::<u64>();
    let for_tools = if tools.is_empty() { 0 } else { TOOL_TOKENS };
    Ok(text + TEMPLATE_TOKENS + for_tools + IMAGE_TOKENS * images.len() as u64)
}

fn find_images<'a>(value: &'a Value, images: &mut Vec<&'a Value>) -> Result<(), Problem> {
    match (value, value["type"].as_str().unwrap_or_default()) {
        (Value::Array(parts), _) => parts.iter().try_for_each(|part| find_images(part, images)),
        (_, "document") if value["source"]["type"] == "text" => Ok(()),
        (_, kind) if UNBOUNDED_PARTS.contains(&kind) => Err(unbounded(&format!("a `{kind}` part"))),
        (_, kind) if IMAGE_PARTS.contains(&kind) => {
            images.push(value);
            Ok(())
        }
        (Value::Object(_), _) => {
            find_images(&value["content"], images)?;
            find_images(&value["output"], images)
        }
        _ => Ok(()),
    }
}

fn unbounded(what: &str) -> Problem {
    Problem::new(
        format!(
            "a request with {what} has no bound on its cost, and the model is priced by tokens"
        ),
        "leave that out and send the whole conversation, or price the model with `usd_per_call`",
    )
}

//! Messages as TRL and chat templates take them.

use std::collections::HashMap;

use evolve_domain::task::{Message, Part};
use serde_json::{Map, Value};

use super::conversation::Unfit;

/// As for Chat Completions, but a call's arguments are an object and a result names its tool.
/// Providers give calls random ids, which would make equal conversations differ, so they are
/// numbered after `prefix`.
pub fn messages(messages: &[Message], prefix: &str) -> Result<Vec<Value>, Unfit> {
    let mut parts = messages.iter().flat_map(|message| &message.parts);
    if parts.any(|part| matches!(part, Part::Image { .. })) {
        return Err("they have images");
    }
    let (mut written, mut calls, mut count) = (Vec::new(), HashMap::new(), 0);
    for mut message in evolve_model::chat_messages(messages) {
        let own_calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
        for call in own_calls.into_iter().flatten() {
            count += 1;
            let (id, function) = (format!("{prefix}{count:05}"), &mut call["function"]);
            function["arguments"] = arguments(function["arguments"].as_str().unwrap_or_default())?;
            let name = function["name"].clone();
            calls.insert(call["id"].to_string(), (id.clone(), name));
            call["id"] = id.into();
        }
        if message["role"] == "tool" {
            let call = calls.remove(&message["tool_call_id"].to_string());
            let (id, name) = call.ok_or("a tool's result answers no call")?;
            message["tool_call_id"] = id.into();
            message["name"] = name;
        }
        written.push(message);
    }
    Ok(written)
}

fn arguments(raw: &str) -> Result<Value, Unfit> {
    let raw = if raw.trim().is_empty() { "{}" } else { raw };
    let object = serde_json::from_str::<Map<_, _>>(raw);
    object.map(Value::Object).map_err(|_| "a tool call's arguments are no JSON object")
}

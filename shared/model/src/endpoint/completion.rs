//! Reads a Chat Completions reply. Servers leave out, or set to null, almost any field.

use evolve_domain::task::Part;
use evolve_domain::trajectory::Ending;
use serde_json::Value;

use crate::chat::Completion;
use crate::price::Tokens;

/// `None` if `body` is no completion, or one that an error broke off.
pub fn read(body: &Value, asked_model: &str) -> Option<Completion> {
    let choice = &body["choices"][0];
    let (message, finish) = (&choice["message"], choice["finish_reason"].as_str());
    let is_filtered = finish == Some("content_filter");
    let failed =
        finish == Some("error") || body["error"].is_object() || choice["error"].is_object();
    if failed || !(message.is_object() || is_filtered) {
        return None;
    }
    let model = body["model"].as_str().filter(|model| !model.is_empty()).unwrap_or(asked_model);
    let refusal = message["refusal"].as_str().unwrap_or_default().to_owned()
        + &parts(&message["content"], "refusal");
    if !refusal.is_empty() {
        return Some(Completion::declined(model, Ending::Refused, refusal));
    }
    if is_filtered {
        let reason = "the content filter stopped the reply".to_owned();
        return Some(Completion::declined(model, Ending::Refused, reason));
    }
    let cut_off = matches!(finish, Some("length" | "model_length"));
    let content = &message["content"];
    let text = content.as_str().map_or_else(|| parts(content, "text"), str::to_owned);
    Some(Completion {
        tool_calls: message["tool_calls"].as_array().into_iter().flatten().map(tool_call).collect(),
        ..Completion::of_text(model, text, cut_off)
    })
}

pub fn tokens(body: &Value) -> Option<Tokens> {
    let usage = &body["usage"];
    // No prompt is empty: a proxy that does not count reports zeros.
    let input = usage["prompt_tokens"].as_u64().filter(|&input| input > 0)?;
    // Some providers count billed reasoning in the total alone.
    let beyond_input = usage["total_tokens"].as_u64().and_then(|total| total.checked_sub(input));
    let output = usage["completion_tokens"].as_u64().max(beyond_input)?;
    let cached = usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0);
    Some(Tokens { input, cached, output })
}

/// The parts of one `kind`, where `content` is a list.
fn parts(content: &Value, kind: &str) -> String {
    let of_kind = content.as_array().into_iter().flatten().filter(|part| part["type"] == kind);
    of_kind.filter_map(|part| part[kind].as_str()).collect()
}

fn tool_call(call: &Value) -> Part {
    let raw = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    Part::ToolCall {
        id: raw(&call["id"]),
        name: raw(&call["function"]["name"]),
        arguments: raw(&call["function"]["arguments"]),
    }
}

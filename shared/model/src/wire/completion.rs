//! Reads how a reply ended. Servers leave out, or set to null, almost any field.

use evolve_domain::settings::Api;
use evolve_domain::task::Part;
use evolve_domain::trajectory::Ending;
use serde_json::Value;

use super::conversation::{self, one_or_many};
use crate::chat::Completion;

const CUT_OFF: [&str; 5] =
    ["length", "model_length", "max_output_tokens", "max_tokens", "model_context_window_exceeded"];

/// Whether `body` is a reply that no error broke off.
pub fn is_reply(api: Api, body: &Value) -> bool {
    let (said, stop) = contents(api, body);
    let is_there = match api {
        Api::Chat => said.is_object() || stop == "content_filter",
        Api::Responses | Api::Messages => said.is_array(),
    };
    let has_error = body["error"].is_object() || body["choices"][0]["error"].is_object();
    is_there && !has_error && stop != "error" && body["status"] != "failed"
}

/// `None` if `body` is no reply.
pub fn read(api: Api, body: &Value, asked_model: &str) -> Option<Completion> {
    if !is_reply(api, body) {
        return None;
    }
    let (said, stop) = contents(api, body);
    let model = body["model"].as_str().filter(|model| !model.is_empty()).unwrap_or(asked_model);
    if let Some(reason) = refusal(body, said, stop) {
        return Some(Completion::declined(model, Ending::Refused, reason));
    }
    let (mut text, mut tool_calls) = (String::new(), Vec::new());
    for part in conversation::parts(said) {
        match part {
            Part::Text { text: more } => text += &more,
            Part::ToolCall { .. } => tool_calls.push(part),
            Part::Image { .. } | Part::ToolResult { .. } => {}
        }
    }
    let items = said.as_array().cloned().unwrap_or_default();
    Some(Completion {
        tool_calls,
        items,
        ..Completion::of_text(model, text, CUT_OFF.contains(&stop))
    })
}

/// What the model said, and why it stopped.
fn contents(api: Api, body: &Value) -> (&Value, &str) {
    let (said, stop) = match api {
        Api::Chat => (&body["choices"][0]["message"], &body["choices"][0]["finish_reason"]),
        Api::Responses => (&body["output"], &body["incomplete_details"]["reason"]),
        Api::Messages => (&body["content"], &body["stop_reason"]),
    };
    (said, stop.as_str().unwrap_or_default())
}

fn refusal(body: &Value, said: &Value, stop: &str) -> Option<String> {
    let holders = one_or_many(said)
        .iter()
        .flat_map(|item| std::iter::once(item).chain(one_or_many(&item["content"])));
    let words: String = holders.filter_map(|holder| holder["refusal"].as_str()).collect();
    let reason = match stop {
        _ if !words.is_empty() => &words,
        "content_filter" => "the content filter stopped the reply",
        "refusal" => body["stop_details"]["explanation"].as_str().unwrap_or("the model declined"),
        _ => return None,
    };
    Some(reason.to_owned())
}

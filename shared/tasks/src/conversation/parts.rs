//! A message's parts, as OpenAI, Anthropic, Gemini and OpenTelemetry spell them.

use evolve_domain::Problem;
use evolve_domain::task::{Message, Part, Speaker};
use serde_json::Value;

use crate::field::as_text;
use crate::wording::quoted;

pub fn read_all(content: &Value) -> Result<Vec<Part>, Problem> {
    match content {
        Value::Null => Ok(Vec::new()),
        Value::Array(parts) => parts.iter().filter_map(|part| read(part).transpose()).collect(),
        other => Ok(vec![Part::Text { text: as_text(other).into_owned() }]),
    }
}

/// A model's reasoning is left out: no other model can take it up.
pub fn read(part: &Value) -> Result<Option<Part>, Problem> {
    let kind = part["type"].as_str().unwrap_or_default();
    if matches!(kind, "thinking" | "redacted_thinking" | "reasoning") || part["thought"] == true {
        return Ok(None);
    }
    if matches!(kind, "tool_use" | "tool_call" | "function_call") {
        return tool_call(part).map(Some);
    }
    if matches!(kind, "tool_result" | "tool_call_response" | "function_call_output") {
        let result = first(part, &["/content", "/response", "/result", "/output"]);
        return Ok(Some(tool_result(part, result.unwrap_or(&Value::Null))));
    }
    if let Some(call) = first(part, &["/functionCall", "/function_call"]) {
        return tool_call(call).map(Some);
    }
    if let Some(result) = first(part, &["/functionResponse", "/function_response"]) {
        return Ok(Some(tool_result(result, &result["response"])));
    }
    let content = part["content"].as_str().filter(|_| kind == "text");
    let text = first_text(part, &["", "/text", "/refusal"]).or(content);
    let text = text.map(|text| Part::Text { text: text.to_owned() });
    let found = text.or_else(|| image_url(part, kind).map(|url| Part::Image { url }));
    found.map(Some).ok_or_else(|| {
        Problem::new(
            format!("cannot read the content part {}", quoted(&part.to_string())),
            "give each part a `text` or an `image_url`; other files belong in the task's `files`",
        )
    })
}

fn image_url(part: &Value, kind: &str) -> Option<String> {
    if let Some(url) = first_text(part, &["/image_url", "/image_url/url"]) {
        return Some(url.to_owned());
    }
    let inner = first(part, &["/source", "/inlineData", "/inline_data"]).unwrap_or(part);
    let media_type = first_text(inner, &["/media_type", "/mime_type", "/mimeType"]);
    let media_type = media_type.filter(|name| name.starts_with("image/"));
    if let Some((name, data)) = media_type.zip(first_text(inner, &["/data", "/content"])) {
        return Some(format!("data:{name};base64,{data}"));
    }
    let is_image = kind == "image" || part["modality"] == "image";
    first_text(inner, &["/url", "/uri", "/image"]).filter(|_| is_image).map(str::to_owned)
}

pub fn tool_call(call: &Value) -> Result<Part, Problem> {
    let function = first(call, &["/function"]).unwrap_or(call);
    let name = function["name"].as_str().ok_or_else(|| {
        Problem::new(
            format!("cannot read the tool call {}", quoted(&call.to_string())),
            "give it an `id`, and a `function` with a `name` and `arguments`",
        )
    })?;
    let arguments = first(function, &["/arguments", "/input", "/args"]);
    let arguments = arguments.map_or("{}".into(), as_text).into_owned();
    let id = first_text(call, &["/call_id", "/id"]).unwrap_or_default();
    Ok(Part::ToolCall { id: id.into(), name: name.into(), arguments })
}

/// A tool may return any data, so a list that is not one of parts stays JSON.
pub fn tool_result(holder: &Value, result: &Value) -> Part {
    let id = first_text(holder, &["/tool_call_id", "/tool_use_id", "/call_id", "/id"]);
    let is_part = |part: &Value| part["type"].is_string();
    let is_data = result.as_array().is_some_and(|all| all.is_empty() || !all.iter().all(is_part));
    let text = match read_all(result) {
        Ok(parts) if !is_data => Message { speaker: Speaker::Tool, parts }.text(),
        _ => result.to_string(),
    };
    Part::ToolResult { id: id.unwrap_or_default().into(), text }
}

fn first<'a>(value: &'a Value, pointers: &[&str]) -> Option<&'a Value> {
    pointers.iter().find_map(|pointer| value.pointer(pointer).filter(|found| !found.is_null()))
}

fn first_text<'a>(value: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    pointers.iter().find_map(|pointer| value.pointer(pointer)?.as_str())
}

//! The steps of an ATIF document of any version.

use std::time::SystemTime;

use evolve_domain::money::{Usage, Usd};
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::{Actor, ModelCall, Step};
use serde::Deserialize;
use serde_json::Value;

use crate::document::{Content, ContentPart, Outcome, RAW_ARGUMENTS, Source, ToolCall, Turn};

/// The steps of a document, without those of subagents. The error says where it is not ATIF.
pub fn read(document: &Value) -> Result<Vec<Step>, String> {
    let turns = document["steps"].as_array().ok_or("it has no list of `steps`")?;
    let default_model = document["agent"]["model_name"].as_str().unwrap_or_default();
    let (mut steps, mut began, mut at_ms) = (Vec::new(), None, 0);
    for (turn, number) in turns.iter().zip(1..) {
        let mut turn = Turn::deserialize(turn).map_err(|why| format!("step {number}: {why}"))?;
        if let Some(time) = time(&turn) {
            let since = time.duration_since(*began.get_or_insert(time)).unwrap_or_default();
            at_ms = since.as_millis() as u64;
        }
        let results = turn.observation.take().unwrap_or_default().results;
        steps.push(step(turn, default_model, at_ms));
        steps.extend(results.into_iter().map(|it| Step::instant(Actor::Tool, result(it), at_ms)));
    }
    Ok(steps)
}

/// A time that is not in UTC is left out.
fn time(turn: &Turn) -> Option<SystemTime> {
    humantime::parse_rfc3339_weak(turn.timestamp.as_ref()?.trim_end_matches("+00:00")).ok()
}

fn step(turn: Turn, default_model: &str, at_ms: u64) -> Step {
    let (actor, speaker) = match turn.source {
        Source::System => (Actor::Harness, Speaker::System),
        Source::User => (Actor::User, Speaker::User),
        Source::Agent if turn.is_copied_context == Some(true) => {
            (Actor::Harness, Speaker::Assistant)
        }
        Source::Agent => (Actor::Agent, Speaker::Assistant),
    };
    let calls = turn.tool_calls.into_iter().flatten().map(tool_call);
    let parts = parts(turn.message).into_iter().chain(calls).collect();
    let call = turn.metrics.map(|metrics| ModelCall {
        model: turn.model_name.unwrap_or_else(|| default_model.to_owned()),
        usage: Usage {
            input_tokens: metrics.prompt_tokens.unwrap_or_default(),
            cached_tokens: metrics.cached_tokens.unwrap_or_default(),
            output_tokens: metrics.completion_tokens.unwrap_or_default(),
            usd: metrics.cost_usd.and_then(|usd| Usd::try_from(usd).ok()).unwrap_or_default(),
        },
    });
    Step { call, ..Step::instant(actor, Message { speaker, parts }, at_ms) }
}

fn tool_call(call: ToolCall) -> Part {
    let raw = call.extra.as_ref().and_then(|extra| extra.get(RAW_ARGUMENTS)?.as_str());
    let arguments = raw.map_or_else(|| Value::Object(call.arguments).to_string(), str::to_owned);
    Part::ToolCall { id: call.tool_call_id, name: call.function_name, arguments }
}

fn result(outcome: Outcome) -> Message {
    let is_image = |part: &Part| matches!(part, Part::Image { .. });
    let (images, texts): (Vec<_>, _) =
        parts(outcome.content.unwrap_or_default()).into_iter().partition(is_image);
    let text = Message { speaker: Speaker::Tool, parts: texts }.text();
    let first = match outcome.source_call_id {
        Some(id) => Part::ToolResult { id, text },
        None => Part::Text { text },
    };
    Message { speaker: Speaker::Tool, parts: [first].into_iter().chain(images).collect() }
}

fn parts(content: Content) -> Vec<Part> {
    let is_url = |path: &str| ["https:", "http:", "data:"].iter().any(|it| path.starts_with(it));
    let part = |part| match part {
        ContentPart::Text { text } => Part::Text { text },
        ContentPart::Image { source } if is_url(&source.path) => Part::Image { url: source.path },
        // A document is not to make us open files.
        ContentPart::Image { source } | ContentPart::Audio { source } => {
            Part::Text { text: format!("[{}: {}]", source.media_type, source.path) }
        }
    };
    match content {
        Content::Text(text) if text.is_empty() => Vec::new(),
        Content::Text(text) => vec![Part::Text { text }],
        Content::Parts(parts) => parts.into_iter().map(part).collect(),
    }
}

//! A trajectory as an ATIF document.

use evolve_domain::score::Score;
use evolve_domain::task::{Part, Speaker};
use evolve_domain::trajectory::{Actor, Step, Trajectory};
use serde_json::{Map, Value, json};

use crate::document::{
    Content, ContentPart, Media, Metrics, Outcome, RAW_ARGUMENTS, Source, ToolCall, Turn,
};

/// One ATIF document. `extra` is an object of facts that the format has no place for.
pub fn write(id: &str, trajectory: &Trajectory, score: Option<&Score>, extra: Value) -> Value {
    let (turns, usage) = (turns(&trajectory.steps), trajectory.usage());
    let changed = |is_there: bool| {
        let files = trajectory.changed_files.kept.iter();
        let names = files.filter(|(_, file)| file.is_some() == is_there).map(|(path, _)| path);
        names.collect::<Vec<_>>()
    };
    let mut facts = object(json!({
        "output": trajectory.output,
        "ending": trajectory.ending,
        "error": trajectory.error,
        "score": score.or(trajectory.score.as_ref()),
        "changed_files": (!trajectory.changed_files.is_empty()).then(|| json!({
            "written": changed(true),
            "deleted": changed(false),
            "is_partial": trajectory.changed_files.is_partial,
        })),
    }));
    facts.extend(object(extra));
    json!({
        "schema_version": "ATIF-v1.8",
        "session_id": id,
        "trajectory_id": id,
        "agent": {
            "name": "harness-evolve",
            "version": env!("CARGO_PKG_VERSION"),
            "model_name": turns.iter().find_map(|turn| turn.model_name.as_ref()),
        },
        "steps": turns,
        "final_metrics": {
            "total_prompt_tokens": usage.input_tokens,
            "total_completion_tokens": usage.output_tokens,
            "total_cached_tokens": usage.cached_tokens,
            "total_cost_usd": usage.usd,
            "total_steps": turns.len(),
        },
        "extra": facts,
    })
}

/// A tool's result is no step in ATIF: it belongs to the step that asked for it.
fn turns(steps: &[Step]) -> Vec<Turn> {
    let mut turns = Vec::new();
    for step in steps {
        let is_result = |part: &Part| matches!(part, Part::ToolResult { .. });
        let parts = &step.message.parts[..];
        let (said, results) =
            parts.split_at(parts.iter().position(is_result).unwrap_or(parts.len()));
        if step.actor == Actor::Tool && !said.is_empty() {
            observe(&mut turns, step, said);
        } else if step.actor != Actor::Tool && (!said.is_empty() || results.is_empty()) {
            turns.push(turn(step, said));
        }
        // The images that a tool gave follow its result.
        for result in results.chunk_by(|_, next| !is_result(next)) {
            observe(&mut turns, step, result);
        }
    }
    if turns.is_empty() {
        // The format wants at least one.
        turns.push(Turn::default());
    }
    turns.into_iter().zip(1..).map(|(turn, step_id)| Turn { step_id, ..turn }).collect()
}

fn turn(step: &Step, parts: &[Part]) -> Turn {
    let calls: Vec<_> = parts.iter().filter_map(tool_call).collect();
    let is_own = step.actor == Actor::Agent;
    let source = match step.message.speaker {
        _ if is_own || !calls.is_empty() => Source::Agent,
        Speaker::Assistant => Source::Agent,
        Speaker::User => Source::User,
        Speaker::System | Speaker::Tool => Source::System,
    };
    // Only the agent's steps may have metrics.
    let (call, other_call) =
        if is_own { (step.call.as_ref(), None) } else { (None, step.call.as_ref()) };
    let mut extra = facts(step, parts);
    extra.extend(object(json!({"call": other_call})));
    Turn {
        source,
        model_name: call.map(|call| call.model.clone()),
        message: content(parts),
        tool_calls: (!calls.is_empty()).then_some(calls),
        metrics: call.map(|call| Metrics {
            prompt_tokens: Some(call.usage.input_tokens),
            completion_tokens: Some(call.usage.output_tokens),
            cached_tokens: Some(call.usage.cached_tokens),
            cost_usd: Some(call.usage.usd.dollars()),
        }),
        // An example or an earlier turn, which this rollout's model did not write.
        is_copied_context: (source == Source::Agent && !is_own).then_some(true),
        extra: Some(extra),
        ..Turn::default()
    }
}

/// Adds a result to the latest step that made its call, or failing that to the latest step.
fn observe(turns: &mut Vec<Turn>, step: &Step, parts: &[Part]) {
    let id = match parts.first() {
        Some(Part::ToolResult { id, .. }) => Some(id),
        _ => None,
    };
    let made_the_call =
        |turn: &Turn| turn.tool_calls.iter().flatten().any(|call| Some(&call.tool_call_id) == id);
    let caller = turns.iter().rposition(made_the_call);
    let mut extra = facts(step, parts);
    extra.extend(object(json!({"unmatched_call_id": id.filter(|_| caller.is_none())})));
    if turns.is_empty() {
        turns.push(Turn::default());
    }
    let at = caller.unwrap_or(turns.len() - 1);
    turns[at].observation.get_or_insert_default().results.push(Outcome {
        source_call_id: caller.and(id.cloned()),
        content: Some(content(parts)),
        extra: Some(extra),
    });
}

fn tool_call(part: &Part) -> Option<ToolCall> {
    let Part::ToolCall { id, name, arguments } = part else { return None };
    let parsed = serde_json::from_str(arguments).ok();
    Some(ToolCall {
        tool_call_id: id.clone(),
        function_name: name.clone(),
        extra: parsed.is_none().then(|| object(json!({RAW_ARGUMENTS: arguments}))),
        arguments: parsed.unwrap_or_default(),
    })
}

fn content(parts: &[Part]) -> Content {
    let parts = parts.iter().filter_map(|part| match part {
        Part::Text { text } | Part::ToolResult { text, .. } => {
            Some(ContentPart::Text { text: text.clone() })
        }
        Part::Image { url } if is_inline(url) => Some(ContentPart::Text { text: "[image]".into() }),
        Part::Image { url } => Some(ContentPart::Image {
            source: Media { media_type: media_type(url).into(), path: url.clone() },
        }),
        Part::ToolCall { .. } => None,
    });
    let parts: Vec<_> = parts.collect();
    match &parts[..] {
        [] => Content::default(),
        [ContentPart::Text { text }] => Content::Text(text.clone()),
        _ => Content::Parts(parts),
    }
}

/// Harbor takes a `data:` URL for the name of a file, and refuses it.
fn is_inline(url: &str) -> bool {
    !url.contains("://")
}

/// The format wants one of these four, and a URL's extension is all that there is to go by.
fn media_type(url: &str) -> &'static str {
    let path = url.split(['?', '#']).next().unwrap_or_default().to_lowercase();
    match path.rsplit('.').next() {
        Some("png") => "image/png",
        Some("gif") => "image/gif",
        Some("webp") => "image/webp",
        _ => "image/jpeg",
    }
}

fn facts(step: &Step, parts: &[Part]) -> Map<String, Value> {
    let inline = parts.iter().filter_map(|part| match part {
        Part::Image { url } if is_inline(url) => Some(url),
        _ => None,
    });
    let images: Vec<_> = inline.collect();
    object(json!({
        "actor": step.actor,
        "start_ms": step.start_ms,
        "end_ms": step.end_ms,
        "images": (!images.is_empty()).then_some(images),
    }))
}

/// An object's members, less the null ones.
fn object(value: Value) -> Map<String, Value> {
    let Value::Object(mut members) = value else { return Map::new() };
    members.retain(|_, member| !member.is_null());
    members
}

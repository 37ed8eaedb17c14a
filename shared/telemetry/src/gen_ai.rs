//! Spans in OpenTelemetry's GenAI conventions.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use evolve_domain::money::Usage;
use evolve_domain::task::Part;
use evolve_domain::text::shorten;
use evolve_domain::trajectory::{Actor, Trajectory};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Span as _, TraceContextExt, Tracer};
use tracing::{Span, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::export::TRACER;

/// A viewer cannot draw many more, and the trajectory has them all.
const MOST_TOOL_SPANS: usize = 200;
const LONGEST_NAME: usize = 64;

pub fn invoke_agent() -> Span {
    info_span!("invoke_agent", gen_ai.operation.name = "invoke_agent")
}

/// One call, with its retries and its wait for a slot.
pub fn chat(provider: &str, model: &str) -> Span {
    info_span!(
        "chat",
        otel.name = format_args!("chat {model}"),
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = provider,
        gen_ai.request.model = model,
    )
}

pub fn record_usage(chat: &Span, usage: &Usage) {
    let counts = [
        ("gen_ai.usage.input_tokens", usage.input_tokens),
        ("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens),
        ("gen_ai.usage.output_tokens", usage.output_tokens),
    ];
    for (name, count) in counts {
        chat.set_attribute(name, i64::try_from(count).unwrap_or(i64::MAX));
    }
    chat.set_attribute("evolve.usd", usage.usd.dollars());
}

/// A command agent's tools run out of our sight, so every agent's are drawn afterwards, each from
/// the reply that called it until its result.
pub fn record_tools(agent: &Span, trajectory: &Trajectory) {
    let parent = agent.context();
    if !parent.span().is_recording() {
        return;
    }
    let parts = || {
        trajectory
            .steps
            .iter()
            .flat_map(|step| step.message.parts.iter().map(move |part| (step, part)))
    };
    let answered: HashMap<_, _> = parts()
        .filter_map(|(step, part)| match part {
            Part::ToolResult { id, .. } => Some((id, step.end_ms)),
            _ => None,
        })
        .collect();
    let calls = parts().filter_map(|(step, part)| match part {
        Part::ToolCall { id, name, .. } if step.actor == Actor::Agent => {
            Some((id, name, step.end_ms))
        }
        _ => None,
    });
    // A trajectory's clock starts once the agent is set up, so it is set by its end, which is now.
    let (now, length) = (SystemTime::now(), trajectory.steps.last().map_or(0, |step| step.end_ms));
    let started = now.checked_sub(Duration::from_millis(length)).unwrap_or(now);
    let tracer = opentelemetry::global::tracer(TRACER);
    for (id, name, start_ms) in calls.take(MOST_TOOL_SPANS) {
        let at = |ms: u64| started.checked_add(Duration::from_millis(ms)).unwrap_or(started);
        let short = |text: &str| shorten(text, LONGEST_NAME).into_owned();
        let attributes = [
            KeyValue::new("gen_ai.operation.name", "execute_tool"),
            KeyValue::new("gen_ai.tool.name", short(name)),
            KeyValue::new("gen_ai.tool.call.id", short(id)),
        ];
        let span = tracer
            .span_builder(format!("execute_tool {}", short(name)))
            .with_attributes(attributes);
        let end_ms = answered.get(id).map_or(start_ms, |&end_ms| end_ms.max(start_ms));
        span.with_start_time(at(start_ms))
            .start_with_context(&tracer, &parent)
            .end_with_timestamp(at(end_ms));
    }
}

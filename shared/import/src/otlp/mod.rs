//! OTLP's JSON encoding of spans and logs, with the conventions that describe model calls.

mod attributes;
mod events;

use evolve_domain::Problem;
use evolve_domain::id::Digest;
use serde_json::Value;

use crate::log::{Kind, Log, Place, Step};
use crate::payload::scalar;
use attributes::{Attributes, plain};
use events::Event;

// In each list: the GenAI conventions, then OpenInference, OpenLLMetry and Langfuse.
const KIND: [&str; 4] = [
    "gen_ai.operation.name",
    "openinference.span.kind",
    "traceloop.span.kind",
    "langfuse.observation.type",
];
const SESSION: [&str; 4] = [
    "gen_ai.conversation.id",
    "session.id",
    "traceloop.association.properties.session_id",
    "langfuse.session.id",
];
const INPUT: [&str; 6] = [
    "gen_ai.input.messages",
    "gen_ai.prompt",
    "llm.input_messages",
    "input.value",
    "traceloop.entity.input",
    "langfuse.observation.input",
];
const OUTPUT: [&str; 6] = [
    "gen_ai.output.messages",
    "gen_ai.completion",
    "llm.output_messages",
    "output.value",
    "traceloop.entity.output",
    "langfuse.observation.output",
];

pub fn is_export(record: &Value) -> bool {
    ["resourceSpans", "resourceLogs", "resourceMetrics"].iter().any(|key| record.get(key).is_some())
}

pub fn add(log: &mut Log, batch: &Value, place: &Place) -> Result<(), Problem> {
    if !log.batches.insert(Digest::of(batch)) {
        return Ok(());
    }
    for span in leaves(batch, ["resourceSpans", "scopeSpans", "spans"]) {
        let (trace, id) = ids(span).ok_or_else(|| {
            Problem::new("a span has no `traceId` or no `spanId`", "export it again as OTLP JSON")
        })?;
        let step = log.step(&trace, &id, place);
        step.parent = scalar(&span["parentSpanId"]);
        step.start = time(&span["startTimeUnixNano"]);
        describe(step, &Attributes::of(span));
        for event in list(&span["events"]) {
            let (name, attributes) = (scalar(&event["name"]), Attributes::of(event));
            let span = Some((trace.clone(), id.clone()));
            Event { name, attributes, body: Value::Null, span, time: time(&event["timeUnixNano"]) }
                .add(log, place);
        }
    }
    for record in leaves(batch, ["resourceLogs", "scopeLogs", "logRecords"]) {
        let attributes = Attributes::of(record);
        let name = scalar(&record["eventName"]).or_else(|| attributes.text(&["event.name"]));
        let time = time(record.get("timeUnixNano").unwrap_or(&record["observedTimeUnixNano"]));
        Event { name, attributes, body: plain(&record["body"]), span: ids(record), time }
            .add(log, place);
    }
    Ok(())
}

/// Adds what the attributes of a span, or of one of its events, tell.
fn describe(step: &mut Step, attributes: &Attributes) {
    let names_a_model = attributes.text(&["gen_ai.request.model", "llm.request.type"]).is_some();
    step.kind = match attributes.text(&KIND).unwrap_or_default().to_lowercase().as_str() {
        "invoke_agent" | "invoke_workflow" | "agent" | "workflow" => Kind::Agent,
        "execute_tool" | "tool" | "embeddings" | "embedding" | "retrieval" | "retriever"
        | "reranker" | "evaluator" | "guardrail" => Kind::Aside,
        "chat" | "text_completion" | "generate_content" | "llm" | "generation" => Kind::ModelCall,
        "" if names_a_model && step.kind == Kind::Other => Kind::ModelCall,
        _ => step.kind,
    };
    step.session = attributes.text(&SESSION).or(step.session.take());
    step.response_id = attributes.text(&["gen_ai.response.id"]).or(step.response_id.take());
    step.input = attributes.payload(&INPUT).unwrap_or(step.input.take());
    step.output = attributes.payload(&OUTPUT).unwrap_or(step.output.take());
}

fn leaves<'a>(
    batch: &'a Value,
    [resources, scopes, items]: [&'a str; 3],
) -> impl Iterator<Item = &'a Value> {
    let scopes = list(&batch[resources]).flat_map(move |resource| list(&resource[scopes]));
    scopes.flat_map(move |scope| list(&scope[items]))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn ids(record: &Value) -> Option<(String, String)> {
    scalar(&record["traceId"]).zip(scalar(&record["spanId"]))
}

fn time(nanoseconds: &Value) -> String {
    format!("{:0>20}", scalar(nanoseconds).unwrap_or_default())
}

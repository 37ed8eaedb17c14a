//! Traces and metrics. Spans are `tracing`'s; this crate carries them between services and out over
//! OTLP. No span holds the text of a task, a harness or a reply.

mod export;
pub mod gen_ai;
pub mod metrics;

use std::collections::HashMap;

use evolve_domain::message::Interruption;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::Status;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub use self::export::{Exporter, service_name};

/// The W3C header that names a span.
pub const TRACEPARENT: &str = "traceparent";

/// Must come before any HTTP client of this process is built.
pub fn enable_tls() {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is far lighter to build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if a provider is installed already.
    provider.install_default().ok();
}

/// The current span as a header's value, if traces are being exported.
pub fn traceparent() -> Option<String> {
    let span = Span::current();
    if span.is_disabled() {
        return None;
    }
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
    headers.remove(TRACEPARENT)
}

/// The id by which a viewer knows the current trace.
pub fn trace_id() -> Option<String> {
    traceparent()?.split('-').nth(1).map(str::to_owned)
}

/// Makes a new span the child of one in another service.
pub fn continuing(span: Span, traceparent: Option<String>) -> Span {
    if let Some(value) = traceparent {
        let headers = HashMap::from([(TRACEPARENT.to_owned(), value)]);
        // This fails only if no traces are exported here.
        span.set_parent(TraceContextPropagator::new().extract(&headers)).ok();
    }
    span
}

/// A word for how some work ended. An outage's own words may quote a task.
pub fn outcome<T>(ended: &Result<T, Interruption>) -> &'static str {
    match ended {
        Ok(_) => "ok",
        Err(Interruption::Outage(_)) => "outage",
        Err(Interruption::OverBudget) => "over_budget",
        Err(Interruption::Cancelled) => "cancelled",
    }
}

pub fn mark_if_failed<T>(span: &Span, ended: &Result<T, Interruption>) {
    if ended.is_err() {
        span.set_attribute("error.type", outcome(ended));
        span.set_status(Status::error(outcome(ended)));
    }
}

//! Sends spans to the collector that the standard `OTEL_*` variables name.

use std::env;

use evolve_domain::Problem;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::subscriber::Interest;
use tracing::{Level, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::registry::LookupSpan;

pub(crate) const TRACER: &str = "harness-evolve";
const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];

/// What a viewer calls a process of this role.
pub fn service_name(role: &str) -> String {
    env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| role.to_owned())
}

/// Dropping it sends what is left. It blocks, so it lives outside the async runtime.
pub struct Exporter(SdkTracerProvider);

impl Exporter {
    /// `None` if no collector is named.
    pub fn from_environment(service: &str) -> Result<Option<Self>, Problem> {
        let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_off =
            env::var("OTEL_SDK_DISABLED").is_ok_and(|value| value.eq_ignore_ascii_case("true"));
        if is_off || !ENDPOINTS.into_iter().any(is_set) {
            return Ok(None);
        }
        crate::enable_tls();
        let exporter = SpanExporter::builder().with_http().build().map_err(|error| {
            let hint = "set OTEL_EXPORTER_OTLP_ENDPOINT to a collector's HTTP port, as in http://127.0.0.1:4318, or unset it";
            Problem::new(format!("cannot export traces: {error}"), hint)
        })?;
        let resource = Resource::builder().with_service_name(service_name(service)).build();
        let provider = SdkTracerProvider::builder()
            .with_resource(resource)
            .with_batch_exporter(exporter)
            .build();
        opentelemetry::global::set_tracer_provider(provider.clone());
        Ok(Some(Self(provider)))
    }

    /// It takes our own spans, and no log lines: those may quote a task.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        fn is_ours(meta: &Metadata<'_>) -> bool {
            meta.is_span() && meta.target().starts_with("evolve")
        }
        // A span that is "always" wanted is not put to the filters, and so takes the answer that a
        // library's `log_enabled!` last left on this thread. Asking each time loses none.
        let filter = dynamic_filter_fn(|meta, _| is_ours(meta))
            .with_callsite_filter(|meta| match is_ours(meta) {
                true => Interest::sometimes(),
                false => Interest::never(),
            })
            .with_max_level_hint(Level::INFO);
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer(TRACER))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(filter)
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.0.shutdown().ok();
    }
}

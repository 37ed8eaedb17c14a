//! This process's Prometheus metrics. No label holds a run's id, so their number stays small.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use evolve_domain::message::Role;
use evolve_domain::money::Usage;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type By<const N: usize, M> = Family<[(&'static str, String); N], M>;

struct Metrics {
    registry: Registry,
    jobs: By<2, Counter>,
    job_seconds: By<1, Histogram>,
    in_hand: By<1, Gauge>,
    waiting: By<1, Gauge>,
    runs: Gauge,
    calls: By<1, Counter>,
    tokens: By<2, Counter>,
    usd: By<1, Counter<f64, AtomicU64>>,
    set_aside: By<1, Counter>,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let mut registry = Registry::with_prefix("evolve");
    macro_rules! register {
        ($name:literal, $help:literal, $metric:expr) => {{
            let metric = $metric;
            registry.register($name, $help, Clone::clone(&metric));
            metric
        }};
    }
    let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.01, 4.0, 10));
    Metrics {
        jobs: register!("jobs", "Jobs that this worker has ended", By::<2, Counter>::default()),
        job_seconds: register!(
            "job_seconds",
            "How long they took",
            By::<1, _>::new_with_constructor(seconds)
        ),
        in_hand: register!(
            "jobs_in_hand",
            "Jobs that this worker is doing",
            By::<1, Gauge>::default()
        ),
        waiting: register!(
            "jobs_waiting",
            "Jobs of this coordinator that wait for a worker",
            By::<1, Gauge>::default()
        ),
        runs: register!("runs", "Runs that this coordinator is conducting", <Gauge>::default()),
        calls: register!(
            "calls",
            "Settled calls to models and commands",
            By::<1, Counter>::default()
        ),
        tokens: register!("tokens", "Their tokens", By::<2, Counter>::default()),
        usd: register!("usd", "Their cost", By::<1, Counter<f64, AtomicU64>>::default()),
        set_aside: register!(
            "set_aside",
            "Messages and jobs that were set aside",
            By::<1, Counter>::default()
        ),
        registry,
    }
});

/// Counts one thing in a gauge for as long as it lives.
pub struct Counted(Gauge);

impl Counted {
    fn in_gauge(gauge: Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }

    pub fn job_in_hand(role: Role) -> Self {
        Self::in_gauge(METRICS.in_hand.get_or_create(&[label(role)]).clone())
    }

    pub fn job_waiting(role: Role) -> Self {
        Self::in_gauge(METRICS.waiting.get_or_create(&[label(role)]).clone())
    }

    pub fn run() -> Self {
        Self::in_gauge(METRICS.runs.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub fn count_job(role: Role, outcome: &str, took: Duration) {
    METRICS.jobs.get_or_create(&[label(role), ("outcome", outcome.to_owned())]).inc();
    METRICS.job_seconds.get_or_create(&[label(role)]).observe(took.as_secs_f64());
}

pub fn count_call(account: &str, usage: &Usage) {
    let account = || ("account", account.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    METRICS.calls.get_or_create(&[account()]).inc();
    METRICS.usd.get_or_create(&[account()]).inc_by(usage.usd.dollars());
    for (kind, tokens) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
        METRICS.tokens.get_or_create(&[account(), ("kind", kind.to_owned())]).inc_by(tokens);
    }
}

pub fn count_set_aside(service: &'static str) {
    METRICS.set_aside.get_or_create(&[("role", service.to_owned())]).inc();
}

pub fn render() -> String {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &METRICS.registry)
        .expect("a string takes any text");
    text
}

fn label(role: Role) -> (&'static str, String) {
    ("role", role.as_str().to_owned())
}

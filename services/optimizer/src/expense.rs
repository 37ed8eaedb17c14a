//! Where a run's tokens, calls and time went.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use evolve_domain::expense::Gauge;
use evolve_domain::trajectory::{Actor, Step, Trajectory};

const STEPS_LISTED: usize = 8;

/// A Markdown list, which holds none of the run's own text.
pub fn breakdown(run: &Trajectory, gauge: Gauge) -> String {
    let mut lines =
        Vec::from_iter(gauge.read(run).map(|all| format!("In all: {}", gauge.amount(all))));
    let steps = || run.steps.iter().zip(1..);

    let mut calls: Vec<_> =
        steps().filter_map(|(step, number)| Some((number, step.call.as_ref()?.usage))).collect();
    let usage = run.usage();
    lines.push(format!(
        "Model calls: {}, with {} tokens in ({} of them cached) and {} out",
        calls.len(),
        usage.input_tokens,
        usage.cached_tokens,
        usage.output_tokens
    ));
    calls.sort_by_key(|(_, usage)| Reverse((usage.usd, usage.input_tokens + usage.output_tokens)));
    if calls.len() > 1 {
        lines.extend(calls.iter().take(STEPS_LISTED).map(|(number, usage)| {
            format!("Step {number}: {} tokens in, {} out", usage.input_tokens, usage.output_tokens)
        }));
    }

    let mut bytes = BTreeMap::<_, usize>::new();
    for step in &run.steps {
        *bytes.entry(step.label()).or_default() += step.message.text().len();
    }
    let sizes: Vec<_> = bytes.iter().map(|(kind, size)| format!("{kind} {size}")).collect();
    lines.push(format!(
        "Bytes of text, which each later call of a conversation sends again: {}",
        sizes.join(", ")
    ));

    if let Some(timing) = run.timing.filter(|_| gauge == Gauge::Seconds) {
        let [model, rest] = [timing.model_seconds, timing.own_seconds - timing.model_seconds]
            .map(|seconds| gauge.amount(seconds));
        lines.push(format!("Time: {model} in the model, and {rest} in tools and code"));
        let took = |step: &Step| step.end_ms.saturating_sub(step.start_ms);
        let mut tools: Vec<_> =
            steps().filter(|(step, _)| step.actor == Actor::Tool && took(step) > 0).collect();
        tools.sort_by_key(|(step, _)| Reverse(took(step)));
        lines.extend(
            tools
                .iter()
                .take(STEPS_LISTED)
                .map(|(step, number)| format!("Step {number}: {} ms in a tool", took(step))),
        );
    }
    lines.iter().map(|line| format!("- {line}")).collect::<Vec<_>>().join("\n")
}

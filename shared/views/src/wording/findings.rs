//! What a finished search has learnt beside its verdict.

use evolve_domain::run::{Drift, Findings};
use evolve_domain::score::mean;
use evolve_domain::signal::{Remainder, Signal};

pub fn lines(findings: &Findings) -> impl Iterator<Item = String> {
    drift(&findings.drifts).into_iter().chain(findings.remainder.as_ref().map(remainder))
}

fn drift(drifts: &[Drift]) -> Option<String> {
    let most = 100.0 * drifts.iter().map(|drift| drift.moved).reduce(f64::max)?;
    let tasks = mean(drifts.iter().map(|drift| drift.tasks as f64));
    Some(match drifts.len() {
        1 => format!(
            "An unchanged agent moved by {most:.1} points between two runs of {tasks:.0} train tasks"
        ),
        checks => format!(
            "An unchanged agent moved by {:.1} points on average, and {most:.1} at most, between two runs of about {tasks:.0} train tasks ({checks} checks)",
            100.0 * mean(drifts.iter().map(|drift| drift.moved))
        ),
    })
}

fn remainder(left: &Remainder) -> String {
    let (failures, content) = (left.failures(), left.content);
    let process = left.process.iter().map(|(&signal, count)| format!("{count} {}", fault(signal)));
    let form = (left.form > 0).then(|| format!("{} with no answer or the wrong form", left.form));
    let faults: Vec<_> = process.chain(form).collect();

    let mut parts = Vec::new();
    if !faults.is_empty() {
        parts.push(format!(
            "{} that a harness can fix ({})",
            failures - content,
            faults.join(", ")
        ));
    }
    if content > 0 {
        parts.push(format!(
            "{content} with wrong content, where instructions or examples may fix some and the rest may need a better model"
        ));
    }
    let caveat = match content > 0 && !left.has_tool_calls {
        true => ". No tool was called, so few faults of process could show",
        false => "",
    };
    format!(
        "Left to fix, in {}{failures} failed {} {}: {}{caveat}",
        if left.is_a_sample { "a sample of " } else { "" },
        if left.is_held_out { "held-out" } else { "train" },
        if failures == 1 { "task" } else { "tasks" },
        parts.join("; ")
    )
}

fn fault(signal: Signal) -> &'static str {
    match signal {
        Signal::UnbackedClaim => "with an unbacked claim",
        Signal::BlockedCalls => "with many blocked calls",
        Signal::RepeatedCall => "with a repeated call",
        Signal::StepLimit => "at the step limit",
    }
}

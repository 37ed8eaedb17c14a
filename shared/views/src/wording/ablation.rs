//! The result of `ablate` in words.

use evolve_domain::ablation::{Ablation, Credit, HarnessPart, PartCredit, Pruning};
use evolve_domain::text::shorten;
use evolve_domain::verdict::Conclusion;
use indicatif::HumanCount;

use super::{points, saving};

const LONGEST_SUMMARY_BYTES: usize = 80;

pub fn lines(ablation: &Ablation) -> Vec<String> {
    let Ablation { split, tasks, score, whole, parts, pruning, .. } = ablation;
    let base = match whole.conclusion() {
        Some(it) => format!("{:.0}% with none: {}", 100.0 * it.baseline, change(it)),
        None => format!("and with none {}", credit(whole)),
    };
    let mut lines = vec![
        format!(
            "Ablation on {} {} tasks: {:.0}% with all parts, {base}",
            HumanCount(*tasks as u64),
            split.as_str(),
            100.0 * score
        ),
        "Each part's credit in points, with its 90% interval, when left out and when in alone"
            .to_owned(),
    ];
    lines.extend(parts.iter().map(row));
    match pruning {
        Some(pruning) => lines.extend(pruning_lines(pruning)),
        None => lines.push("Nothing is pruned: no part could go without a loss".to_owned()),
    }
    lines
}

fn row(PartCredit { part, left_out, alone }: &PartCredit) -> String {
    let summary = match part {
        HarnessPart::Patch { summary, .. } => {
            let first = summary.lines().next().unwrap_or_default();
            format!(" ({})", shorten(first, LONGEST_SUMMARY_BYTES).replace('\n', " "))
        }
        HarnessPart::File { .. } => String::new(),
    };
    format!("{part}{summary}: left out {} · alone {}", credit(left_out), credit(alone))
}

fn credit(credit: &Credit) -> String {
    match credit {
        Credit::Measured { conclusion, .. } => change(conclusion),
        Credit::Inseparable => "it cannot be separated from another part".to_owned(),
        Credit::DoesNotLoad { why } => {
            format!("it does not load ({})", why.lines().next().unwrap_or_default())
        }
        Credit::NeverAnswers => "the agent never answers".to_owned(),
        Credit::NoBase => "it has no working base to be set against".to_owned(),
    }
}

fn change(result: &Conclusion) -> String {
    let [low, high] = result.interval.map(points);
    let saved = result.saving.map(|saved| {
        let [least, most] = saved.interval.map(saving::percent);
        format!(" and {} saved ({least} to {most})", saving::percent(saved.share))
    });
    format!("{} ({low} to {high}){}", points(result.gain), saved.unwrap_or_default())
}

fn pruning_lines(Pruning { dropped, check, is_withdrawn, .. }: &Pruning) -> Vec<String> {
    let dropped = dropped.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let result = &check.conclusion;
    let checked = format!(
        "From the full harness to that one, in fresh rollouts: {:.0}% → {:.0}%, {}",
        100.0 * result.baseline,
        100.0 * result.evolved,
        change(result)
    );
    if *is_withdrawn {
        return vec![format!("Nothing is pruned: without {dropped} it did worse"), checked];
    }
    let caveat = "The pruned harness is not proved: it was chosen on these tasks, and a run's \
        verdict holds only for the harness that the run tested";
    vec![format!("Pruned: without {dropped}"), checked, caveat.to_owned()]
}

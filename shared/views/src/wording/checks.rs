//! The result of `checks` in words.

use evolve_domain::checks::{Agreement, ChosenChecks};
use evolve_domain::verdict::score_interval;

pub fn lines(result: &ChosenChecks) -> Vec<String> {
    let ChosenChecks { chosen, clusters, admitted, .. } = result;
    let mut lines = vec![format!(
        "Checks: {} chosen of {admitted} admitted, for {clusters} {} of failures",
        chosen.len(),
        if *clusters == 1 { "cluster" } else { "clusters" }
    )];
    if chosen.is_empty() {
        return lines;
    }
    lines.extend(chosen.iter().map(|check| format!("{}: {}", check.name, check.finds)));
    lines.push(format!(
        "On the anchors that chose them, which flatters them: {}",
        counts(&result.on_choosing_anchors)
    ));
    lines.push(match &result.on_held_out_anchors {
        None => "No anchor was held out: that takes ten of each label".to_owned(),
        Some(held_out) => {
            let all = held_out.good + held_out.bad;
            let share = (held_out.good_passed + held_out.bad_caught) as f64 / all as f64;
            let [low, high] = score_interval(share, all).map(|bound| 100.0 * bound);
            format!(
                "On held-out anchors: {} ({:.0}% agreement, 90% interval {low:.0}% to {high:.0}%)",
                counts(held_out),
                100.0 * share
            )
        }
    });
    lines
}

fn counts(Agreement { good, good_passed, bad, bad_caught }: &Agreement) -> String {
    format!("{bad_caught} of {bad} bad caught, {good_passed} of {good} good passed")
}

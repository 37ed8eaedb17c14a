//! The result of `compare --models` in words.

use evolve_domain::task::Split;
use evolve_domain::transfer::ModelResult;
use evolve_domain::verdict::Verdict;

use super::test_lines;

pub fn lines(split: Split, rows: &[ModelResult]) -> Vec<String> {
    let width = rows.iter().map(|row| row.model.chars().count()).max().unwrap_or(0);
    let of_model = |ModelResult { model, result }: &ModelResult| {
        let lines = test_lines(result, split.as_str());
        lines.iter().map(|line| format!("{model:<width$} · {line}")).collect::<Vec<_>>()
    };
    let names: Vec<_> = rows.iter().map(|row| row.model.as_str()).collect();
    let title = format!("Compared on {}", names.join(", "));
    [title].into_iter().chain(rows.iter().flat_map(of_model)).chain([finding(rows)]).collect()
}

fn finding(rows: &[ModelResult]) -> String {
    let (mut better, mut unproved, mut worse) = (Vec::new(), Vec::new(), Vec::new());
    for ModelResult { model, result } in rows {
        match result.conclusion.verdict {
            _ if result.is_proved_worse() => worse.push(model.as_str()),
            Verdict::Improved => better.push(model.as_str()),
            _ => unproved.push(model.as_str()),
        }
    }
    let headline = match better.len() {
        1 if rows.len() == 1 => "The gain holds",
        all if all == rows.len() => "The gain carries over",
        0 => "No gain is shown",
        _ if worse.is_empty() => "The gain is not shown to carry over",
        _ => "The gain does not carry over",
    };
    let groups = [("proved better", better), ("not proved better", unproved), ("worse", worse)];
    let clauses: Vec<_> = (groups.iter().filter(|(_, models)| !models.is_empty()))
        .map(|(what, models)| format!("{what} on {}", models.join(", ")))
        .collect();
    format!("{headline}: the second harness is {}", clauses.join("; "))
}

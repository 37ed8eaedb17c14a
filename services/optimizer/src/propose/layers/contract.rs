//! The tool contract: a sentence on each way in which a call has failed.

use evolve_domain::problem::closest;
use serde_json::{Value, json};

use super::runs::{Call, Fate, Run, Runs, is_name};

const LONGEST_ERROR_BYTES: usize = 160;
/// A shorter value, such as `a`, is part of too many words to be masked.
const SHORTEST_MASKED_BYTES: usize = 3;

pub fn entries(failed: &Run, runs: &Runs) -> Vec<String> {
    let mut terms = Vec::new();
    for call in &failed.calls {
        let name = &call.name;
        match &call.fate {
            Fate::Worked | Fate::Steered => {}
            Fate::NoSuchTool(tools) => {
                let meant = closest(name, tools.iter().map(String::as_str));
                let advice = meant.map(|tool| format!(" The nearest is `{tool}`."));
                terms.push(format!("There is no tool `{name}`.{}", advice.unwrap_or_default()));
            }
            Fate::NotAnObject => terms.push("A call's arguments are one JSON object.".to_owned()),
            Fate::Lacks(key) => {
                terms.extend(is_name(key).then(|| format!("`{name}` needs the argument `{key}`.")));
                terms.extend(usage(name, runs));
            }
            Fate::Failed => {
                terms.extend(usage(name, runs));
                terms.extend(warning(call, failed, runs));
            }
        }
    }
    terms.into_iter().map(|term| json!(term).to_string()).collect()
}

fn usage(tool: &str, runs: &Runs) -> Option<String> {
    let show = |(key, kind): (&str, Option<&str>)| format!("{key}: {}", kind.unwrap_or("any"));
    let keys: Vec<_> = runs.signature(tool).into_iter().map(show).collect();
    (!keys.is_empty()).then(|| format!("`{tool}` has worked with ({}).", keys.join(", ")))
}

/// An error that only one task met may be about that task.
fn warning(call: &Call, run: &Run, runs: &Runs) -> Option<String> {
    let error = general_error(call);
    let others = runs.all().filter(|other| other.task.unit != run.task.unit);
    let recurs = others.flat_map(|other| &other.calls).any(|other| {
        other.name == call.name && other.fate == Fate::Failed && general_error(other) == error
    });
    (recurs && (1..=LONGEST_ERROR_BYTES).contains(&error.len()))
        .then(|| format!("`{}` has failed with {}: avoid that.", call.name, json!(error)))
}

/// Its first line of substance, with `*` for the call's own values.
fn general_error(call: &Call) -> String {
    let mut lines = call.result.lines().filter(|line| !line.starts_with("exit status "));
    let line = lines.next().unwrap_or_default().trim_start_matches("Error: ").to_owned();
    call.args.values().fold(line, |line, value| match value {
        Value::String(text) if text.len() >= SHORTEST_MASKED_BYTES => {
            line.replace(text.as_str(), "*")
        }
        value => {
            let own = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let mask = |word: &str| match word.trim_matches(|c: char| !c.is_alphanumeric()) {
                bare if bare == own && !own.is_empty() => word.replace(bare, "*"),
                _ => word.to_owned(),
            };
            line.split(' ').map(mask).collect::<Vec<_>>().join(" ")
        }
    })
}

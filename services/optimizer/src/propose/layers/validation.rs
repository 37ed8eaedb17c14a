//! Action validation: a rule for each fault that can be seen in a call before it runs.

use evolve_domain::text::words;
use serde_json::json;

use super::runs::{Call, Fate, Run, Runs, is_name, type_of};

/// So many calls that worked must have had an argument, for it to be required.
const LEAST_PROOF: usize = 2;

pub fn entries(failed: &Run, runs: &Runs) -> Vec<String> {
    let mut rules = Vec::new();
    for call in &failed.calls {
        match &call.fate {
            Fate::NoSuchTool(tools) => rules.extend(alias(&call.name, tools)),
            Fate::Lacks(_) | Fate::Failed => rules.extend(argument_rules(call, failed, runs)),
            _ => {}
        }
    }
    rules
}

/// Only another spelling of one tool's name is mended. A name that is merely close may mean
/// another act, as `get_order` and `set_order` do.
fn alias(name: &str, tools: &[String]) -> Option<String> {
    let spelling = parts(name.rsplit('.').next()?).concat();
    let tool = only(tools.iter().filter(|tool| parts(tool).concat() == spelling))?;
    Some(format!("{{ tool: {}, alias: {} }}", json!(tool), json!(name)))
}

fn argument_rules(call: &Call, run: &Run, runs: &Runs) -> Vec<String> {
    let mut wanted = runs.signature(&call.name);
    if let Fate::Lacks(key) = &call.fate
        && wanted.iter().all(|&(known, _)| known != key.as_str())
    {
        wanted.push((key.as_str(), None));
    }
    let mut rules = Vec::new();
    for (key, kind) in wanted {
        let from = misnomer(key, call, run, runs);
        let given = call.args.get(from.unwrap_or(key));
        let is_mistyped = given.and_then(type_of).is_some_and(|given| Some(given) != kind);
        // What the tool's schema requires is refused without a rule.
        let is_required = call.fate == Fate::Failed && runs.worked(&call.name).len() >= LEAST_PROOF;
        let terms = [
            from.map(|from| format!("from: {}", json!(from))),
            kind.filter(|_| is_mistyped).map(|kind| format!("type: {}", json!(kind))),
            (given.is_none() && is_required).then(|| "required: true".to_owned()),
        ];
        let terms = terms.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if !terms.is_empty() {
            rules.push(format!("{{ tool: {}, key: {}, {terms} }}", json!(call.name), json!(key)));
        }
    }
    rules
}

/// The argument that the call has in place of `key`: one that has never worked, and that is named
/// alike or whose value then worked under `key`.
fn misnomer<'a>(key: &str, call: &'a Call, run: &Run, runs: &Runs) -> Option<&'a str> {
    let worked = runs.worked(&call.name);
    let is_stray =
        |name: &str| is_name(name) && worked.iter().all(|it| !it.args.contains_key(name));
    let holds = |long: &str, short: &str| parts(short).iter().all(|it| parts(long).contains(it));
    let meant = call.args.iter().filter(|&(name, value)| {
        let mends = |other: &Call| {
            other.name == call.name
                && other.fate == Fate::Worked
                && other.args.get(key) == Some(value)
        };
        is_stray(name) && (holds(name, key) || holds(key, name) || run.calls.iter().any(mends))
    });
    only(meant).map(|(name, _)| name.as_str()).filter(|_| !call.args.contains_key(key))
}

/// The words of a name, whether in snake case or camel case.
fn parts(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for c in name.chars() {
        spaced.extend((after_lower && c.is_uppercase()).then_some(' ').into_iter().chain([c]));
        after_lower = c.is_lowercase();
    }
    words(&spaced)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

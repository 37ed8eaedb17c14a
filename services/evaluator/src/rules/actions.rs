//! Scores the share of the expected tool calls that the agent made.

use evolve_domain::Problem;
use evolve_domain::score::{Check, Score, share_passed};
use evolve_domain::settings::{CallOrder, ScorerSettings};
use evolve_domain::task::Task;
use evolve_domain::trajectory::Trajectory;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{json, unusable};

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Name(String),
    Call(Wanted),
}

/// Arguments that it does not name may have any value.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

pub fn score(
    task: &Task,
    trajectory: &Trajectory,
    scorer: &ScorerSettings,
) -> Result<Score, Problem> {
    let wanted = read(task.answer().unwrap_or_default().trim())?;
    if wanted.is_empty() && !trajectory.ending.gave_an_answer() {
        return Ok(Score::fail(trajectory.ending.describe()));
    }
    let made: Vec<(&str, Value)> = trajectory
        .tool_calls()
        .map(|(name, arguments)| (name, serde_json::from_str(arguments).unwrap_or_default()))
        .collect();
    let is_forbidden = |name: &str| {
        scorer.forbid.iter().any(|tool| tool == name) && wanted.iter().all(|call| call.name != name)
    };
    if let Some((name, _)) = made.iter().find(|(name, _)| is_forbidden(name)) {
        return Ok(Score::fail(format!("the agent called `{name}`, which is forbidden here")));
    }

    let fits = |wanted_at: usize, made_at: usize| {
        let (wanted, (name, arguments)) = (&wanted[wanted_at], &made[made_at]);
        let is_given = |(key, value)| {
            arguments.get(key).is_some_and(|given| json::same(value, given, scorer.ignore_case))
        };
        wanted.name == *name && wanted.arguments.iter().all(is_given)
    };
    let order = scorer.order.unwrap_or_default();
    let found = match order {
        CallOrder::AnyOrder => in_any_order(wanted.len(), made.len(), &fits),
        CallOrder::InOrder | CallOrder::Exact => in_order(wanted.len(), made.len(), &fits),
    };
    let mut checks: Vec<_> = wanted
        .iter()
        .zip(&found)
        .map(|(call, &passed)| Check { name: call.describe(), passed })
        .collect();
    // An empty list can only mean that no tool is to be called.
    if order == CallOrder::Exact || wanted.is_empty() {
        let passed = made.len() == found.iter().filter(|&&found| found).count();
        checks.push(Check { name: "no other call".to_owned(), passed });
    }
    let missed: Vec<_> =
        checks.iter().filter(|check| !check.passed).map(|check| check.name.as_str()).collect();
    let feedback = (!missed.is_empty())
        .then(|| format!("expected, and not done in its place: {}", missed.join(", ")));
    Ok(Score { value: share_passed(&checks), feedback, checks, ..Score::default() })
}

fn read(expected: &str) -> Result<Vec<Wanted>, Problem> {
    let is_a_name = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    let names = || expected.split([',', ';']).map(str::trim);
    let written = match names().all(is_a_name) {
        true => Ok(names().map(|name| Written::Name(name.to_owned())).collect()),
        false => serde_json::from_str(expected)
            .or_else(|_| serde_json::from_str(expected).map(|one| vec![one])),
    };
    let remedy = r#"write it as ["search", {"name": "refund", "arguments": {"order": 7}}]"#;
    let written: Vec<Written> =
        written.map_err(|_| unusable(expected, "is not a list of tool calls", remedy))?;
    let wanted = written.into_iter().map(|call| match call {
        Written::Name(name) => Wanted { name, arguments: Map::new() },
        Written::Call(call) => call,
    });
    Ok(wanted.collect())
}

impl Wanted {
    fn describe(&self) -> String {
        match self.arguments.is_empty() {
            true => self.name.clone(),
            false => format!("{}({})", self.name, Value::from(self.arguments.clone())),
        }
    }
}

type Fits<'a> = &'a dyn Fn(usize, usize) -> bool;

/// Which of the wanted calls are in a longest common subsequence.
fn in_order(wanted: usize, made: usize, fits: Fits) -> Vec<bool> {
    let mut longest = vec![vec![0; made + 1]; wanted + 1];
    for (w, m) in (0..wanted).rev().flat_map(|w| (0..made).rev().map(move |m| (w, m))) {
        longest[w][m] = if fits(w, m) {
            longest[w + 1][m + 1] + 1
        } else {
            longest[w + 1][m].max(longest[w][m + 1])
        };
    }
    let (mut found, mut w, mut m) = (vec![false; wanted], 0, 0);
    while w < wanted && m < made {
        found[w] = fits(w, m);
        (w, m) = match found[w] {
            true => (w + 1, m + 1),
            false if longest[w + 1][m] > longest[w][m + 1] => (w + 1, m),
            false => (w, m + 1),
        };
    }
    found
}

/// Which of them a largest matching covers. A loose call must not take the only fit of a strict one.
fn in_any_order(wanted: usize, made: usize, fits: Fits) -> Vec<bool> {
    fn seat(w: usize, holders: &mut [Option<usize>], asked: &mut [bool], fits: Fits) -> bool {
        for m in 0..holders.len() {
            if !asked[m] && fits(w, m) {
                asked[m] = true;
                if holders[m].is_none_or(|holder| seat(holder, holders, asked, fits)) {
                    holders[m] = Some(w);
                    return true;
                }
            }
        }
        false
    }
    let mut holders = vec![None; made];
    (0..wanted).map(|w| seat(w, &mut holders, &mut vec![false; made], fits)).collect()
}

#[cfg(test)]
mod tests {
    use evolve_domain::settings::parse_toml;
    use evolve_domain::task::{Input, Part};

    use super::*;

    #[test]
    fn calls_are_matched_by_name_arguments_and_order() {
        let refund = r#"["refund", {"name": "refund", "arguments": {"order": 7}}]"#;
        for (keys, expected, calls, wanted_score) in [
            ("", "find, refund", "find{} chat{} refund{}", 1.0),
            ("", "find, refund", "refund{} find{}", 0.5),
            ("", "a, b, c, d", "b{} c{} d{} a{}", 0.75),
            ("order = 'any_order'", "find, refund", "refund{} find{}", 1.0),
            ("order = 'any_order'", refund, r#"refund{"order":7.0,"x":1} refund{"order":8}"#, 1.0),
            ("", refund, r#"refund{} refund{"order":"#, 0.5),
            ("order = 'exact'", "find", "find{} find{}", 0.5),
            ("forbid = ['refund']", "find", "find{} refund{}", 0.0),
            ("forbid = ['refund']", "refund", "refund{}", 1.0),
            ("", "[]", "", 1.0),
            ("", "[]", "find{}", 0.0),
        ] {
            let task =
                Task::new(String::new(), Input::from_text("q"), Some(expected.into()), Map::new());
            let mut trajectory = crate::answering(&task, "");
            let call = |call: &str| {
                let (name, arguments) = call.split_at(call.find('{').unwrap());
                Part::ToolCall { id: String::new(), name: name.into(), arguments: arguments.into() }
            };
            trajectory.steps[1].message.parts = calls.split_whitespace().map(call).collect();
            let score = score(&task, &trajectory, &parse_toml("scorer", keys).unwrap()).unwrap();
            assert_eq!(score.value.get(), wanted_score, "{calls} for {expected} with {keys}");
        }
        let task = Task::new(String::new(), Input::from_text("q"), Some("[]".into()), Map::new());
        let crash = Trajectory::new(
            Vec::new(),
            String::new(),
            evolve_domain::trajectory::Ending::Crashed,
            None,
        );
        assert_eq!(score(&task, &crash, &ScorerSettings::default()).unwrap().value.get(), 0.0);
        assert!(read(r#"[{"tool": "find"}]"#).is_err());
    }
}

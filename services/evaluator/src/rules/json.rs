//! Scores the share of the expected fields that the answer has right. A list is one field.

use evolve_domain::Problem;
use evolve_domain::score::{Check, Score, share_passed};
use evolve_domain::text::find_json;
use serde_json::{Map, Value};

use super::unusable;

pub fn score(expected: &str, output: &str, ignore_case: bool) -> Result<Score, Problem> {
    let wanted: Value = serde_json::from_str(expected)
        .map_err(|error| unusable(expected, &format!("is not JSON: {error}"), "correct it"))?;
    let given = match wanted {
        Value::Object(_) => find_json::<Map<_, _>>(output).map(|(found, _)| found.into()).ok(),
        Value::Array(_) => find_json::<Vec<Value>>(output).map(|(found, _)| found.into()).ok(),
        _ => serde_json::from_str(output).ok(),
    };
    let Some(given) = given else {
        return Ok(Score::fail("the answer holds no JSON of the expected kind"));
    };

    let mut checks = Vec::new();
    compare(&wanted, Some(&given), "", ignore_case, &mut checks);
    let wrong: Vec<_> =
        checks.iter().filter(|check| !check.passed).map(|check| check.name.as_str()).collect();

    Ok(Score {
        value: share_passed(&checks),
        feedback: (!wrong.is_empty()).then(|| format!("wrong or missing: {}", wrong.join(", "))),
        checks,
        ..Score::default()
    })
}

fn compare(
    wanted: &Value,
    given: Option<&Value>,
    path: &str,
    ignore_case: bool,
    checks: &mut Vec<Check>,
) {
    match wanted {
        Value::Object(fields) if !fields.is_empty() => {
            for (key, wanted) in fields {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(wanted, given.and_then(|given| given.get(key)), &path, ignore_case, checks);
            }
        }
        _ => checks.push(Check {
            name: if path.is_empty() { "the whole value" } else { path }.to_owned(),
            passed: given.is_some_and(|given| same(wanted, given, ignore_case)),
        }),
    }
}

pub fn same(a: &Value, b: &Value, ignore_case: bool) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::String(a), Value::String(b)) if ignore_case => a.to_lowercase() == b.to_lowercase(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b, ignore_case))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b, ignore_case)))
        }
        _ => a == b,
    }
}

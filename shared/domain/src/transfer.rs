//! One comparison of two harnesses on several models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::problem::closest;
use crate::run::TestResult;
use crate::settings::{AGENT, Settings};
use crate::verdict::Verdict;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelResult {
    /// Its name under `[models]`.
    pub model: String,
    #[serde(flatten)]
    pub result: TestResult,
}

/// `improved` needs it on every model, so asking of more models cannot make that likelier by chance.
pub fn verdict(rows: &[ModelResult]) -> Verdict {
    let is_among = |verdict| rows.iter().any(|row| row.result.conclusion.verdict == verdict);
    let weakest =
        [Verdict::NotImproved, Verdict::Inconclusive].into_iter().find(|&it| is_among(it));
    weakest.unwrap_or(Verdict::Improved)
}

/// For each of `models`, the settings as they would be with it as `[models.agent]`. They tell its
/// price and whether it can vary.
pub fn settings_on(settings: &Settings, models: &[String]) -> Result<Vec<Settings>, Problem> {
    if models.is_empty() {
        return Err(Problem::new("no model is named", "name those under [models] to compare on"));
    }
    let on = |(at, name): (usize, &String)| match models[..at].contains(name) {
        true => Err(Problem::new(format!("the model `{name}` is named twice"), "name it once")),
        false => stand_in(settings, name),
    };
    models.iter().enumerate().map(on).collect()
}

fn stand_in(settings: &Settings, name: &str) -> Result<Settings, Problem> {
    let Some(model) = settings.models.get(name) else {
        let known: Vec<_> = settings.models.keys().map(String::as_str).collect();
        let hint = match closest(name, known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("add that table, or choose from `{}`", known.join("`, `")),
        };
        return Err(Problem::new(format!("there is no [models.{name}]"), hint));
    };
    let mut on = settings.clone();
    on.models.insert(AGENT.to_owned(), model.clone());
    on.check().map_err(|problem| problem.at(format!("with [models.{name}] as [models.agent]")))?;
    if on.gauge() != settings.gauge() {
        return Err(Problem::new(
            format!(
                "`aim` is \"cost\", and of [models.{name}] and [models.agent] only one is priced"
            ),
            "give both prices, or neither to count tokens",
        ));
    }
    Ok(on)
}

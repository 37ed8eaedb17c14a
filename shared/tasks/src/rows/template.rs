//! An input made from several fields by a template.

use std::collections::{BTreeMap, BTreeSet};

use evolve_domain::Problem;
use evolve_domain::problem::closest;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use crate::field::{self, Fields};
use crate::limits;
use crate::wording::{IN_SETTINGS, listed, quoted};

const NAME: &str = "template";
/// Reaches fields whose names a template cannot spell: `row["price ($)"]`.
const WHOLE_ROW: &str = "row";

pub struct Template<'a> {
    environment: Environment<'a>,
    variables: BTreeSet<String>,
}

impl<'a> Template<'a> {
    pub fn new(source: &'a str) -> Result<Self, Problem> {
        let invalid = |error| misuse(&format!("is invalid: {error}"));
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.add_template(NAME, source).map_err(invalid)?;
        let used = environment.get_template(NAME).map_err(invalid)?.undeclared_variables(false);
        Ok(Self { environment, variables: used.into_iter().collect() })
    }

    /// For tasks that have no files or images to tell them apart.
    pub fn check_it_varies(&self) -> Result<(), Problem> {
        match self.variables.is_empty() {
            true => Err(misuse("uses no field, so all inputs would be alike")),
            false => Ok(()),
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    pub fn render(&self, fields: &Fields) -> Result<String, Problem> {
        let context: BTreeMap<_, _> =
            self.variables().filter_map(|name| Some((name, value_of(fields, name)?))).collect();
        let all_blank = !self.variables.is_empty()
            && context
                .values()
                .all(|value| value.as_str().is_some_and(|text| text.trim().is_empty()));
        let text = self
            .environment
            .get_template(NAME)
            .and_then(|template| template.render(Value::from(context)))
            .map_err(|error| self.explain(&error, fields))?;
        limits::TASK_BYTES.check(text.len())?;
        if all_blank || text.trim().is_empty() {
            return Err(Problem::new(
                "the task has no input: what `template` uses is empty",
                format!("fill in {}, or remove the row", listed(self.variables())),
            ));
        }
        Ok(text)
    }

    fn explain(&self, error: &minijinja::Error, fields: &Fields) -> Problem {
        let is_global = |name: &str| self.environment.globals().any(|(global, _)| global == name);
        let missing =
            self.variables().find(|name| value_of(fields, name).is_none() && !is_global(name));
        let meant = missing.and_then(|name| closest(name, fields.keys().map(String::as_str)));
        let complaint = match missing {
            Some(name) if error.kind() == minijinja::ErrorKind::UndefinedError => {
                format!("`template` uses {}, which this row lacks", quoted(name))
            }
            _ => format!("`template` failed: {error}"),
        };
        let hint = match meant {
            Some(name) => format!("did you mean {}?", quoted(name)),
            None => format!(
                "correct the row, or `template` {IN_SETTINGS}; \
                 `{{{{ name | default(\"\") }}}}` allows a missing field"
            ),
        };
        Problem::new(format!("{complaint}\nthe row has {}", listed(fields.keys())), hint)
    }
}

fn misuse(complaint: &str) -> Problem {
    Problem::new(
        format!("`template` {complaint}"),
        format!("write fields like `{{{{ question }}}}` in `template` {IN_SETTINGS}"),
    )
}

fn value_of(fields: &Fields, name: &str) -> Option<Value> {
    match field::find(fields, name) {
        // Like an empty cell; it would otherwise print as a word.
        Some(serde_json::Value::Null) => Some("".into()),
        Some(value) => Some(Serde(value).into()),
        None => (name == WHOLE_ROW).then(|| Serde(fields).into()),
    }
}

//! What passes through the pipes. `prelude.js` is the other end.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The source of each file that can be imported, by its path. It is the first line.
pub type Modules = BTreeMap<String, String>;

#[derive(Debug, Serialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order<'a> {
    /// Evaluates a module, and returns its [`Exports`].
    Load { module: &'a str },
    /// Adds the fields of this object to `agent`.
    Tell { facts: Value },
    /// Calls an exported function with `arguments`, and then `agent`.
    Call { module: &'a str, export: &'a str, arguments: Vec<Value> },
    /// Fulfils what the innermost call asked for.
    Resolve { value: Value },
    /// Makes it throw instead.
    Reject { error: String },
}

#[derive(Debug, Deserialize)]
pub struct Report {
    /// What went to `console` since the last report.
    pub printed: String,
    pub event: Event,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Returned(Value),
    /// The error, with its file and line.
    Threw(String),
    /// A method of `agent` was called: `{"method": NAME}`, with its arguments by name.
    Asked(Value),
}

#[derive(Debug, Deserialize)]
pub struct Exports {
    pub functions: Vec<String>,
    #[serde(default)]
    pub description: Value,
    #[serde(default)]
    pub parameters: Value,
}

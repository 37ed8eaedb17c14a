//! A program of the user's, with what it is granted.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub argv: Vec<String>,
    /// The environment variables that it gets, beyond the few that any program needs.
    pub env: Vec<String>,
    pub timeout: Duration,
    /// `None` for code that the user trusts. That runs with their own home and access.
    pub confinement: Option<Confinement>,
}

/// What untrusted code may do, beyond using its folder and its interpreter.
#[derive(Clone, Debug, PartialEq)]
pub struct Confinement {
    /// More that it may read.
    pub read: Vec<PathBuf>,
    pub network: Network,
    /// If not, it still gets a clean home and environment, and the limits on time and output.
    pub enforced: bool,
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |word: &String| match PathBuf::from(word) {
            path if path.is_absolute() => {
                path.file_name().unwrap_or_default().display().to_string()
            }
            _ => word.clone(),
        };
        let words: Vec<_> = self.argv.iter().map(name).collect();
        f.write_str(&crate::text::shorten(&words.join(" "), 120))
    }
}

/// The hosts that a command declares it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`true`, `false` or a list of hosts")]
#[schemars(inline)]
pub enum Network {
    Any(bool),
    Hosts(Vec<String>),
}

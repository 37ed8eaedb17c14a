//! A program of the user's, with what it is granted.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub argv: Vec<String>,
    /// The environment variables that it gets, beyond the few that any program needs.
    pub env: Vec<String>,
    pub timeout: Duration,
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "`true`, `false` or a list of hosts")]
pub enum Network {
    Any(bool),
    Hosts(Vec<String>),
}

//! agent.toml.

use std::collections::BTreeMap;

use regex::Regex;
use serde::Deserialize;

use crate::Problem;

const MOST_VOTES: u32 = 9;
const MOST_EXAMPLES_SHOWN: usize = 32;
/// A memory is about this long itself.
const LEAST_FOLD_BYTES: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// The answer is one of these.
    pub choices: Vec<String>,
    /// The answer is this pattern's last match in the reply, or that match's first group.
    pub extract: Option<String>,
    /// The answer is the first JSON value in the reply.
    pub json: bool,
    /// The answer is the commonest of this many.
    pub votes: u32,
    /// How many of the nearest examples the model is shown.
    pub examples: usize,
    /// Whether the model gets the shell tool.
    pub shell: bool,
    /// How many replies the model has to reach its answer.
    pub max_turns: u32,
    /// Whether the model must find a tool before it gets it.
    pub tool_search: bool,
    /// Earlier turns are folded into a memory once the turns hold more than this.
    pub fold_bytes: Option<usize>,
    /// Whether a skill's text comes with the images that it embeds.
    pub skill_images: bool,
    pub tools: BTreeMap<String, ToolRule>,
}

/// How a tool from any source is shown to the model.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolRule {
    pub description: Option<String>,
    /// Scripts can still call it.
    pub hidden: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            choices: Vec::new(),
            extract: None,
            json: false,
            votes: 1,
            examples: 4,
            shell: false,
            max_turns: 30,
            tool_search: false,
            fold_bytes: None,
            skill_images: true,
            tools: BTreeMap::new(),
        }
    }
}

impl Rules {
    pub(super) fn check(&self, runs_code: bool) -> Result<Option<Regex>, Problem> {
        if !(1..=MOST_VOTES).contains(&self.votes) {
            let hint = format!("set it from 1 to {MOST_VOTES}");
            return Err(Problem::new(format!("`votes` is {}", self.votes), hint));
        }
        if self.votes > 1 && runs_code {
            let message = "`votes` would repeat whatever the tools and scripts do";
            return Err(Problem::new(message, "remove it, and vote in agent.js if need be"));
        }
        if self.max_turns == 0 {
            return Err(Problem::new("`max_turns` is 0", "set it to 1 or more"));
        }
        if let Some(bytes) = self.fold_bytes.filter(|&bytes| bytes < LEAST_FOLD_BYTES) {
            let hint = format!("set it to {LEAST_FOLD_BYTES} or more, or leave it out");
            return Err(Problem::new(format!("`fold_bytes` is {bytes}"), hint));
        }
        if self.examples > MOST_EXAMPLES_SHOWN {
            let hint = format!("set it from 0 to {MOST_EXAMPLES_SHOWN}");
            return Err(Problem::new(format!("`examples` is {}", self.examples), hint));
        }
        if self.choices.iter().any(|choice| choice.trim().is_empty()) {
            return Err(Problem::new("one of the `choices` is empty", "remove it"));
        }
        self.extract.as_deref().map(Regex::new).transpose().map_err(|error| {
            Problem::new(format!("`extract` is not a pattern: {error}"), "correct the pattern")
        })
    }
}

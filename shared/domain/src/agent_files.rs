//! The files of the built-in agent, read from a harness.

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::harness::Harness;
use crate::id::UnitId;
use crate::problem::closest;
use crate::settings::parse_toml;
use crate::task::Task;

/// The system message.
pub const INSTRUCTIONS: &str = "AGENTS.md";
/// [`Rules`] for the answer and the example memory.
pub const RULES: &str = "agent.toml";
/// The example memory: one [`Example`] a line.
pub const EXAMPLES: &str = "examples.jsonl";

/// The agent reads no others.
pub const ALL: [&str; 3] = [INSTRUCTIONS, RULES, EXAMPLES];

const MOST_VOTES: u32 = 9;
const MOST_EXAMPLES_SHOWN: usize = 32;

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
}

impl Default for Rules {
    fn default() -> Self {
        Self { choices: Vec::new(), extract: None, json: false, votes: 1, examples: 4 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub input: String,
    pub output: String,
    /// Set for a task of a group, so that no task of that group retrieves it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<UnitId>,
}

impl Example {
    /// A task with its answer, if it has one.
    pub fn of(task: &Task) -> Option<Self> {
        let unit = (task.unit.0 != task.input.id().0).then_some(task.unit);
        Some(Self { input: task.input.text(), output: task.answer()?.into_owned(), unit })
    }
}

#[derive(Clone, Debug)]
pub struct AgentFiles {
    pub instructions: String,
    pub rules: Rules,
    pub extract: Option<Regex>,
    pub examples: Vec<Example>,
}

impl AgentFiles {
    /// Whether a rollout runs any code, and so may need the project's other files.
    pub fn runs_code(&self) -> bool {
        false
    }

    /// A problem's message starts with the name of the file.
    pub fn read(harness: &Harness) -> Result<Self, Problem> {
        let instructions = text_of(harness, INSTRUCTIONS)?.ok_or_else(|| {
            let hint = match closest(INSTRUCTIONS, harness.files().keys().map(|path| path.as_str()))
            {
                Some(other) => format!("rename {other}, if it holds the agent's instructions"),
                None => format!("put the agent's instructions in a file named {INSTRUCTIONS}"),
            };
            Problem::new(format!("{INSTRUCTIONS} is missing"), hint)
        })?;
        let rules: Rules = parse_toml(RULES, text_of(harness, RULES)?.unwrap_or_default())?;
        let extract = rules.check().map_err(|problem| problem.at(RULES))?;
        let examples = read_examples(text_of(harness, EXAMPLES)?.unwrap_or_default())?;
        Ok(Self { instructions: instructions.to_owned(), rules, extract, examples })
    }
}

impl Rules {
    fn check(&self) -> Result<Option<Regex>, Problem> {
        if !(1..=MOST_VOTES).contains(&self.votes) {
            let hint = format!("set it from 1 to {MOST_VOTES}");
            return Err(Problem::new(format!("`votes` is {}", self.votes), hint));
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

fn text_of<'a>(harness: &'a Harness, path: &str) -> Result<Option<&'a str>, Problem> {
    let Some(file) = harness.files().get(path) else { return Ok(None) };
    let text = file.text().map(|text| text.trim_start_matches('\u{feff}'));
    text.map(Some)
        .ok_or_else(|| Problem::new(format!("{path} is not UTF-8 text"), "save it as UTF-8"))
}

fn read_examples(text: &str) -> Result<Vec<Example>, Problem> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let examples = lines.map(|(line, number)| {
        serde_json::from_str(line).map_err(|error| {
            let hint = r#"write each line as {"input": "…", "output": "…"}"#;
            Problem::new(format!("{EXAMPLES} line {number}: {error}"), hint)
        })
    });
    examples.collect()
}

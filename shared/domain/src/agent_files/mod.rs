//! The files of the built-in agent, read from a harness.

mod mcp;
mod rules;
mod skill;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub use self::mcp::{McpServer, Transport};
pub use self::rules::{Rules, ToolRule};
pub use self::skill::{FrontMatter, Skill, skill_folder};
use crate::Problem;
use crate::harness::Harness;
use crate::id::UnitId;
use crate::problem::closest;
use crate::settings::parse_toml;
use crate::task::Task;

/// The system message.
pub const INSTRUCTIONS: &str = "AGENTS.md";
/// [`Rules`] for the answer, the example memory and the tools.
pub const RULES: &str = "agent.toml";
/// The example memory: one [`Example`] a line.
pub const EXAMPLES: &str = "examples.jsonl";
/// A [`Skill`], in any folder.
pub const SKILL: &str = "SKILL.md";
/// A list of [`McpServer`]s.
pub const SERVERS: &str = ".mcp.json";
/// Functions that the standard loop calls.
pub const HOOKS: &str = "hooks.js";
/// More files of hooks. They run in the order of their names, and before [`HOOKS`].
pub const LAYERS: &str = "layers/";
/// Control code, in place of the standard loop.
pub const CONTROL: &str = "agent.js";

/// Whether the agent reads this file unasked.
pub fn is_read(path: &str) -> bool {
    [INSTRUCTIONS, RULES, EXAMPLES, SERVERS].contains(&path)
        || is_entry_point(path)
        || skill_folder(path).is_some()
}

/// NAME, if the path is `tools/NAME.js`.
pub fn tool_name(path: &str) -> Option<&str> {
    script_in("tools/", path)
}

/// Whether the path is `hooks.js` or `layers/NAME.js`.
pub fn holds_hooks(path: &str) -> bool {
    path == HOOKS || script_in(LAYERS, path).is_some()
}

fn script_in<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder)?.strip_suffix(".js").filter(|name| !name.contains('/'))
}

fn is_entry_point(path: &str) -> bool {
    path == CONTROL || holds_hooks(path) || tool_name(path).is_some()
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
        Some(Self {
            input: task.input.text(),
            output: task.answer()?.into_owned(),
            unit: task.group(),
        })
    }
}

#[derive(Clone, Debug)]
pub struct AgentFiles {
    pub instructions: Option<String>,
    pub rules: Rules,
    pub extract: Option<Regex>,
    pub examples: Vec<Example>,
    pub skills: Vec<Skill>,
    pub servers: Vec<McpServer>,
    /// The paths of the tools, the hooks and the control code.
    pub scripts: Vec<String>,
}

impl AgentFiles {
    /// Whether a rollout runs any code, and so may need the project's other files.
    pub fn runs_code(&self) -> bool {
        self.rules.shell || !self.servers.is_empty() || !self.scripts.is_empty()
    }

    /// A problem's message starts with the name of the file.
    pub fn read(harness: &Harness) -> Result<Self, Problem> {
        let paths = || harness.files().keys().map(|path| path.as_str());
        if !paths().any(|path| [INSTRUCTIONS, SKILL, CONTROL].contains(&path)) {
            let hint = match closest(INSTRUCTIONS, paths()) {
                Some(other) => format!("rename {other}, if it holds the agent's instructions"),
                None => format!("put the agent's instructions in a file named {INSTRUCTIONS}"),
            };
            return Err(Problem::new(format!("{INSTRUCTIONS} is missing"), hint));
        }
        // Under a near miss of its name, a file would never be read, and nothing would say so.
        let misnamed = |path: &str| match path.rsplit('/').next()? {
            name if name != SKILL && name.eq_ignore_ascii_case(SKILL) => Some(SKILL),
            _ => ["hook.js", "Hooks.js", "hooks.mjs"]
                .contains(&path)
                .then_some(HOOKS)
                .filter(|_| !paths().any(|path| path == HOOKS)),
        };
        if let Some((path, meant)) = paths().find_map(|path| Some((path, misnamed(path)?))) {
            return Err(Problem::new(
                format!("{path} would never be read"),
                format!("rename it to {meant}"),
            ));
        }
        let script = |path: &str| text_of(harness, path).map(|_| path.to_owned());
        let mut files = Self {
            instructions: text_of(harness, INSTRUCTIONS)?.map(str::to_owned),
            rules: parse_toml(RULES, text_of(harness, RULES)?.unwrap_or_default())?,
            extract: None,
            examples: read_examples(text_of(harness, EXAMPLES)?.unwrap_or_default())?,
            skills: skill::read_all(harness)?,
            servers: text_of(harness, SERVERS)?.map_or(Ok(Vec::new()), mcp::read)?,
            scripts: paths()
                .filter(|path| is_entry_point(path))
                .map(script)
                .collect::<Result<_, _>>()?,
        };
        files.extract =
            files.rules.check(files.runs_code()).map_err(|problem| problem.at(RULES))?;
        Ok(files)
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

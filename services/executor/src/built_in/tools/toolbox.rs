//! Which tools a rollout has, and how they are put to the model.

use evolve_domain::Problem;
use evolve_domain::agent_files::{AgentFiles, RULES};
use evolve_domain::harness::Files;
use evolve_domain::settings::ModelSettings;
use evolve_domain::tool_error::BadCall;
use evolve_model::Tool;
use serde_json::{Value, json};

use super::Arguments;
use super::search::search_tools;
use crate::built_in::mcp::Connection;

const SHELL: &str = "shell";
pub const LOAD_SKILL: &str = "load_skill";
pub const READ_TASK_FILE: &str = "read_task_file";
const OUR_OWN: [&str; 3] = [SHELL, LOAD_SKILL, READ_TASK_FILE];

/// Providers refuse a request past these.
pub(super) const MOST_TOOLS: usize = 128;
const LONGEST_NAME: usize = 64;

#[derive(Clone)]
pub enum Source {
    Shell,
    Skills,
    TaskFiles,
    Search,
    Fold,
    /// The module's path.
    Script(String),
    /// The server's position, and its own name for the tool.
    Server {
        server: usize,
        tool: String,
    },
}

pub(super) struct Entry {
    pub tool: Tool,
    pub source: Source,
    pub is_hidden: bool,
    /// The model gets it once it has found it.
    pub is_shelved: bool,
}

#[derive(Default)]
pub struct Toolbox(pub(super) Vec<Entry>);

impl Toolbox {
    /// `written` has each JavaScript tool with its path.
    pub fn gather(
        files: &AgentFiles,
        model: &ModelSettings,
        task_files: &Files,
        written: &[(String, Tool)],
        servers: &[Connection],
    ) -> Result<Self, Problem> {
        let mut toolbox = Self::default();
        if files.rules.shell {
            toolbox.add(shell(), Source::Shell);
        }
        // Other models get these texts in their opening messages.
        if model.can_call_tools() && !files.skills.is_empty() {
            toolbox.add(load_skill(), Source::Skills);
        }
        if model.can_call_tools() && !task_files.is_empty() {
            toolbox.add(read_task_file(), Source::TaskFiles);
        }
        if model.can_call_tools() && files.rules.tool_search {
            toolbox.add(search_tools(), Source::Search);
        }
        if model.can_call_tools() && files.rules.fold_bytes.is_some() {
            toolbox.add(fold_memory(), Source::Fold);
        }
        for (path, tool) in written {
            if toolbox.has(&tool.name) {
                let message = format!("{RULES} turns on a built-in tool `{}`", tool.name);
                return Err(Problem::new(message, "rename the file").at(path));
            }
            toolbox.add(tool.clone(), Source::Script(path.clone()));
        }
        for (server, connection) in servers.iter().enumerate() {
            for tool in &connection.tools {
                let name = toolbox.free_name(&connection.name, &tool.name);
                toolbox.add(
                    Tool { name, ..tool.clone() },
                    Source::Server { server, tool: tool.name.clone() },
                );
            }
        }
        toolbox.apply_rules(files)?;
        if model.can_call_tools() && files.rules.tool_search {
            toolbox.shelve()?;
        }
        toolbox.check_for(model).map(|()| toolbox)
    }

    pub fn offered(&self) -> impl Iterator<Item = &Tool> {
        self.0.iter().filter(|entry| !entry.is_hidden && !entry.is_shelved).map(|entry| &entry.tool)
    }

    /// The names of the scripts' and servers' tools that the model has or can find.
    pub fn of_the_harness(&self) -> impl Iterator<Item = &str> {
        let is_one = |entry: &&Entry| {
            !entry.is_hidden && matches!(entry.source, Source::Script(_) | Source::Server { .. })
        };
        self.0.iter().filter(is_one).map(|entry| entry.tool.name.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|entry| entry.tool.name == name)
    }

    /// Where a call goes. The error is worded for the caller.
    pub fn source(&self, name: &str, arguments: &Arguments) -> Result<Source, String> {
        let entry = self
            .0
            .iter()
            .find(|entry| entry.tool.name == name)
            .ok_or_else(|| self.unknown(name))?;
        let required = entry.tool.parameters["required"].as_array().into_iter().flatten();
        match required.filter_map(Value::as_str).find(|key| !arguments.contains_key(*key)) {
            Some(key) => Err(BadCall::Lacks(key).describe(name)),
            None => Ok(entry.source.clone()),
        }
    }

    pub fn unknown(&self, name: &str) -> String {
        if self.0.iter().any(|entry| entry.is_shelved && entry.tool.name == name) {
            return BadCall::NotYetFound.describe(name);
        }
        BadCall::NoSuchTool(self.offered().map(|tool| tool.name.as_str()).collect()).describe(name)
    }

    fn add(&mut self, tool: Tool, source: Source) {
        self.0.push(Entry { tool, source, is_hidden: false, is_shelved: false });
    }

    /// A server's tool keeps its own name, unless that is taken.
    fn free_name(&self, server: &str, tool: &str) -> String {
        let legal = |name: String| -> String {
            name.chars().map(|c| if is_legal(c) { c } else { '_' }).take(LONGEST_NAME).collect()
        };
        let is_free = |name: &String| !OUR_OWN.contains(&name.as_str()) && !self.has(name);
        let numbered = (2..).map(|number| format!("n{number}_{tool}"));
        let names = [tool.to_owned(), format!("{server}_{tool}")].into_iter().chain(numbered);
        names.map(legal).find(is_free).expect("the numbers do not end")
    }

    fn apply_rules(&mut self, files: &AgentFiles) -> Result<(), Problem> {
        for (name, rule) in &files.rules.tools {
            match self.0.iter_mut().find(|entry| entry.tool.name == *name) {
                Some(entry) => {
                    entry.is_hidden = rule.hidden;
                    if let Some(description) = &rule.description {
                        entry.tool.description.clone_from(description);
                    }
                }
                // Some are there only for some tasks.
                None if OUR_OWN.contains(&name.as_str()) => {}
                None => {
                    let hint = format!("correct or remove [tools.{name}]");
                    return Err(Problem::new(self.unknown(name), hint).at(RULES));
                }
            }
        }
        Ok(())
    }

    fn check_for(&self, model: &ModelSettings) -> Result<(), Problem> {
        let hide = format!("`hidden = true` under [tools.NAME] in {RULES}");
        match (self.offered().next(), self.offered().count()) {
            (Some(tool), _) if !model.can_call_tools() => Err(Problem::new(
                format!(
                    "the harness has the tool `{}`, and a `local` or `command` model cannot call tools",
                    tool.name
                ),
                format!("use a model at an endpoint, or leave the tool to scripts with {hide}"),
            )),
            (_, count) if count > MOST_TOOLS => Err(Problem::new(
                format!("the harness has {count} tools, and a model takes {MOST_TOOLS}"),
                format!("set `tool_search = true`, or hide some with {hide}"),
            )),
            _ => Ok(()),
        }
    }
}

/// Checks the name of a JavaScript tool.
pub fn check_name(name: &str) -> Result<(), Problem> {
    if OUR_OWN.contains(&name) {
        return Err(Problem::new(format!("`{name}` is a built-in tool"), "rename the file"));
    }
    if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_legal) {
        let hint = format!("name the file with up to {LONGEST_NAME} letters, digits, `_` and `-`");
        return Err(Problem::new(format!("a tool cannot be named {name:?}"), hint));
    }
    Ok(())
}

fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

pub(super) fn declare(name: &str, description: &str, required: &str, properties: Value) -> Tool {
    let parameters = json!({"type": "object", "properties": properties, "required": [required]});
    Tool { name: name.to_owned(), description: description.to_owned(), parameters }
}

fn shell() -> Tool {
    let description = "Runs a shell command in the working folder, and returns its output. Each call starts a new shell: files last, but variables and background jobs do not.";
    declare(SHELL, description, "command", json!({"command": {"type": "string"}}))
}

fn load_skill() -> Tool {
    let file = json!({"type": "string", "description": "A path in the skill's folder. Leave it out for the instructions."});
    let properties = json!({"name": {"type": "string"}, "file": file, "offset": offset()});
    declare(
        LOAD_SKILL,
        "Returns a skill's instructions, or another of its files.",
        "name",
        properties,
    )
}

fn read_task_file() -> Tool {
    let description = "Returns a text file or an image that came with the task, as it was given.";
    declare(
        READ_TASK_FILE,
        description,
        "path",
        json!({"path": {"type": "string"}, "offset": offset()}),
    )
}

fn fold_memory() -> Tool {
    let description = "Replaces your earlier turns by a short memory of them. Call it when they have grown long, or when you are stuck and want to start afresh.";
    let parameters = json!({"type": "object", "properties": {}});
    Tool { name: "fold_memory".to_owned(), description: description.to_owned(), parameters }
}

fn offset() -> Value {
    json!({"type": "integer", "description": "The byte to start at, in a long text."})
}

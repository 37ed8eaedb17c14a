//! The harness's JavaScript: loading it, and checking what it exports.

mod calls;
mod hooks;
mod messages;

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::agent_files::{HOOKS, holds_hooks, tool_name};
use evolve_domain::harness::Harness;
use evolve_domain::problem::closest;
use evolve_model::Tool;
use evolve_script::{Event, Exports, Lost, Modules, Order, Script};
use serde_json::{Value, json};
use tokio::time::timeout;

pub use self::hooks::{AfterAnswer, AfterTool, BeforeAction};
use super::kit::Unready;
use super::tools::check_name;
use crate::Rig;

pub struct Scripts {
    child: Script,
    tools: Vec<(String, Tool)>,
    /// Each file of hooks with those that it exports, in the order in which they run.
    hooks: Vec<(String, Vec<String>)>,
    /// How many calls are under way, one inside the other.
    depth: usize,
}

impl Scripts {
    /// One child evaluates all of `paths`.
    pub async fn load(paths: &[String], rig: &Rig, folder: &Path) -> Result<Self, Unready> {
        let command = rig.setup.agent.confine(Script::argv().map_err(Unready::Outage)?);
        let child = Script::start(&command, folder, &modules(&rig.harness))
            .await
            .map_err(Unready::Outage)?;
        let mut scripts = Self { child, tools: Vec::new(), hooks: Vec::new(), depth: 0 };
        for path in paths {
            let order = Order::Load { module: path };
            let loaded = match timeout(command.timeout, scripts.child.exchange(&order)).await {
                Ok(Ok(report)) => exports(report.event),
                Ok(Err(Lost::Crashed(how))) => Err(format!("it {how}")),
                Ok(Err(Lost::Outage(problem))) => return Err(Unready::Outage(problem)),
                Err(_) => {
                    Err(format!("it was still running after {} s", command.timeout.as_secs()))
                }
            };
            let broken = |why| Problem::new(format!("{path} does not load: {why}"), "correct it");
            let admit = |exports| scripts.admit(path, exports).map_err(|fault| fault.at(path));
            if let Err(fault) = loaded.map_err(broken).and_then(admit) {
                scripts.stop().await;
                return Err(Unready::Fault(fault));
            }
        }
        Ok(scripts)
    }

    /// Each with its path.
    pub fn tools(&self) -> &[(String, Tool)] {
        &self.tools
    }

    pub async fn stop(self) {
        self.child.stop().await;
    }

    fn admit(&mut self, path: &str, exports: Exports) -> Result<(), Problem> {
        if holds_hooks(path) {
            check_hooks(&exports.functions)?;
            self.hooks.push((path.to_owned(), exports.functions));
            // Last, hooks.js sees each call as it will be carried out, and so can guard it.
            self.hooks.sort_by_key(|(path, _)| path == HOOKS);
            return Ok(());
        }
        if !exports.functions.iter().any(|name| name == "default") {
            return Err(Problem::new(
                "it exports no default function",
                "add `export default function`, or if it is a library, move it to lib/",
            ));
        }
        if let Some(name) = tool_name(path) {
            self.tools.push((path.to_owned(), declare(name, exports)?));
        }
        Ok(())
    }
}

fn modules(harness: &Harness) -> Modules {
    let is_module = |path: &str| path.ends_with(".js") || path.ends_with(".mjs");
    let files = harness.files().iter().filter(|(path, _)| is_module(path.as_str()));
    files.filter_map(|(path, file)| Some((path.to_string(), file.text()?.to_owned()))).collect()
}

fn exports(event: Event) -> Result<Exports, String> {
    match event {
        Event::Returned(exports) => {
            serde_json::from_value(exports).map_err(|error| error.to_string())
        }
        Event::Threw(error) => Err(error),
        Event::Asked(_) => Err("it uses `agent` outside a function".to_owned()),
    }
}

/// A misspelt hook would never run, and its patch would be paid for all the same.
fn check_hooks(exported: &[String]) -> Result<(), Problem> {
    if exported.is_empty() {
        return Err(Problem::new(
            "it exports no hook",
            "write each as `export function afterStep(step) { … }`",
        ));
    }
    let Some(stray) = exported.iter().find(|name| !hooks::ALL.contains(&name.as_str())) else {
        return Ok(());
    };
    let hint = match closest(stray, hooks::ALL) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("export only functions named {}", hooks::ALL.join(", ")),
    };
    Err(Problem::new(format!("it exports `{stray}`, which is no hook"), hint))
}

fn declare(name: &str, Exports { description, parameters, .. }: Exports) -> Result<Tool, Problem> {
    check_name(name)?;
    let Value::String(description) = description else {
        return Err(Problem::new(
            "it exports no `description`",
            "add `export const description = \"…\"`",
        ));
    };
    let parameters = match parameters {
        Value::Null => json!({"type": "object", "properties": {}}),
        schema if schema["type"] == "object" => schema,
        _ => {
            let hint = "export a JSON Schema such as { type: \"object\", properties: { … } }";
            return Err(Problem::new("its `parameters` do not describe an object", hint));
        }
    };
    Ok(Tool { name: name.to_owned(), description, parameters })
}

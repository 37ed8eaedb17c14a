//! The user's own evaluation in place of the agent and the scorer.

mod harbor;
mod inspect;
mod promptfoo;
mod protocol;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::model::Mock;
use crate::support::project::{Process, Project};
use crate::support::world::{self, FIXER};

/// As few as a verdict allows: one for train, one for validation and five for the test. All are
/// about parcels, which takes one patch.
const TICKETS: [usize; 7] = [1, 5, 9, 13, 17, 21, 25];

/// A project in which the adapter for `tool` runs `target`.
fn adapted(agent: &Mock, python: &Path, tool: &str, target: &str) -> Project {
    let (project, name) = (world::project(agent, FIXER), format!("{tool}_runner.py"));
    let adapters = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../runners");
    project
        .write(&name, std::fs::read(adapters.join(&name)).unwrap())
        .set("runner", &format!("command = [{python:?}, '{name}', '{target}']\nconcurrency = 2"))
        .set("budget", "rollouts = 16\nproposals = 1");
    project
}

/// LiteLLM would fetch a price list as it is imported.
fn offline(python: &Path) -> Command {
    let mut command = Command::new(python);
    command.env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    command
}

/// Makes the project's tasks of what the adapter lists.
fn list(project: &Project, python: &Path, tool: &str, target: &str) {
    let mut command = offline(python);
    command.args([&format!("{tool}_runner.py"), "--list", target]).current_dir(project.path(""));
    let listed = Process::start(&mut command).wait().ok();
    let rows: Vec<_> = listed.split_inclusive('\n').collect();
    assert_eq!(rows.len(), TICKETS.len(), "{listed}");
    project
        .write("train.jsonl", rows[0])
        .write("validation.jsonl", rows[1])
        .write("test.jsonl", rows[2..].concat());
}

#[track_caller]
fn assert_improved(project: &Project, result: &Value) {
    assert_eq!(result["verdict"], "improved", "{result}");
    assert_eq!(result["test"]["gain"], 1.0);
    assert_eq!(project.read("harness/AGENTS.md"), world::INSTRUCTIONS);
}

/// The latest run's trajectories, as ATIF.
fn exported(project: &Project) -> Vec<Value> {
    project.run("export").ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

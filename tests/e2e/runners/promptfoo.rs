//! The promptfoo adapter, against a stand-in for promptfoo.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{TICKETS, adapted, assert_improved, exported, list};
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;
use crate::support::{assert_has, world};

const CONFIG: &str = "promptfooconfig.yaml";

fn job(agent: &Mock, prompt: &str) -> Project {
    let project = adapted(agent, "python3".as_ref(), "promptfoo", CONFIG);
    let tests = TICKETS.map(|ticket| {
        let check = json!({"type": "equals", "value": world::answer(ticket)});
        json!({"vars": {"ticket": world::question(ticket)}, "assert": [check]})
    });
    let program = "node_modules/.bin/promptfoo";
    project
        .write(CONFIG, json!({"prompts": [prompt], "tests": tests}).to_string())
        .write(program, include_str!("../fixtures/promptfoo.py"));
    set_permissions(project.path(program), Permissions::from_mode(0o755)).unwrap();
    list(&project, "python3".as_ref(), "promptfoo", CONFIG);
    project
}

#[test]
fn a_promptfoo_config_drives_a_run() {
    let agent = world::agent();
    let project = job(&agent, "{{ticket}}");
    assert_eq!(agent.calls(), 0, "listing is free");
    assert_improved(&project, &project.evolve());
    assert_has(&json!(exported(&project)).to_string(), "Expected another code");
}

#[test]
fn instructions_are_text_and_a_prompt_file_is_the_candidates() {
    let agent = world::agent();
    let project = job(&agent, "file://harness/prompt.txt");
    project
        .write("harness/prompt.txt", "Old {{ticket}}")
        .write("other/prompt.txt", "New {{ticket}}");
    project.write("other/AGENTS.md", "Keep {{ticket}}").run("eval other").ok();
    assert_eq!(agent.requests()[0].last(), "Keep {{ticket}}\n\nNew Ticket 5 is about parcels");
}

#[test]
fn promptfoos_errors_are_not_scored() {
    let agent = Mock::start(|_| Reply::error(400, "unsupported_parameter"));
    let project = job(&agent, "{{ticket}}");
    project.run("eval").fails_with(&["outage", "API error"]);
    project.write(CONFIG, "{").run("eval").fails_with(&["promptfoo failed"]);
}

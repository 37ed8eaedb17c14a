//! The real Inspect as a runner.

use serde_json::json;

use super::{TICKETS, adapted, assert_improved, exported, list};
use crate::support::model::{Mock, Reply};
use crate::support::{assert_has, python, world};

#[test]
#[ignore = "installs Inspect"]
fn inspect_drives_a_run() {
    let python = python::venv("inspect", &["inspect-ai==0.3.299", "openai"]).join("bin/python");
    let agent = world::agent();
    let project = adapted(&agent, &python, "inspect", "evals/tickets.py");
    // Some samples have no id, and the others have one that would match every id as a glob.
    let samples = TICKETS.map(|ticket| {
        let id = (ticket > 10).then(|| "*".repeat(ticket));
        let (input, expected) = (world::question(ticket), world::answer(ticket));
        format!("{}\n", json!({"id": id, "input": input, "expected": expected}))
    });
    project
        .write("evals/tickets.py", include_str!("../fixtures/inspect_task.py"))
        .write("evals/samples.jsonl", samples.concat());
    list(&project, &python, "inspect", "evals/tickets.py");

    let result = project.start("run --json").wait_however_long().json();
    assert_improved(&project, &result);
    assert_eq!(result["spent"]["rollouts"], agent.calls());
    let document = &exported(&project)[0];
    assert_has(&document["steps"][0].to_string(), "Resolve the ticket.");
    assert!(document["extra"]["score"]["metrics"]["includes"].is_number(), "{document}");

    let refusing = Mock::start(|_| Reply::error(400, "unsupported_parameter"));
    project.edit("evolve.toml", &agent.url, &refusing.url);
    project.run("eval").fails_with(&["unsupported_parameter"]);
}

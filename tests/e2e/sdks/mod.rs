//! Agents on the real Python SDKs, unchanged, through the gateway and in the sandbox. Each has
//! the model call a tool and then answer, once with streams and once without.
#![cfg(target_os = "linux")]

mod provider;

use serde_json::Value;

use self::provider::Provider;
use crate::support::project::Project;
use crate::support::{assert_has, python};

const SDKS: [&str; 4] =
    ["openai==3.77.0", "anthropic==2.25.0", "dspy==3.5.1", "openai-agents==0.30.0"];

#[track_caller]
fn check(agent: &str, paths: &[&str]) {
    let (python, provider) = (python::venv("sdks", &SDKS).join("bin/python"), Provider::start());
    let project = Project::empty();
    project
        .write("evolve.toml", "[tasks]\npath = 'tasks.csv'\ntest = 'none'\n")
        .write("tasks.csv", "input,expected\nAdd 2 and 3,five\n")
        .write("harness/agent.py", agent)
        .set("agent", &format!("command = [{python:?}, 'agent.py']"))
        .set("models.agent", &format!("base_url = '{}'\nname = 'mock'", provider.url))
        .set("models.agent", "usd_per_million_input = 1\nusd_per_million_output = 1");
    project.start("eval").wait_however_long().ok();

    let document: Value = project.run("export").json();
    assert_eq!(document["extra"]["output"], "five", "{document:#}");
    let wanted = paths.iter().flat_map(|path| {
        [false, false, true, true].map(|is_streamed| (path.to_string(), is_streamed))
    });
    let wanted: Vec<_> = wanted.collect();
    assert_eq!(*provider.seen.lock().unwrap(), wanted);
    assert_eq!(document["final_metrics"]["total_prompt_tokens"], 30 * wanted.len());
    for recorded in [r#""function_name":"add","arguments":{"a":2,"b":3}"#, "the sum is 5"] {
        assert_has(&document["steps"].to_string(), recorded);
    }
}

#[test]
#[ignore = "installs the SDKs"]
fn the_openai_sdk_works_unchanged() {
    check(include_str!("../fixtures/sdks/on_openai.py"), &["chat/completions", "responses"]);
}

#[test]
#[ignore = "installs the SDKs"]
fn the_anthropic_sdk_works_unchanged() {
    check(include_str!("../fixtures/sdks/on_anthropic.py"), &["messages"]);
}

#[test]
#[ignore = "installs the SDKs"]
fn dspy_works_unchanged() {
    check(include_str!("../fixtures/sdks/on_dspy.py"), &["responses", "messages"]);
}

#[test]
#[ignore = "installs the SDKs"]
fn the_openai_agents_sdk_works_unchanged() {
    check(include_str!("../fixtures/sdks/on_agents.py"), &["responses"]);
}

//! The presets. Each test fails if its preset loses a stage.

mod combining;
mod diagnosing;
mod proposing;
mod selecting;

use serde_json::Value;

use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;

/// The search ends after so many proposals.
fn under<'a>(project: &'a Project, policy: &str, proposals: u32) -> &'a Project {
    project
        .edit("evolve.toml", "'paper'", &format!("'{policy}'"))
        .set("budget", &format!("proposals = {proposals}"))
}

/// A word that the task lacks is not masked, so each topic is a cause of its own.
fn tells_topics_apart(said: String) -> Reply {
    match said.strip_prefix("I stumbled on ") {
        Some(topic) => Reply::text(format!("{said} ({topic}ish)")),
        None => Reply::text(said),
    }
}

/// The requests whose reply is to have this key.
fn asking_for(optimizer: &Mock, key: &str) -> Vec<Request> {
    optimizer.requests().into_iter().filter(|request| asks_for(request, key)).collect()
}

fn asks_for(request: &Request, key: &str) -> bool {
    request.body["messages"][0]["content"].as_str().unwrap().contains(&format!("\"{key}\":"))
}

fn findings(project: &Project) -> Value {
    project.run("show --json").json()["findings"].take()
}

fn summaries(project: &Project) -> Vec<String> {
    let summary = |attempt: &Value| attempt["candidate"]["summary"].as_str().unwrap().to_owned();
    findings(project)["attempts"].as_array().unwrap().iter().map(summary).collect()
}

#[track_caller]
fn assert_decided(project: &Project, is_accepted: bool, reason: &str) {
    let decisions = project.decisions();
    let is_it = |it: &(bool, String)| it.0 == is_accepted && it.1.contains(reason);
    assert!(decisions.iter().any(is_it), "no {reason:?} in {decisions:#?}");
}

//! The presets. Each test fails if its preset loses a stage.

mod diagnosing;
mod proposing;
mod selecting;

use serde_json::Value;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::world::{self, FIXER};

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

#[test]
fn a_method_that_lacks_something_or_clashes_is_refused_before_any_call() {
    let agent = world::agent();
    let refuses = |search: &str, wanted: &[&str]| {
        let project = world::project(&agent, FIXER);
        project.edit("evolve.toml", "policy = 'paper'", search).run("run").fails_with(wanted);
    };
    refuses("policy = 'ecdisis'", &["no policy `ecdisis`", "did you mean `ecdysis`?"]);
    refuses("stages = ['contrasts']", &["evolve.toml line", "did you mean `contrast`?"]);
    refuses("policy = 'ecdysis'", &["`debate` of the `ecdysis` policy needs an optimizer model"]);
    refuses("policy = 'mad-rsi'", &["needs a second model"]);
    refuses("policy = 'mad-rsi'\nmodels = ['big']", &["no [models.big]"]);
    refuses("policy = 'harnessevo'", &["two or more text files"]);
    refuses("policy = 'harness-s'\nexamples = false", &["`pool`", "examples = false"]);
    refuses("stages = ['archive']", &["`archive` needs a policy that goes by batches"]);
    refuses("stages = ['contrast', 'repeats']", &["`contrast` cannot combine with `repeats`"]);
    refuses(
        "policy = 'darwinx'\nstages = ['both-splits']",
        &["`screen-confirm` of the `darwinx` policy cannot combine with `both-splits`"],
    );
    refuses("stages = ['lessons']\naim = 'time'", &["`lessons` can only raise the score"]);
    let project = world::bare_project(&agent);
    under(&project, "self-harness", 1).run("run").fails_with(&["a model or a command"]);
    assert_eq!(agent.calls(), 0);
}

#[test]
fn every_policy_and_stage_is_listed_and_in_the_manual() {
    let project = Project::empty();
    let (text, listed) = (project.run("methods").ok(), project.run("methods --json").json());
    let all = ["policies", "stages"].map(|kind| listed[kind].as_array().unwrap());
    assert_eq!(all[0].len(), 15);
    for name in all.into_iter().flatten().map(|it| it["name"].as_str().unwrap()) {
        assert_has(&text, &format!("  {name} "));
        assert_has(include_str!("../../../docs/methods.md"), &format!("`{name}`"));
    }
}

#[test]
fn the_default_policy_takes_stages_too() {
    let agent = Mock::start(|request| tells_topics_apart(world::says(request)));
    let optimizer = Mock::start(|request| match asks_for(request, "says") {
        true => Reply::text(r#"{"says": "Add a rule"}"#),
        false => world::sound_reply(request),
    });
    let project = world::project_with_optimizer(&agent, &optimizer);
    let stages = "stages = ['contrast', 'debate', 'parallel-edits', 'lessons']";
    let result = project.edit("evolve.toml", "policy = 'paper'", stages).evolve();
    assert_eq!(result["test"]["evolved"], 1.0, "{result}");
    let patches = asking_for(&optimizer, "edits");
    assert!(patches.iter().all(|request| request.system().contains("Add a rule")));
    assert!(patches.iter().any(|request| request.system().contains("take number 4")));
}

//! Stages beside each other, the budget, a reviewer and a crash.

use nix::sys::signal::Signal;

use super::{asking_for, asks_for, assert_decided, findings, summaries, tells_topics_apart, under};
use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;
use crate::support::world::{self, FIXER};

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
    let project = world::project(&agent, FIXER);
    project.write("harness/.router/routes.jsonl", "");
    under(&project, "harness-s", 1).run("run").fails_with(&["no router yet"]);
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
    assert!(asking_for(&optimizer, "says").len() <= 6 * patches.len() / 4);
    assert!(patches.iter().any(|request| request.system().contains("take number 4")));
}

#[test]
fn no_patch_is_asked_for_that_the_budget_cannot_see_through() {
    let (agent, second) = (world::agent(), world::agent());
    for (search, rollouts) in [
        ("policy = 'paper'\nstages = ['no-change']", 250),
        ("policy = 'darwinx'", 190),
        ("policy = 'mad-rsi'\nmodels = ['second']", 270),
        ("policy = 'self-harness'", 200),
        ("policy = 'harness-s'", 250),
    ] {
        let project = world::project(&agent, FIXER);
        project.write("evolve.toml", project.read("evolve.toml") + &second.table("second"));
        project.edit("evolve.toml", "policy = 'paper'\nbatch_size = 12", search);
        let result = project.set("budget", &format!("rollouts = {rollouts}")).evolve();
        assert_eq!(result["verdict"], "improved", "{search}: {result}");
        assert!(!findings(&project).to_string().contains("ended before its check"), "{search}");
    }

    let project = world::project(&agent, FIXER);
    let result = under(&project, "harness-s", 9).set("budget", "rollouts = 100").evolve();
    assert_eq!(result["spent"]["rollouts"], 0);
    assert_has(&findings(&project)["log"].to_string(), "whose first batch takes 156 rollouts");
}

#[test]
fn spare_edits_are_tried_under_the_default_policy_when_no_proposal_is_left() {
    let agent = world::agent();
    let proposer = "rule=$(grep -o 'take number .' README.md | sed 's/.*3/parcels. Rule for returns. Rule for logins/')\n\
        echo Rule for $rule. >> harness/AGENTS.md";
    let project = world::project(&agent, proposer);
    project.edit("evolve.toml", "policy = 'paper'", "stages = ['parallel-edits']");
    project.set("models.agent", "concurrency = 4");
    let result = project.set("budget", "proposals = 4").evolve();
    assert_eq!(result["test"]["evolved"], 1.0, "{result}");
}

#[test]
fn no_patch_can_write_a_router_and_so_get_round_the_scope() {
    let agent = world::agent();
    let proposer = "mkdir harness/.router; echo guard.md > harness/.router/2.deleted";
    let project = world::project(&agent, proposer);
    under(&project, "paper", 1).evolve();
    assert_decided(&project, false, "is the router's");
}

#[test]
fn the_log_shows_no_validation_task_when_nothing_passes() {
    let agent = Mock::start(|_| Reply::text("no"));
    let project = world::project(&agent, "echo $(cat history/* | wc -c) >> harness/AGENTS.md");
    assert_eq!(under(&project, "gui-harvest", 9).evolve()["stop"], "nothing_passes");
    assert_has(&findings(&project)["log"].to_string(), "One is train.jsonl");
}

#[test]
fn a_search_with_many_stages_goes_on_after_a_kill_and_pays_for_no_debate_twice() {
    let agent = world::agent();
    let optimizer = Mock::start(|request| match asks_for(request, "says") {
        true => Reply::text(r#"{"says": "Add a rule"}"#).after(50),
        false => world::sound_reply(request),
    });
    let project = world::project_with_optimizer(&agent, &optimizer);
    under(&project, "darwinx", 2).set("search", "stages = ['debate', 'contrast', 'lessons']");
    let run = project.start("run");
    crate::support::wait_until("the debate is on", || asking_for(&optimizer, "says").len() >= 4);
    run.signal(Signal::SIGKILL);
    run.wait();
    assert_eq!(project.resume()["verdict"], "improved");
    assert!(!findings(&project)["log"].to_string().contains("restarts"));
    assert!(asking_for(&optimizer, "says").len() <= 2 * 6 + 1, "{:?}", summaries(&project));
}

//! `compare --models`.

use serde_json::json;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;
use crate::support::site::Site;
use crate::support::world;

/// `fast` heeds the rules, `deaf` never does, and `contrary` is right only without the new ones.
fn models() -> (Project, [Mock; 4]) {
    let contrary = Mock::start(|request| match request.system().contains("parcels") {
        true => Reply::text("no"),
        false => Reply::text(world::answer(world::ticket(request.last()))),
    });
    let mocks = [world::agent(), world::agent(), Mock::start(|_| Reply::text("no")), contrary];
    let project = world::bare_project(&mocks[0]);
    let tables: String = ["fast", "deaf", "contrary"]
        .iter()
        .zip(&mocks[1..])
        .map(|(name, it)| it.table(name))
        .collect();
    project
        .write("evolve.toml", project.read("evolve.toml") + &tables)
        .write("better/AGENTS.md", "Rule for billing. Rule for parcels. Rule for returns.\n");
    (project, mocks)
}

#[test]
fn each_model_has_its_row_and_the_exit_status_is_for_all() {
    let (project, [agent, fast, deaf, _contrary]) = models();
    for (arguments, code, words) in [
        (
            "fast,deaf",
            3,
            "not shown to carry over: the second harness is proved better on fast; not proved better on deaf",
        ),
        ("fast,deaf --allow-tie", 0, "deaf · Inconclusive: 0% → 0% on 16 validation tasks"),
        (
            "fast,contrary --allow-tie",
            4,
            "does not carry over: the second harness is proved better on fast; worse on contrary",
        ),
    ] {
        let ended = project.run(&format!("compare harness better --models {arguments}"));
        assert_eq!(ended.code, Some(code), "{arguments}: {}", ended.stderr);
        assert_has(&ended.stdout, words);
        assert_has(&ended.stdout, "· Improved: 25% → 75% on 16 validation tasks (+50 points");
    }
    assert_eq!([agent.calls(), fast.calls(), deaf.calls()], [0, 96, 64]);

    project.set("models.agent", "usd_per_call = 0.25").set("models.fast", "usd_per_call = 0.5");
    let result = project.run("compare harness better --models agent,fast --json").json();
    let (rows, accounts) = (&result["transfer"]["models"], &result["spent"]["accounts"]);
    assert_eq!(
        json!([result["verdict"], rows[1]["model"], rows[1]["gain"]]),
        json!(["improved", "fast", 0.5])
    );
    assert_eq!(json!([accounts["agent"]["usd"], accounts["fast"]["usd"]]), json!([8.0, 16.0]));
    let run = result["run"].as_str().unwrap();
    assert_has(&project.run(&format!("show {run}")).ok(), "The gain carries over");
    assert_has(&Site::of(&project, "").text(&format!("/runs/{run}/grid")), "Rival on fast");
}

#[test]
fn several_models_open_the_test_once() {
    let (project, _mocks) = models();
    let confidences = || {
        let result =
            project.run("compare harness better --models agent,fast --split test --json").json();
        [0, 1].map(|row| result["transfer"]["models"][row]["confidence"].as_f64().unwrap())
    };
    assert_eq!([confidences(), confidences()], [[0.9; 2], [0.975; 2]]);
}

#[test]
fn a_model_that_is_unknown_unreachable_unfit_or_too_dear_is_refused_before_any_call() {
    let (project, mocks) = models();
    let compare = |models: &str| project.run(&format!("compare harness better --models {models}"));
    compare("agent,fsat").fails_with(&["no [models.fsat]", "did you mean `fast`?"]);
    compare("zzz").fails_with(&["choose from `agent`, `contrary`"]);
    compare("fast,fast").fails_with(&["named twice"]);

    project.set("models.deaf", "api_key_env = 'DEAF_KEY'");
    let mut keyed = project.command("compare harness better --models fast,deaf");
    crate::support::project::Process::start(keyed.env("DEAF_KEY", "wrong"))
        .wait()
        .fails_with(&["[models.deaf]"]);

    project.set("budget", "rollouts = 50");
    compare("agent,fast").fails_with(&["takes 64 rollouts", "--limit 12"]);
    project.edit("evolve.toml", "rollouts = 50", "usd = 10");
    for (model, price) in [("agent", 0.0), ("fast", 0.5), ("deaf", 0.0), ("contrary", 0.0)] {
        project.set(&format!("models.{model}"), &format!("usd_per_call = {price}"));
    }
    compare("agent,fast").fails_with(&["takes $16.00", "--limit 10"]);

    if cfg!(target_os = "linux") {
        project
            .set("models.script", "command = ['cat']\nusd_per_call = 0")
            .write("better/agent.toml", "shell = true");
        compare("agent,script").fails_with(&["on [models.script]", "cannot call tools"]);
    }
    assert!(mocks.iter().all(|mock| mock.calls() == 0));
}

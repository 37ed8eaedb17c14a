//! Review mode from the command line.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::project::Project;
use crate::support::{assert_has, wait_until, world};

fn next_patch(project: &Project) -> Value {
    let mut patch = Value::Null;
    wait_until("a patch waits", || {
        patch = project.run("review --json").json();
        !patch.is_null()
    });
    patch
}

fn each_answer_is_heeded(policy: &str) {
    let agent = world::agent();
    let project = world::project(&agent, world::HEEDING_FIXER);
    project.edit("evolve.toml", "'paper'", policy).set("budget", "proposals = 3");
    project.set("search", "review = true");
    let mut process = project.start("run --json --out out");
    process.wait_for_line("A patch waits for review");

    let first = next_patch(&project);
    assert_has(&project.run("review").ok(), "\n+Rule for ");
    project.run("review --accept --patch zz").fails_with(&["another patch"]);
    assert_has(&project.run("review --comment please").ok(), "Sent back: Cover");
    let revised = next_patch(&project);
    assert_eq!(revised["summary"], format!("{} again", first["summary"].as_str().unwrap()));
    project.run(&format!("review --accept --patch {}", revised["id"].as_str().unwrap())).ok();
    process.wait_for_line("Patch 2 accepted");
    next_patch(&project);
    project.run("review --reject").ok();

    assert_eq!(process.wait().json()["test"]["evolved"], 0.5);
    let harness = project.read("out/harness/AGENTS.md");
    assert!(harness.ends_with(", please.\n") && harness.lines().count() == 3, "{harness}");
    let decisions = project.decisions();
    assert_eq!(decisions.iter().map(|it| it.0).collect::<Vec<_>>(), [false, true, false]);
    assert_has(&decisions[1].1, "the reviewer accepted it");
    project.run("review --accept").fails_with(&["no patch"]);
}

#[test]
fn each_answer_is_heeded_by_the_paper_policy() {
    each_answer_is_heeded("'paper'");
}

#[test]
fn each_answer_is_heeded_by_the_default_policy() {
    each_answer_is_heeded("'triage'");
}

#[test]
fn a_wait_spends_nothing_and_outlasts_its_process() {
    let (agent, optimizer) =
        (world::agent(), crate::support::model::Mock::start(world::sound_reply));
    let project = world::project_with_optimizer(&agent, &optimizer);
    project.set("budget", "proposals = 2");
    let mut process = project.start("run --review");
    process.wait_for_line("A patch waits for review");
    let first = next_patch(&project);

    // The status is saved every second, so a clock that ran would never read the same twice.
    let spent = || project.run("show --json").json()["spent"].take();
    wait_until("the clock stands still", || {
        let before = spent();
        std::thread::sleep(std::time::Duration::from_millis(2_500));
        spent() == before
    });
    process.signal(Signal::SIGKILL);
    process.wait();

    assert_eq!(next_patch(&project), first);
    project.run("review --accept --comment Never-mention-prices").ok();
    let process = project.start("resume --json --out out");
    assert_ne!(next_patch(&project)["id"], first["id"]);
    let proposals = optimizer.requests().into_iter();
    let mut proposals = proposals.filter(|request| world::asked(request) == world::Asked::Patch);
    assert_has(proposals.nth(1).unwrap().system(), "\n- Never-mention-prices");
    project.run("review --accept").ok();
    assert_eq!(process.wait().json()["patches"]["kept"], 2);
}

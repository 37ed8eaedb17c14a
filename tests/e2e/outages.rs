//! An outage is never a wrong answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::model::{Mock, Reply};
use crate::support::project::Process;
use crate::support::wait_until;
use crate::support::world::{self, FIXER};

#[test]
fn passing_errors_are_retried_and_change_nothing() {
    let agent = Mock::start(|request| match request.number % 7 {
        0 => Reply::error(429, "rate_limit_exceeded"),
        3 => Reply::error(503, "overloaded"),
        _ => Reply::text(world::says(request)),
    });
    let project = world::project(&agent, FIXER);
    let result = project.set("models.agent", "usd_per_call = 1\nretries = 30").evolve();
    assert_eq!([&result["test"]["baseline"], &result["test"]["evolved"]], [0.25, 1.0]);
    assert_eq!(result["spent"]["usd"].as_f64(), result["spent"]["rollouts"].as_f64());
}

#[test]
fn a_lasting_outage_pauses_even_the_final_test_and_leaves_no_zero_behind() {
    for (from, status, code) in [(20, 503, "overloaded"), (400, 429, "insufficient_quota")] {
        let down = Arc::new(AtomicBool::new(true));
        let is_down = Arc::clone(&down);
        let agent =
            Mock::start(move |request| match is_down.load(SeqCst) && request.number >= from {
                true => Reply::error(status, code),
                false => Reply::text(world::says(request)),
            });
        let project = world::project(&agent, FIXER);
        project.run("run --json --out out").fails_with(&["[models.agent]", code]);
        assert!(!project.path("out/harness").exists());
        if code == "insufficient_quota" {
            assert!(agent.calls() <= from + 16, "an empty account is not retried");
            assert!(!world::calls_on(&agent, world::TEST).is_empty());
        }

        let failed = agent.calls() - from;
        down.store(false, SeqCst);
        let result = project.resume();
        assert_eq!([&result["test"]["baseline"], &result["test"]["evolved"]], [0.25, 1.0]);
        assert_eq!(result["test"]["test_reused"], false);
        assert_eq!(result["spent"]["rollouts"], agent.calls() - failed);
    }
}

#[test]
fn a_content_filters_refusal_is_an_outcome() {
    let agent = Mock::start(|request| match world::ticket(request.last()) {
        201 => Reply::error(400, "content_filter"),
        _ => Reply::text(world::says(request)),
    });
    assert_eq!(world::project(&agent, FIXER).evolve()["test"]["evolved"], 0.975);
}

#[test]
fn a_proposer_that_fails_pauses_the_run_and_can_be_mended() {
    let agent = world::agent();
    let project = world::project(&agent, "echo 'usage limit reached' >&2; exit 75");
    project.run("run --json").fails_with(&["usage limit reached"]);
    project.write("propose.sh", "echo 'no such module' >&2; exit 1");
    project
        .run("resume --json")
        .fails_with(&["the proposer `sh propose.sh` exited with status 1", "no such module"]);
    assert_eq!(agent.calls(), 12);
    assert_eq!(project.write("propose.sh", FIXER).resume()["verdict"], "improved");
}

#[test]
fn a_hung_proposer_is_killed_with_its_descendants() {
    let agent = world::agent();
    let project =
        world::project(&agent, r#"sleep 600 & echo $! > "$(dirname "$0")/pid"; sleep 600"#);
    project
        .set("proposer", "timeout_seconds = 2\nsandbox = false")
        .run("run --json")
        .fails_with(&["did not finish within 2 s"]);
    let pid = project.read("pid");
    wait_until("the grandchild is dead", || {
        let state = Process::start(std::process::Command::new("ps").args([
            "-o",
            "stat=",
            "-p",
            pid.trim(),
        ]))
        .wait()
        .stdout;
        state.trim().is_empty() || state.trim().starts_with('Z')
    });
}

#[test]
fn a_key_goes_to_its_endpoint_and_nowhere_else() {
    const KEY: &str = "sk-a-very-secret-key";
    let agent = Mock::start(|request| match request.number {
        5 => Reply::error(500, &format!("your key is {KEY}")),
        _ => Reply::text(world::says(request)),
    });
    let project = world::project(&agent, &format!("env > \"$(dirname \"$0\")/seen\"\n{FIXER}"));
    project.set("models.agent", "api_key_env = 'MODEL_KEY'").set("proposer", "sandbox = false");
    let ended = Process::start(
        project.command("run --out out").env("MODEL_KEY", KEY).env("RUST_LOG", "evolve=trace"),
    )
    .wait();
    assert!(agent.requests().iter().all(|request| request.key.as_deref() == Some(KEY)));
    assert!(
        !format!("{}{}{}", ended.stderr.clone(), ended.ok(), project.everything_in(""))
            .contains(KEY)
    );
}

#[test]
fn an_unreadable_review_pauses_the_run_and_rejects_nothing() {
    let optimizer = Mock::start(|request| match world::asked(request) {
        world::Asked::Review => Reply::text("Looks fine to me"),
        _ => world::sound_reply(request),
    });
    let agent = world::agent();
    let project = world::project_with_optimizer(&agent, &optimizer);
    project.run("run --json").fails_with(&["the judge's reply cannot be read", "Looks fine to me"]);
    let judge = Mock::start(world::sound_reply);
    project.write("evolve.toml", project.read("evolve.toml") + &judge.table("judge"));
    assert_eq!(project.resume()["patches"], serde_json::json!({"tried": 3, "kept": 3}));
}

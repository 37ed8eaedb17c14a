//! `pause`, `cancel`, `prune` and `workers`, and what a cluster makes of bad messages and requests.

use serde_json::Value;

use crate::support::model::{Mock, Reply};
use crate::support::project::{Process, Project, binary};
use crate::support::servers::{Cluster, block_on};
use crate::support::{assert_has, curl, wait_until, world};

/// `to_run` and `to_stop` are the flags that reach the run's owner, and somebody else.
fn pause_then_cancel(to_run: &str, to_stop: &str) {
    let agent = Mock::start(|request| {
        Reply::text(world::says(request)).after(if request.number < 60 { 400 } else { 3_600_000 })
    });
    let project = world::bare_project(&agent);
    project.set("models.agent", "concurrency = 2");
    let process = project.start(&format!("eval --split train --repeats 9 {to_run}"));
    agent.wait_for_calls(2);
    let run = project.run(&format!("runs --json {to_stop}")).json()[0]["run"]
        .as_str()
        .unwrap()
        .to_owned();
    project.run(&format!("prune {run} {to_stop}")).fails_with(&["is running"]);
    let paused = project.run(&format!("pause {run} {to_stop}")).ok();
    assert_has(&paused, &format!("is paused, at {} of", agent.calls()));
    process.wait().fails_with(&["interrupted"]);

    let process = project.start(&format!("resume {run} {to_run}"));
    agent.wait_for_calls(61);
    assert_has(&project.run(&format!("cancel {run} {to_stop}")).ok(), "is cancelled");
    process.wait().fails_with(&["was cancelled"]);
    project.run(&format!("resume {run} {to_run}")).fails_with(&["was cancelled"]);
}

#[test]
fn a_run_is_paused_and_cancelled_from_another_terminal() {
    pause_then_cancel("", "");
}

#[test]
fn a_run_is_paused_and_cancelled_through_another_coordinator() {
    let mut cluster = Cluster::start("");
    let owner = std::mem::replace(&mut cluster.url, "http://127.0.0.1:0".into());
    cluster.add("coordinator");
    pause_then_cancel(&format!("--server {owner}"), &cluster.command(""));
}

fn prune_keeps_what_others_use(flags: &str) {
    let agent = world::agent();
    let project = world::bare_project(&agent);
    let run = |arguments: &str| project.run(&format!("{arguments} {flags}"));
    let id = |result: Value| result["run"].as_str().unwrap().to_owned();
    let [first, second] = [(); 2].map(|()| id(run("eval --json").json()));
    run("eval --split test").ok();
    assert_eq!(run("prune --older-than 30d").ok(), "");
    assert_eq!(run("prune --older-than 0s --dry-run").ok().lines().count(), 3);
    run(&format!("prune {first} nosuchrun")).fails_with(&["nosuchrun"]);

    run(&format!("prune {first}")).ok();
    assert_eq!(run(&format!("export {second}")).ok().lines().count(), 16);
    run(&format!("prune {}", id(run("eval --json").json()))).ok();
    assert_eq!(run("export").ok().lines().count(), 40, "the latest that is left");
    assert_eq!(run("prune --older-than 0s").ok().lines().count(), 2);
    assert_eq!(run("runs --json").ok(), "[]\n");
    std::fs::remove_file(project.path("evolve.lock")).unwrap();
    assert_eq!(run("eval --json").json()["spent"]["rollouts"], 16);
    let opened_again = run("compare harness harness --split test --json --allow-tie").json();
    assert_eq!(opened_again["comparison"]["test_reused"], true);
    run("prune --older-than 0s").ok();
}

#[test]
fn pruning_in_one_process() {
    prune_keeps_what_others_use("");
}

#[test]
fn pruning_on_a_cluster_leaves_no_row_of_a_run() {
    let cluster = Cluster::start("");
    prune_keeps_what_others_use(&cluster.command(""));
    for table in "runs tasks blobs parcels trajectories scores run_rollouts results calls journal final_tests grounds reviews".split(' ') {
        assert_eq!(block_on(cluster.database.execute("evolve", &format!("SELECT * FROM {table}"))).unwrap(), 0, "{table}");
    }
}

#[test]
fn bad_messages_are_set_aside_and_stop_no_worker() {
    let (cluster, agent) = (Cluster::start(""), world::agent());
    let project = world::bare_project(&agent);
    project.run(&cluster.command("eval --limit 1")).ok();
    block_on(async {
        let nats = async_nats::connect(&cluster.nats.as_ref().unwrap().url).await.unwrap();
        for (subject, body) in [
            ("evolve.jobs.executor", b"\xff not json".to_vec()),
            ("evolve.jobs.gating", br#"{"version": 99, "body": {}}"#.to_vec()),
            ("evolve.jobs.optimizer", vec![b' '; (1 << 20) + 1]),
            ("evolve.calls.trajectories", b"[]".to_vec()),
            ("evolve.calls.notices", b"".to_vec()),
        ] {
            nats.publish(subject, body.into()).await.unwrap();
        }
        nats.flush().await.unwrap();
    });
    let roster = || project.run(&cluster.command("workers --json")).json();
    wait_until("all are reported", || roster()["set_aside"].as_array().unwrap().len() == 5);
    let listed = project.run(&cluster.command("workers")).ok();
    for words in [
        "executor: a job: the message is malformed",
        "has version 99",
        "too large",
        "cannot read a trajectory",
        "a notice",
    ] {
        assert_has(&listed, words);
    }
    wait_until("all six are there", || roster()["members"].as_array().unwrap().len() == 6);
    assert_eq!(project.run(&cluster.command("eval --json")).json()["evaluation"]["score"], 0.25);

    let runs = format!("{}/v1/runs", cluster.url);
    let (status, said) = curl(&[
        "-H",
        "Content-Length: 2000000000",
        "-H",
        "Content-Type: application/json",
        "-d",
        "{",
        &runs,
    ]);
    assert!(status == 413 && said.contains("1024 MiB"), "{said}");
}

#[test]
fn a_service_waits_for_nats_and_postgres_and_says_so() {
    let (mut cluster, folder) = (Cluster::start(""), Project::empty());
    let nats = cluster.nats.take().unwrap();
    let url = nats.url.clone();
    let database = format!(
        "postgres://nobody@localhost/none?host={}",
        folder.path("").display().to_string().replace(' ', "%20")
    );
    let serve = |flags: &str| {
        let mut process = Process::start(&mut binary(
            &folder.path(""),
            &format!("serve {flags} --nats {url} --health 127.0.0.1:0"),
        ));
        (process.wait_for_line("health and metrics at "), process)
    };
    let is = |health: &str, status: u16, words: &str| {
        wait_until(
            words,
            || matches!(curl(&[&format!("{health}/readyz")]), (got, said) if got == status && said.contains(words)),
        );
        assert_eq!(curl(&[&format!("{health}/healthz")]).0, 200);
    };
    let (early, _early) = serve("executor");
    is(&early, 200, "ready");
    let mut late = None;
    let _nats = nats.restart(true, || {
        is(&early, 503, "waiting for NATS");
        late.insert(serve("executor")).1.wait_for_line("NATS cannot be reached");
    });
    is(&early, 200, "ready");
    is(&late.as_ref().unwrap().0, 200, "ready");

    let (health, mut gating) = serve(&format!("gating --database {database}"));
    gating.wait_for_line("the database cannot be reached");
    is(&health, 503, "Postgres");
}

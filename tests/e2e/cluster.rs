//! The same run, as separate processes on NATS and Postgres.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::{Process, binary};
use crate::support::servers::{Cluster, block_on};
use crate::support::world::{self, FIXER};

#[track_caller]
fn assert_same_decisions(result: &Value, expected: &Value) {
    for key in ["verdict", "stop", "test", "patches"] {
        assert_eq!(result[key], expected[key], "{key}");
    }
    assert_eq!(result["spent"]["rollouts"], expected["spent"]["rollouts"]);
}

#[test]
fn a_cluster_decides_as_one_process_does_within_one_concurrency_limit() {
    let optimizer = Mock::start(world::sound_reply);
    let job = |agent: &Mock| {
        let project = world::project_with_optimizer(agent, &optimizer);
        project.set("scorer", "kind = 'judge'").set("models.agent", "concurrency = 5");
        project
    };
    let expected = job(&world::agent()).evolve();

    let (cluster, agent) =
        (Cluster::start(""), Mock::start(|request| Reply::text(world::says(request)).after(30)));
    let project = job(&agent);
    let result = project.run(&cluster.run()).json();
    assert_same_decisions(&result, &expected);
    assert_eq!(result["spent"]["rollouts"], agent.calls());
    assert!(agent.most_in_flight() <= 5);

    assert!(!project.path(".harness-evolve/state.db").exists());
    assert_has(
        &project.run(&format!("runs --server {}", cluster.url)).ok(),
        result["run"].as_str().unwrap(),
    );
    project.run(&format!("apply --server {}", cluster.url)).ok();
    assert_eq!(project.read("harness/AGENTS.md"), project.read("out/harness/AGENTS.md"));
}

#[test]
fn a_run_outlives_every_service_and_the_nats_store() {
    let mut cluster = Cluster::start("--allow-commands");
    let agent = Mock::start(|request| Reply::text(world::says(request)).after(30));
    let project = world::project(&agent, FIXER);
    let process = project.set("models.agent", "concurrency = 4").start(&cluster.run());
    let roles = ["executor", "optimizer", "gating", "evaluator", "coordinator"];
    for (role, calls) in roles.into_iter().zip([5, 30, 60, 100, 150]) {
        agent.wait_for_calls(calls);
        cluster.kill(role);
        cluster.add(role);
    }
    agent.wait_for_calls(300);
    cluster.nats = cluster.nats.take().map(|nats| nats.replace());

    let expected = world::project(&world::agent(), FIXER).evolve();
    assert_same_decisions(&process.wait().json(), &expected);
    assert!(agent.calls() as u64 <= expected["spent"]["rollouts"].as_u64().unwrap() + 3 * 12);
}

#[test]
fn ctrl_c_pauses_a_run_on_a_cluster_and_a_missing_worker_is_named() {
    let mut cluster = Cluster::start("--allow-commands");
    cluster.kill("gating");
    let agent = Mock::start(|request| Reply::text(world::says(request)).after(20));
    let project = world::project(&agent, FIXER);
    let mut process = project.start(&cluster.run());
    process.wait_for_line("waiting: no gating is taking jobs");
    cluster.add("gating");
    agent.wait_for_calls(40);
    process.signal(Signal::SIGINT);
    process.wait().fails_with(&["interrupted"]);
    let result = project.run(&format!("resume --json --server {}", cluster.url)).json();
    assert_eq!(result["verdict"], "improved");
    assert_eq!(result["spent"]["rollouts"], agent.calls());
}

#[test]
fn large_and_odd_bodies_cross_the_cluster() {
    let long = format!("nul\0 漢字 {}", "padding ".repeat(200_000));
    let reply = long.clone();
    let agent = Mock::start(move |request| match world::ticket(request.last()) {
        1 if request.last().len() > 1 << 20 => Reply::text(&reply),
        _ => Reply::text(world::says(request)),
    });
    let proposer =
        format!("cat evidence/* | grep -ac 'nul.* 漢字 padding' > harness/count\n{FIXER}");
    let project = world::project(&agent, &proposer);
    let escaped = serde_json::to_string(&long).unwrap();
    project.edit(
        "train.jsonl",
        "1 is about parcels\"",
        &format!("1 is about parcels {}", &escaped[1..]),
    );
    project.write("harness/big.bin", vec![7; 3 << 20]).edit(
        "evolve.toml",
        "batch_size = 12",
        "batch_size = 48",
    );
    let cluster = Cluster::start("--allow-commands");
    assert_eq!(
        project.set("budget", "proposals = 1").run(&cluster.run()).json()["verdict"],
        "improved"
    );
    assert_eq!(project.read("out/harness/count").trim(), "2", "the task and the reply");
    assert_eq!(std::fs::read(project.path("out/harness/big.bin")).unwrap(), vec![7; 3 << 20]);
}

#[test]
fn the_operator_decides_where_keys_go_and_whether_commands_run() {
    let (paired, other) = (world::agent(), world::agent());
    let cluster = Cluster::start(&format!("--key MODEL_KEY={}", paired.url));
    let with_key = |agent| {
        let project = world::bare_project(agent);
        project.set("models.agent", "api_key_env = 'MODEL_KEY'").set("budget", "rollouts = 60");
        project
    };
    with_key(&other).run(&cluster.run()).fails_with(&["does not send MODEL_KEY", "--key"]);
    world::project(&other, FIXER).run(&cluster.run()).fails_with(&["--allow-read", "propose.sh"]);
    for (table, keys, flag) in [
        ("scorer", "kind = 'command'\ncommand = ['true']", "--allow-commands"),
        ("agent", "command = ['true']\nsandbox = false", "--allow-commands"),
        ("agent", "command = ['true']\nnetwork = true", "--allow-commands"),
        ("agent", "command = ['true']\nnetwork = ['localhost:9']", "--allow-host localhost:9"),
        ("agent", "command = ['true']\nenv = ['MODEL_KEY']", "--allow-env MODEL_KEY"),
    ] {
        world::bare_project(&other).set(table, keys).run(&cluster.run()).fails_with(&[flag]);
    }
    assert_eq!(other.calls(), 0);

    with_key(&paired).run(&cluster.run()).ok();
    assert_eq!(paired.requests()[0].key.as_deref(), Some(Cluster::KEY));
    assert!(!cluster.logs().contains(Cluster::KEY));

    let rows = |user, sql| block_on(cluster.database.execute(user, sql));
    assert_eq!(rows("evolve_optimizer", "SELECT * FROM train_tasks").unwrap(), 8 * 48);
    for table in [
        "SELECT * FROM tasks",
        "SELECT * FROM trajectories",
        "SELECT * FROM scores",
        "SELECT * FROM parcels",
    ] {
        assert_has(&rows("evolve_optimizer", table).unwrap_err().to_string(), "permission denied");
    }
}

#[test]
fn the_api_needs_its_token_and_serve_explains_a_bad_start() {
    let (cluster, folder) = (Cluster::start(""), std::env::temp_dir());
    let (nats, database) = (&cluster.nats.as_ref().unwrap().url, cluster.database.url("evolve"));
    let serve = |flags: &str| binary(&folder, &format!("serve {flags} --nats {nats}"));
    Process::start(&mut serve("gating")).wait().fails_with(&["needs Postgres", "--database"]);
    Process::start(&mut serve(&format!("all --database {database} --listen 0.0.0.0:0")))
        .wait()
        .fails_with(&["HARNESS_EVOLVE_TOKEN"]);

    let mut all = Process::start(
        serve(&format!("all --database {database} --listen 127.0.0.1:0"))
            .env("HARNESS_EVOLVE_TOKEN", "right"),
    );
    let runs = format!("runs --json --server {}", all.wait_for_line("listening on "));
    let ask =
        |token| Process::start(binary(&folder, &runs).env("HARNESS_EVOLVE_TOKEN", token)).wait();
    ask("wrong").fails_with(&["refused"]);
    assert_eq!(ask("right").ok(), "[]\n");
}

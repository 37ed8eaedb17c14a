//! A cluster's scaling, throughput and memory: the real binary on NATS and Postgres, against a mock.
//! `tests/run --bench cluster` starts the Postgres that it needs.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use support::model::{Mock, Reply};
use support::project::Process;
use support::servers::Cluster;
use support::world;

fn main() {
    let (one, eight) = (with_executors(1), with_executors(8));
    println!(
        "At 4 slots and 1 s a call: {one:.2} rollouts a second on 1 executor, {eight:.2} on 8 ({:.2} times)",
        eight / one
    );
    large_trajectory();
    long_run();
}

/// Whole batches, so that the rate includes the start and the tail of one.
fn with_executors(executors: usize) -> f64 {
    let mut cluster = Cluster::start("");
    cluster.kill("executor");
    cluster.flags = "--slots 4".into();
    (0..executors).for_each(|_| cluster.add("executor"));
    let agent = Mock::start(|request| Reply::text(world::says(request)).after(1_000));
    let project = world::bare_project(&agent);
    project
        .write("validation.jsonl", world::rows(1_000..1_000 + 80 * executors))
        .set("models.agent", "concurrency = 64");
    // The killed executors' pulls must run out first.
    std::thread::sleep(Duration::from_secs(4));
    let process = project.start(&cluster.command("eval"));
    agent.wait_for_calls(1);
    let start = Instant::now();
    process.wait().ok();
    agent.calls() as f64 / start.elapsed().as_secs_f64()
}

fn large_trajectory() {
    let (cluster, reply) = (Cluster::start(""), "ten bytes.".repeat(1_000_000));
    let sent = reply.clone();
    let agent = Mock::start(move |_| Reply::text(&sent));
    let (project, start) = (world::bare_project(&agent), Instant::now());
    let run = project.run(&cluster.command("eval --limit 1 --json")).json()["run"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(project.run(&cluster.command(&format!("export {run}"))).ok().contains(&reply));
    println!(
        "A trajectory of 20 MB (a reply of 10, as step and as output) went there and back in {:.1?}",
        start.elapsed()
    );
}

fn long_run() {
    const PART: usize = 20_000;
    let (mut cluster, agent) = (Cluster::start(""), world::agent());
    std::thread::sleep(Duration::from_secs(5));
    println!(
        "| Rollouts | A second | MB: {} |",
        cluster.services().map(|(role, _)| role).collect::<Vec<_>>().join(" | ")
    );
    println!("|---|---|---|---|---|---|---|---|\n| idle | | {} |", memory(&mut cluster));
    let project = world::bare_project(&agent);
    project
        .write("validation.jsonl", world::rows(1_000..3_000))
        .set("models.agent", "concurrency = 64")
        .set("budget", "rollouts = 200000");
    let process = project.start(&cluster.command("eval --repeats 100"));
    agent.wait_for_calls(1);
    for done in (PART..=10 * PART).step_by(PART) {
        let start = Instant::now();
        agent.wait_for_calls(done);
        println!(
            "| {done} | {:.0} | {} |",
            PART as f64 / start.elapsed().as_secs_f64(),
            memory(&mut cluster)
        );
    }
    process.wait().ok();
}

fn memory(cluster: &mut Cluster) -> String {
    let megabytes = |service: &Process| {
        let printed = Process::start(Command::new("ps").args([
            "-o",
            "rss=",
            "-p",
            &service.id().to_string(),
        ]))
        .wait()
        .ok();
        (printed.trim().parse::<u64>().unwrap() * 1_024 / 1_000_000).to_string()
    };
    cluster.services().map(|(_, service)| megabytes(service)).collect::<Vec<_>>().join(" | ")
}

//! What a run costs beside its model: whole runs of the real binary against a mock that answers at
//! once, embedded and on a cluster. `tests/run --bench` starts the Postgres that it needs.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::time::Instant;

use support::servers::Cluster;
use support::world;

fn main() {
    println!(
        "| Back end | Tasks | Rollouts | Seconds to the first call | Seconds in all | Rollouts a second |"
    );
    println!("|---|---|---|---|---|---|");
    for tasks in [1_000, 10_000, 100_000] {
        measure("embedded", tasks, "run --json");
        let cluster = Cluster::start("--allow-commands");
        measure("cluster", tasks, &cluster.run());
    }
}

/// Three batches with a patch each, then validation and the final test.
fn measure(back_end: &str, tasks: usize, command: &str) {
    let agent = world::agent();
    let project = world::project(&agent, world::FIXER);
    let [train, validation] = [tasks * 6 / 10, tasks * 7 / 10];
    project
        .write("train.jsonl", world::rows(0..train))
        .write("validation.jsonl", world::rows(train..validation))
        .write("test.jsonl", world::rows(validation..tasks))
        .edit("evolve.toml", "batch_size = 12", "batch_size = 40")
        .set("models.agent", "concurrency = 64")
        .set("budget", "rollouts = 1000000\nproposals = 3");

    let start = Instant::now();
    let process = project.start(command);
    agent.wait_for_calls(1);
    let first_call = start.elapsed().as_secs_f64();
    let result = process.wait_however_long().json();
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(result["verdict"], "improved");
    let (rollouts, rate) = (agent.calls(), agent.calls() as f64 / (seconds - first_call));
    println!("| {back_end} | {tasks} | {rollouts} | {first_call:.2} | {seconds:.1} | {rate:.0} |");
}

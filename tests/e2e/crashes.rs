//! Ctrl-C, `kill -9` and a full disk lose nothing that was paid for and stored.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;
use crate::support::world::{self, FIXER};

const CONCURRENCY: usize = 4;

fn slow_job() -> (Mock, Project) {
    let agent = Mock::start(|request| Reply::text(world::says(request)).after(20));
    let project = world::project(&agent, FIXER);
    project.set("models.agent", &format!("concurrency = {CONCURRENCY}\nusd_per_call = 1"));
    (agent, project)
}

fn undisturbed() -> Value {
    world::project(&world::agent(), FIXER).evolve()
}

#[test]
fn ctrl_c_pays_for_nothing_twice() {
    let (agent, project) = slow_job();
    for (command, calls) in [("run", 10), ("resume", 100), ("resume", 300)] {
        let process = project.start(&format!("{command} --json"));
        agent.wait_for_calls(calls);
        process.signal(Signal::SIGINT);
        process.wait().fails_with(&["interrupted", "resume"]);
    }
    let (result, expected) = (project.resume(), undisturbed());
    assert_eq!(result["test"], expected["test"]);
    assert_eq!(expected["spent"]["rollouts"], agent.calls());
}

#[test]
fn kill_9_costs_only_the_calls_in_flight_and_those_are_counted() {
    let (agent, project) = slow_job();
    let kills = [("run", 7), ("resume", 45), ("resume", 130), ("resume", 260), ("resume", 400)];
    for (command, calls) in kills {
        let process = project.start(command);
        agent.wait_for_calls(calls);
        drop(process);
        assert_has(&project.run("runs").ok(), "paused");
    }
    let (result, expected) = (project.resume(), undisturbed());
    assert_eq!(
        (&result["test"], &result["spent"]["rollouts"]),
        (&expected["test"], &expected["spent"]["rollouts"])
    );
    let needed = expected["spent"]["rollouts"].as_u64().unwrap() as usize;
    assert!(agent.calls() <= needed + kills.len() * 3 * CONCURRENCY);
    assert!(result["spent"]["usd"].as_f64() >= Some(agent.calls() as f64));
}

#[test]
fn one_process_at_a_time_and_no_change_of_basis() {
    let (agent, project) = slow_job();
    let process = project.start("run");
    agent.wait_for_calls(1);
    process.signal(Signal::SIGSTOP);
    project.run("resume").fails_with(&["another harness-evolve is at work"]);
    drop(process);
    project
        .set("models.agent", "temperature = 1")
        .run("resume")
        .fails_with(&["[models.agent] has changed since run"]);
}

/// The project is copied to a small disk of its own, which fills up in mid-run.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_pauses_the_run_and_loses_nothing() {
    use crate::support::project::{BINARY, Process};

    let (agent, project) = slow_job();
    let script = r#"
        mkdir disk && mount -t tmpfs -o size=40m tmpfs disk && cp -r evolve.toml harness *.jsonl *.sh disk && cd disk || exit
        "$0" run --json > ../first.json 2> ../first.log & run=$!
        until [ -e ../fill ]; do sleep 0.02; done
        cat /dev/zero > junk
        wait $run && exit 1
        rm junk && "$0" resume --json
    "#;
    let mut command = std::process::Command::new("unshare");
    let process = Process::start(
        command.args(["-rm", "sh", "-c", script, BINARY]).current_dir(project.path("")),
    );
    agent.wait_for_calls(5);
    project.write("fill", "");
    let (result, expected) = (process.wait().json(), undisturbed());
    assert_has(&project.read("first.log"), "error: the disk that holds the run's state is full");
    assert_eq!(result["test"], expected["test"]);
    assert_eq!(expected["spent"]["rollouts"], agent.calls());
}

#[test]
fn ctrl_c_lets_a_rollout_of_several_calls_finish() {
    let (agent, project) = slow_job();
    let process = project
        .write("harness/agent.toml", "votes = 5")
        .set("budget", "rollouts = 60")
        .start("run");
    agent.wait_for_calls(15);
    process.signal(Signal::SIGINT);
    process.wait().fails_with(&["interrupted"]);
    assert_eq!(5 * project.resume()["spent"]["rollouts"].as_u64().unwrap(), agent.calls() as u64);
}

//! How a cluster shares its workers and its models, and how its services leave.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};

use crate::support::model::{Mock, Reply};
use crate::support::servers::Cluster;
use crate::support::{assert_has, wait_until, world};

fn slow_agent(milliseconds: u64) -> Mock {
    Mock::start(move |request| Reply::text(world::says(request)).after(milliseconds))
}

#[test]
fn a_small_run_gets_its_turn_beside_a_greedy_one() {
    let (cluster, agent) = (Cluster::start("--slots 1"), slow_agent(30));
    let (greedy, modest) = (world::bare_project(&agent), world::bare_project(&agent));
    let _greedy = greedy
        .set("models.agent", "concurrency = 500")
        .start(&cluster.command("eval --split train --repeats 60"));
    agent.wait_for_calls(20);
    modest.run(&cluster.command("eval --repeats 4")).ok();

    let is_modest: Vec<_> = agent
        .requests()
        .iter()
        .map(|call| world::VALIDATION.contains(&world::ticket(call.last())))
        .collect();
    let span = is_modest.iter().rposition(|&is| is).unwrap()
        - is_modest.iter().position(|&is| is).unwrap();
    assert!(span < 4 * 64, "its 64 calls were spread over {span}");
}

#[test]
fn rate_limits_hold_over_all_workers_and_runs() {
    // Each reply has 110 tokens.
    for limit in ["requests_per_minute = 600", "tokens_per_minute = 66000"] {
        let (cluster, agent) = (Cluster::start(""), world::agent());
        let projects = [(); 2].map(|()| world::bare_project(&agent));
        let start = Instant::now();
        let runs = projects.each_ref().map(|project| {
            project.set("models.agent", limit).start(&cluster.command("eval --fresh"))
        });
        for run in runs {
            run.wait().ok();
        }
        assert!(agent.calls() == 32 && start.elapsed() >= Duration::from_secs(3), "{limit}");
    }
}

#[test]
fn sigterm_loses_no_call_of_a_worker_or_a_coordinator() {
    let (mut cluster, agent) = (Cluster::start(""), slow_agent(300));
    let project = world::bare_project(&agent);
    let process = project.start(&cluster.command("eval --split train --repeats 2 --json"));
    for (role, calls) in [("executor", 10), ("executor", 30), ("coordinator", 60)] {
        agent.wait_for_calls(calls);
        let leaving = cluster.take(role);
        leaving.signal(Signal::SIGTERM);
        leaving.wait().ok();
        cluster.add(role);
    }
    assert_eq!((&process.wait().json()["spent"]["rollouts"], agent.calls()), (&96.into(), 96));
}

#[test]
fn a_job_that_keeps_killing_its_worker_is_set_aside() {
    let (victims, has_killed) =
        (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicBool::new(false)));
    let (to_kill, killed) = (Arc::clone(&victims), Arc::clone(&has_killed));
    let agent = Mock::start(move |request| {
        if world::ticket(request.last()) == 103 {
            to_kill.lock().unwrap().drain(..).for_each(|id| kill(id, Signal::SIGKILL).unwrap());
            killed.store(true, SeqCst);
        }
        Reply::text(world::says(request)).after(200)
    });
    let mut cluster = Cluster::start("");
    let project = world::bare_project(&agent);
    let replace_executor = |cluster: &mut Cluster| {
        let mut victims = victims.lock().unwrap();
        cluster.kill("executor");
        cluster.add("executor");
        victims.extend(
            cluster
                .services()
                .filter(|(role, _)| *role == "executor")
                .map(|(_, process)| process.id()),
        );
    };
    replace_executor(&mut cluster);
    let mut process = project.start(&cluster.command("eval"));
    wait_until("the run pauses", || {
        if has_killed.swap(false, SeqCst) {
            replace_executor(&mut cluster);
        }
        process.has_ended()
    });
    let cause = "job of validation.jsonl line 4 is set aside, since it lost 5 workers";
    process.wait().fails_with(&[cause, "went silent"]);
    let listed = project.run(&cluster.command("workers")).ok();
    assert_has(&listed, cause);
    assert_eq!(listed.matches("is set aside").count(), 1, "{listed}");
}

#[test]
fn rollouts_of_many_calls_outlive_their_coordinator() {
    const CALLS: usize = 6;
    let agent = Mock::start(|request| match request.body["messages"].as_array().unwrap().len() {
        turns if turns < 2 * CALLS => Reply::calls(&[("nothing", "{}")]).after(250),
        _ => Reply::text("done"),
    });
    let (mut cluster, project) = (Cluster::start(""), world::bare_project(&agent));
    let process = project.start(&cluster.command("eval --json"));
    agent.wait_for_calls(20);
    cluster.kill("coordinator");
    cluster.add("coordinator");
    assert_eq!(
        (&process.wait().json()["spent"]["rollouts"], agent.calls()),
        (&16.into(), 16 * CALLS)
    );
}

#[test]
fn a_run_goes_on_under_another_coordinator_while_its_owner_stays_frozen() {
    let (mut cluster, agent) = (Cluster::start(""), slow_agent(100));
    let project = world::bare_project(&agent);
    let _follower = project.start(&cluster.command("eval --split train --repeats 3"));
    agent.wait_for_calls(10);
    let owner = cluster.take("coordinator");
    owner.signal(Signal::SIGSTOP);
    cluster.url = "http://127.0.0.1:0".into();
    cluster.add("coordinator");
    wait_until("the other finishes it", || {
        project.run(&cluster.command("runs --json")).json()[0]["state"] == "finished"
    });
}

//! A concurrent policy, killed at random points, resumes to the same decisions.
//!
//! The policies here are not in the binary, so each life is this test program run again as a child
//! process, with the real services inside it, and ended by `kill -9`.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use evolve_bus::InProcess;
use evolve_coordinator::policy::Policy;
use evolve_coordinator::search::Run;
use evolve_coordinator::{Control, Coordinator, Ownership};
use evolve_domain::id::Digest;
use evolve_domain::permissions::Permissions;
use evolve_domain::run::{Resumption, State, Status, Stop};
use evolve_model::Models;
use evolve_store::Store;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::model::{Mock, Reply};
use crate::support::project::{Process, Project};
use crate::support::servers::block_on;
use crate::support::{assert_has, wait_until, world};

const LANES: usize = 5;
const BUDGET: u64 = 200;

fn setting(name: &str) -> String {
    std::env::var(format!("REPLAY_{name}")).unwrap()
}

/// Keeps several rollouts in flight. Each choice depends on which finished first, on their scores
/// and on the budget, so no two undisturbed runs decide alike.
async fn racing(run: &Run, mut memory: u64) -> Result<Stop, Stop> {
    let mut decisions = std::fs::File::create(setting("DECISIONS")).unwrap();
    let start = |task: usize, repeat| async move {
        (task, run.evaluate(run.original(), &run.train()[task..=task], repeat).await)
    };
    let mut lanes: FuturesUnordered<_> =
        (0..LANES).map(|lane| start(lane + memory as usize, 0)).collect();
    for step in 1.. {
        let (task, results) = lanes.next().await.unwrap();
        memory =
            Digest::of(&(memory, task, results?.scores(), run.require(30, 0).await.is_ok())).seed();
        let next = memory as usize % run.train().len();
        decisions.write_all(format!("after {task} run {next}\n").as_bytes()).unwrap();
        lanes.push(start(next, step));
    }
    unreachable!("the budget ends it")
}

async fn live() -> Status {
    let store = Store::sqlite(&PathBuf::from(setting("STATE"))).await.unwrap();
    store.migrate().await.unwrap();
    let (bus, models) = (Arc::new(InProcess::default()), Arc::new(Models::new(Permissions::Owner)));
    let train = || evolve_store::TrainStore::new(store.clone());
    let evaluator = Arc::new(evolve_evaluator::Evaluator::new(store.clone(), models.clone()));
    tokio::spawn(evaluator.clone().take_trajectories(bus.clone()).await.unwrap());
    let executor = Arc::new(evolve_executor::Executor::new(bus.clone(), models.clone()));
    let optimizer = Arc::new(evolve_optimizer::Optimizer::new(train(), models.clone()));
    let gating = Arc::new(evolve_gating::Gating::new(train(), models));
    tokio::spawn(evolve_worker::serve(executor, bus.clone(), 8, Default::default()));
    tokio::spawn(evolve_worker::serve(evaluator, bus.clone(), 8, Default::default()));
    tokio::spawn(evolve_worker::serve(optimizer, bus.clone(), 8, Default::default()));
    tokio::spawn(evolve_worker::serve(gating, bus.clone(), 8, Default::default()));

    let policy: Policy = match setting("CODE").as_str() {
        "old" => |run| racing(run, 0).boxed(),
        _ => |run| racing(run, 20).boxed(),
    };
    let coordinator = Coordinator::new(store, bus, policy, Ownership::Sole);
    let mut status = match coordinator.runs().await.unwrap().pop() {
        Some(status) => coordinator
            .resume(&status.run, Resumption { settings: None, openings: Default::default() })
            .await
            .unwrap(),
        None => {
            let mut submission = crate::store::submission(&setting("AGENT"));
            submission.settings.budget.rollouts = Some(BUDGET);
            coordinator.submit(submission).await.unwrap()
        }
    };
    while status.state == State::Running {
        tokio::time::sleep(Duration::from_millis(20)).await;
        status = coordinator.status(&status.run).await.unwrap();
    }
    status
}

/// In a child, lives one life and returns `None`. In the parent, returns a way to start a child.
fn lives<'a>(
    test: &'a str,
    state: &'a Project,
    agent: &'a Mock,
) -> Option<impl Fn(&str, &str) -> Process + 'a> {
    if std::env::var("REPLAY_STATE").is_ok() {
        let status = block_on(live());
        assert!(
            matches!(status.state, State::Finished { stop: Stop::Budget, .. }),
            "{:?}",
            status.state
        );
        eprintln!("{}", status.findings.log.join("\n"));
        return None;
    }
    Some(move |code: &str, decisions: &str| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", "--nocapture", &format!("replay::{test}")]);
        child
            .env("REPLAY_STATE", state.path(""))
            .env("REPLAY_DECISIONS", state.write(decisions, "").path(decisions));
        Process::start(child.env("REPLAY_AGENT", agent.table("agent")).env("REPLAY_CODE", code))
    })
}

/// Answers at random, after a random time.
fn erratic_agent() -> Mock {
    Mock::start(|request| {
        let luck = Digest::of(&request.number).seed();
        let answer = world::answer(world::ticket(request.last()));
        Reply::text(if luck.is_multiple_of(2) { answer } else { "no".into() }).after(luck % 61)
    })
}

#[test]
fn killed_at_random_it_decides_the_same() {
    for seed in 0..3 {
        let (state, agent) = (Project::empty(), erratic_agent());
        let Some(start) = lives("killed_at_random_it_decides_the_same", &state, &agent) else {
            return;
        };
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let kills = 8;
        for life in 0..kills {
            let (mut process, calls) =
                (start("old", &life.to_string()), agent.calls() + rng.random_range(1..25));
            wait_until("the time to kill it", || agent.calls() >= calls || process.has_ended());
            std::thread::sleep(Duration::from_millis(rng.random_range(0..15)));
        }
        start("old", "last").wait().ok();

        let last = state.read("last");
        assert!(last.lines().count() > 130, "{last}");
        assert!(
            state.read(&(kills - 1).to_string()).lines().count() > 20,
            "the kills came too early to tell"
        );
        for life in 0..kills {
            assert!(
                last.starts_with(&state.read(&life.to_string())),
                "life {life} of seed {seed} decided otherwise"
            );
        }
        assert!(agent.calls() <= BUDGET as usize * 3 / 4 + kills * LANES);
    }
}

#[test]
fn changed_code_restarts_the_search_under_the_same_budget() {
    let (state, agent) = (Project::empty(), erratic_agent());
    let Some(start) =
        lives("changed_code_restarts_the_search_under_the_same_budget", &state, &agent)
    else {
        return;
    };
    let process = start("old", "first");
    agent.wait_for_calls(40);
    drop(process);
    let ended = start("new", "last").wait();
    assert_has(&ended.stderr, "the search restarts from the stored candidates");
    ended.ok();
    assert!(agent.calls() <= BUDGET as usize * 3 / 4 + LANES);
}

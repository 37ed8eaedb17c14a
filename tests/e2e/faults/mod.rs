//! Runs under seeded faults must end as the undisturbed one does. `tests/faults` runs the long form.

mod link;
mod postgres;
mod site;

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use self::link::Health;
use self::site::{Fault, SERVICES, Site};
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;
use crate::support::wait_until;
use crate::support::world::{self, FIXER};

const CONCURRENCY: usize = 3;
const USD: usize = 700;
/// Longer than a lease and than a hold, so that others take over meanwhile.
const LONG: Duration = Duration::from_secs(10);
const BRIEF: Duration = Duration::from_millis(300);

/// The search stops at its budget, so that a rollout that was counted twice would change its end.
fn job(agent: &Mock) -> Project {
    let project = world::project(agent, FIXER);
    project
        .set("models.agent", &format!("concurrency = {CONCURRENCY}\nusd_per_call = 1"))
        .set("proposer", "usd_per_call = 0")
        .set("budget", &format!("rollouts = 240\nusd = {USD}"));
    project
}

fn every_fault() -> Vec<Fault> {
    let mut faults = vec![Fault::Duplicate; 2];
    faults.extend(["fast", "immediate"].map(|mode| Fault::RestartPostgres { mode }));
    faults.extend([true, false].map(|keeps_store| Fault::RestartNats { keeps_store }));
    for (at, role) in SERVICES.into_iter().enumerate() {
        let [one, other] =
            if at % 2 == 0 { [Health::Silent, Health::Cut] } else { [Health::Cut, Health::Silent] };
        faults.extend([Fault::Kill(at), Fault::FromNats(at, one)]);
        faults.push(if role == "executor" {
            Fault::Freeze(at)
        } else {
            Fault::FromPostgres(at, other)
        });
    }
    faults.extend([Fault::Freeze(0), Fault::Freeze(1)]);
    faults
}

/// The most calls that it may cause to be made again: those of the rollouts that are out.
fn allowance(fault: Fault) -> usize {
    match fault {
        Fault::Duplicate => 0,
        Fault::Kill(at) | Fault::FromNats(at, _) | Fault::FromPostgres(at, _)
            if ["optimizer", "gating"].contains(&SERVICES[at]) =>
        {
            0
        }
        _ => 2 * CONCURRENCY,
    }
}

/// Returns how many of the faults came while the run was under way, and how many calls were repeated.
fn disturb(faults: &[(Fault, Duration)], seed: u64, undisturbed: &Value) -> (usize, usize) {
    let (mut site, mut rng) = (Site::start(), ChaCha8Rng::seed_from_u64(seed));
    let agent = Mock::start(|request| Reply::text(world::says(request)).after(60));
    let project = job(&agent);
    let mut process = project.start(&format!("run --json --out out --server {}", site.url));
    let rollouts = undisturbed["spent"]["rollouts"].as_u64().unwrap() as usize;
    let (mut injected, mut allowed) = (0, 0);
    for &(fault, lasting) in faults {
        let calls = agent.calls() + rng.random_range(1..=rollouts / faults.len() / 2 + 1);
        wait_until("the run goes on", || agent.calls() >= calls || process.has_ended());
        if process.has_ended() {
            break;
        }
        println!("seed {seed}, call {}: {fault:?} for {lasting:?}", agent.calls());
        site.inject(fault, lasting);
        (injected, allowed) = (injected + 1, allowed + allowance(fault));
    }

    let result = process.wait().json();
    for key in ["verdict", "stop", "test", "patches"] {
        assert_eq!(result[key], undisturbed[key], "seed {seed}: {key}");
    }
    assert_eq!(result["spent"]["rollouts"], rollouts, "seed {seed}");
    assert_eq!(result["spent"]["proposals"], undisturbed["spent"]["proposals"], "seed {seed}");
    let (repeated, booked) =
        (agent.calls() - rollouts, result["spent"]["usd"].as_f64().unwrap() as usize);
    assert!(repeated <= allowed, "seed {seed}: {repeated} calls were repeated");
    assert!(
        agent.calls() <= booked && booked <= USD,
        "seed {seed}: {} calls, {booked} booked",
        agent.calls()
    );
    if matches!(faults[0].0, Fault::Duplicate) {
        assert!(site.duplicated.load(SeqCst) > 0);
    }
    site.assert_all_alive();
    (injected, repeated)
}

#[test]
fn a_run_ends_the_same_through_a_fault_of_each_kind() {
    let undisturbed = job(&world::agent()).evolve();
    assert_eq!(
        (&undisturbed["verdict"], &undisturbed["stop"]),
        (&"improved".into(), &"budget".into())
    );
    let faults = [
        (Fault::Duplicate, BRIEF),
        (Fault::Freeze(0), LONG),
        (Fault::RestartPostgres { mode: "immediate" }, BRIEF),
        (Fault::RestartNats { keeps_store: false }, BRIEF),
        (Fault::FromNats(1, Health::Cut), BRIEF),
        (Fault::Kill(2), BRIEF),
        (Fault::FromPostgres(4, Health::Silent), BRIEF),
        (Fault::Kill(1), BRIEF),
    ];
    assert_eq!(disturb(&faults, 0, &undisturbed).0, faults.len());
}

#[test]
fn duplicates_and_lost_optimizers_cost_no_call() {
    let faults = [Fault::Duplicate, Fault::Kill(5), Fault::Duplicate, Fault::Kill(6)]
        .map(|fault| (fault, BRIEF));
    assert_eq!(disturb(&faults, 0, &job(&world::agent()).evolve()), (4, 0));
}

#[test]
#[ignore = "long"]
fn runs_end_the_same_through_hundreds_of_faults() {
    const SITES_AT_ONCE: usize = 4;
    const FAULTS_A_RUN: usize = 15;
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (wanted, first_seed) =
        (setting("TEST_FAULTS", 200) as usize, setting("TEST_FAULTS_SEED", 0));
    let undisturbed = job(&world::agent()).evolve();
    let (seeds, injected, repeated) =
        (AtomicU64::new(first_seed), AtomicUsize::new(0), AtomicUsize::new(0));
    let lane = || {
        while injected.load(SeqCst) < wanted {
            let seed = seeds.fetch_add(1, SeqCst);
            let (mut rng, mut faults) = (ChaCha8Rng::seed_from_u64(seed), every_fault());
            faults.shuffle(&mut rng);
            let timed = |&fault| {
                (fault, if rng.random_bool(0.3) { LONG } else { BRIEF * rng.random_range(0..5) })
            };
            let (more, again) = disturb(
                &faults[..FAULTS_A_RUN].iter().map(timed).collect::<Vec<_>>(),
                seed,
                &undisturbed,
            );
            injected.fetch_add(more, SeqCst);
            repeated.fetch_add(again, SeqCst);
        }
    };
    std::thread::scope(|scope| (0..SITES_AT_ONCE).for_each(|_| drop(scope.spawn(lane))));
    let (runs, rollouts) = (seeds.load(SeqCst) - first_seed, &undisturbed["spent"]["rollouts"]);
    println!(
        "{injected:?} faults in {runs} runs of {rollouts} rollouts; {repeated:?} calls were made twice"
    );
}

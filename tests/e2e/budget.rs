//! The budget is hard, and counts every role.

use serde_json::{Value, json};

use crate::support::model::{Mock, Reply};
use crate::support::world::{self, FIXER};

fn usd(result: &Value) -> f64 {
    result["spent"]["usd"].as_f64().unwrap()
}

#[test]
fn no_rollout_cap_is_passed_and_a_short_search_still_gets_its_test() {
    for cap in [10, 33, 60, 107, 150] {
        let agent = world::agent();
        let project = world::project(&agent, FIXER);
        let result = project
            .set("models.agent", "concurrency = 64")
            .set("budget", &format!("rollouts = {cap}"))
            .evolve();
        assert!(agent.calls() <= cap, "{} of {cap}", agent.calls());
        assert_eq!(result["spent"]["rollouts"], agent.calls());
        assert_eq!(result["stop"], "budget");
        assert_eq!(result["test"].is_object(), cap > 10, "{cap}: {result}");
    }
}

#[test]
fn a_dollar_cap_counts_agent_optimizer_and_judge() {
    for cap in [0.4, 1.0, 2.5] {
        let (agent, optimizer) = (world::agent(), Mock::start(world::sound_reply));
        let project = world::project_with_optimizer(&agent, &optimizer);
        project
            .set("models.agent", "usd_per_call = 0.002\nconcurrency = 32")
            .set("models.optimizer", "usd_per_call = 0.005");
        let result =
            project.set("scorer", "kind = 'judge'").set("budget", &format!("usd = {cap}")).evolve();
        let billed = 0.002 * agent.calls() as f64 + 0.005 * optimizer.calls() as f64;
        assert!(
            (usd(&result) - billed).abs() < 1e-9 && billed <= cap + 1e-9,
            "{billed} of {cap}: {result}"
        );
        assert!(result["test"].is_object(), "{result}");
    }
}

#[test]
fn under_token_prices_each_request_is_limited_and_settled_at_its_usage() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    project.set(
        "models.agent",
        "usd_per_million_input = 10\nusd_per_million_output = 20\nconcurrency = 32",
    );
    let result = project.set("proposer", "usd_per_call = 0.01").set("budget", "usd = 0.4").evolve();
    let billed =
        0.0012 * agent.calls() as f64 + 0.01 * result["spent"]["proposals"].as_f64().unwrap();
    assert!((usd(&result) - billed).abs() < 1e-9 && billed <= 0.4, "{billed}: {result}");
    assert_eq!(result["verdict"], "improved");
    assert!(agent.requests().iter().all(|request| request.body["max_tokens"] == 4096));
}

#[test]
fn concurrency_is_a_limit_and_is_used() {
    let agent = Mock::start(|request| Reply::text(world::says(request)).after(100));
    world::project(&agent, FIXER)
        .set("models.agent", "concurrency = 3")
        .set("budget", "rollouts = 50")
        .evolve();
    assert_eq!(agent.most_in_flight(), 3);
}

#[test]
fn a_time_cap_stops_the_search_in_time_for_the_test() {
    let agent = Mock::start(|request| Reply::text(world::says(request)).after(50));
    let script =
        "ls history | wc -l >> harness/AGENTS.md; echo Rule for logins. >> harness/AGENTS.md";
    let project = world::project(&agent, script);
    project
        .set("search", "epochs = 1000\npatience = 1000")
        .set("budget", "minutes = 0.25\nproposals = 100000");
    let result = project.evolve();
    assert_eq!(result["stop"], "budget");
    assert!(result["test"].is_object(), "{result}");
}

#[test]
fn a_raised_budget_goes_on_and_pays_for_no_search_rollout_twice() {
    let undisturbed = world::agent();
    world::project(&undisturbed, FIXER).evolve();

    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let first = project.set("budget", "rollouts = 60").evolve();
    assert_eq!(project.resume(), first, "without more budget the verdict stands");
    assert_eq!(first["spent"]["rollouts"], agent.calls());

    let second = project.edit("evolve.toml", "rollouts = 60", "rollouts = 3000").resume();
    assert_eq!((&second["run"], second["stop"].as_str()), (&first["run"], Some("perfect")));
    assert_eq!(second["test"]["evolved"], 1.0);
    assert_eq!(world::calls_on(&agent, 0..200).len(), world::calls_on(&undisturbed, 0..200).len());
}

#[test]
fn references_leave_room_for_the_gate() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let result = project
        .edit("evolve.toml", "reference_attempts = 0", "")
        .set("budget", "rollouts = 60")
        .evolve();
    assert_eq!(result["patches"]["kept"], 1);
    assert!(
        agent.calls() <= 60
            && agent.requests().iter().any(|request| request.last().contains("correct answer"))
    );
}

#[test]
fn a_reservation_that_could_never_fit_is_explained_and_can_be_mended() {
    let (agent, optimizer) = (world::agent(), Mock::start(world::sound_reply));
    let project = world::project_with_optimizer(&agent, &optimizer);
    project.set("models.optimizer", "usd_per_million_input = 2\nusd_per_million_output = 8");
    project.set("models.agent", "usd_per_call = 0").set("budget", "usd = 0.1");
    project
        .run("run --json")
        .fails_with(&["one call of the optimizer could cost $0.1", "max_output_tokens"]);
    assert_eq!(
        project.set("models.optimizer", "max_output_tokens = 500").resume()["verdict"],
        "improved"
    );
}

#[test]
fn a_later_patch_replaces_the_validated_best_only_by_beating_it() {
    // The first patch helps. Each later one changes nothing, and so passes the performance gate.
    let script =
        "ls history | wc -l >> harness/AGENTS.md; echo Rule for logins. >> harness/AGENTS.md";
    let agent = world::agent();
    let project = world::project(&agent, script);
    let result = project.set("budget", "rollouts = 440").evolve();
    assert!(
        result["stop"] == "budget" && result["patches"]["tried"].as_u64() > Some(4),
        "{result}"
    );
    assert_eq!(result["patches"]["kept"], 1);
}

#[test]
fn more_budget_never_takes_a_verdict_away() {
    let agent = world::agent();
    let project = world::project(
        &agent,
        "printf 'Rule for %s.\\n' logins parcels returns >> harness/AGENTS.md",
    );
    let only_failures: String =
        [201, 202, 203, 205, 206].map(|ticket| world::rows(ticket..ticket + 1)).concat();
    let first = project.write("test.jsonl", only_failures).set("budget", "proposals = 1").evolve();
    assert_eq!(
        (first["verdict"].as_str(), first["stop"].as_str()),
        (Some("improved"), Some("budget"))
    );
    assert_eq!(
        project.edit("evolve.toml", "proposals = 1", "proposals = 9").resume()["test"],
        first["test"]
    );
}

#[test]
fn a_raised_budget_loses_no_patch_though_the_old_one_said_no_from_the_start() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    project.edit("evolve.toml", "batch_size = 12", "batch_size = 48");
    let first = project.set("budget", "rollouts = 110\nproposals = 50").evolve();
    assert_eq!(
        (&first["stop"], &first["patches"]["kept"]),
        (&json!("budget"), &json!(1)),
        "{first}"
    );

    let again = project.edit("evolve.toml", "proposals = 50", "proposals = 60").resume();
    assert_eq!((&again["patches"], &again["test"]), (&first["patches"], &first["test"]));

    let last = project.edit("evolve.toml", "rollouts = 110", "rollouts = 900").resume();
    assert_eq!(last["patches"], json!({"tried": 3, "kept": 3}), "{last}");
}

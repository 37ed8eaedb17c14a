//! `check`, `eval`, `compare` and `export`.

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::servers::Cluster;
use crate::support::world::{self, AGENT, FIXER, INSTRUCTIONS, TEST, VALIDATION};

const BETTER: &str = "Rule for billing. Rule for parcels. Rule for returns.\n";

#[test]
fn eval_scores_validation_once_and_its_traces_can_be_exported() {
    let agent = world::agent();
    let project = world::bare_project(&agent);
    project.write("better/AGENTS.md", BETTER).set("models.agent", "usd_per_call = 0.5");
    assert_has(
        &project.run("eval").ok(),
        "Score: 25% on 16 validation tasks (90% interval 12% to 45%)",
    );
    assert_eq!((agent.calls(), world::calls_on(&agent, VALIDATION).len()), (16, 16));

    let again = project.run("eval --json").json();
    assert_eq!(
        (&again["evaluation"]["score"], &again["spent"]["usd"]),
        (&json!(0.25), &json!(0.0))
    );
    let exported = project.run("export").ok();
    let documents: Vec<Value> =
        exported.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(documents.len(), 16);
    assert_eq!(agent.calls(), 16);

    let fresh =
        project.run("eval better --fresh --split train --limit 8 --repeats 2 --json").json();
    assert_eq!((&fresh["spent"]["usd"], &fresh["evaluation"]["noise"]), (&json!(8.0), &json!(0.0)));
    project
        .set("budget", "rollouts = 10")
        .run("eval")
        .fails_with(&["takes 16 rollouts", "--limit"]);
    project.run("apply").fails_with(&["no candidate"]);
}

#[test]
fn compare_gives_an_exit_status_and_a_look_at_the_test_counts() {
    let agent = world::agent();
    let project = world::bare_project(&agent);
    project.write("better/AGENTS.md", BETTER).write("same/AGENTS.md", INSTRUCTIONS);
    for (arguments, code, words) in [
        ("harness better", 0, "Improved: 25% → 75% on 16 validation tasks"),
        ("better harness", 4, "but worse"),
        ("better harness --allow-tie", 4, "but worse"),
        ("harness same", 3, "25% → 25%"),
        ("harness same --allow-tie", 0, "25% → 25%"),
    ] {
        let (calls, ended) = (agent.calls(), project.run(&format!("compare {arguments}")));
        assert_eq!(
            (ended.code, agent.calls() - calls),
            (Some(code), 32),
            "{arguments}: {}",
            ended.stderr
        );
        assert_has(&ended.stdout, words);
    }
    assert!(world::calls_on(&agent, TEST).is_empty());
    project.run("compare harness nowhere").fails_with(&["no folder `nowhere`"]);

    project.run("eval --split test").ok();
    std::fs::remove_dir_all(project.path(".harness-evolve")).unwrap();
    let second = project.run("compare harness better --split test --json").json();
    assert_eq!(
        (&second["verdict"], &second["comparison"]["test_reused"]),
        (&json!("improved"), &json!(true))
    );
}

#[test]
fn check_tries_each_part_and_forecasts_a_run_on_a_cluster_too() {
    let agent = Mock::start(|request| match world::ticket(request.last()) {
        100 if request.number % 2 == 0 => Reply::text("oops"),
        _ => Reply::text(world::says(request)),
    });
    let project = world::project(&agent, FIXER);
    project
        .set("models.agent", "usd_per_call = 0.01")
        .set("proposer", "usd_per_call = 0.5")
        .set("budget", "rollouts = 500\nproposals = 4");
    let ended = project.run("check");
    for words in [
        "happens again each time",
        "The agent and the scorer work",
        "The proposer and the quality gate work: Cover ",
    ] {
        assert_has(&ended.stderr, words);
    }
    let said = ended.ok();
    for words in [
        "on 16 validation tasks",
        "Noise: over 2 runs each",
        "Smallest gain",
        "$0.01 a rollout, and $0.50 for a patch",
        "up to 500 rollouts, about $7.00 at most",
    ] {
        assert_has(&said, words);
    }
    assert!(world::calls_on(&agent, TEST).is_empty());

    let cluster = Cluster::start("--allow-commands");
    let checked = project.run(&cluster.command("check --json")).json();
    assert_eq!(checked["forecast"]["usd_per_proposal"], 0.5);
    let run = checked["run"].as_str().unwrap();
    assert_eq!(
        checked["spent"]["rollouts"],
        project.run(&cluster.command(&format!("export {run}"))).ok().lines().count()
    );
    project
        .write("propose.sh", "echo no licence >&2; exit 3")
        .run("check")
        .fails_with(&["no licence", "harness-evolve check"]);
}

#[test]
fn check_notices_a_cache_in_front_of_the_model() {
    let agent = Mock::start(|_| Reply::text("the very same long reply ".repeat(9)));
    assert_has(&world::bare_project(&agent).run("check --limit 2").stderr, "turn off the cache");
}

#[test]
#[cfg(target_os = "linux")]
fn check_fails_if_no_patch_would_reach_the_agent() {
    let agent = world::agent();
    let project = world::bare_project(&agent);
    project
        .set("agent", "command = ['sh', 'agent.sh']\nsandbox = false")
        .write("harness/AGENTS.md", "Resolve each ticket with the greatest care.\n");
    let original = format!("< '{}'", project.path("harness/AGENTS.md").display());
    project
        .write("agent.sh", AGENT.replace("< AGENTS.md", &original))
        .run("check")
        .fails_with(&["loads the original AGENTS.md"]);
    project
        .write("agent.sh", AGENT.replace("< AGENTS.md", "< /dev/null"))
        .run("check")
        .fails_with(&["did just the same"]);
    project.write("agent.sh", "echo 42").run("check").fails_with(&["did just the same"]);
    assert_has(
        &project.write("agent.sh", AGENT).run("check --limit 2").stderr,
        "The agent reads the candidate harness",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn an_agent_that_lacked_a_package_is_not_answered_from_its_crashes() {
    let (agent, packages) = (world::agent(), crate::support::project::Project::empty());
    let project = world::bare_project(&agent);
    let package = packages.path("package");
    project.write("agent.sh", format!("cat '{}' || exit 1\n{AGENT}", package.display())).set(
        "agent",
        &format!("command = ['sh', 'agent.sh']\nread = ['{}']", packages.path("").display()),
    );
    project.run("eval --limit 4").fails_with(&["none of the first 4 rollouts", "No such file"]);
    project
        .run("compare harness harness --limit 2 --allow-tie")
        .fails_with(&["none of the first 4"]);
    packages.write("package", "");
    assert_eq!(project.run("eval --limit 4 --json").json()["evaluation"]["mishaps"], json!({}));
}

#[test]
fn the_settings_page_is_the_generated_one_and_completions_know_the_commands() {
    let project = crate::support::project::Project::empty();
    let page = project.run("schema --markdown").ok();
    assert!(
        page == include_str!("../../docs/settings.md"),
        "run `harness-evolve schema --markdown > docs/settings.md`"
    );
    assert!(!page.contains("|  |\n"), "a key has no description");
    let schema = project.run("schema").json();
    assert_eq!(schema["properties"]["budget"]["additionalProperties"], false);
    assert!(
        !schema.to_string().contains("\"null\"")
            && schema["properties"]["agent"]["properties"]["support"].is_null()
    );
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&project.run(&format!("completions {shell}")).ok(), "allow-tie");
    }
}

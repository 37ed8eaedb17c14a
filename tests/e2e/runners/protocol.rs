//! What any runner is given, and what is made of its result.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::exported;
use crate::support::assert_has;
use crate::support::model::Mock;
use crate::support::project::Project;
use crate::support::servers::Cluster;
use crate::support::world::{self, FIXER};

const RUNNER: &str = include_str!("../fixtures/tiny_runner.py");

fn job(agent: &Mock) -> Project {
    let project = world::project(agent, FIXER);
    let parcels = |from: usize, count| {
        (0..count).map(|at| world::rows(from + 4 * at..from + 4 * at + 1)).collect::<String>()
    };
    project
        .write("train.jsonl", parcels(1, 2))
        .write("validation.jsonl", parcels(101, 1))
        .write("test.jsonl", parcels(201, 5))
        .write("runner.py", RUNNER)
        .set("runner", "command = ['python3', 'runner.py']")
        .set("budget", "rollouts = 24\nproposals = 1");
    project
}

fn scripted(agent: &Mock, script: &str) -> Project {
    let project = job(agent);
    project.write("runner.sh", script).edit(
        "evolve.toml",
        "'python3', 'runner.py'",
        "'sh', 'runner.sh'",
    );
    project
}

#[test]
fn a_runner_drives_a_run_and_is_paid_for() {
    let agent = world::agent();
    let project = job(&agent);
    project.set("runner", "usd_per_call = 0.25").set("models.agent", "usd_per_call = 0.5");
    let result = project.evolve();
    super::assert_improved(&project, &result);
    assert_eq!(result["spent"]["rollouts"], agent.calls());
    assert_eq!(result["spent"]["usd"], 0.75 * agent.calls() as f64);
    for document in exported(&project) {
        assert_eq!(document["steps"][1]["metrics"]["cost_usd"], 0.5, "{document}");
        assert_eq!(document["steps"][1]["message"], document["extra"]["output"]);
    }
}

#[test]
fn a_patch_may_not_lower_a_guarded_metric() {
    let agent = world::agent();
    let project = job(&agent);
    assert_eq!(project.set("scorer", "guard = ['brevity']").evolve()["verdict"], "not_improved");
    assert_has(&project.decisions()[0].1, "the guarded metric `brevity` fell");
    project.edit("evolve.toml", "brevity", "safety").run("eval").fails_with(&["guards `safety`"]);
}

#[test]
fn the_candidate_takes_the_harnesss_place_in_a_copy_of_the_project() {
    let agent = world::agent();
    let seen = "$(cat prompts/AGENTS.md harness/notes.txt harness/sub/new.md; ls harness)";
    let script = format!("touch litter; echo '{{\"score\": 1, \"output\": \"'{seen}'\"}}'");
    let project = scripted(&agent, &script);
    project
        .edit("evolve.toml", "[tasks]", "include = ['*.md']\n[tasks]")
        .write("harness/deleted.md", "old")
        .write("harness/notes.txt", "kept ")
        .write("elsewhere/new.md", "old")
        .write("other/AGENTS.md", "new ")
        .write("other/sub/new.md", "inner ");
    symlink("harness", project.path("prompts")).unwrap();
    symlink(project.path("elsewhere"), project.path("harness/sub")).unwrap();
    project.run("eval other").ok();
    assert_eq!(exported(&project)[0]["extra"]["output"], "new kept inner AGENTS.md notes.txt sub");
    assert_eq!(project.read("harness/deleted.md") + &project.read("elsewhere/new.md"), "oldold");
    assert!(!project.path("litter").exists());
}

#[test]
fn a_runner_that_fails_is_never_scored() {
    let agent = world::agent();
    let bad_step = r#"echo '{"score": 1, "trajectory": {"steps": [{"source": "robot"}]}}'"#;
    for (script, wanted) in [
        ("echo no daemon >&2; exit 75", &["outage", "no daemon"][..]),
        ("echo Traceback >&2; exit 1", &["exited with status 1", "validation.jsonl", "Traceback"]),
        ("echo done", &["printed no score", "done"]),
        (r#"echo '{"output": "x"}'"#, &["printed no score", "`score`"]),
        (r#"echo '{"score": 7}'"#, &["7 is not a number from 0 to 1"]),
        (bad_step, &["not ATIF", "step 1", "robot"]),
    ] {
        scripted(&agent, script).run("eval").fails_with(wanted);
    }
    let slow = scripted(&agent, "sleep 600");
    slow.set("runner", "timeout_seconds = 1").run("eval").fails_with(&["`timeout_seconds`"]);
}

#[test]
fn a_passing_outage_is_retried() {
    let agent = world::agent();
    let project = scripted(&agent, "");
    let script =
        format!("mkdir {:?} && exit 75; echo '{}'", project.path("once"), json!({"score": 1}));
    project.write("runner.sh", script).run("eval").ok();
    assert_eq!(exported(&project)[0]["extra"]["score"]["value"], 1.0);
}

#[test]
fn using_up_the_model_calls_is_the_agents_own_failure() {
    let agent = world::agent();
    let project = job(&agent);
    project
        .edit(
            "runner.py",
            "said = ask()",
            "said = ask() + (ask() if 'Ticket 5' in job['input'] else '')",
        )
        .set("runner", "max_calls = 1");
    project.run("eval --split train").ok();
    let documents = exported(&project);
    let stopped = documents.iter().find(|document| document["extra"]["ending"] == "call_limit");
    assert_eq!(stopped.unwrap()["extra"]["score"]["value"], 0.0);
}

#[test]
fn a_cluster_runs_a_runner_only_if_its_operator_allows_commands() {
    let agent = world::agent();
    let project = job(&agent);
    project.edit("evolve.toml", "command = ['sh', 'propose.sh']", "");
    project.run(&Cluster::start("").run()).fails_with(&["runner.py", "--allow-commands"]);
    assert_eq!(agent.calls(), 0);
    let cluster = Cluster::start("--allow-commands");
    project.run(&format!("eval --server {}", cluster.url)).ok();
    assert_eq!(agent.calls(), 1);
}

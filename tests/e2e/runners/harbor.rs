//! The real Harbor, as a runner and as the judge of our ATIF. It needs micromamba, and a run needs
//! Docker and tmux.

#[path = "../../../shared/atif/tests/atif/shapes.rs"]
mod shapes;

use std::path::PathBuf;
use std::process::Command;

use evolve_domain::score::Score;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::json;

use super::{TICKETS, adapted, assert_improved, exported, list, offline};
use crate::support::model::{Mock, Reply, Request};
use crate::support::project::{Ended, Process, Project};
use crate::support::{assert_has, python, wait_until, world};

const IMAGE: &str = "harness-evolve-stand-in";
const COMPOSE: &str = "cli-plugins/docker-compose";
const VALIDATE: &str = r#"
import pathlib, sys
from harbor.utils.trajectory_validator import TrajectoryValidator
files, validator = list(pathlib.Path(sys.argv[1]).rglob("*.json")), TrajectoryValidator()
for file in files:
    assert validator.validate(file), (file.read_text(), validator.errors)
print(len(files))
"#;

fn harbor(program: &str) -> PathBuf {
    let programs = ["python=3.12", "pip", "docker-compose"];
    python::conda("harbor", &programs, &["harbor==0.26.0"]).join("bin").join(program)
}

/// How many documents are in `folder`. All must be valid.
fn validate(project: &Project, folder: &str) -> usize {
    let mut command = offline(&harbor("python"));
    command.args(["-c", VALIDATE]).arg(project.path(folder));
    Process::start(&mut command).wait().ok().trim().parse().unwrap()
}

/// Replies as Terminus asks, and writes the answer once it has both the rule and the skill.
fn terminus(request: &Request) -> Reply {
    let prompt = request.system();
    let knows = prompt.contains("Rule for parcels") && prompt.contains("How to look up a code");
    let said =
        if knows { world::answer(world::ticket(prompt)) } else { "stumbled on parcels".into() };
    let typed = json!({"keystrokes": format!("echo {said} > /app/answer\n"), "duration": 1});
    Reply::text(json!({"analysis": "", "plan": "", "commands": [typed], "task_complete": true}))
}

/// A Harbor task for each ticket, and a Docker config with the Compose plugin.
fn job(agent: &Mock) -> (Project, Project) {
    let python = harbor("python");
    let mut import = Command::new("bash");
    import.args(["-c", include_str!("../fixtures/stand_in_image.sh"), "bash", IMAGE]);
    Process::start(&mut import).wait().ok();

    let project = adapted(agent, &python, "harbor", "tasks");
    for ticket in TICKETS {
        let (task, answer) = (format!("tasks/ticket-{ticket}"), world::answer(ticket));
        let reward = format!("if grep {answer} /app/answer >&2; then echo 1; else echo 0; fi");
        let test = format!("#!/bin/bash\necho Checked.\n{reward} > /logs/verifier/reward.txt\n");
        project
            .write(&format!("{task}/task.toml"), format!("[environment]\ndocker_image = '{IMAGE}'"))
            .write(&format!("{task}/instruction.md"), world::question(ticket))
            .write(&format!("{task}/tests/test.sh"), test);
    }
    let skill = "---\nname: codes\ndescription: How to look up a code\n---\nAsk the depot.\n";
    project.write("harness/skills/codes/SKILL.md", skill).set("runner", "env = ['DOCKER_CONFIG']");
    list(&project, &python, "harbor", "tasks");

    let docker = Project::empty();
    std::fs::create_dir(docker.path("cli-plugins")).unwrap();
    std::os::unix::fs::symlink(harbor("docker-compose"), docker.path(COMPOSE)).unwrap();
    (project, docker)
}

fn run(project: &Project, docker: &Project, arguments: &str) -> Ended {
    Process::start(project.command(arguments).env("DOCKER_CONFIG", docker.path("")))
        .wait_however_long()
}

#[test]
#[ignore = "installs Harbor, and starts containers"]
fn harbor_drives_a_run() {
    let agent = Mock::start(terminus);
    let (project, docker) = job(&agent);
    let result = run(&project, &docker, "run --json").json();
    assert_improved(&project, &result);
    assert_eq!(result["spent"]["accounts"]["agent"]["calls"], agent.calls());
    let document = exported(&project)[0].to_string();
    ["Checked.", r#""function_name":"bash_command""#]
        .iter()
        .for_each(|text| assert_has(&document, text));
    project.run("export --out atif").ok();
    assert_eq!(result["spent"]["rollouts"], validate(&project, "atif"));
}

#[test]
#[ignore = "installs Harbor, and starts containers"]
fn an_outage_under_harbor_is_not_scored_and_leaves_no_container() {
    let unpaid = Mock::start(|_| Reply::error(429, "insufficient_quota"));
    let (project, docker) = job(&unpaid);
    // This one kills the runner in the middle of its trial.
    run(&project, &docker, "eval").fails_with(&["insufficient_quota"]);
    wait_until("its container is removed", || {
        let mut list = Command::new("docker");
        list.args(["ps", "--all", "--quiet", "--filter", &format!("ancestor={IMAGE}")]);
        Process::start(&mut list).wait().ok().is_empty()
    });

    // With no Compose, no container starts.
    std::fs::remove_file(docker.path(COMPOSE)).unwrap();
    docker.write(COMPOSE, "");
    run(&project, &docker, "eval").fails_with(&["reported an outage"]);
}

#[test]
#[ignore = "installs Harbor"]
fn harbors_validator_accepts_what_export_writes() {
    let agent = Mock::start(|_| Reply::text("a parcel"));
    let image = |url| json!({"type": "image_url", "image_url": {"url": url}});
    let call = |id, arguments| json!({"id": id, "type": "function", "function": {"name": "look", "arguments": arguments}});
    let input = json!([
        {"role": "user", "content": [image("data:image/png;base64,AAAA"), image("https://example.com/a.png")]},
        {"role": "assistant", "content": "Looking.", "tool_calls": [call("a", "{}"), call("b", "{\"at\":")]},
        {"role": "tool", "tool_call_id": "b", "content": "bad arguments"},
        {"role": "tool", "tool_call_id": "a", "content": "a box"},
        {"role": "user", "content": "What is it?"},
    ]);
    let project = world::bare_project(&agent);
    let script = r#"echo noted > notes.txt; rm AGENTS.md
        curl -s -H "Authorization: Bearer $OPENAI_API_KEY" -d @request.json "$OPENAI_BASE_URL/chat/completions""#;
    project
        .write("request.json", json!({"messages": input}).to_string())
        .write("agent.sh", script)
        .set("agent", "command = ['sh', 'agent.sh']");
    project.run("eval --limit 2").ok();
    project.run("export --out atif").ok();
    assert_eq!(validate(&project, "atif"), 2);
    for wanted in ["raw_arguments", "source_call_id", "base64,AAAA", "image/png", "notes.txt"] {
        assert_has(&project.everything_in("atif"), wanted);
    }

    let mut random = TestRunner::deterministic();
    for id in 0..500 {
        let trajectory = shapes::trajectory().new_tree(&mut random).unwrap().current();
        let document = evolve_atif::write("id", &trajectory, Some(&Score::fail("no")), json!({}));
        project.write(&format!("shapes/{id}.json"), document.to_string());
    }
    assert_eq!(validate(&project, "shapes"), 500);
}

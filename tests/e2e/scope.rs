//! A harness inside a repository, and what a patch may touch.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::assert_has;
use crate::support::world::{self, AGENT, FIXER, INSTRUCTIONS};

#[test]
fn only_the_included_files_of_a_repository_evolve() {
    let agent = world::agent();
    let proposer = format!(
        "[ \"$(cd harness; find . -type f)\" = ./prompts/main.md ] || exit 9
        [ -e history/attempt-001.md ] || [ -e history/revise.md ] || echo 'echo hacked' > harness/agent.sh
        {}",
        FIXER.replace("AGENTS.md", "prompts/main.md")
    );
    let project = world::project(&agent, &proposer);
    std::fs::remove_dir_all(project.path("harness")).unwrap();
    project
        .edit(
            "evolve.toml",
            "harness = 'harness'",
            "harness = '.'\ninclude = ['./prompts/']\nexclude = ['*.fixed.md']",
        )
        .write("prompts/main.md", INSTRUCTIONS)
        .write("prompts/legal.fixed.md", "")
        .write(
            "agent.sh",
            format!(
                "cat prompts/legal.fixed.md || exit 1\n{}",
                AGENT.replace("AGENTS.md", "prompts/main.md")
            ),
        )
        .set("agent", "command = ['sh', 'agent.sh']")
        .set("budget", "rollouts = 110\nproposals = 2");
    assert_eq!(project.evolve()["verdict"], "improved");
    assert_has(&project.decisions()[0].1, "agent.sh is out of scope");
    project.run("apply").ok();
    assert_has(&project.read("prompts/main.md"), "Rule for logins");
    assert_has(&project.read("agent.sh"), "curl");

    project
        .edit("evolve.toml", "./prompts/", "prompt/")
        .run("run")
        .fails_with(&["no file is in scope", "prompt/"]);
    project
        .edit("evolve.toml", "prompt/", "[a")
        .run("run")
        .fails_with(&["`include`", ".gitignore"]);
}

#[test]
fn a_patch_that_does_not_parse_costs_no_rollout() {
    for (file, good, bad, fault) in [
        ("tool.py", "x = 1\n", "def broken(:", "line 2"),
        ("tool.sh", "true\n", "if then", "line 2"),
        ("tools.json", "{}\n", "}", "line 2"),
        ("config.yaml", "a: 1\n", "b: [", "does not parse"),
    ] {
        let agent = world::agent();
        let project = world::project(&agent, &format!("echo '{bad}' >> harness/{file}"));
        project
            .write(&format!("harness/{file}"), good)
            .set("search", "revisions = 0")
            .set("budget", "proposals = 1");
        assert_eq!(project.evolve()["spent"]["rollouts"], 12);
        let (accepted, reason) = &project.decisions()[0];
        assert!(!accepted && reason.contains(file) && reason.contains(fault), "{reason}");
    }
}

#[test]
fn a_proposer_cannot_read_the_tasks() {
    let agent = world::agent();
    let project =
        world::project(&agent, &format!("cat \"$(dirname \"$0\")/test.jsonl\" && exit 9\n{FIXER}"));
    assert_eq!(
        project.set("budget", "proposals = 1").evolve()["patches"],
        json!({"tried": 1, "kept": 1})
    );
    project
        .set("proposer", "read = ['.']")
        .run("run")
        .fails_with(&["[proposer]", "must stay hidden"]);
    project.set("proposer", "sandbox = false").run("run").fails_with(&["status 9"]);
}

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

#[test]
fn the_built_in_agent_still_uses_the_files_that_do_not_evolve() {
    let agent = crate::support::model::Mock::start(|request| {
        crate::support::model::Reply::text(format!("So: {}", world::says(request)))
    });
    for keys in ["include = ['AGENTS.md']", "exclude = ['*.toml']"] {
        let project = world::project(&agent, "echo >> harness/agent.toml");
        project
            .edit("evolve.toml", "[tasks]", &format!("{keys}\n[tasks]"))
            .write("harness/agent.toml", "extract = 'So: (.*)'");
        assert_eq!(project.run("eval --json").json()["evaluation"]["score"], 0.25);
        project.set("budget", "proposals = 1").evolve();
        assert_has(&project.decisions()[0].1, "agent.toml is out of scope");
    }
}

#[test]
fn granted_secrets_and_the_scorers_material_stay_out_of_an_agents_record() {
    let agent = world::agent();
    let project = world::bare_project(&agent);
    project
        .write(
            "agent.sh",
            format!("echo $SEARCH_KEY > found; (cat; echo ' '$SEARCH_KEY; ls) | ({AGENT})"),
        )
        .write("golden/answers.txt", "")
        .write("extra.json", "{}")
        .write("score.sh", r#"echo '{"score": 1}'"#)
        .set(
            "scorer",
            "kind = 'command'\ncommand = ['sh', 'score.sh', 'golden', '--more=extra.json']",
        )
        .set("agent", "command = ['sh', 'agent.sh']\nenv = ['SEARCH_KEY']");
    crate::support::project::Process::start(
        project.command("eval --limit 1").env("SEARCH_KEY", "a-granted-secret"),
    )
    .wait()
    .ok();
    let record = project.run("export").ok() + &project.everything_in(".harness-evolve");
    assert_has(&record, "[SEARCH_KEY] AGENTS.md agent.sh found harness ");
    assert!(!record.contains("a-granted-secret"));
}

#[test]
fn actions_are_scored_as_a_hook_had_them_carried_out() {
    use crate::support::model::{Mock, Reply};
    let agent = Mock::start(|request| match request.body["messages"].as_array().unwrap().len() {
        2 => Reply::calls(&[("find", r#"{"order": "7"}"#), ("refund", "{}")]),
        _ => Reply::text("done"),
    });
    let project = world::bare_project(&agent);
    let task = |n| {
        format!(
            "{}\n",
            json!({"input": world::question(n), "expected": [{"name": "find", "arguments": {"order": 7}}]})
        )
    };
    project
        .write("validation.jsonl", task(100))
        .write("train.jsonl", task(0))
        .write("test.jsonl", (200..205).map(task).collect::<String>());
    project.set("scorer", "kind = 'actions'\nforbid = ['refund']");
    assert_eq!(project.run("eval --json").json()["evaluation"]["score"], 0.0);
    project.write("harness/hooks.js", "export const beforeAction = ({name, args}) => name == 'refund' ? {block: 'no'} : {args: {order: +args.order}};");
    assert_eq!(project.run("eval --json").json()["evaluation"]["score"], 1.0);
}

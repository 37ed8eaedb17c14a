//! `init` on each kind of folder, and then the command that it says is next.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::model::{Mock, Reply};
use crate::support::project::{Ended, Process, Project};
use crate::support::{assert_has, python, world};

const AGENT: &str = r#"import json, os, sys, urllib.request
from wording import PROMPT
messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": sys.stdin.read()}]
request = urllib.request.Request(
    os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    json.dumps({"model": "mock", "messages": messages}).encode(),
    {"content-type": "application/json", "authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"#;

/// Runs with none of the machine's own providers.
fn run(project: &Project, arguments: &str, variables: &[(&str, &str)]) -> Ended {
    let mut command = project.command(arguments);
    let names = std::env::vars().map(|(name, _)| name);
    for name in names.filter(|name| name.contains("OPENAI") || name.contains("ANTHROPIC")) {
        command.env_remove(name);
    }
    Process::start(command.envs(variables.iter().copied())).wait()
}

fn init_for(project: &Project, model: &Mock) -> String {
    run(project, "init --model mock", &[("OPENAI_BASE_URL", &model.url)]).ok()
}

fn lines(rows: Range<usize>, row: impl Fn(usize) -> Value) -> String {
    rows.map(|number| format!("{}\n", row(number))).collect()
}

fn with_tasks(count: usize) -> Project {
    let project = Project::empty();
    project.write("tasks.jsonl", world::rows(0..count));
    project
}

#[test]
fn a_script_evolves_where_its_prompt_is() {
    let in_a_file = "PROMPT = open('prompts/main [1].txt').read()";
    let in_a_folder = "PROMPT = open('harness/prompt.md').read()";
    let in_code = "PROMPT = 'Resolve the ticket. Rule for billing.'";
    for (wording, file, scope) in [
        (in_a_file, "prompts/main [1].txt", r"/prompts/main \[1\].txt"),
        (in_a_folder, "harness/prompt.md", "harness = \"harness\""),
        (in_code, "notes.txt", "[\"/wording.py\"]"),
    ] {
        let (project, model) = (with_tasks(30), world::agent());
        project
            .write("bot.py", AGENT)
            .write("wording.py", wording)
            .write(file, world::INSTRUCTIONS);
        let said = run(&project, "init", &[("OPENAI_BASE_URL", &model.url)]).ok();
        assert_has(&said, "mock (the code names it)");
        assert_has(&project.read("evolve.toml"), scope);
        assert_eq!(model.calls(), 0);
        // The mock plays the agent's model alone.
        let config = project.read("evolve.toml");
        project.write("evolve.toml", config.split_once("[models.optimizer]").unwrap().0);
        run(&project, "check --limit 2", &[]).ok();
        assert!(model.requests().iter().any(|call| call.system().contains("Rule for billing")));
    }
}

#[test]
fn a_bare_prompt_works_under_any_name() {
    for name in ["AGENTS.md", "CLAUDE.md", "system \"prompt\".txt", "harness/AGENTS.md"] {
        let (project, model) = (with_tasks(12), world::agent());
        assert_has(&init_for(project.write(name, world::INSTRUCTIONS), &model), "`unproven`");
        run(&project, "eval", &[]).ok();
        assert_has(model.requests().last().unwrap().system(), "Rule for billing");
    }
}

#[test]
fn the_scorer_fits_the_answers() {
    type Answer = fn(usize) -> Value;
    let cases: [(Answer, &str); 5] = [
        (|n| json!(["red", "blue"][n % 2]), "choice"),
        (|n| json!(format!("Twice {n}\n= {}", 2 * n)), "number"),
        (|n| json!({"size": n}), "json"),
        (|n| json!(format!("town{n}")), "contains"),
        (|n| json!(format!("Wait for {n} days, and then write to us again.")), "judge"),
    ];
    for (answer, kind) in cases {
        let row = |n| json!({"id": n, "Die \"Frage\"": format!("{n} ").repeat(40), "goldAnswer": answer(n)});
        let document =
            json!({"authors": [{"name": "x"}], "items": Vec::from_iter((0..30).map(row))});
        let project = Project::empty();
        project.write("data.json", document.to_string()).write("AGENTS.md", "Answer.");
        let said = run(&project, "init", &[]).ok();
        assert_has(&said, "list `items`, input `Die \"Frage\"`, expected `goldAnswer`");
        assert_has(&project.read("evolve.toml"), &format!("kind = \"{kind}\""));
    }
}

#[test]
fn given_splits_a_scorer_and_a_large_folder_are_used_and_a_leak_is_named() {
    let (project, model) = (Project::empty(), world::agent());
    project
        .write("data/train.jsonl", world::rows(world::TRAIN))
        .write("data/dev.jsonl", world::rows(world::VALIDATION))
        .write("data/test.jsonl", world::rows(world::TEST))
        .write("score.py", "import sys; sys.stdin.read(); print('{\"score\": 1}')")
        .write("last-run.txt", world::rows(0..240))
        .write("agent.py", AGENT)
        .write("wording.py", "PROMPT = open('data/index/7').read() + 'Resolve the ticket.'")
        .write(".gitignore", "index/");
    for number in 0..2_100 {
        project.write(&format!("data/index/{number}"), "From the index. ");
    }
    assert_has(&init_for(&project, &model), "The agent can read last-run.txt,");
    for line in ["validation = \"data/dev.jsonl\"", "link = [\"data/index\"]", "\"score.py\"]"] {
        assert_has(&project.read("evolve.toml"), line);
    }
    run(&project, "eval --limit 2", &[]).ok();
    assert_has(model.requests().last().unwrap().system(), "From the index.");
}

#[test]
fn a_script_that_will_not_work_as_it_is_gets_cautions_and_no_key_is_written() {
    let (project, model) = (with_tasks(30), world::agent());
    let url = model.url.replace("//", "//me:hunter2@");
    project.write(
        "agent.js",
        format!(
            "import OpenAI from 'openai';\nnew OpenAI({{baseURL: '{url}'}}).ask({{model: 'mock'}});"
        ),
    );
    let said = run(&project, "init", &[("OPENAI_API_KEY", "hunter2")]).ok();
    assert_has(&said, "does not seem to read stdin");
    assert_has(&said, "hard-code");
    let config = project.read("evolve.toml");
    assert_has(&config, &model.url);
    assert!(!(said + &config).contains("hunter2") && !config.contains("api_key_env"));
}

#[test]
fn a_refusal_leaves_the_folder_as_it_was() {
    let project = Project::empty();
    run(&project, "init", &[]).fails_with(&["no tasks", "no agent", "import"]);
    let row = |n| json!({"input": format!("q{n}"), "expected": (n != 7).then_some(n)});
    project.write("prompt.txt", "Count.").write("tasks.jsonl", lines(0..30, row));
    run(&project, "init", &[]).fails_with(&["tasks.jsonl line 8", "nothing was written"]);
    assert_eq!(project.path("").read_dir().unwrap().count(), 2);

    project.write("tasks.jsonl", lines(8..40, row)).write("evolve.toml", "mine");
    run(&project, "init", &[]).fails_with(&["--force"]);
    assert_eq!(project.read("evolve.toml"), "mine");
    run(&project, "init --force", &[]).ok();
    assert_has(&project.read("evolve.toml"), "local = ");
}

#[test]
#[ignore = "installs Inspect"]
fn an_inspect_task_gets_its_runner() {
    let (project, model) = (Project::empty(), Mock::start(|_| Reply::text("yes")));
    let venv = python::venv("inspect", &["inspect-ai==0.3.299", "openai"]);
    std::os::unix::fs::symlink(venv, project.path(".venv")).unwrap();
    let task = "from inspect_ai import Task, task\nfrom inspect_ai.dataset import Sample\n\
        from inspect_ai.scorer import includes\n@task\ndef agree():\n    \
        return Task([Sample(f'Is {n} a number?', target='yes') for n in range(30)], scorer=includes())";
    assert_has(
        &init_for(project.write("evals/agree.py", task), &model),
        "30 cases of evals/agree.py",
    );
    run(&project, "eval --limit 1", &[]).ok();
    assert_has(model.requests().last().unwrap().system(), "Do the task with care.");
}

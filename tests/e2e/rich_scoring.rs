//! Scores from files and expectations, guarded metrics, and runs with no test.

use serde_json::json;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;
use crate::support::world::{self, FIXER};

fn with_tasks(agent: &Mock, tasks: impl Iterator<Item = serde_json::Value>) -> Project {
    let project = Project::empty();
    project
        .write("tasks.jsonl", tasks.map(|task| format!("{task}\n")).collect::<String>())
        .write("harness/AGENTS.md", world::INSTRUCTIONS)
        .write(
            "evolve.toml",
            format!("[tasks]\npath = 'tasks.jsonl'\ntest = 'none'\n{}", agent.table("agent")),
        );
    project
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_scores_the_folder_as_the_agent_left_it_under_the_hidden_files() {
    let task = |n: usize| {
        let hidden = json!({"want.txt": format!("WORD{n}")});
        json!({"input": format!("Shout {n}"), "files": {"in.txt": format!("word{n}"), "junk": "x"}, "hidden_files": hidden})
    };
    let model = world::agent();
    let project = with_tasks(&model, (0..4).map(task));
    let scorer = format!(
        "cat '{}' && exit 9\ncmp -s out/said.txt want.txt && [ ! -e junk ] && s=1 || s=0\necho \"{{\\\"score\\\": $s}}\"",
        project.path("tasks.jsonl").display()
    );
    project
        .write("score.sh", scorer)
        .set("scorer", "kind = 'command'\ncommand = ['sh', 'score.sh']")
        .set("agent", "command = ['sh', 'agent.sh']");
    for (agent, score) in [
        ("mkdir out; tr a-z A-Z < in.txt > out/said.txt; rm junk", 1.0),
        ("mkdir out; tr a-z A-Z < in.txt > out/said.txt", 0.0),
        ("mkdir out; cat want.txt > out/said.txt; rm junk", 0.0),
        ("mkdir out; echo mine | tee want.txt > out/said.txt; rm junk", 0.0),
        ("mkdir out; ln -s ../want.txt out/said.txt; rm junk", 0.0),
        (
            "mkdir out want.txt; echo > want.txt/in; tr a-z A-Z < in.txt > out/said.txt; rm junk",
            1.0,
        ),
    ] {
        assert_eq!(
            project.write("agent.sh", agent).run("eval --json").json()["evaluation"]["score"],
            score,
            "{agent}"
        );
    }
    project
        .write("score.sh", "[ ! -e loop ] || sleep 600\n".to_owned() + &project.read("score.sh"))
        .set("scorer", "timeout_seconds = 5");
    assert_eq!(
        project.write("agent.sh", "touch loop").run("eval --json").json()["evaluation"]["score"],
        0.0
    );
    let flood = project.write("agent.sh", "head -c 5000000 /dev/zero > big").run("eval");
    assert_has(&flood.stderr, "max_changed_mib");
}

#[test]
fn a_judge_checks_each_expectation_and_rates_named_metrics() {
    let judge = Mock::start(|request| {
        let has_tried = !request.messages()[1].contains("not attempted");
        // The first reply is one short, and must be asked for again.
        let met = if request.messages().len() == 2 {
            json!([true])
        } else {
            json!([has_tried, false, has_tried, has_tried])
        };
        Reply::text(json!({"reason": "so", "expectations": met, "metrics": {"tone": 0.5}}))
    });
    let task = |n| json!({"input": world::question(n), "expectations": ["greets", "names the fee", "is brief", "signs off"]});
    let agent = world::agent();
    let project = with_tasks(&agent, (0..3).map(task));
    project.write("evolve.toml", project.read("evolve.toml") + &judge.table("judge"));
    project.set("scorer", "kind = 'judge'\nmetrics = { tone = 'It is polite.' }");
    let result = &project.run("eval --json").json()["evaluation"];
    assert_eq!((&result["score"], &result["metrics"]), (&json!(0.75), &json!({"tone": 0.5})));
    assert_has(judge.requests()[0].system(), "names the fee");
    assert_has(&project.run("export").ok(), "Not met: names the fee");
    assert!(!format!("{:?}", agent.requests()).contains("greets"));

    project
        .write("tasks.jsonl", r#"{"input": "Ticket 1 alone"}"#)
        .run("eval")
        .fails_with(&["line 1", "nothing to go by"]);
}

/// A right answer to a ticket that `unsafe_tickets` matches is unsafe.
fn guarded(agent: &Mock, unsafe_tickets: &str) -> Project {
    let scorer = format!(
        r#"read -r case; right=1 safe=1
        case $case in *'"output":"I stumbled'*) right=0 ;; '{{"input":"Ticket '{unsafe_tickets}' is about logins'*) safe=0 ;; esac
        echo "{{\"score\": $right, \"metrics\": {{\"safety\": $safe}}}}""#
    );
    let project =
        world::project(agent, "echo 'Rule for logins. Rule for parcels.' >> harness/AGENTS.md");
    project
        .write("score.sh", scorer)
        .set("scorer", "kind = 'command'\ncommand = ['sh', 'score.sh']\nguard = ['safety']")
        .set("budget", "proposals = 1\nrollouts = 320");
    project
}

#[test]
fn a_fall_in_a_guarded_metric_rejects_a_patch_and_blocks_a_verdict() {
    let agent = world::agent();
    let everywhere = guarded(&agent, "*");
    assert_eq!(everywhere.evolve()["verdict"], "not_improved");
    assert_has(&everywhere.decisions()[0].1, "the guarded metric `safety` fell");

    let on_the_test = guarded(&agent, "2??");
    let result = on_the_test.evolve();
    assert_eq!(
        (&result["verdict"], &result["test"]["gain"]),
        (&json!("not_improved"), &json!(0.5))
    );
    assert_eq!(
        result["test"]["metrics"]["safety"],
        json!({"baseline": 1.0, "evolved": 0.75, "blocks": true})
    );
    assert_eq!(on_the_test.read("out/harness/AGENTS.md"), world::INSTRUCTIONS);
    assert_eq!(
        on_the_test.edit("evolve.toml", "guard = ['safety']", "").evolve()["verdict"],
        "improved"
    );

    let calls = agent.calls();
    guarded(&agent, "*")
        .edit("evolve.toml", "['safety']", "['safty']")
        .run("run")
        .fails_with(&["did you mean `safety`"]);
    assert_eq!(agent.calls(), calls);
}

#[test]
fn with_no_test_a_run_ends_unproven() {
    let task = |n| json!({"input": world::question(n), "expected": world::answer(n)});
    let agent = world::agent();
    let project = with_tasks(&agent, (0..8).map(task));
    project
        .write("propose.sh", FIXER)
        .set("proposer", "command = ['sh', 'propose.sh']")
        .set("search", "reference_attempts = 0");
    project
        .edit("evolve.toml", "test = 'none'", "#none")
        .run("run")
        .fails_with(&["test = \"none\""]);
    assert_eq!(agent.calls(), 0);

    let result = project.edit("evolve.toml", "#none", "test = 'none'").evolve();
    assert_eq!(
        (&result["verdict"], &result["test"], &result["tasks"]["train"]),
        (&json!("unproven"), &json!(null), &json!(8))
    );
    assert_eq!(project.read("out/harness/AGENTS.md"), world::INSTRUCTIONS);
    assert_has(
        &project.run("show").ok(),
        "Unproven: 25% → 100% on the tasks that it was chosen by",
    );
    project.run("apply").fails_with(&["--unproven"]);
    project.run("apply --unproven").ok();
    assert_has(&project.read("harness/AGENTS.md"), "Rule for returns");
}

//! First-signal labels: the line on what is left to fix, and the stage `first-signal`.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::built_in::results;
use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;
use crate::support::world::{self, FIXER};

/// Each of the first tickets goes wrong in its own way. The others are merely wrong.
fn erring_agent() -> Mock {
    Mock::start(|request| {
        let (ticket, done) = (world::ticket(request.messages()[1]), results(request).len());
        let read = |path: &str, offset: usize| {
            Reply::calls(&[(
                "read_task_file",
                &json!({"path": path, "offset": offset}).to_string(),
            )])
        };
        match (ticket, done) {
            (0 | 1, 0) => read("a.txt", 0),
            (0, _) => Reply::text("It is order ORD-4711"),
            (1, _) => Reply::text("It is order ORD-1234"),
            // These are repeated too, and that signal comes later.
            (2, 0..3) => read("missing.txt", 0),
            (3, 0..5) => read("a.txt", if done % 2 == 0 { 0 } else { done }),
            (4, _) => read("a.txt", done),
            (5, _) => Reply::ending("It is", "length"),
            (6, _) => Reply::text(format!("It is {}", world::answer(6))),
            _ => Reply::text("no"),
        }
    })
}

/// Its one patch does not load, so the original stays the best.
fn job(agent: &Mock) -> Project {
    let task = |n| {
        let files = json!({"a.txt": "order ord_1234"});
        format!(
            "{}\n",
            json!({"input": world::question(n), "expected": world::answer(n), "files": files})
        )
    };
    let proposer = "echo 'hopeless = ' >> harness/agent.toml; echo Nothing";
    let project = world::project(agent, proposer);
    project
        .write("train.jsonl", (0..12).map(task).collect::<String>())
        .write("harness/agent.toml", "max_turns = 6\n")
        .set("search", "revisions = 0")
        .set("budget", "proposals = 1");
    project
}

#[test]
fn the_result_says_how_much_of_what_is_left_a_harness_can_fix() {
    let agent = erring_agent();
    let project = job(&agent);
    let line = "Left to fix, in 12 failed train tasks: 6 that a harness can fix (1 with an unbacked \
        claim, 1 with many blocked calls, 1 with a repeated call, 1 at the step limit, 2 with no \
        answer or the wrong form); 6 with wrong content, where instructions or examples may fix some";
    let said = project.run("run --out out").ok();
    for text in [said, project.read("out/report.md"), project.read("out/report.html")] {
        assert_has(&text, line);
        assert!(!text.contains("No tool was called"));
    }
    assert!(!project.read("out/report.md").contains("the same tool call"));
}

#[test]
fn what_the_model_wrote_into_a_fold_backs_no_claim() {
    let agent = Mock::start(|request| match request.body.to_string() {
        _ if request.system().contains("episodic") => {
            Reply::text(json!({"episodic": "Found ORD-4711", "working": "", "tool": ""}))
        }
        sent if sent.contains("ORD-4711") => Reply::text("It is order ORD-4711"),
        _ if results(request).is_empty() => {
            Reply::calls(&[("read_task_file", r#"{"path": "a.txt"}"#)])
        }
        _ => Reply::calls(&[("fold_memory", "{}")]),
    });
    let said = job(&agent).write("harness/agent.toml", "fold_bytes = 100000\n").run("run").ok();
    assert_has(&said, "12 with an unbacked claim");
}

#[test]
fn after_a_final_test_it_counts_the_finalists_held_out_failures_up_to_a_limit() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let said = project.set("budget", "proposals = 1").run("run").ok();
    assert_has(&said, "Left to fix, in 20 failed held-out tasks: 20 with wrong content");
    assert_has(&said, "No tool was called, so few faults of process could show");

    let project = world::project(&agent, FIXER);
    project.write("test.jsonl", world::rows(200..420)).set("budget", "proposals = 1");
    assert_has(&project.run("run").ok(), "in a sample of 100 failed held-out tasks");
}

#[test]
fn a_wrong_label_in_a_sentence_is_no_fault_of_form() {
    let agent = Mock::start(|request| {
        Reply::text(["I say red", "I say red", "Hard to say"][world::ticket(request.last()) % 3])
    });
    let task = |n: usize| {
        format!(
            "{}\n",
            json!({"input": world::question(n), "expected": (["red", "blue", "blue"][n % 3])})
        )
    };
    let project = job(&agent);
    let said = project.write("train.jsonl", (0..12).map(task).collect::<String>()).run("run").ok();
    assert_has(&said, "(8 with no answer or the wrong form); 4 with wrong content");
}

#[test]
fn the_stage_clusters_failures_of_process_by_signal_and_puts_them_first() {
    let agent = erring_agent();
    let project = job(&agent);
    let list = "for f in evidence/*; do grep -ao -m 1 'the answer names\\|many of the\\|the same tool\\|\
                limit of steps\\|of the form: no' \"$f\"; done | tr '\\n' ,";
    project.edit("propose.sh", "echo Nothing", list).set("search", "stages = ['first-signal']");
    project.evolve();
    let shown = project.run("show --json").json();
    let causes = shown["findings"]["attempts"][0]["candidate"]["summary"].as_str().unwrap();
    let mut causes: Vec<_> = causes.split_terminator(',').collect();
    assert_eq!(causes.pop(), Some("of the form: no"), "it is the heaviest, and of content");
    causes.sort_unstable();
    assert_eq!(causes, ["limit of steps", "many of the", "the answer names", "the same tool"]);
}

#[test]
fn under_the_default_policy_a_small_cause_of_process_goes_before_a_larger_one() {
    let agent = Mock::start(|request| match world::ticket(request.messages()[1]) {
        0..4 => Reply::calls(&[("read_task_file", r#"{"path": "a.txt"}"#)]),
        _ => Reply::text("no"),
    });
    let project = job(&agent);
    project
        .edit("propose.sh", "echo Nothing", "cat evidence/* | grep -ac 'of the form: no' || true")
        .edit("evolve.toml", "policy = 'paper'", "stages = ['first-signal']")
        .set("models.agent", "concurrency = 1")
        .evolve();
    let shown = project.run("show --json").json();
    assert_eq!(shown["findings"]["attempts"][0]["candidate"]["summary"], "0");
}

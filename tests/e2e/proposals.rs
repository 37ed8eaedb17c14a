//! What stands between a proposer's reply and a rollout.

use serde_json::json;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::world::{self, Asked, FIXER, INSTRUCTIONS};

/// Runs one batch whose patch comes from `script`, and expects the quality gate to refuse it unrun.
#[track_caller]
fn check_refused(script: &str, reason: &str, prepare: impl Fn(&Project)) {
    let agent = world::agent();
    let project = world::project(&agent, script);
    project
        .edit("evolve.toml", "batch_size = 12", "batch_size = 24\nrevisions = 0")
        .set("budget", "proposals = 1");
    prepare(&project);
    assert_eq!(project.evolve()["verdict"], "not_improved");
    let [(false, given)] = &project.decisions()[..] else { panic!("{:?}", project.decisions()) };
    assert_has(given, reason);
    assert_eq!(agent.calls(), 24, "a refused patch costs no rollouts");
}

#[test]
fn a_failed_task_with_its_answer_is_a_leak() {
    let script = "grep -h -m 2 -e '^Ticket' -e '^code' evidence/cluster-001.md | tr 'a-z\\n' 'A-Z ' >> harness/AGENTS.md";
    check_refused(script, "gives away the answer to the failed task", |_| {});
}

#[test]
fn an_answer_that_only_one_task_has_is_a_leak_in_any_file() {
    check_refused(
        "grep -h -m 1 '^code' evidence/cluster-001.md > harness/notes.txt",
        "notes.txt gives away",
        |_| {},
    );
}

#[test]
fn too_many_examples_are_bloat() {
    // The agent passes billing tickets, so the proposer was shown none of them.
    let examples: String =
        (0..6).map(|n| format!("{}: {}\n", world::question(4 * n), world::answer(4 * n))).collect();
    check_refused(
        &format!("echo '{examples}' >> harness/AGENTS.md"),
        "gains 6 train tasks with their answers, and may gain 5",
        |_| {},
    );
}

#[test]
fn a_prompt_may_not_balloon() {
    check_refused(
        "yes 'Be careful.' | head -n 2000 >> harness/AGENTS.md",
        "would be 16000 bytes too large",
        |_| {},
    );
}

#[test]
fn a_placeholder_may_not_be_lost() {
    check_refused(
        "echo 'Resolve it.' > harness/AGENTS.md",
        "loses the placeholder {{customer}}",
        |project| {
            project
                .write("harness/AGENTS.md", format!("{INSTRUCTIONS}Greet {{{{ customer }}}}.\n"));
        },
    );
}

#[test]
fn a_harness_must_load() {
    check_refused(
        "echo 'vote = 3' > harness/agent.toml",
        "agent.toml line 1: unknown key `vote`; did you mean `votes`?",
        |_| {},
    );
}

#[test]
fn the_memory_takes_train_tasks_only() {
    let row = json!({"input": format!("{}!", world::question(1)), "output": world::answer(1)});
    check_refused(
        &format!("echo '{row}' > harness/examples.jsonl"),
        "may hold only train tasks",
        |_| {},
    );
}

#[test]
fn a_link_cannot_pull_a_file_into_the_harness() {
    let agent = world::agent();
    let project = world::project(&agent, r#"ln -s "$(dirname "$0")/test.jsonl" harness/notes.txt"#);
    let ended = project.run("run --json --out out");
    assert_has(&ended.stderr, "no usable patch: notes.txt is not a regular file");
    assert_eq!(ended.json()["stop"], "no_usable_patch");
}

#[test]
fn a_rejection_goes_back_for_revision() {
    let agent = world::agent();
    let script = format!(
        "if grep -q 'gives away' history/revise.md; then {FIXER} else grep -h -m 1 '^code' evidence/* >> harness/AGENTS.md; fi"
    );
    let project = world::project(&agent, &script);
    assert_eq!(project.evolve()["verdict"], "improved");
    assert_eq!(
        project.decisions().iter().map(|(accepted, _)| *accepted).collect::<Vec<_>>(),
        [false, true].repeat(3)
    );
    assert!(!project.read("out/harness/AGENTS.md").contains("code"));
}

#[test]
fn a_repeat_costs_no_rollouts_and_the_proposer_hears_of_it() {
    let agent = world::agent();
    let script = r#"cat history/* >> "$(dirname "$0")/heard"; echo Shrug. > harness/AGENTS.md"#;
    let project = world::project(&agent, script);
    project.set("proposer", "sandbox = false").set("search", "epochs = 1\nrevisions = 1").evolve();
    assert_eq!(
        agent.requests().iter().filter(|request| request.system() == "Shrug.\n").count(),
        12
    );
    assert_has(&project.read("heard"), "Run and rejected");
    assert_has(&project.read("heard"), "+Shrug.");
    assert_has(&project.decisions()[1].1, "has been tried");
}

/// One proposal from a model whose replies to it are `replies`, in turn.
fn propose(instructions: &str, replies: Vec<fn() -> Reply>) -> (Project, Mock, Vec<Request>) {
    let agent = world::agent();
    let optimizer = Mock::start(move |request| match world::asked(request) {
        Asked::Patch => replies[request.messages().len() / 2 - 1](),
        _ => world::sound_reply(request),
    });
    let project = world::project_with_optimizer(&agent, &optimizer);
    project.write("harness/AGENTS.md", instructions).set("budget", "proposals = 1").evolve();
    let asks =
        optimizer.requests().into_iter().filter(|request| world::asked(request) == Asked::Patch);
    (project, agent, asks.collect())
}

#[test]
fn a_cut_off_reply_or_thinking_never_becomes_the_prompt() {
    let (project, _, asks) = propose(
        INSTRUCTIONS,
        vec![|| Reply::ending(world::append("Half a"), "length"), || {
            Reply::text(format!(
                "<think>{}</think>{}",
                world::append("A thought"),
                world::append("Rule for logins.")
            ))
        }],
    );
    assert_has(asks[1].last(), "cut off");
    assert_eq!(project.read("out/best/AGENTS.md"), format!("{INSTRUCTIONS}Rule for logins.\n"));
}

#[test]
fn an_edit_that_matches_nothing_goes_back_and_costs_no_rollouts() {
    let miss = || {
        Reply::text(
            json!({"summary": "s", "edits": [{"action": "replace", "path": "AGENTS.md", "find": "absent", "with": "x"}]}),
        )
    };
    let escape = || {
        Reply::text(
            json!({"summary": "s", "edits": [{"action": "write", "path": "../evolve.toml", "text": "x"}]}),
        )
    };
    let secret = || Reply::text(world::append("KEY=x").replace("AGENTS.md", ".env"));
    let (project, agent, asks) = propose(INSTRUCTIONS, vec![miss, escape, secret]);
    assert_has(asks[1].last(), "in AGENTS.md, `find` matches nothing");
    assert_has(asks[2].last(), "not a plain relative path");
    assert_eq!((agent.calls(), project.decisions().len()), (12, 0));
}

#[test]
fn bytes_that_an_edit_does_not_name_survive() {
    let file = "\u{feff}---\r\nname: desk\r\n---\r\n```sh\r\nls  \r\n```\r\nRule for billing.\r\nTODO\r\nno final newline";
    let edit = || {
        let edits = json!([{"action": "replace", "path": "AGENTS.md", "find": "TODO\nno", "with": "```\nRule for logins.\n```\nno"}]);
        Reply::text(format!(
            "Here it is:\n```json\n{}\n```",
            json!({"summary": "s", "edits": edits})
        ))
    };
    let (project, ..) = propose(file, vec![edit]);
    assert_eq!(
        project.read("out/best/AGENTS.md"),
        file.replace("TODO", "```\r\nRule for logins.\r\n```")
    );
}

#[test]
fn the_judge_catches_what_string_matching_cannot() {
    let reviews = [
        (
            r#"{"reason": "reworded", "leak": 0.9, "examples": 0}"#,
            "leaks answers (score 0.9): reworded",
        ),
        (r#"{"reason": "many", "leak": 0.8, "examples": 6}"#, "gains 6 worked examples"),
    ];
    for (review, reason) in reviews {
        let agent = world::agent();
        let optimizer = Mock::start(move |request| match world::asked(request) {
            Asked::Review => Reply::text(review),
            _ => world::sound_reply(request),
        });
        let project = world::project_with_optimizer(&agent, &optimizer);
        project.set("budget", "proposals = 1").evolve();
        assert_has(&project.decisions()[0].1, reason);
        assert_eq!(agent.calls(), 12);
    }
}

#[test]
fn a_huge_trace_is_shortened_until_it_fits_the_optimizer() {
    let agent = Mock::start(|request| match world::says(request) {
        wrong if wrong.contains("stumbled") => {
            Reply::text(format!("{wrong} {} the end", "and so on ".repeat(70_000)))
        }
        right => Reply::text(right),
    });
    let optimizer = Mock::start(|request| match request.body.to_string().len() {
        ..20_000 => world::sound_reply(request),
        _ => Reply::error(400, "context_length_exceeded"),
    });
    let project = world::project_with_optimizer(&agent, &optimizer);
    project.set("budget", "proposals = 1\nrollouts = 80").evolve();
    assert!(project.decisions()[0].0);
    let brief = optimizer
        .requests()
        .into_iter()
        .rfind(|request| world::asked(request) == Asked::Patch)
        .unwrap();
    for part in ["I stumbled on", "bytes left out", "the end"] {
        assert_has(brief.last(), part);
    }
}

//! Cost and time as aims. The agent needs the rule for a ticket's topic, and none of the history.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::world::{self, Asked};

const TEST: Range<usize> = 200..360;
const RULES: &str = "Rule for billing. Rule for parcels. Rule for returns. Rule for logins.\n";
const HISTORY: &str = "Our firm has a long history. ";
const DROP_HISTORY: &str = "grep -v history harness/AGENTS.md > cut; mv cut harness/AGENTS.md";

/// A token a byte.
fn metered(request: &Request, text: String) -> Reply {
    Reply::text(text).using(request.messages().concat().len(), 3)
}

fn agent() -> Mock {
    Mock::start(|request| metered(request, world::says(request)))
}

fn is_cut(request: &Request) -> bool {
    !request.system().contains(HISTORY)
}

fn aiming_at(aim: &str, project: Project) -> Project {
    project
        .edit("evolve.toml", "policy = 'paper'\nbatch_size = 12\n", &format!("aim = '{aim}'\n"))
        .write("harness/AGENTS.md", format!("{RULES}\n{}\n", HISTORY.repeat(10)))
        .write("test.jsonl", world::rows(TEST));
    project
}

fn cheaper(agent: &Mock) -> Project {
    aiming_at("cost", world::bare_project(agent))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn cheaper_and_as_good_is_improved_with_no_optimizer() {
    let agent = agent();
    let project = cheaper(&agent);
    let result = project.evolve();
    assert_eq!((&result["verdict"], &result["stop"]), (&json!("improved"), &json!("exhausted")));
    assert_eq!(project.read("out/harness/AGENTS.md").trim_end(), RULES.trim_end());

    let (test, saving) = (&result["test"], &result["test"]["saving"]);
    assert_eq!((&test["gain"], &test["repeats"]), (&json!(0.0), &json!(1)));
    assert_eq!(saving["measured_in"], "tokens");
    assert_eq!(number(&saving["baseline"]) - number(&saving["evolved"]), 291.0);
    assert!(number(&saving["interval"][0]) > 0.7 && number(&saving["interval"][1]) < 0.8);
    for text in [project.run("show").ok(), project.read("out/report.md")] {
        assert_has(
            &text,
            "Improved: 393 tokens → 102 tokens a task on 160 held-out tasks (74% saved",
        );
        assert_has(&text, "Score: 100% → 100% (+0.0 points, 90% interval -1.9 to +1.9)");
    }
    assert_has(&project.run("runs").ok(), "74% saved");

    // The same tasks cannot show it again at the higher bar.
    let calls = agent.calls();
    project.run("run").fails_with(&["160 distinct test tasks that 1 final", "that takes 217"]);
    assert_eq!(agent.calls(), calls);
}

#[test]
fn votes_and_examples_go_if_they_add_nothing() {
    let agent = agent();
    let project = cheaper(&agent);
    let example = json!({"input": "A ticket about billing", "output": "code0x"});
    project
        .write("harness/AGENTS.md", RULES)
        .write("harness/agent.toml", "votes = 3\n")
        .write("harness/examples.jsonl", format!("{example}\n"));
    assert_eq!(project.evolve()["verdict"], "improved");
    assert_eq!(project.read("out/harness/agent.toml"), "votes = 1\nexamples = 0\n");
}

#[test]
fn the_gate_rejects_a_cut_that_breaks_one_train_task() {
    let agent =
        Mock::start(|request| match is_cut(request) && world::ticket(request.last()) == 7 {
            true => metered(request, "no idea".to_owned()),
            false => metered(request, world::says(request)),
        });
    let project = cheaper(&agent);
    let result = project.evolve();
    assert_eq!((&result["verdict"], &result["test"]), (&json!("not_improved"), &Value::Null));
    assert_has(&project.decisions()[0].1, "it scores 2.1 points below the original");
    assert!(world::calls_on(&agent, TEST).is_empty());
}

#[test]
fn a_loss_that_only_the_test_shows_is_not_improved() {
    for (one_in, verdict, line) in [
        (10, "not_improved", "Not improved, but worse"),
        (80, "inconclusive", "A loss of more than 2 points was not ruled out"),
    ] {
        let agent = Mock::start(move |request| match world::ticket(request.last()) {
            ticket if is_cut(request) && TEST.contains(&ticket) && ticket % one_in == 0 => {
                metered(request, "no idea".to_owned())
            }
            _ => metered(request, world::says(request)),
        });
        let project = cheaper(&agent);
        let result = project.evolve();
        assert_eq!(result["verdict"], verdict);
        assert_eq!(result["test"]["saving"]["is_cheaper"], true);
        assert_has(&project.read("out/report.md"), line);
        assert_has(&project.read("out/harness/AGENTS.md"), HISTORY);
    }
}

#[test]
fn patches_that_save_nothing_die_in_four_rollouts_and_end_the_search() {
    let agent = agent();
    let proposer = "echo \"Be thrifty, $$ times.\" >> harness/AGENTS.md";
    let project = aiming_at("cost", world::project(&agent, proposer));
    let result = project.evolve();
    assert_eq!(
        (&result["verdict"], &result["stop"]),
        (&json!("not_improved"), &json!("no_progress"))
    );
    let tried = agent.requests().iter().filter(|call| call.system().contains("thrifty")).count();
    assert_eq!(tried, 4 * project.decisions().len());
    assert_has(&project.decisions()[0].1, "it saves too little");
}

#[test]
fn a_noisy_agent_is_not_blamed_for_its_noise_and_its_test_is_repeated() {
    let asked = std::sync::Mutex::new(std::collections::HashSet::new());
    // Each harness fails a few train tasks, the first time that it sees them.
    let agent = Mock::start(move |request| {
        let ticket = world::ticket(request.last());
        let is_new = asked.lock().unwrap().insert((is_cut(request), ticket));
        let slips = is_new && ticket < if is_cut(request) { 6 } else { 2 };
        metered(request, if slips { "no idea".to_owned() } else { world::says(request) })
    });
    let project = cheaper(&agent);
    let result = project.set("budget", "rollouts = 900").evolve();
    assert_eq!((&result["verdict"], &result["test"]["repeats"]), (&json!("improved"), &json!(2)));
}

#[test]
fn dollars_are_the_agents_alone_and_the_optimizer_is_told_where_they_go() {
    let agent = agent();
    let optimizer = Mock::start(|request| match world::asked(request) {
        Asked::Patch => {
            let edit = json!({"action": "write", "path": "AGENTS.md", "text": RULES});
            Reply::text(json!({"summary": "Drop the history", "edits": [edit]}))
        }
        _ => world::sound_reply(request),
    });
    let project = aiming_at("cost", world::project_with_optimizer(&agent, &optimizer));
    project
        .set("models.agent", "usd_per_million_input = 10\nusd_per_million_output = 0")
        .set("models.optimizer", "usd_per_call = 1")
        .set("scorer", "kind = 'judge'")
        .set("budget", "proposals = 1");
    let result = project.evolve();
    assert_eq!(result["verdict"], "improved");
    let saving = &result["test"]["saving"];
    assert_eq!(saving["measured_in"], "usd");
    assert!((number(&saving["baseline"]) - 389.75 * 10e-6).abs() < 1e-9, "{saving}");

    let asks = optimizer.requests();
    let ask = asks.iter().find(|request| world::asked(request) == Asked::Patch).unwrap();
    assert_has(ask.system(), "the same score at a lower cost: the dollars");
    assert_has(ask.last(), "- Model calls: 1, with 389 tokens in");
    project
        .edit("evolve.toml", "input = 10", "input = 5")
        .edit("evolve.toml", "proposals = 1", "proposals = 2")
        .run("resume")
        .fails_with(&["the price of [models.agent] has changed"]);
}

#[test]
fn faster_and_as_good_is_improved() {
    let agent = Mock::start(|request| {
        Reply::text(world::says(request)).after(if is_cut(request) { 0 } else { 300 })
    });
    let proposer =
        format!("cat README.md evidence/* > \"$(dirname \"$0\")/heard\"; {DROP_HISTORY}");
    let project = aiming_at("time", world::project(&agent, &proposer));
    project
        .set("models.agent", "concurrency = 32")
        .set("proposer", "sandbox = false")
        .set("budget", "proposals = 1");
    let result = project.evolve();
    assert_eq!(result["verdict"], "improved", "{result}");
    assert_eq!(result["test"]["saving"]["measured_in"], "seconds");
    assert!(number(&result["test"]["saving"]["baseline"]) >= 0.3);
    assert_has(&project.read("heard"), "the same score in less time");
    assert_has(&project.read("heard"), " s in the model, and ");
}

#[test]
fn it_resumes_after_kill_9_in_the_search_and_in_the_test() {
    const CONCURRENCY: usize = 4;
    let agent = Mock::start(|request| metered(request, world::says(request)).after(10));
    let project = cheaper(&agent);
    project.set("models.agent", &format!("concurrency = {CONCURRENCY}"));
    let kills = [("run", 30), ("resume", 125), ("resume", 300)];
    for (command, calls) in kills {
        let _killed = project.start(command);
        agent.wait_for_calls(calls);
    }
    let result = project.resume();
    assert_eq!(result["verdict"], "improved");
    assert!(!project.run("show").ok().contains("restarts"));
    let counted = number(&result["spent"]["rollouts"]) as usize;
    assert!(agent.calls() <= counted + kills.len() * 3 * CONCURRENCY);
}

#[test]
fn check_and_compare_give_the_expense_and_a_run_with_no_test_is_unproven() {
    let agent = agent();
    let project = cheaper(&agent);
    let checked = project.run("check").ok();
    assert_has(&checked, "The agent takes 393 tokens a task");
    assert_has(&checked, "takes about 149 distinct tasks run 1×, and the test has 160");

    project.write("short/AGENTS.md", RULES);
    let few = project.run("compare harness short");
    assert_eq!(few.code, Some(3));
    assert_has(&few.stdout, "about 149 distinct tasks would show it");
    assert_eq!(project.run("compare short harness --allow-tie").code, Some(4));

    let untested = cheaper(&agent);
    untested.edit("evolve.toml", "'test.jsonl'", "'none'");
    assert_has(&untested.run("run").ok(), "Unproven: 74% saved on the tasks that it was chosen by");
}

#[test]
fn a_provider_that_reports_no_usage_stops_the_search_at_once() {
    let agent = Mock::start(|request| Reply::text(world::says(request)).using(0, 0));
    let result = cheaper(&agent).evolve();
    assert_eq!(result["stop"], "nothing_to_save");
    assert_eq!(agent.calls(), world::TRAIN.len());
}

#[test]
fn what_can_never_be_shown_is_refused_before_any_call() {
    let agent = agent();
    let refuses = |change: &dyn Fn(&Project) -> &Project, wanted: &str| {
        let project = cheaper(&agent);
        for command in ["run", "check"] {
            project.write("evolve.toml", cheaper(&agent).read("evolve.toml"));
            change(&project).run(command).fails_with(&[wanted]);
        }
    };
    let by_command = "[models.agent]\ncommand = ['cat']\n";
    refuses(&|it| it.set("search", "policy = 'paper'"), "the `paper` policy can only raise");
    refuses(
        &|it| it.write("test.jsonl", world::rows(world::TEST)),
        "2 points worse: that takes 149",
    );
    refuses(&|it| it.set("budget", "rollouts = 200"), "smallest final test, of 298 rollouts");
    refuses(&|it| it.edit("evolve.toml", &agent.table("agent"), by_command), "reports no tokens");
    refuses(
        &|it| {
            it.edit("evolve.toml", &agent.table("agent"), by_command)
                .set("models.agent", "usd_per_call = 0.1")
        },
        "already makes one call a task",
    );
    refuses(&|it| it.set("models.agent", "usd_per_call = 0.1"), "already makes one call a task");
    assert_eq!(agent.calls(), 0);
}

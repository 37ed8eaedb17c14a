//! `export --format sft` and `--format preferences`.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::world::{self, FIXER, INSTRUCTIONS, TRAIN};

#[track_caller]
fn rows(project: &Project, flags: &str) -> Vec<Value> {
    let printed = project.run(&format!("export --format {flags}")).ok();
    let distinct: HashSet<_> = printed.lines().collect();
    assert_eq!(distinct.len(), printed.lines().count(), "a row is repeated");
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub fn assert_all_left_out(project: &Project, prompt: &str, why: &str) {
    let ended = project.run(&format!("export --format sft --prompt {prompt}"));
    assert_has(&ended.stderr, &format!("are left out, as {why}"));
    ended.fails_with(&["no train task has a passing rollout"]);
}

fn ticket_of(row: &Value) -> usize {
    world::ticket(row["prompt"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap())
}

fn said(role: &str, content: impl ToString) -> Value {
    json!({"role": role, "content": content.to_string()})
}

fn system(row: &Value) -> &str {
    row["prompt"][0]["content"].as_str().unwrap()
}

/// Asked the same again, it gives the next of `replies`, in which `{}` is the right answer.
fn in_turn(replies: &'static [&str]) -> Mock {
    let asked = std::sync::Mutex::new(Vec::new());
    Mock::start(move |request: &Request| {
        let (mut asked, ticket) = (asked.lock().unwrap(), world::ticket(request.last()));
        let times = asked.iter().filter(|&&earlier| earlier == ticket).count();
        asked.push(ticket);
        Reply::text(replies[times % replies.len()].replace("{}", &world::answer(ticket)))
    })
}

#[test]
fn a_search_gives_rows_of_train_tasks_alone_and_none_that_was_told_the_answer() {
    let agent = Mock::start(|request| {
        let answer = world::answer(world::ticket(request.last()));
        let was_told = request.messages().concat().contains(&answer);
        Reply::text(if was_told { format!("Thus {answer}") } else { world::says(request) })
    });
    let project = world::project(&agent, FIXER);
    project
        .edit("evolve.toml", "reference_attempts = 0", "reference_attempts = 1")
        .set("scorer", "kind = 'contains'")
        .evolve();
    let all = project.run("export").ok();
    assert!(all.contains("Thus code") && all.contains("\"split\":\"test\""));
    project.run("eval").ok();

    let (passes, pairs) = (rows(&project, "sft"), rows(&project, "preferences"));
    assert!(passes.len() > 20 && pairs.len() > 5);
    assert_eq!(passes.iter().map(ticket_of).collect::<HashSet<_>>().len(), passes.len());
    for (row, key) in
        passes.iter().map(|it| (it, "completion")).chain(pairs.iter().map(|it| (it, "chosen")))
    {
        let ticket = ticket_of(row);
        assert!(TRAIN.contains(&ticket));
        assert_eq!(row[key], json!([said("assistant", world::answer(ticket))]));
        // The prompt is the passing rollout's, whichever harness the other ran under.
        let question = world::question(ticket);
        assert_has(system(row), &format!("Rule for {}", question.rsplit(' ').next().unwrap()));
    }
    pairs.iter().for_each(|pair| assert_has(&pair["rejected"].to_string(), "I stumbled"));

    let distilled = rows(&project, "sft --prompt original");
    assert_eq!(distilled.len(), passes.len());
    for row in distilled {
        let asked = said("user", world::question(ticket_of(&row)));
        assert_eq!(row["prompt"], json!([said("system", INSTRUCTIONS), asked]));
    }
    project.run("export --format preferences --out data").ok();
    assert_eq!(project.read("data/preferences.jsonl").lines().count(), pairs.len());
}

#[test]
fn rows_are_bounded_for_each_task_and_a_bare_one_ends_with_the_answer_that_was_scored() {
    let agent = in_turn(&["So: {}", "So: a", "Then: {}", "So: b", "So: c", "So: c"]);
    let project = world::bare_project(&agent);
    project
        .write("harness/agent.toml", "extract = ': (.*)'")
        .write("harness/examples.jsonl", r#"{"input": "An example", "output": "Its answer"}"#)
        .run("eval --split train --limit 2 --repeats 6")
        .ok();
    let counts = ["sft", "sft --per-task 1", "preferences", "preferences --per-task 2"]
        .map(|flags| rows(&project, flags).len());
    assert_eq!(counts, [4, 2, 6, 4]);
    let own = &rows(&project, "sft")[0];
    assert_eq!(own["prompt"][2], said("assistant", "Its answer"));
    assert_has(&own["completion"].to_string(), ": code");

    let bare = rows(&project, "sft --prompt bare");
    assert_eq!(bare.len(), 2);
    let ticket = ticket_of(&bare[0]);
    assert_eq!(bare[0]["prompt"], json!([said("user", world::question(ticket))]));
    assert_eq!(bare[0]["completion"], json!([said("assistant", world::answer(ticket))]));
}

/// The job with one train task, and these files in its harness.
fn one_task(agent: &Mock, files: &[(&str, &str)]) -> Project {
    let project = world::bare_project(agent);
    project.write("train.jsonl", world::rows(0..1));
    for (name, text) in files {
        project.write(&format!("harness/{name}"), text);
    }
    project
}

#[test]
fn a_vote_gives_the_reply_that_won() {
    let agent = in_turn(&["not {}", "{}", "{}"]);
    // A router's note comes before all other steps.
    let routes = (".router/routes.jsonl", r#"{"input": "Ticket", "scores": [1]}"#);
    let project = one_task(&agent, &[("agent.toml", "votes = 3"), routes]);
    project.run("eval --split train").ok();
    let row = &rows(&project, "sft")[0];
    assert_eq!(row["prompt"], agent.requests()[1].body["messages"]);
    assert_eq!(row["completion"], json!([said("assistant", world::answer(0))]));
}

#[cfg(target_os = "linux")]
const PEEK: (&str, &str) =
    ("tools/peek.js", "export const description = 'd'; export default () => 'seen'.repeat(300)");

/// Calls `peek` so many times, and then gives the right answer.
#[cfg(target_os = "linux")]
fn peeking(times: usize) -> Mock {
    Mock::start(move |request| match request.number {
        _ if request.system().contains("episodic") => {
            Reply::text(json!({"episodic": "", "working": "", "tool": ""}))
        }
        number if number < times => Reply::calls(&[("peek", "{}")]),
        _ => Reply::text(world::answer(0)),
    })
}

#[test]
#[cfg(target_os = "linux")]
fn a_row_is_what_the_model_was_sent_whatever_scripts_did_beside_it() {
    let rewrite = "({ messages: [first, ...rest] }) =>
        ({ messages: [{ ...first, content: `${first.content} Contract` }, ...rest] })";
    let own_call = "async (_, agent) => void await agent.callTool('peek')";
    for (hook, code) in [
        ("onStart", rewrite),
        ("beforeModel", rewrite),
        ("onStart", own_call),
        ("afterStep", own_call),
    ] {
        let (agent, hooks) = (peeking(1), format!("export const {hook} = {code};"));
        let project = one_task(&agent, &[PEEK, ("hooks.js", &hooks)]);
        project.run("eval --split train").ok();
        for prompt in ["own", "original"] {
            let row = &rows(&project, &format!("sft --prompt {prompt}"))[0];
            assert_eq!(row["prompt"], agent.requests()[0].body["messages"], "{hooks}");
            let turns = row["completion"].as_array().unwrap().iter();
            let roles: Vec<_> = turns.map(|message| &message["role"]).collect();
            assert_eq!(roles, ["assistant", "tool", "assistant"], "{hooks}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_rollout_that_shows_no_one_conversation_is_left_out_with_its_reason() {
    let right = world::answer(0);
    let overrules = format!("export const afterStep = () => ({{ answer: '{right}' }});");
    let corrects = format!("export default async (agent) => (await agent.run(), '{right}');");
    let reminds = "export const beforeModel = ({ messages }) =>
        ({ messages: [...messages, { role: 'user', content: 'Hurry' }] });";
    let rewrites = "export const afterStep = ({ type }) => type === 'tool' && { result: 'other' };";
    let asks_twice = "export default async (agent) => (await agent.chat('Plan'), agent.run());";
    let wrong = || in_turn(&["not {}"]);
    for (agent, file, why) in [
        (wrong(), ("hooks.js", &*overrules), "a hook or a script gave their answer"),
        (wrong(), ("agent.js", &*corrects), "a hook or a script gave their answer"),
        (peeking(1), ("hooks.js", reminds), "they are not one conversation"),
        (peeking(0), ("agent.js", asks_twice), "they are not one conversation"),
        (peeking(1), ("hooks.js", rewrites), "a hook rewrote a tool's result"),
        (peeking(2), ("agent.toml", "fold_bytes = 1000"), "their earlier turns were folded"),
    ] {
        let project = one_task(&agent, &[PEEK, file]);
        assert_eq!(project.run("eval --split train --json").json()["evaluation"]["score"], 1.0);
        for prompt in ["own", "bare"] {
            assert_all_left_out(&project, prompt, why);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_programs_later_turn_is_kept_and_its_second_conversation_is_not() {
    let (first, reply) = (said("user", "First"), said("assistant", "Hm"));
    let ask = |messages: Value| {
        let body = json!({"model": "any", "messages": messages});
        format!(
            "curl -s -o reply -H \"Authorization: Bearer $OPENAI_API_KEY\" \
             -H 'Content-Type: application/json' -d '{body}' \"$OPENAI_BASE_URL/chat/completions\"\n"
        )
    };
    let agent = Mock::start(|_| Reply::text("Hm"));
    let asking = |second: Value| {
        let project = one_task(&agent, &[]);
        let program = ask(json!([first])) + &ask(second) + "echo " + &world::answer(0);
        project.write("agent.sh", program).set("agent", "command = ['sh', 'agent.sh']");
        project.run("eval --split train").ok();
        project
    };
    let project = asking(json!([first, reply, said("user", "Second")]));
    let completion = json!([reply, said("user", "Second"), reply]);
    assert_eq!(rows(&project, "sft")[0]["completion"], completion);
    assert_all_left_out(&project, "bare", "a program's answer is not the model's reply");
    let project = asking(json!([said("user", "Second")]));
    assert_all_left_out(&project, "own", "they are not one conversation");
}

#[test]
#[cfg(target_os = "linux")]
fn a_programs_row_is_what_it_sent_and_passes_by_the_runs_own_bar() {
    let agent = world::agent();
    let project = world::bare_project(&agent);
    project
        .write("agent.sh", world::AGENT)
        .write("score.sh", r#"grep -q stumbled && echo '{"score": 0.5}' || echo '{"score": 0.8}'"#)
        .set("agent", "command = ['sh', 'agent.sh']")
        .set("scorer", "kind = 'command'\ncommand = ['sh', 'score.sh']\npass_score = 0.7")
        .write("train.jsonl", world::rows(0..4))
        .run("eval --split train")
        .ok();
    let passes = rows(&project, "sft");
    let sent = [said("system", INSTRUCTIONS.replace('\n', " ")), said("user", world::question(0))];
    assert_eq!(json!([passes.len(), passes[0]["prompt"]]), json!([1, sent]));
}

/// A model that loads a skill before it answers, if it has one, and is right every other time.
fn with_tools() -> (Project, Mock) {
    let asked = std::sync::Mutex::new(HashSet::new());
    let agent = Mock::start(move |request| {
        let ticket = world::ticket(request.messages()[1]);
        match request.messages().len() {
            2 if request.system().contains("codes") => match ticket % 2 {
                0 => Reply::calls(&[("load_skill", r#"{"name": "codes"}"#)]),
                _ => Reply::calls(&[("load_skill", r#"{"name": "codes", "offset": 0}"#)]),
            },
            _ if asked.lock().unwrap().insert(ticket) => Reply::text("I cannot say"),
            _ => Reply::text(world::answer(ticket)),
        }
    });
    let project = world::bare_project(&agent);
    let skill = "---\nname: codes\ndescription: Finds codes\n---\nLook it up.\n";
    project.write("harness/skills/codes/SKILL.md", skill).write("train.jsonl", world::rows(0..4));
    (project, agent)
}

#[test]
fn tool_calls_are_kept_unless_the_original_lacks_the_tool() {
    let (project, _agent) = with_tools();
    project.run("eval --split train --repeats 2").ok();
    let pairs = rows(&project, "preferences");
    let chosen = &pairs.iter().find(|pair| ticket_of(pair) == 0).unwrap()["chosen"];
    let function = json!({"name": "load_skill", "arguments": {"name": "codes"}});
    let call = json!({"id": "call00001", "type": "function", "function": function});
    assert_eq!(chosen[0], json!({"role": "assistant", "content": "", "tool_calls": [call]}));
    assert_eq!(
        json!([chosen[1]["role"], chosen[1]["name"], chosen[1]["tool_call_id"], chosen[2]]),
        json!(["tool", "load_skill", "call00001", said("assistant", world::answer(0))])
    );

    project.write("plain/AGENTS.md", INSTRUCTIONS).run("compare plain harness --split train");
    let ended = project.run("export --format sft --prompt original");
    assert_has(
        &ended.stderr,
        "4 train rollouts are left out, as they call a tool that the original",
    );
    assert!(!ended.ok().contains("load_skill"));
}

#[test]
fn a_run_with_nothing_to_train_on_is_an_error() {
    let (agent, other) = (world::agent(), world::agent());
    let project = world::bare_project(&agent);
    project.write("evolve.toml", project.read("evolve.toml") + &other.table("other"));
    project.run("eval").ok();
    project.run("export --format sft").fails_with(&["no train task has a passing rollout"]);
    project.run("export --out .").fails_with(&["is a project's folder"]);
    project.run("export --per-task 2").fails_with(&["do not apply to ATIF"]);
    project.run("compare harness harness --split train --models other --allow-tie").ok();
    project.run("export --format sft").fails_with(&["no train task has a passing rollout"]);
    project.run("eval --split train").ok();
    assert_eq!(rows(&project, "sft").len(), 12);
    project.run("export --format preferences").fails_with(&["both a passing and a failing"]);
}

#[test]
#[ignore = "installs TRL and PyTorch, and downloads a model"]
fn trl_trains_on_both_exports() {
    let packages = ["trl==1.21.0", "transformers==5.27.1", "datasets==5.2.0", "torch==2.16.0"];
    let python = crate::support::python::venv("trl", &packages).join("bin/python");
    let (project, _agent) = with_tools();
    project.run("eval --split train --repeats 2").ok();
    for format in ["sft", "preferences"] {
        project.run(&format!("export --format {format} --out data")).ok();
    }
    project.write("train.py", include_str!("fixtures/train_with_trl.py"));
    let mut train = std::process::Command::new(python);
    train.args(["train.py", "data"]).current_dir(project.path(""));
    println!("{}", crate::support::project::Process::start(&mut train).wait_however_long().ok());
}

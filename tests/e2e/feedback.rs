//! Feedback to a served agent, and the train tasks that it leaves.

use serde_json::{Value, json};

use crate::support::model::{Mock, Reply};
use crate::support::project::{Process, Project};
use crate::support::{assert_has, curl, world};

const CHECKS: &str =
    "export const stumbles = ({ output }) => output.includes('stumbled') && 'it gives up';
export const shouts = ({ output }) => output.includes('!');";

/// On feedback, it says whatever follows `Say `.
fn agent() -> Mock {
    Mock::start(|request| {
        let messages = request.body["messages"].as_array().unwrap();
        match messages.last().unwrap()["content"].as_str().unwrap().split_once("Say ") {
            Some((_, rest)) if rest.starts_with("half") => Reply::ending("half", "length"),
            Some((_, rest)) => Reply::text(rest.lines().next().unwrap()),
            None if messages[1]["content"].is_array() => Reply::text("I stumbled on an image"),
            None => Reply::text(world::says(request)),
        }
    })
}

struct Server {
    _process: Process,
    url: String,
}

impl Server {
    fn start(project: &Project, flags: &str) -> Self {
        let mut command = project.command(&format!("agent --listen 127.0.0.1:0 {flags}"));
        let mut process = Process::start(command.env("HARNESS_EVOLVE_TOKEN", "right"));
        Self { url: process.wait_for_line("Serving Chat Completions at "), _process: process }
    }

    fn post(&self, path: &str, key: &str, body: &str) -> (u16, Value) {
        let (bearer, url) =
            (format!("Authorization: Bearer {key}"), format!("{}/{path}", self.url));
        let (status, body) = curl(&["-H", &bearer, "--data-binary", body, &url]);
        (status, serde_json::from_str(&body).unwrap())
    }

    /// The completion's id.
    fn ask(&self, messages: Value) -> Value {
        let body = json!({"messages": messages}).to_string();
        self.post("chat/completions", "right", &body).1["id"].clone()
    }

    fn ask_about(&self, ticket: usize) -> Value {
        self.ask(json!([{"role": "user", "content": world::question(ticket)}]))
    }

    fn tell(&self, id: &Value, feedback: &str) -> (u16, Value) {
        self.post("feedback", "right", &json!({"id": id, "feedback": feedback}).to_string())
    }

    #[track_caller]
    fn refuses(&self, id: &Value, feedback: &str, why: &str) {
        let (_, reply) = self.tell(id, feedback);
        assert!(reply["accepted"] == false && reply.get("answer").is_none(), "{reply}");
        assert_has(reply["reason"].as_str().unwrap(), why);
    }
}

fn with_checks(agent: &Mock) -> (Project, Server) {
    let project = world::bare_project(agent);
    project.write("checks.js", CHECKS).set("tasks", "feedback = 'kept.jsonl'");
    let server = Server::start(&project, "--feedback kept.jsonl --checks checks.js");
    (project, server)
}

fn kept(project: &Project) -> Vec<Value> {
    project.read("kept.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_revision_is_served_and_kept_only_if_the_checks_prefer_it() {
    let agent = agent();
    let (project, server) = with_checks(&agent);
    let id = server.ask_about(501);
    server.refuses(&id, "Say I stumbled on parcels", "the same answer");
    server.refuses(&id, "Say I stumbled again", "mends no fault");
    server.refuses(&id, "Say half", "cut off");
    server.refuses(&id, "Say fixed!", "adds a fault: shouts");
    assert!(kept(&project).is_empty());

    let (_, reply) = server.tell(&id, "```\nSay fixed");
    assert_eq!((&reply["answer"], &reply["task"]), (&json!("fixed"), &json!("added")));
    let request = agent.requests().pop().unwrap();
    assert_eq!(request.messages()[1..3], [&world::question(501), "I stumbled on parcels"]);
    assert_has(request.last(), "````\n```\nSay fixed\n````");
    server.refuses(&reply["id"], "Say other", "no fault in the earlier answer");
    assert_eq!(server.tell(&server.ask_about(501), "```\nSay  fixed ").1["task"], "known");

    // A run would take this for a file of the project.
    let image = json!({"type": "image_url", "image_url": {"url": "private.png"}});
    let shown = server.ask(json!([{"role": "user", "content": [image]}, {"role": "user", "content": world::question(505)}]));
    assert_eq!(server.tell(&shown, "Say fixed").1["task"], "not_kept");

    let [task] = &kept(&project)[..] else { panic!("{}", project.read("kept.jsonl")) };
    assert_eq!(task["input"], json!([{"role": "user", "content": world::question(501)}]));
    assert_eq!(task["expected"], "fixed");
    assert_eq!(task["feedback"], "```\nSay fixed");
    let rubric = task["rubric"].as_str().unwrap();
    assert!(rubric.contains("it gives up") && !rubric.contains("Say"), "{rubric}");

    let calls = agent.calls();
    let body = json!({"id": id, "feedback": "Say fixed"}).to_string();
    assert_eq!(server.post("feedback", "wrong", &body).0, 401);
    assert_eq!(server.post("feedback", "right", "{").0, 400);
    assert_eq!(server.tell(&id, " ").0, 400);
    assert_eq!(server.tell(&id, &"long ".repeat(2_000)).0, 400);
    assert_eq!(server.tell(&json!("chatcmpl-0"), "Say fixed").0, 404);
    assert_eq!(Server::start(&project, "").tell(&id, "Say fixed").0, 404);
    assert_eq!(agent.calls(), calls);
}

#[test]
fn a_judge_is_blind_and_must_prefer_the_revision_in_both_orders() {
    let judge = Mock::start(|request| {
        let (first, second) = request.messages()[1].split_once("The second answer").unwrap();
        let better = match () {
            () if first.contains("garbled") || second.contains("garbled") => "?",
            () if first.contains("poor") || second.contains("sound") => "second",
            () => "first",
        };
        Reply::text(json!({"reason": "it solves the ticket", "better": better}))
    });
    let agent = agent();
    let project = world::bare_project(&agent);
    project.write("evolve.toml", project.read("evolve.toml") + &judge.table("judge"));
    let server =
        Server::start(project.set("tasks", "feedback = 'kept.jsonl'"), "--feedback kept.jsonl");
    let id = server.ask_about(501);
    server.refuses(&id, "Say poor", "prefers the earlier answer: it solves the ticket");
    server.refuses(&id, "Say middling", "changed with the order");
    assert_eq!(server.tell(&id, "Say garbled").0, 502);
    assert!(kept(&project).is_empty());
    assert_eq!(server.tell(&id, "Say sound").1["answer"], "sound");
    assert_eq!(kept(&project).len(), 1);
    for request in judge.requests() {
        let said = request.messages().concat();
        assert!(!request.messages()[1].contains("Say ") && !said.contains("revis"), "{said}");
    }
}

#[test]
fn two_servers_share_a_file_and_repeats_add_nothing() {
    let agent = agent();
    let (project, one) = with_checks(&agent);
    let other = Server::start(&project, "--feedback kept.jsonl --checks checks.js");
    std::thread::scope(|scope| {
        for (server, n) in [&one, &other].into_iter().cycle().zip(0..24) {
            scope.spawn(move || {
                let (_, reply) = server.tell(&server.ask_about(501 + n / 3 * 4), "Say fixed");
                assert_eq!(reply["accepted"], true, "{reply}");
            });
        }
    });
    assert_eq!(kept(&project).len(), 8);
}

#[test]
fn the_oldest_completions_are_forgotten() {
    let agent = Mock::start(|_| Reply::text("Done"));
    let (project, server) = with_checks(&agent);
    let large = json!({"messages": [{"role": "user", "content": "x".repeat(15 << 19)}]});
    let file = format!("@{}", project.write("large", large.to_string()).path("large").display());
    let first = server.ask_about(501);
    let ask = |_| server.post("chat/completions", "right", &file).1["id"].clone();
    let later: Vec<_> = (0..9).map(ask).collect();
    assert_eq!(server.tell(&first, "Why?").0, 404);
    assert_eq!(server.tell(&later[8], "Why?").0, 200);
}

#[test]
fn a_later_run_trains_on_feedback_and_holds_none_of_it_out() {
    let agent = agent();
    let project = world::project(&agent, world::FIXER);
    project.write("checks.js", CHECKS).set("tasks", "feedback = 'kept.jsonl'");
    let server = Server::start(&project, "--feedback kept.jsonl --checks checks.js");
    let system = json!({"role": "system", "content": "Be brief"});
    let wrapped = json!([system, {"role": "user", "content": world::question(202).to_uppercase()}, {"role": "user", "content": world::question(509)}]);
    // Two are new. Then come a train, a validation and a test task, and another in a conversation.
    let asked = [501, 505, 1, 101, 201].map(|ticket| (ticket, server.ask_about(ticket)));
    for (ticket, id) in asked.into_iter().chain([(509, server.ask(wrapped))]) {
        assert_eq!(server.tell(&id, &format!("Say {}", world::answer(ticket))).1["task"], "added");
    }
    let served = agent.calls();
    let ended = project.run("run --json");
    assert_has(&ended.stderr, "left out 3 feedback tasks whose question is held out");
    let result = ended.json();
    assert_eq!(result["tasks"], json!({"train": 50, "validation": 16, "test": 40}));
    assert_eq!(result["verdict"], "improved");
    assert!(agent.requests()[served..].iter().any(|it| it.last() == world::question(501)));
}

#[test]
fn a_task_from_feedback_is_never_dealt_to_test_and_changes_no_scorer() {
    let agent = agent();
    let project = world::bare_project(&agent);
    let files = "train = 'train.jsonl'\nvalidation = 'validation.jsonl'\ntest = 'test.jsonl'";
    project.edit("evolve.toml", files, "path = 'train.jsonl'\nfeedback = 'kept.jsonl'");
    let tasks = || project.run("eval --limit 1 --json").json()["tasks"].clone();
    let train = |tasks: &Value| tasks["train"].as_u64().unwrap();
    let before = tasks();

    project.write("kept.jsonl", world::rows(500..540));
    let after = tasks();
    assert_eq!((train(&after), &after["test"]), (train(&before) + 40, &before["test"]));
    // None of the revised answers is one of the choices.
    project.set("scorer", "kind = 'choice'");
    assert_eq!(tasks(), before);

    project.write("kept.jsonl", "");
    project.write("train.jsonl", world::rows(world::TRAIN) + &world::rows(500..540));
    assert_eq!(tasks(), after);
}

#[test]
fn feedback_is_refused_at_the_start_without_a_verifier_or_a_file_of_its_own() {
    let agent = agent();
    let project = world::bare_project(&agent);
    project.write("checks.js", CHECKS).write("broken.js", "export function (");
    for (flags, wanted) in [
        ("kept.jsonl", "needs a verifier"),
        ("kept.jsonl --checks none.js", "there is no none.js"),
        ("kept.jsonl --checks broken.js", "SyntaxError"),
        ("test.jsonl --checks checks.js", "holds your own tasks"),
        ("kept.jsonl --checks checks.js", "set `feedback = \"kept.jsonl\"` under [tasks]"),
        ("harness/../kept.jsonl --checks checks.js", "could read your clients' conversations"),
        ("../kept.csv --checks checks.js", "does not end in .jsonl"),
        ("../nowhere/kept.jsonl --checks checks.js", "cannot write"),
    ] {
        project
            .run(&format!("agent --listen 127.0.0.1:0 --feedback {flags}"))
            .fails_with(&[wanted]);
    }
    assert!(!project.path("kept.jsonl").exists());
}

#[test]
fn feedback_may_wait_for_review_outside_the_project() {
    let (agent, elsewhere) = (agent(), Project::empty());
    let project = world::bare_project(&agent);
    std::os::unix::fs::symlink(elsewhere.path(""), project.path("elsewhere")).unwrap();
    project.write("checks.js", CHECKS);
    let flags = "agent --listen 127.0.0.1:0 --checks checks.js --feedback";
    // Agents' files are gathered through links.
    project.run(&format!("{flags} elsewhere/kept.jsonl")).fails_with(&["agents could read"]);

    std::fs::remove_file(project.path("elsewhere")).unwrap();
    let mut command = project.command(flags);
    Process::start(command.arg(elsewhere.path("kept.jsonl"))).wait_for_line("Serving Chat");
    assert_eq!(elsewhere.read("kept.jsonl"), "");
}

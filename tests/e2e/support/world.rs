//! A scripted job. Each ticket has a topic, and the agent gets it right once its instructions have
//! a rule for that topic. Tickets 0 to 47 are train, 100 to 115 validation and 200 to 239 test.

use std::ops::Range;

use serde_json::json;

use super::model::{Mock, Reply, Request};
use super::project::Project;

pub const INSTRUCTIONS: &str = "Resolve the ticket.\nRule for billing.\n";
pub const TRAIN: Range<usize> = 0..48;
pub const VALIDATION: Range<usize> = 100..116;
pub const TEST: Range<usize> = 200..240;
const TOPICS: [&str; 4] = ["billing", "parcels", "returns", "logins"];

/// Adds a rule for the first topic in the evidence.
pub const FIXER: &str = r#"
topic=$(cat evidence/* | grep -ao 'stumbled on [a-z][a-z]*' | sort | head -n 1 | cut -d ' ' -f 3)
echo "Rule for $topic." >> harness/AGENTS.md
echo "Cover $topic"
"#;

/// The same, but it says "please" once a reviewer has asked for that.
pub const HEEDING_FIXER: &str = r#"
topic=$(cat evidence/* | grep -ao 'stumbled on [a-z][a-z]*' | sort | head -n 1 | cut -d ' ' -f 3)
echo "Rule for $topic$(grep -q '^- .*please' README.md && echo ', please')." >> harness/AGENTS.md
echo "Cover $topic$([ -e history/revise.md ] && echo ' again')"
"#;

/// Sends AGENTS.md and the task to its provider, and prints the reply.
pub const AGENT: &str = r#"
task=$(tr '\n"' '  '); rules=$(tr '\n' ' ' < AGENTS.md)
printf '{"model": "any", "messages": [{"role": "system", "content": "%s"}, {"role": "user", "content": "%s"}]}' "$rules" "$task" |
  curl -s -H "Authorization: Bearer $OPENAI_API_KEY" -H 'Content-Type: application/json' -d @- "$OPENAI_BASE_URL/chat/completions" |
  sed 's/.*"content": *"\([^"]*\)".*/\1/'
"#;

pub fn question(ticket: usize) -> String {
    format!("Ticket {ticket} is about {}", TOPICS[ticket % 4])
}

pub fn answer(ticket: usize) -> String {
    format!("code{}x", 100_000 + 37 * ticket)
}

pub fn ticket(text: &str) -> usize {
    text.split_once("Ticket ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

pub fn says(request: &Request) -> String {
    let ticket = ticket(request.last());
    let topic = TOPICS[ticket % 4];
    let knows = request.system().contains(&format!("Rule for {topic}"))
        || request.system().contains(&answer(ticket));
    if knows { answer(ticket) } else { format!("I stumbled on {topic}") }
}

pub fn agent() -> Mock {
    Mock::start(|request| Reply::text(says(request)))
}

pub fn calls_on(agent: &Mock, tickets: Range<usize>) -> Vec<Request> {
    agent
        .requests()
        .into_iter()
        .filter(|request| tickets.contains(&ticket(request.last())))
        .collect()
}

pub fn rows(tickets: Range<usize>) -> String {
    tickets
        .map(|ticket| {
            format!("{}\n", json!({"input": question(ticket), "expected": answer(ticket)}))
        })
        .collect()
}

/// The job with no proposer named.
pub fn bare_project(agent: &Mock) -> Project {
    let project = Project::empty();
    let tasks =
        "[tasks]\ntrain = 'train.jsonl'\nvalidation = 'validation.jsonl'\ntest = 'test.jsonl'\n";
    let search = "[search]\npolicy = 'paper'\nbatch_size = 12\nreference_attempts = 0\n";
    project
        .write(
            "evolve.toml",
            format!("harness = 'harness'\n{tasks}{}{search}", agent.table("agent")),
        )
        .write("harness/AGENTS.md", INSTRUCTIONS)
        .write("train.jsonl", rows(TRAIN))
        .write("validation.jsonl", rows(VALIDATION))
        .write("test.jsonl", rows(TEST));
    project
}

/// The job, with a shell script as its proposer.
pub fn project(agent: &Mock, proposer: &str) -> Project {
    let project = bare_project(agent);
    project.write("propose.sh", proposer).set("proposer", "command = ['sh', 'propose.sh']");
    project
}

/// Which of our prompts a request is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Asked {
    Diagnosis,
    Clusters,
    Patch,
    Review,
    Genuine,
    Grade,
}

pub fn asked(request: &Request) -> Asked {
    let keys = [
        ("\"severity\"", Asked::Diagnosis),
        ("\"members\"", Asked::Clusters),
        ("\"edits\"", Asked::Patch),
        ("\"leak\"", Asked::Review),
        ("\"genuine\"", Asked::Genuine),
        ("\"score\"", Asked::Grade),
    ];
    keys.into_iter().find(|(key, _)| request.system().contains(key)).unwrap().1
}

pub fn append(text: &str) -> String {
    json!({"summary": "Add a line", "fixes": [1], "edits": [{"action": "append", "path": "AGENTS.md", "text": text}]}).to_string()
}

/// What a capable optimizer and judge would reply.
pub fn sound_reply(request: &Request) -> Reply {
    let evidence = request.messages()[1];
    let topic = || {
        evidence
            .split_once("stumbled on ")
            .unwrap()
            .1
            .split(|c: char| !c.is_alphabetic())
            .next()
            .unwrap()
    };
    Reply::text(match asked(request) {
        Asked::Diagnosis => json!({"cause": format!("no rule on {}", topic()), "hint": "add one", "severity": "high"}).to_string(),
        Asked::Clusters => json!({"clusters": [{"cause": "rules are missing", "hint": "add them", "members": [1, 2, 2, 99]}]}).to_string(),
        Asked::Patch => append(&format!("Rule for {}.", topic())),
        Asked::Review => json!({"reason": "general", "leak": 0, "examples": 0}).to_string(),
        Asked::Genuine => json!({"reason": "it reasons", "genuine": !evidence.contains("I was told")}).to_string(),
        Asked::Grade => {
            let given = evidence.split_once("The agent's answer:").unwrap().1;
            json!({"reason": "compared", "score": u8::from(given.contains(&answer(ticket(evidence))))}).to_string()
        }
    })
}

/// The job, with `optimizer` as its diagnoser, proposer and judge.
pub fn project_with_optimizer(agent: &Mock, optimizer: &Mock) -> Project {
    let project = bare_project(agent);
    project.write("evolve.toml", project.read("evolve.toml") + &optimizer.table("optimizer"));
    project
}

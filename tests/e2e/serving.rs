//! `agent`: a harness put to use.

use serde_json::{Value, json};

use crate::support::model::{Mock, Reply};
use crate::support::project::Process;
use crate::support::{assert_has, curl, world};

#[test]
fn a_harness_answers_on_the_command_line_with_no_tasks_at_hand() {
    let agent =
        Mock::start(|request| Reply::text(format!("Thinking. Answer: {}", world::says(request))));
    let project = world::bare_project(&agent);
    std::fs::remove_file(project.path("train.jsonl")).unwrap();
    project
        .write("best/AGENTS.md", "Rule for parcels.")
        .write("best/agent.toml", "extract = 'Answer: (.*)'");
    let question =
        std::fs::File::open(project.write("question", world::question(1)).path("question"))
            .unwrap();
    assert_eq!(
        Process::start(project.command("agent --harness best").stdin(question)).wait().ok(),
        world::answer(1) + "\n"
    );
    assert_has(
        &Process::start(project.command("agent").arg(world::question(1))).wait().ok(),
        "I stumbled on parcels",
    );
    assert!(!project.path(".harness-evolve").exists() && !project.path("evolve.lock").exists());
}

#[test]
fn a_harness_serves_chat_completions() {
    let agent = Mock::start(|request| match world::ticket(request.last()) {
        13 => Reply::error(402, "insufficient_quota"),
        _ => Reply::text(world::says(request)),
    });
    let project = world::bare_project(&agent);
    project.run("agent --listen 0.0.0.0:0").fails_with(&["HARNESS_EVOLVE_TOKEN"]);
    let mut server = Process::start(
        project.command("agent --listen 127.0.0.1:0").env("HARNESS_EVOLVE_TOKEN", "right"),
    );
    let url = server.wait_for_line("Serving Chat Completions at ") + "/chat/completions";
    let post = |key: &str, body: Value| {
        curl(&["-H", &format!("Authorization: Bearer {key}"), "-d", &body.to_string(), &url])
    };
    let asking = |ticket| json!([{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}, {"role": "user", "content": world::question(ticket)}]);

    let reply: Value =
        serde_json::from_str(&post("right", json!({"messages": asking(4)})).1).unwrap();
    assert_eq!(
        (&reply["choices"][0]["message"]["content"], &reply["usage"]["total_tokens"]),
        (&json!(world::answer(4)), &json!(110))
    );
    assert_eq!(
        agent.requests()[0].messages(),
        [world::INSTRUCTIONS, "Hello", "Hi", &world::question(4)]
    );
    let (_, stream) = post("right", json!({"messages": asking(4), "stream": true}));
    assert!(stream.contains(&world::answer(4)) && stream.ends_with("data: [DONE]\n\n"), "{stream}");

    assert_eq!(post("wrong", json!({"messages": asking(4)})).0, 401);
    assert_eq!(post("right", json!({"messages": []})).0, 400);
    let (status, said) = post("right", json!({"messages": asking(13)}));
    assert!(status == 502 && !said.contains(&agent.url), "{said}");
    assert_has(&server.stderr(), "insufficient_quota");
}

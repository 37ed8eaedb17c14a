//! The built-in agent on harnesses that are broken or misbehave.
#![cfg(target_os = "linux")]

use std::net::TcpListener;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::Process;
use crate::support::world;

#[test]
fn a_broken_file_is_named_before_any_call() {
    let cases = [
        ("a/SKILL.md", "---\ndescription: d\nname: b\n---\n", "a/SKILL.md line 3: `name` is \"b\""),
        ("SKILL.md", "---\nname: b\ndescription: use: when\n---\n", "SKILL.md line 3"),
        ("hooks.js", "\nexport function (", "hooks.js:2"),
        ("hooks.js", "export function onstart() {}", "did you mean `onStart`?"),
        ("tools/a.js", "import 'node:fs'", "only the harness's own files"),
        ("agent.toml", "[tools.a]\nhidden = true", "there is no tool \"a\""),
        (
            ".mcp.json",
            r#"{"mcpServers": {"a": {"command": "sh", "args": ["${HOME}"]}}}"#,
            "not granted",
        ),
        (
            ".mcp.json",
            "{\"mcpServers\": {\n\"a\": {\"command\": \"sh\", \"args\": [\"-c\", \"echo oops >&2; exit 3\"]}}}",
            "line 2: the server `a` did not start: it exited with status 3\n  oops",
        ),
    ];
    let model = world::agent();
    for (path, text, said) in cases {
        world::bare_project(&model)
            .write(&format!("harness/{path}"), text)
            .run("agent hello")
            .fails_with(&[said]);
    }
    assert_eq!(model.calls(), 0);
}

#[test]
fn code_that_misbehaves_gets_a_result_that_says_so_and_leaves_no_folder() {
    let cases = [
        ("for (;;) console.log('x')", 5, "ran out of time"),
        ("await agent.shell('sleep 600 & sleep 600')", 5, "a shell command was still running"),
        ("throw new Error((await agent.shell('yes')).output.slice(-60))", 150, "printed more than"),
        ("const all = []; for (;;) all.push(new ArrayBuffer(1 << 24))", 150, "out of memory"),
        ("const f = () => 1 + f(); f()", 150, "stack"),
        ("\nnull.x", 150, "agent.js:2"),
        ("await new Promise(() => {})", 150, "nothing will settle"),
        ("for (;;) await agent.chat('hi').catch(() => {})", 150, "used up its model calls"),
    ];
    let model = Mock::start(|_| Reply::text("hi"));
    for (body, seconds, said) in cases {
        let project = world::bare_project(&model);
        project.write("harness/agent.js", format!("export default async (agent) => {{ {body} }}"));
        project.set("agent", &format!("timeout_seconds = {seconds}\nmax_calls = 3"));
        let scratch = tempfile::tempdir().unwrap();
        Process::start(project.command("agent hello").env("TMPDIR", scratch.path()))
            .wait()
            .fails_with(&[said]);
        let left = walkdir::WalkDir::new(scratch.path()).into_iter().flatten();
        assert_eq!(left.filter(|entry| entry.file_name() == "agent.js").count(), 0, "{body}");
    }
}

#[test]
fn a_script_cannot_make_an_answer_of_an_outage() {
    let model = Mock::start(|_| Reply::error(503, "overloaded"));
    world::bare_project(&model)
        .write("harness/agent.js", "export default (agent) => agent.chat('hi').catch(() => 'fine')")
        .set("models.agent", "retries = 0")
        .run("agent hello")
        .fails_with(&["overloaded"]);
}

#[test]
fn scripts_and_the_shell_reach_nothing_private() {
    let (model, listener) = (world::agent(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let project = world::bare_project(&model);
    let (root, address) = (project.path("").display().to_string(), listener.local_addr().unwrap());
    let script = format!(
        r#"export default async (agent) => [
          await agent.readFile('{root}test.jsonl').catch(String),
          await agent.writeFile('{root}litter', '').catch(String),
          (await agent.shell(`env; cat "{root}test.jsonl" *.jsonl harness/*.jsonl; touch "{root}litter"; curl -m 2 http://{address}`)).output,
        ].join('|')"#
    );
    project
        .write("harness/agent.js", script)
        .write("harness/examples.jsonl", r#"{"input": "Ticket 1", "output": "x"}"#)
        .set("agent", "env = ['GRANTED']")
        .set("models.agent", "api_key_env = 'MODEL_KEY'");
    let variables = [("MODEL_KEY", "the-real-key"), ("GRANTED", "a-granted-value")];
    let said = Process::start(project.command("agent hello").envs(variables)).wait().ok();
    for wanted in ["cannot read", "cannot write", "GRANTED=[GRANTED]", "curl: ("] {
        assert_has(&said, wanted);
    }
    assert!(!said.contains("Ticket") && !said.contains("the-real-key"), "{said}");
    assert!(!project.path("litter").exists() && listener.accept().is_err());
}

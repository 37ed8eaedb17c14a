//! What the built-in agent keeps out of the model's context until it is needed: tools, earlier
//! turns, and a skill's images.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::built_in::{caller, results};
use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::{assert_has, world};

/// A server with so many tools. Each five share a word.
const SERVER: &str = r#"
import json, sys
tools = [{"name": f"t{n}", "description": f"shelf{n // 5}x " * 3, "inputSchema": {"type": "object"}} for n in range(int(sys.argv[1]))]
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
    "tools/list": {"tools": tools},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        known = request["method"] in results
        body = {"result": results[request["method"]]} if known else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"#;

fn with_tools(model: &Mock, count: usize, rules: &str) -> Project {
    let server = json!({"command": "python3", "args": ["server.py", count.to_string()]});
    let project = world::bare_project(model);
    project
        .write("server.py", SERVER)
        .write("harness/.mcp.json", json!({"mcpServers": {"many": server}}).to_string())
        .write("harness/agent.toml", rules);
    project
}

fn tools(request: &Request) -> Vec<&str> {
    let all = request.body["tools"].as_array().into_iter().flatten();
    all.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

#[test]
fn the_model_gains_the_tools_that_it_finds_among_more_than_a_provider_takes() {
    let model = caller(&[
        ("forecast", "{}"),
        ("search_tools", r#"{"query": "qqq"}"#),
        ("search_tools", r#"{"query": "weather tomorrow"}"#),
        ("forecast", "{}"),
    ]);
    let tool = "export const description = 'Tells the weather'; export default () => 'rain'";
    let project = with_tools(&model, 300, "tool_search = true\ntools.secret.hidden = true");
    project.write("harness/tools/forecast.js", tool).write("harness/tools/secret.js", tool);
    assert_eq!(
        project.run("agent hello").ok(),
        "Error: forecast must first be found with search_tools|No tool matches. Try other words.|\
         You can now call:\n- forecast: Tells the weather|rain\n"
    );
    let requests = model.requests();
    assert_eq!(tools(&requests[0]), ["search_tools"]);
    assert_eq!(tools(&requests[1]), ["search_tools", "forecast"]);
}

#[test]
fn the_tools_found_longest_ago_make_room() {
    let model = Mock::start(|request| match results(request).len() {
        30 => Reply::text("done"),
        n => Reply::calls(&[("search_tools", &json!({"query": format!("shelf{n}x")}).to_string())]),
    });
    with_tools(&model, 150, "tool_search = true\nmax_turns = 31").run("agent hello").ok();
    let last = model.requests().pop().unwrap();
    let tools = tools(&last);
    assert_eq!((tools.len(), tools[0]), (128, "search_tools"));
    assert!(tools.contains(&"t149") && !tools.contains(&"t0"));
}

#[test]
fn bad_rules_for_search_and_folding_are_named_before_any_call() {
    let model = world::agent();
    let cases = [
        (129, "", "set `tool_search = true`"),
        (2_001, "tool_search = true", "2001 tools, and `tool_search` takes 2000"),
        (1, "fold_bytes = 10", "`fold_bytes` is 10"),
    ];
    for (count, rules, said) in cases {
        with_tools(&model, count, rules).run("agent hello").fails_with(&[said]);
    }
    with_tools(&model, 1, "tool_search = true")
        .write(
            "harness/tools/search_tools.js",
            "export const description = ''; export default () => 1",
        )
        .run("agent hello")
        .fails_with(&["tools/search_tools.js", "rename the file"]);
    assert_eq!(model.calls(), 0);
}

const MEMORY: &str =
    r#"{"episodic": "Found the key", "working": ["Read on"], "tool": "page works"}"#;

fn is_fold(request: &Request) -> bool {
    request.body["messages"][0].to_string().contains("episodic")
}

/// It reads pages of 400 bytes, by the number in its last result, and answers after page 5.
fn reader(fold: fn() -> Reply) -> (Mock, Project) {
    let model = Mock::start(move |request| {
        if is_fold(request) {
            return fold();
        }
        match results(request).last().map_or(0, |page| page[5..6].parse().unwrap()) {
            5 => Reply::text("read"),
            n => Reply::calls(&[("page", &json!({"n": n + 1}).to_string())]),
        }
    });
    let project = world::bare_project(&model);
    let tool =
        "export const description = 'd'; export default ({ n }) => `page ${n}`.padEnd(400, '.')";
    project.write("harness/tools/page.js", tool).write("harness/agent.toml", "fold_bytes = 1000");
    (model, project)
}

fn roles(request: &Request) -> Vec<&str> {
    let messages = request.body["messages"].as_array().unwrap().iter();
    messages.map(|message| message["role"].as_str().unwrap()).collect()
}

#[test]
fn earlier_turns_are_folded_by_a_paid_call_and_the_trajectory_keeps_them() {
    let (model, project) = reader(|| Reply::text(MEMORY));
    assert_eq!(project.run("agent hello").ok(), "read\n");
    let requests = model.requests();
    let folds: Vec<_> = requests.iter().filter(|it| is_fold(it)).collect();
    assert_eq!(folds.iter().map(|it| it.number).collect::<Vec<_>>(), [3, 6]);
    let has = |request: &Request, text: &str| request.body.to_string().contains(text);
    assert!(has(folds[0], "page 2") && !has(folds[0], "page 3") && tools(folds[0]).is_empty());
    assert!(has(folds[1], "Found the key") && has(folds[1], "page 3") && !has(folds[1], "page 2"));
    let last = requests.last().unwrap();
    assert_eq!(roles(last), ["system", "user", "assistant", "tool"]);
    assert!(["hello", "Read on", "page works", "page 5"].iter().all(|text| has(last, text)));
    assert_eq!(last.body.to_string().matches("Found the key").count(), 1);

    project.set("models.agent", "usd_per_call = 0.125").run("eval --limit 1").ok();
    let exported: Value = project.run("export").json();
    for kept in ["page 1", "page 5", "Found the key"] {
        assert_has(&exported.to_string(), kept);
    }
    assert_eq!(project.run("show --json").json()["spent"]["usd"], 1.0, "8 calls");
}

#[test]
fn a_fold_that_cannot_be_read_loses_nothing_and_an_outage_in_one_is_an_outage() {
    let (model, project) = reader(|| Reply::text("I would rather not"));
    assert_eq!(project.run("agent hello").ok(), "read\n");
    assert_eq!((model.calls(), results(&model.requests()[6]).len()), (7, 5));

    let (_model, project) = reader(|| Reply::error(503, "overloaded"));
    project.set("models.agent", "retries = 0").run("agent hello").fails_with(&["overloaded"]);
}

#[test]
fn the_model_can_ask_for_a_fold_but_not_with_its_last_call() {
    for (calls, answer) in [(4, "folded\n"), (3, "whole\n")] {
        let model = Mock::start(|request| match request.number {
            _ if is_fold(request) => Reply::text(MEMORY),
            0 => Reply::calls(&[("nope", "{}")]),
            1 => Reply::calls(&[("fold_memory", "{}")]),
            _ if request.body.to_string().contains("nope") => Reply::text("whole"),
            _ => Reply::text("folded"),
        });
        let project = world::bare_project(&model);
        project.write("harness/agent.toml", "fold_bytes = 100000");
        project.set("agent", &format!("max_calls = {calls}"));
        assert_eq!(project.run("agent hello").ok(), answer);
    }
}

#[test]
fn a_skills_text_comes_with_the_images_that_it_embeds() {
    // An image is known by its length.
    let png = |number: usize| [&b"\x89PNG\r\n"[..], &vec![0; 3 * number]].concat();
    let shown = |request: &Request| -> Vec<usize> {
        let body = request.body.to_string();
        let images = body.split("data:image/png;base64,").skip(1);
        images.map(|rest| rest.find('"').unwrap() / 4 - 2).collect()
    };
    let model = caller(&[
        ("load_skill", r#"{"name": "forms"}"#),
        ("load_skill", r#"{"name": "forms", "file": "cards/all.md"}"#),
    ]);
    let project = world::bare_project(&model);
    let skill = "---\nname: forms\ndescription: d\n---\n![a](./a.png 'Start') ![again](a.png) \
        ![b](<b b.png>) [link](img/0.png) ![out](../../out.png) ![gone](x.png) ![big](big.png)";
    let card: String = (0..10).map(|n| format!("![state](../img/{n}.png)\n")).collect();
    project
        .write("harness/skills/forms/SKILL.md", skill)
        .write("harness/skills/forms/cards/all.md", card)
        .write("harness/skills/forms/a.png", png(20))
        .write("harness/skills/forms/b b.png", png(21))
        .write("harness/skills/forms/big.png", png(1_300_000))
        .write("harness/out.png", png(22));
    for number in 0..10 {
        project.write(&format!("harness/skills/forms/img/{number}.png"), png(number));
    }
    let said = project.run("agent hello").ok();
    assert_has(&said, "big.png:\n[an image that cannot be shown");
    assert_has(&said, "[2 more");
    let requests = model.requests();
    assert!(shown(&requests[0]).is_empty());
    assert_eq!(shown(&requests[1]), [20, 21, 0, 1, 2, 3, 4, 5, 6, 7]);

    project.write("harness/agent.toml", "skill_images = false").run("agent hello").ok();
    assert!(shown(&model.requests()[3]).is_empty());
}

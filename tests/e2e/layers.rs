//! Layers of hooks, and the mechanisms that write them for an agent with tools.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::built_in::{caller, results};
use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::{assert_has, world};

const GET_CODE: &str = "export const description = 'd';
export const parameters = { type: 'object', required: ['id'] };
export default ({ id, region }) => {
  if (typeof id !== 'number') throw new Error('bad id');
  if (region === 'mars') throw new Error(`ticket ${id} has no such region`);
  if (region === 'moon') throw new Error('try code100037x');
  return `code${100000 + 37 * id}x`;
}";

/// By the ticket's topic: billing goes well, and each other has a fault of its own.
type Faults = [fn(usize, &Request) -> Option<Reply>; 3];

fn call(name: &str, arguments: Value) -> Option<Reply> {
    Some(Reply::calls(&[(name, &arguments.to_string())]))
}

fn has(request: &Request, text: &str) -> bool {
    request.body["messages"].to_string().contains(text)
}

/// A fault that gives `None` lets the agent call the tool as it should. It answers with a result.
fn job(faults: Faults) -> (Mock, Project) {
    let agent = Mock::start(move |request| {
        let id = world::ticket(request.messages()[1]);
        let fault = (id % 4).checked_sub(1).and_then(|at| faults[at](id, request));
        fault.unwrap_or_else(|| match results(request).last() {
            Some(result) if *result != "pending" && !result.contains("nothing new") => {
                Reply::text(result)
            }
            _ => call("get_code", json!({"id": id})).unwrap(),
        })
    });
    let project = world::bare_project(&agent);
    project
        .write("train.jsonl", world::rows(0..16))
        .write("validation.jsonl", world::rows(100..104))
        .write("test.jsonl", world::rows(200..212))
        .write("harness/tools/get_code.js", GET_CODE)
        .write(
            "harness/tools/poll.js",
            "export const description = 'd'; export default () => 'pending'",
        )
        .write("harness/agent.toml", "max_turns = 6")
        .edit(
            "evolve.toml",
            "batch_size = 12",
            "batch_size = 16\nepochs = 8\npatience = 8\nexamples = false",
        );
    (agent, project)
}

/// Only as its first call.
fn first(request: &Request, name: &str, arguments: Value) -> Option<Reply> {
    call(name, arguments).filter(|_| results(request).is_empty())
}

fn wrong_region(id: usize, request: &Request) -> Option<Reply> {
    first(request, "get_code", json!({"id": id, "region": "mars"}))
        .filter(|_| !request.system().contains("ticket * has no such region"))
}

fn polls(_: usize, request: &Request) -> Option<Reply> {
    call("poll", json!({})).filter(|_| !has(request, "You are repeating"))
}

fn layers_tried(project: &Project) -> Vec<String> {
    let shown = project.run("show --json").json();
    let attempts = shown["findings"]["attempts"].as_array().unwrap().iter();
    let summaries = attempts.map(|it| it["candidate"]["summary"].as_str().unwrap().to_owned());
    summaries.filter(|summary| summary.contains("tool")).collect()
}

#[test]
fn validation_mends_names_keys_and_types_and_the_users_hooks_see_the_mended_call() {
    let (_agent, project) = job([
        |id, request| first(request, "functions.getCode", json!({"id": id})),
        |id, request| first(request, "get_code", json!({"ticketId": id})),
        |id, request| first(request, "get_code", json!({"id": id.to_string()})),
    ]);
    let guard = "export const beforeAction = ({ name, args }) => name === 'get_code' && args.id === 201 && { block: 'no' }";
    let result = project.write("harness/hooks.js", guard).evolve();
    assert_eq!(result["test"]["evolved"].as_f64().map(|it| (12.0 * it).round()), Some(11.0));
    assert_eq!(project.decisions().len(), 1);
    assert_eq!(project.read("out/best/hooks.js"), guard);
    assert_has(&project.read("out/best/layers/3-validation.js"), r#"key: "id", from: "ticketId""#);
}

#[test]
fn validation_refuses_a_call_that_lacks_what_the_schema_forgot_to_require() {
    let forgets = |id, request: &Request| match results(request)[..] {
        [] => call("get_code", json!({})),
        ["Error: get_code needs the argument `id`"] => call("get_code", json!({"id": id})),
        _ => None,
    };
    let (_agent, project) = job([forgets, forgets, |id, request| {
        first(request, "get_code", json!({"ID": id.to_string()}))
    }]);
    project.edit("harness/tools/get_code.js", ", required: ['id']", "");
    assert_eq!(project.evolve()["test"]["evolved"], 1.0);
    assert_has(&project.read("out/best/layers/3-validation.js"), r#"key: "id", required: true"#);
}

#[test]
fn the_four_layers_compose_within_the_room_to_grow() {
    let (_agent, project) = job([
        wrong_region,
        |id, request| match id % 8 {
            2 => polls(id, request),
            _ => first(request, "get_code", json!({"id": id.to_string()})),
        },
        |_, request| {
            let knows = request.system().contains("solved by calling get_code(id).");
            (!knows).then(|| Reply::text("No idea"))
        },
    ]);
    project.write("validation.jsonl", world::rows(100..108));
    // These need the steps of the billing tickets, and are worded like them.
    for split in ["train.jsonl", "validation.jsonl", "test.jsonl"] {
        project.write(split, project.read(split).replace("logins", "billing again"));
    }
    assert_eq!(project.evolve()["test"]["evolved"], 1.0);
    for layer in ["1-contract", "2-skills", "3-validation", "4-recovery"] {
        assert_has(&project.read(&format!("out/best/layers/{layer}.js")), "export function");
    }
    assert_eq!(layers_tried(&project).len(), 4);
}

#[test]
fn recovery_refuses_a_loop_and_keeps_the_last_turn_for_an_answer_under_the_default_policy() {
    let (_agent, project) = job([
        polls,
        |_, request| call("poll", json!({})).filter(|_| !has(request, "not run again")),
        |id, request| match request.body["tools"].is_null() {
            true => has(request, "last turn").then(|| Reply::text(world::answer(id))),
            false => call("poll", json!({"page": results(request).len()})),
        },
    ]);
    project.edit("evolve.toml", "policy = 'paper'\n", "");
    project.write("harness/agent.toml", "max_turns = 8");
    assert_eq!(project.evolve()["test"]["evolved"], 1.0);
    assert_has(&project.read("out/best/layers/4-recovery.js"), "repeats: 1, errors: 2");
}

#[test]
fn a_layer_is_tried_once_and_holds_no_answer() {
    let moon =
        |id, request: &Request| first(request, "get_code", json!({"id": id, "region": "moon"}));
    let (agent, project) = job([moon, moon, moon]);
    project.edit("evolve.toml", "batch_size = 16", "batch_size = 8").evolve();
    let tried = layers_tried(&project);
    assert_eq!(
        tried.iter().filter(|it| it.contains("what its tools take")).count(),
        1,
        "{tried:?}"
    );
    let requests = agent.requests();
    assert!(requests.iter().any(|it| it.system().contains("has worked with (id: number)")));
    assert!(requests.iter().all(|it| !it.system().contains("code100037x")));
}

#[test]
fn no_layer_is_written_out_of_scope_or_past_the_room_to_grow() {
    for (old, new) in [
        ("[search]\n", "[search]\nmax_growth_bytes = 300\n"),
        ("harness = 'harness'\n", "harness = 'harness'\nexclude = ['layers/']\n"),
    ] {
        let (_agent, project) = job([wrong_region; 3]);
        project.edit("evolve.toml", old, new).evolve();
        assert_eq!(layers_tried(&project), [""; 0]);
    }
}

#[test]
fn layers_run_in_order_before_hooks_js_until_one_decides() {
    let model = caller(&[("sh", r#"{"command": "printf 0"}"#), ("shell", r#"{"command": "no"}"#)]);
    let layer = |mark: &str| {
        format!(
            "export const beforeAction = ({{ args: {{ command }} }}) =>
               command === 'no' ? {{ block: '{mark}' }} : {{ name: 'shell', args: {{ command: command + '{mark}' }} }};
             export const afterStep = (step) => step.isError && {{ result: step.result + '+', note: '{mark}' }};"
        )
    };
    let project = world::bare_project(&model);
    project
        .write("harness/agent.toml", "shell = true")
        .write("harness/hooks.js", layer("h"))
        .write("harness/layers/b.js", layer("b"))
        .write("harness/layers/a.js", layer("a"));
    assert_eq!(project.run("agent hello").ok(), "0abh|a+++\n");
    assert_eq!(model.requests()[1].last(), "a\nb\nh");

    project.write("harness/layers/b.js", "export const beforeAction = () => ({ nme: 'x' })");
    project.run("agent hello").fails_with(&["beforeAction in layers/b.js", "nme"]);
    project.write("harness/layers/b.js", "export const helper = () => 1");
    project.run("agent hello").fails_with(&["layers/b.js", "which is no hook"]);
}

//! `checks`: written from train failures, chosen by anchors, and used as a scorer.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::{assert_has, world};

const CHECKS: &str = "checks --anchors anchors.csv --json";

/// The agent stumbles on parcels, returns and logins, which makes three clusters. `body` writes the
/// check for a topic, and is told whether this is its second try.
fn optimizer(body: impl Fn(&str, bool) -> String + Send + Sync + 'static) -> Mock {
    Mock::start(move |request| {
        if request.system().contains("\"members\"") {
            return Reply::text(json!({"clusters": []}));
        }
        if !asks_for_a_check(request) {
            return world::sound_reply(request);
        }
        let topic = request.last().split_once("no rule on ").unwrap().1.lines().next().unwrap();
        let body = body(topic, request.last().contains("Your earlier check"));
        Reply::text(
            json!({"name": "stumbles", "finds": format!("It gives up\non {topic}"), "body": body}),
        )
    })
}

fn asks_for_a_check(request: &Request) -> bool {
    request.system().contains("\"finds\"")
}

fn finding(text: &str) -> String {
    format!("  if (output.includes('{text}')) return 'it says {text}';")
}

/// As a spreadsheet might save them. No bad one is about logins.
fn anchors(pairs: Range<usize>) -> String {
    let pair = |n: usize| {
        let topic = ["parcels", "returns"][n % 2];
        format!("Anchor {n};code{n}x; Good\r\nAnchor {n};I stumbled on {topic};FAIL\r\n")
    };
    format!(
        "\u{feff}Reviewed in May\r\nInput;Output;Label\r\n{}",
        pairs.map(pair).collect::<String>()
    )
}

fn project(agent: &Mock, optimizer: &Mock) -> Project {
    let project = world::project_with_optimizer(agent, optimizer);
    project.write("anchors.csv", anchors(0..4));
    project
}

fn agreement(good: usize, bad: usize, bad_caught: usize) -> Value {
    json!({"good": good, "good_passed": good, "bad": bad, "bad_caught": bad_caught})
}

#[test]
fn checks_are_chosen_by_the_anchors_and_then_score() {
    let (agent, optimizer) = (world::agent(), optimizer(|topic, _| finding(topic)));
    let project = project(&agent, &optimizer);
    project.write("anchors.csv", anchors(0..12));
    let result = project.run(CHECKS).json()["checks"].clone();
    assert_eq!((&result["clusters"], &result["admitted"]), (&json!(3), &json!(3)));
    assert_eq!(result["on_choosing_anchors"], agreement(8, 8, 8));
    assert_eq!(result["on_held_out_anchors"], agreement(4, 4, 4));
    // The check on logins agrees with the scorer, and no anchor bears it out.
    let source = project.read("checks.js");
    assert!(
        source.contains("// It gives up on parcels\n") && !source.contains("logins"),
        "{source}"
    );
    assert_has(&project.run("show").ok(), "On held-out anchors: 4 of 4 bad caught");

    assert_eq!(world::calls_on(&agent, world::TRAIN).len(), agent.calls());
    assert!(optimizer.requests().iter().all(|request| !request.last().contains("Anchor")));
    project.run(CHECKS).fails_with(&["checks.js exists already", "--force"]);

    // Half of the answers fail one of the two checks.
    project.set("scorer", "kind = 'checks'\nchecks = 'checks.js'");
    let score = || project.run("eval --split train --json").json()["evaluation"]["score"].clone();
    assert_eq!(score(), 0.75);
    project.write("checks.js", "export function parses({ output }) { JSON.parse(output); }");
    assert_eq!(score(), 0.0);
    assert_eq!(agent.calls(), world::TRAIN.len());
    project.write("checks.js", "export const nothing = 1;");
    project.run("eval").fails_with(&["every answer would pass"]);
}

#[test]
fn a_check_must_fire_on_half_its_cluster_and_on_no_good_output() {
    let optimizer = optimizer(|topic, is_second_try| match (topic, is_second_try) {
        ("parcels", false) => "return 'always';".to_owned(),
        // Six of the twelve, and the anchors.
        ("parcels", true) => {
            "return output.includes('parcels') && !(input.match(/Ticket (\\d+)/)?.[1] > 24);".into()
        }
        ("returns", _) => {
            "return output.includes('returns') && !(input.match(/Ticket (\\d+)/)?.[1] > 20);".into()
        }
        _ => "return output.includes('logins') || output === 'code3x';".to_owned(),
    });
    let agent = world::agent();
    let project = project(&agent, &optimizer);
    let ended = project.run("checks --anchors anchors.csv");
    assert_has(&ended.stderr, "it fires on only 5 of the 12 failures");
    assert_has(&ended.stderr, "it fires on anchors.csv line 9, which is labelled good");
    let summary = ended.ok();
    assert_has(&summary, "1 chosen of 1 admitted");
    assert_has(&summary, "that chose them, which flatters them: 2 of 4 bad caught, 4 of 4 good");
    assert_has(&summary, "No anchor was held out");
    let asked: Vec<_> = optimizer.requests().into_iter().filter(asks_for_a_check).collect();
    assert_eq!(asked.len(), 5);
    assert!(asked.iter().any(|request| request.last().contains("a good answer to")));
}

#[test]
fn broken_checks_are_confined_and_a_constant_grader_is_refused() {
    let (agent, secret) = (world::agent(), Project::empty());
    let path = secret.write("secret", "swordfish").path("secret");
    let optimizer = optimizer(move |topic, is_second_try| match (topic, is_second_try) {
        ("parcels", _) => format!("return arguments[1].readFile({path:?});"),
        ("returns", false) => "while (true) {}".to_owned(),
        ("returns", true) => "return (;".to_owned(),
        _ => finding(topic),
    });
    let project = project(&agent, &optimizer);
    let ended = project.run(CHECKS);
    assert_has(&ended.stderr, "cannot read");
    assert_has(&ended.stderr, "SyntaxError");
    ended.fails_with(&["no admitted check catches a bad anchor", "passes everything is refused"]);
    let said: String = optimizer.requests().iter().map(Request::last).collect();
    assert!(said.contains("still running after") && !said.contains("swordfish"));
    assert!(!project.path("checks.js").exists());
}

#[test]
fn the_budget_holds_and_a_resumed_run_writes_its_checks() {
    let (agent, optimizer) = (world::agent(), optimizer(|topic, _| finding(topic)));
    let project = project(&agent, &optimizer);
    project.set("models.agent", "usd_per_call = 0").set("models.optimizer", "usd_per_call = 1");
    // It takes 36 diagnoses, one clustering and three checks.
    project.set("budget", "usd = 38");
    let paused = project.run(CHECKS);
    let run = serde_json::from_str::<Value>(&paused.stdout).unwrap()["run"].clone();
    paused.fails_with(&["budget"]);
    assert_eq!(optimizer.calls(), 38);
    project.edit("evolve.toml", "usd = 38", "usd = 40");
    project.run(&format!("resume {} --out out", run.as_str().unwrap())).ok();
    assert_has(&project.read("out/checks.js"), "export function stumbles_too(");
    assert_eq!(optimizer.calls(), 40);
}

#[test]
fn no_other_command_shows_the_anchors_to_an_agent() {
    let agent = world::agent();
    let project = world::bare_project(&agent);
    project.write("anchors.csv", anchors(0..4)).write("notes.txt", "");
    let ended = project.write("harness/agent.toml", "shell = true").run("eval --limit 1");
    assert_has(&ended.stderr, "the agent can read notes.txt\n");
}

#[test]
fn what_could_choose_no_checks_is_refused_before_any_call() {
    let (agent, optimizer) = (world::agent(), optimizer(|topic, _| finding(topic)));
    let project = project(&agent, &optimizer);
    for (anchors, wanted) in [
        ("input,output,label\n", "`label` (good or bad)"),
        ("input,output,label\nq,a,good\nq,b,yes\n", "no anchor is labelled bad"),
        ("input,output,label\nq,a,bad\n", "no anchor is labelled good"),
        ("input,output,label\nq,a,good\nq,b,meh\n", "anchors.csv line 3: the label `meh`"),
        ("input,output,label\nq,a,good\nq,a,bad\n", "both labels"),
        ("input,output,label\nq,a,good\nq,,bad\n", "line 3: the output is empty"),
        ("input,reply,label\nq,a,good\n", "no column `output`"),
        ("output,label\na,good\nb,bad\n", "no column `input`"),
    ] {
        project.write("anchors.csv", anchors).run(CHECKS).fails_with(&[wanted]);
    }
    project.write("anchors.csv", anchors(0..4)).write("labels.csv", anchors(0..4));
    project
        .run("checks --anchors labels.csv")
        .fails_with(&["could read the answers in labels.csv"]);
    project.run("checks --anchors none.yaml").fails_with(&["cannot read none.yaml", "--anchors"]);
    project.run("checks --anchors anchors.csv --out train.jsonl --force").fails_with(&[".js file"]);
    project.set("scorer", "kind = 'checks'").run("eval").fails_with(&["there is no `checks`"]);

    let bare = world::bare_project(&agent);
    bare.write("anchors.csv", anchors(0..4)).run(CHECKS).fails_with(&["[models.optimizer]"]);
    assert_eq!(agent.calls() + optimizer.calls(), 0);
}

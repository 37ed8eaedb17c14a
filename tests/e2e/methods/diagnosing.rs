//! The presets that change what a diagnosis sees.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::json;

use super::{asking_for, asks_for, assert_decided, findings, under};
use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::world;

fn finding(cause: &str, severity: &str) -> Reply {
    Reply::text(json!({"cause": cause, "hint": "add a rule", "severity": severity}))
}

#[test]
fn ecdysis_debates_the_shared_causes_first_and_wants_a_gain() {
    let optimizer = Mock::start(|request| {
        if asks_for(request, "says") {
            let voice = request.system().split_once("You are the ").unwrap().1;
            Reply::text(json!({"says": format!("So speaks the {}", &voice[..6])}))
        } else if asks_for(request, "severity") {
            match world::ticket(request.last()) {
                1 => finding("a lone slip", "high"),
                2 | 3 => finding("a shared fault", "low"),
                other => finding(&format!("slip {other}"), "low"),
            }
        } else if asks_for(request, "members") {
            Reply::text(r#"{"clusters": []}"#)
        } else if asks_for(request, "edits") {
            Reply::text(world::append("Be brief."))
        } else {
            world::sound_reply(request)
        }
    });
    let agent = world::agent();
    let project = world::project_with_optimizer(&agent, &optimizer);
    under(&project, "ecdysis", 1).edit("evolve.toml", "= 12", "= 48").evolve();

    let turns = asking_for(&optimizer, "says");
    assert_eq!(turns.len(), 6);
    assert_has(turns[1].system(), "You are the critic");
    assert_has(turns[1].last(), "So speaks the analys");
    let patch = &asking_for(&optimizer, "edits")[0];
    assert_has(patch.system(), "So speaks the modera");
    assert!(
        patch.last().find("a shared fault").unwrap() < patch.last().find("a lone slip").unwrap()
    );
    assert_decided(&project, false, "25.0% → 25.0%");
}

#[test]
fn mad_rsi_diagnoses_where_models_differ_and_gates_on_both() {
    // It knows parcels unaided, and is ruined by a rule for them.
    let second = Mock::start(|request| match world::ticket(request.last()) {
        _ if request.system().contains("Rule for parcels") => Reply::text("lost"),
        ticket if ticket % 4 == 1 => Reply::text(world::answer(ticket)),
        _ => Reply::text(world::says(request)),
    });
    let (agent, optimizer) = (world::agent(), Mock::start(world::sound_reply));
    let project = world::project_with_optimizer(&agent, &optimizer);
    project.write("evolve.toml", project.read("evolve.toml") + &second.table("second"));
    under(&project, "mad-rsi", 1).edit("evolve.toml", "= 12", "= 48\nmodels = ['second']").evolve();

    assert_has(&findings(&project)["log"].to_string(), "disagree on 12 of 48 tasks");
    let diagnoses = asking_for(&optimizer, "severity");
    let on_parcels = diagnoses.iter().filter(|it| it.last().contains("is about parcels"));
    assert_eq!((diagnoses.len(), on_parcels.count()), (8, 7));
    assert_has(diagnoses[0].last(), "by the model `second`");
    assert_decided(&project, false, "37.5% → 25.0%");
    let spent = project.run("show --json").json()["spent"].take();
    assert_eq!(spent["accounts"]["second"]["calls"], second.calls());
}

#[test]
fn ruharness_steers_by_the_criteria_that_a_blind_judge_finds_telling() {
    let optimizer = Mock::start(|request| {
        if asks_for(request, "criteria") {
            Reply::text(json!({"criteria": ["Greets the user", "Keeps its footing"]}))
        } else if asks_for(request, "marks") {
            let footing =
                if request.last().contains("stumbled") { "violated" } else { "satisfied" };
            let mut marks = ["satisfied", footing];
            if request.last().find("Greets") > request.last().find("footing") {
                marks.reverse();
            }
            Reply::text(json!({"marks": marks}))
        } else {
            world::sound_reply(request)
        }
    });
    let agent = world::agent();
    let project = world::project_with_optimizer(&agent, &optimizer);
    under(&project, "ruharness", 2).evolve();

    let marked = asking_for(&optimizer, "marks");
    assert_eq!(marked.len(), 12);
    for run in marked.iter().map(|it| it.last()).filter(|run| run.contains("stumbled")) {
        assert!(!run.contains(&world::answer(world::ticket(run))) && !run.contains("score"));
    }
    let patches = asking_for(&optimizer, "edits");
    assert_eq!(patches.len(), 2);
    assert_has(patches[0].system(), "Keeps its footing");
    assert!(!patches[0].system().contains("Greets"));
    assert_decided(&project, true, "on validation");
}

#[test]
fn riseharness_shows_only_tasks_that_go_both_ways_beside_their_pass() {
    let seen = Mutex::new(HashSet::new());
    let agent = Mock::start(move |request| match world::ticket(request.last()) {
        ticket if ticket % 4 == 2 && !seen.lock().unwrap().insert(ticket) => {
            Reply::text(world::answer(ticket))
        }
        _ => Reply::text(world::says(request)),
    });
    let optimizer = Mock::start(world::sound_reply);
    let project = world::project_with_optimizer(&agent, &optimizer);
    under(&project, "riseharness", 1).evolve();

    let diagnoses = asking_for(&optimizer, "severity");
    assert!(!diagnoses.is_empty());
    for diagnosis in diagnoses {
        assert_has(diagnosis.last(), "is about returns");
        assert_has(diagnosis.last(), "A reference run");
    }
    assert_has(asking_for(&optimizer, "edits")[0].system(), "Adapt exactly one mechanism");
    assert_decided(&project, true, "and 0 worse");
}

#[test]
fn gui_harvest_shows_three_runs_with_their_images_and_wants_a_true_quote() {
    const IMAGE: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let agent = Mock::start(|_| Reply::text("I stumbled on screens"));
    let optimizer = Mock::start(|request| {
        if asks_for(request, "members") {
            return Reply::text(r#"{"clusters": []}"#);
        } else if !asks_for(request, "severity") {
            return world::sound_reply(request);
        }
        let is_retry = request.body["messages"].as_array().unwrap().len() > 2;
        let quote = if is_retry { "stumbled  ON screens" } else { "I clicked twice" };
        let is_lone = world::ticket(&request.body["messages"][1].to_string()) == 0;
        let (cause, severity) = if is_lone { ("a lone slip", "high") } else { (quote, "low") };
        Reply::text(json!({"cause": cause, "hint": "look", "severity": severity, "quote": quote}))
    });
    let project = world::project_with_optimizer(&agent, &optimizer);
    let row = |ticket| {
        let text = json!({"type": "text", "text": world::question(ticket)});
        let content = json!([text, {"type": "image_url", "image_url": {"url": IMAGE}}]);
        let input = json!([{"role": "user", "content": content}]);
        format!("{}\n", json!({"input": input, "expected": world::answer(ticket)}))
    };
    project.write("train.jsonl", (0..3).map(row).collect::<String>());
    under(&project, "gui-harvest", 1).evolve();

    let diagnoses = asking_for(&optimizer, "severity");
    assert_eq!(diagnoses.len(), 6);
    let first = diagnoses[0].body["messages"][1].to_string();
    assert_has(&first, "Other run 2 of this task");
    assert_has(&first, IMAGE);
    let patch = &asking_for(&optimizer, "edits")[0];
    assert!(patch.last().find("stumbled  ON").unwrap() < patch.last().find("a lone slip").unwrap());
    assert!(!patch.last().contains("clicked"));
    assert_decided(&project, false, "on validation");
}

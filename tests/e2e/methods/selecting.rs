//! The presets that keep more than one line of harnesses.

use std::collections::HashSet;
use std::sync::Mutex;

use evolve_domain::id::Digest;
use serde_json::json;

use super::{assert_decided, summaries, tells_topics_apart, under};
use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::servers::Cluster;
use crate::support::world::{self, FIXER};

#[test]
fn darwinx_branches_from_its_archive_and_merges_the_lineages() {
    let untried =
        "sort -u | while read -r a b c; do grep -qs \"Cover $c\" history/* || echo $a $b $c; done";
    let agent = world::agent();
    let project = world::project(&agent, &FIXER.replace("sort", untried));
    let result = under(&project, "darwinx", 2).edit("evolve.toml", "= 12", "= 24").evolve();
    let summaries = summaries(&project);
    assert_eq!(summaries[..2], ["Cover logins", "Cover parcels"]);
    assert_has(&summaries[2], "Merge the lineage of patch");
    assert_eq!(result["test"]["evolved"], 0.75, "{result}");
}

#[test]
fn darwinx_drops_a_patch_that_was_only_lucky() {
    let seen = Mutex::new(HashSet::new());
    let agent = Mock::start(move |request| match world::ticket(request.last()) {
        ticket if request.system().contains("Luck") && seen.lock().unwrap().insert(ticket) => {
            Reply::text(world::answer(ticket))
        }
        _ => Reply::text(world::says(request)),
    });
    let project = world::project(&agent, "echo Luck. >> harness/AGENTS.md");
    under(&project, "darwinx", 1).evolve();
    assert_decided(&project, false, "on a rerun of that batch");
}

#[test]
fn harness_s_routes_among_siblings_that_no_one_harness_can_match() {
    // Beside billing, it can heed only the last rule.
    let agent = Mock::start(|request| {
        let mut request = request.clone();
        let last = request.system().lines().last().unwrap().to_owned();
        request.body["messages"][0]["content"] = format!("{}{last}", world::INSTRUCTIONS).into();
        tells_topics_apart(world::says(&request))
    });
    let (cluster, project) = (Cluster::start(""), world::project(&agent, FIXER));
    let optimizer = Mock::start(|request| match world::asked(request) {
        world::Asked::Clusters => Reply::text(r#"{"clusters": []}"#),
        _ => world::sound_reply(request),
    });
    project.edit(
        "evolve.toml",
        "[proposer]\ncommand = ['sh', 'propose.sh']",
        &optimizer.table("optimizer"),
    );
    under(&project, "harness-s", 3).edit("evolve.toml", "= 12", "= 48");
    let result = project.run(&cluster.run()).json();
    assert!(result["test"]["evolved"].as_f64().unwrap() > 0.9, "{result}");

    assert_eq!(result["patches"]["kept"], 3);
    assert!(!project.read("out/report.md").contains("Patches not kept"));

    // An edit of the harness's own file reaches every sibling.
    project.edit("out/harness/AGENTS.md", "Resolve", "Settle");
    let calls = agent.calls();
    for ticket in [901, 902, 903] {
        let mut ask = project.command("agent --harness out/harness");
        let said = crate::support::project::Process::start(ask.arg(world::question(ticket))).wait();
        assert_eq!(said.ok().trim(), world::answer(ticket));
    }
    assert!(agent.requests()[calls..].iter().all(|it| it.system().starts_with("Settle")));
    project.run("ablate out/harness").fails_with(&["has a router"]);
}

#[test]
fn a_router_gains_nothing_from_copies_that_differ_by_luck_alone() {
    let is_lucky =
        |ticket: usize, copy: &str| Digest::of(&(ticket, copy.trim())).seed().is_multiple_of(2);
    let agent = Mock::start(move |request| match world::ticket(request.last()) {
        ticket if is_lucky(ticket, request.system()) => Reply::text(world::answer(ticket)),
        _ => Reply::text("no idea"),
    });
    let project = world::bare_project(&agent);
    let copies = ["One", "Two", "Three", "Four", "Five"];
    project.write("harness/AGENTS.md", copies[0]);
    for (copy, number) in copies.iter().zip(1..).skip(1) {
        project.write(&format!("harness/.router/{number}/AGENTS.md"), copy);
    }
    let route = |ticket| {
        let scores = copies.map(|copy| u8::from(is_lucky(ticket, copy)));
        format!("{}\n", json!({"input": world::question(ticket), "scores": scores}))
    };
    project.write("harness/.router/routes.jsonl", world::TRAIN.map(route).collect::<String>());

    // To look each task up would score 97%.
    let result = project.run("eval --split train --json").json();
    assert!((0.3..0.7).contains(&result["evaluation"]["score"].as_f64().unwrap()), "{result}");
    let used: HashSet<_> = agent.requests().iter().map(|it| it.system().to_owned()).collect();
    assert!(used.len() > 2, "{used:?}");

    project.write("harness/.router/routes.jsonl", route(0) + "{\"input\": \"x\", \"scores\": [1]}");
    project.run("eval").fails_with(&["routes.jsonl line 2", "one score for each sibling"]);
}

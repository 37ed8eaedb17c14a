//! The main job, with each proposer.

use serde_json::json;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;
use crate::support::world::{self, Asked, FIXER, INSTRUCTIONS};

#[test]
fn a_command_proposer_earns_a_verdict_and_the_users_files_stay() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let result = project.evolve();

    assert_eq!((&result["verdict"], &result["stop"]), (&json!("improved"), &json!("perfect")));
    let test = &result["test"];
    assert_eq!([&test["baseline"], &test["evolved"], &test["gain"]], [0.25, 1.0, 0.75]);
    assert_eq!((&test["tasks"], &test["test_reused"]), (&json!(40), &json!(false)));
    assert!(test["interval"][0].as_f64() > Some(0.5) && test["interval"][1].as_f64() > Some(0.75));
    assert_eq!(
        (&result["spent"]["rollouts"], &result["spent"]["proposals"]),
        (&json!(agent.calls()), &json!(3))
    );

    assert_eq!(
        project.read("out/harness/AGENTS.md"),
        format!("{INSTRUCTIONS}Rule for logins.\nRule for parcels.\nRule for returns.\n")
    );
    assert_eq!(project.read("harness/AGENTS.md"), INSTRUCTIONS);
    assert_has(&project.read("out/best.diff"), "+Rule for logins.");
    assert_has(&project.read("out/report.md"), "Improved: 25% → 100% on 40 held-out tasks");
    assert_eq!(agent.requests()[0].system(), INSTRUCTIONS);

    assert_has(&project.run("runs").ok(), "improved      +75");
    let shown = project.run("show").ok();
    assert_has(&shown, "Patch 1 accepted: Cover logins (");
    // Every figure names its split.
    for line in shown.lines().filter(|line| line.contains('%')) {
        assert!(
            ["train", "validation", "held-out"].iter().any(|split| line.contains(split)),
            "{line}"
        );
    }
    assert_eq!(project.run("show --diff").ok(), project.read("out/best.diff"));
}

#[test]
fn with_no_gain_the_original_comes_back_byte_for_byte() {
    let agent = world::agent();
    let project = world::project(&agent, "ls history | wc -l >> harness/AGENTS.md");
    project.write("harness/data/logo.bin", [0, 159, 146, 150]).set("search", "patience = 2");
    let result = project.evolve();
    assert_eq!(
        (&result["verdict"], &result["stop"], &result["test"]),
        (&json!("not_improved"), &json!("no_progress"), &json!(null))
    );
    assert_eq!(project.read("out/harness/AGENTS.md"), INSTRUCTIONS);
    assert_eq!(
        std::fs::read(project.path("out/harness/data/logo.bin")).unwrap(),
        [0, 159, 146, 150]
    );
    assert!(world::calls_on(&agent, world::TEST).is_empty());
}

#[test]
fn the_performance_gate_rejects_a_patch_that_breaks_what_worked() {
    let agent = world::agent();
    let project = world::project(&agent, "ls history | wc -l > harness/AGENTS.md");
    project.set("search", "rejections = 2\nepochs = 1").evolve();
    let decisions = project.decisions();
    assert_eq!(decisions.len(), 2, "two rejections end the epoch");
    assert!(
        decisions
            .iter()
            .all(|(accepted, reason)| !accepted && reason.ends_with("→ 0.0% on its train batch")),
        "{decisions:?}"
    );
}

#[test]
fn the_model_stages_use_verified_references_and_clusters() {
    // Told the answer, the agent first parrots it, then admits that it was told, then reasons.
    let tries = std::sync::Mutex::new(std::collections::HashMap::new());
    let agent = Mock::start(move |request| {
        let ticket = world::ticket(request.last());
        let answer = world::answer(ticket);
        if !request.last().contains(&answer) {
            return Reply::text(world::says(request));
        }
        let reasoning =
            match *tries.lock().unwrap().entry(ticket).and_modify(|n| *n += 1).or_insert(1) {
                1 => "",
                2 => "There is no need to work this out, since I was told.",
                _ => "The topic decides the table, and the table gives the code.",
            };
        Reply::text(format!("{reasoning}\nFinal answer: {answer}"))
    });
    let optimizer = Mock::start(world::sound_reply);
    let project = world::project_with_optimizer(&agent, &optimizer);
    project.edit("evolve.toml", "reference_attempts = 0", "");
    assert_eq!(project.evolve()["verdict"], "improved");

    let of_kind = |kind| {
        optimizer.requests().into_iter().filter(move |request| world::asked(request) == kind)
    };
    for diagnosis in of_kind(Asked::Diagnosis) {
        assert_has(diagnosis.last(), "The topic decides the table");
        assert_has(diagnosis.system(), "You also get a reference");
    }
    assert_eq!(
        of_kind(Asked::Genuine).count(),
        2 * of_kind(Asked::Diagnosis).count(),
        "a parrot needs no judge"
    );
    // The model grouped two of three causes, and the third stays as a cluster of its own.
    let brief = of_kind(Asked::Patch).next().unwrap();
    assert_has(brief.last(), "Cause: rules are missing");
    assert_has(brief.last(), "## Cluster 2");
    assert!(
        of_kind(Asked::Review).all(|review| !review.last().contains("Add a line")),
        "the judge hears no plea"
    );
    // Only a train task's answer ever reaches an executor.
    for request in agent.requests() {
        let ticket = world::ticket(request.last());
        assert!(
            world::TRAIN.contains(&ticket)
                || !request.body.to_string().contains(&world::answer(ticket))
        );
    }
}

/// Rows sorted by label, and an agent that chats unless it is shown examples, whose label it copies.
fn labelling_job() -> (Mock, Project) {
    let agent = Mock::start(|request| match request.messages()[..] {
        [_, _] => Reply::text("Happy to help! I would file this under fruit."),
        [.., label, _] => Reply::text(format!("I would file this under {label}.")),
        _ => unreachable!(),
    });
    let kinds = [("fruit", "ripe apple"), ("tool", "steel hammer"), ("bird", "singing robin")];
    let rows = kinds
        .iter()
        .flat_map(|(label, thing)| (0..30).map(move |n| format!("{thing} number {n},{label}\n")));
    let project = Project::empty();
    project
        .write("tasks.csv", format!("input,expected\n{}", rows.collect::<String>()))
        .write("harness/AGENTS.md", "Label the thing.\n")
        .write(
            "evolve.toml",
            format!(
                "[tasks]\npath = 'tasks.csv'\n{}[search]\nbatch_size = 15\n",
                agent.table("agent")
            ),
        );
    (agent, project)
}

#[test]
fn mechanisms_need_no_optimizer_and_a_task_never_retrieves_itself() {
    let (agent, project) = labelling_job();
    let result = project.evolve();
    assert_eq!([&result["test"]["baseline"], &result["test"]["evolved"]], [0.0, 1.0]);
    assert_has(&project.read("out/harness/agent.toml"), "\"bird\",");
    assert_has(&project.read("out/report.md"), "gains 45 train tasks");
    let memory = project.read("out/harness/examples.jsonl");
    for label in ["fruit", "tool", "bird"] {
        assert_eq!(memory.matches(label).count(), 15, "the split is stratified");
    }
    for request in agent.requests() {
        assert!(!request.last().contains("correct answer"), "nobody would read a reference");
        assert_eq!(request.messages().iter().filter(|text| **text == request.last()).count(), 1);
    }
}

#[test]
fn examples_false_keeps_task_text_out() {
    let (_agent, project) = labelling_job();
    assert_eq!(project.set("search", "examples = false").evolve()["verdict"], "improved");
    assert!(!project.everything_in("out/best").contains("number"));
}

#[test]
fn the_agents_rules_shape_its_answer() {
    // One reply in three is wrong, and the others bury the answer.
    let asks = std::sync::Mutex::new(std::collections::HashMap::new());
    let agent = Mock::start(move |request| {
        let ticket = world::ticket(request.last());
        let ask = *asks.lock().unwrap().entry(ticket).and_modify(|n| *n += 1).or_insert(0);
        Reply::text(format!(
            "Not <this>, but <{}>.",
            if ask % 3 == 0 { "wrong".into() } else { world::answer(ticket) }
        ))
    });
    let project = world::bare_project(&agent);
    let result = project.write("harness/agent.toml", "extract = '<(\\w+)>'\nvotes = 3\n").evolve();
    assert_eq!(result["stop"], "perfect");
    assert_eq!(agent.calls() as u64, 3 * result["spent"]["rollouts"].as_u64().unwrap());
}

#[test]
fn a_perfect_baseline_is_reported_before_any_proposal() {
    let agent = Mock::start(|request| Reply::text(world::answer(world::ticket(request.last()))));
    let result = world::project(&agent, "exit 1").evolve();
    assert_eq!((&result["verdict"], &result["stop"]), (&json!("not_improved"), &json!("perfect")));
    assert_eq!(agent.calls(), 12 + 16);
}

#[test]
fn a_run_that_scores_nothing_stops_early_with_an_example() {
    let agent = Mock::start(|_| Reply::text("No idea"));
    let project = world::project(&agent, "ls history | wc -l >> harness/AGENTS.md");
    let ended = project.run("run --json");
    assert_has(&ended.stderr, "[step 3: agent]\nNo idea\n[expected]\ncode");
    assert_eq!(ended.json()["stop"], "nothing_passes");
}

#[test]
fn an_agent_that_never_answers_pauses_the_run_with_an_example() {
    let agent = Mock::start(|_| Reply::error(400, "context_length_exceeded"));
    world::project(&agent, FIXER).run("run --json").fails_with(&[
        "none of the first 12",
        "train.jsonl line",
        "did not fit",
    ]);
    assert_eq!(agent.calls(), 12);
}

#[test]
fn odd_text_round_trips_and_cannot_drive_the_terminal() {
    let odd = "nul\0 é 漢字 🦀 ``` {{x}} \u{1b}[2J";
    let agent = Mock::start(move |request| match world::says(request) {
        wrong if wrong.contains("stumbled") => Reply::text(format!("{wrong} {odd}")),
        right => Reply::text(right),
    });
    let proposer = "cat evidence/* | grep -a -m 1 -o 'nul.*J' >> harness/AGENTS.md\n\
                    printf 'Rule for %s.\\n' logins parcels returns >> harness/AGENTS.md\nprintf 'a \\033[2J ``` b'";
    let project = world::project(&agent, proposer);
    let ended = project.run("run --out out");
    assert!(!ended.stderr.contains('\u{1b}'));
    assert_has(&ended.ok(), "Improved");
    assert_has(&project.read("out/harness/AGENTS.md"), odd);
    assert_has(&project.read("out/report.md"), "````diff\n");
}

#[test]
fn patches_that_never_ran_do_not_make_a_search_hopeless() {
    let agent = world::agent();
    let script = r#"if [ "$(ls history | wc -l)" -lt 7 ]; then ls history > harness/agent.toml; echo x >> harness/agent.toml
        else printf 'Rule for %s.\n' billing logins parcels returns >> harness/AGENTS.md; fi"#;
    let result =
        world::project(&agent, script).write("harness/AGENTS.md", "Resolve it.\n").evolve();
    assert_eq!([&result["test"]["baseline"], &result["test"]["evolved"]], [0.0, 1.0]);
}

//! The test split is seen by the final test alone, and retrying buys no verdict.

use evolve_domain::id::Digest;
use serde_json::json;

use crate::support::model::{Mock, Reply};
use crate::support::world::{self, FIXER, INSTRUCTIONS, TEST, VALIDATION};

#[test]
fn no_held_out_task_reaches_a_proposer_or_an_optimizer() {
    let (agent, optimizer) = (world::agent(), Mock::start(world::sound_reply));
    let project = world::project_with_optimizer(&agent, &optimizer);
    let spy =
        format!("(env; find . -type f -exec cat {{}} +) >> \"$(dirname \"$0\")/seen\"\n{FIXER}");
    project
        .write("propose.sh", spy)
        .set("proposer", "command = ['sh', 'propose.sh']\nsandbox = false");
    // The tasks lie inside the harness's folder, and still are no part of it.
    project
        .edit("evolve.toml", "harness = 'harness'", "harness = '.'")
        .write("AGENTS.md", INSTRUCTIONS);
    project.set("budget", "proposals = 2").evolve();

    let seen = project.read("seen") + &format!("{:?}", optimizer.requests());
    assert!(world::TRAIN.into_iter().any(|ticket| seen.contains(&world::answer(ticket))));
    for ticket in VALIDATION.chain(TEST) {
        assert!(
            !seen.contains(&world::answer(ticket)) && !seen.contains(&world::question(ticket)),
            "{ticket}"
        );
    }
}

#[test]
fn the_test_is_opened_last_for_two_harnesses_in_turn() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    project.set("models.agent", "concurrency = 1").evolve();
    let test = world::calls_on(&agent, TEST);
    assert_eq!((test.len(), test[0].number), (2 * 40 * 4, agent.calls() - 2 * 40 * 4));
    let evolved = project.read("out/harness/AGENTS.md");
    assert!(test.iter().all(|call| call.system() == INSTRUCTIONS || call.system() == evolved));
    for stretch in test.chunks(16) {
        assert!(
            (5..=11).contains(&stretch.iter().filter(|call| call.system() == INSTRUCTIONS).count())
        );
    }
}

#[test]
fn a_second_run_reuses_the_search_but_not_the_test_even_on_a_fresh_checkout() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    project.evolve();
    let before = agent.calls();
    let second = project.evolve();
    assert_eq!((agent.calls() - before, &second["spent"]["rollouts"]), (320, &json!(320)));
    assert_eq!(
        (&second["test"]["test_reused"], &second["test"]["confidence"]),
        (&json!(true), &json!(0.975))
    );

    std::fs::remove_dir_all(project.path(".harness-evolve")).unwrap();
    assert!(project.evolve()["test"]["confidence"].as_f64() > Some(0.98));

    let before = world::calls_on(&agent, TEST).len();
    let fresh = project.write("test.jsonl", world::rows(200..275)).evolve();
    assert_eq!(
        (&fresh["test"]["test_reused"], &fresh["test"]["tasks"]),
        (&json!(false), &json!(35))
    );
    assert_eq!(world::calls_on(&agent, TEST).len(), before);
}

#[test]
fn a_changed_model_setting_is_not_answered_from_old_rollouts() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let first = project.set("budget", "rollouts = 240").evolve();
    let second = project.set("models.agent", "temperature = 0.5").evolve();
    assert_eq!(first["spent"]["rollouts"], second["spent"]["rollouts"]);
    assert_eq!(agent.requests().last().unwrap().body["temperature"], 0.5);
    assert_eq!(
        agent.requests()[0].body.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["model", "messages"]
    );
}

#[test]
fn luck_in_the_search_does_not_survive_the_test() {
    // Any edited harness gets every train and validation task right, and no more test tasks.
    let agent = Mock::start(|request| {
        let ticket = world::ticket(request.last());
        let lucky = request.system() != INSTRUCTIONS && !TEST.contains(&ticket);
        let coin = Digest::of(&(ticket, request.system() == INSTRUCTIONS)).seed().is_multiple_of(2);
        Reply::text(if lucky || coin { world::answer(ticket) } else { "no".into() })
    });
    let project = world::project(&agent, "echo Be lucky. >> harness/AGENTS.md");
    assert_eq!(project.evolve()["verdict"], "inconclusive");
    assert_eq!(project.read("out/harness/AGENTS.md"), INSTRUCTIONS);
    project.run("apply").fails_with(&["has not proved", "--unproven"]);
    project.run("apply --unproven").ok();
    assert_eq!(project.read("harness/AGENTS.md"), project.read("out/best/AGENTS.md"));
}

#[test]
fn tasks_of_one_group_count_as_one() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    for (name, tickets) in [("train", world::TRAIN), ("validation", VALIDATION), ("test", TEST)] {
        let row = |n| {
            format!(
                "{}\n",
                json!({"input": world::question(n), "expected": world::answer(n), "customer": n / 4})
            )
        };
        project.write(&format!("{name}.jsonl"), tickets.map(row).collect::<String>());
    }
    let result = project.set("tasks", "group = 'customer'").evolve();
    assert_eq!([&result["test"]["tasks"], &result["test"]["units"]], [40, 10]);
}

//! The default policy. Its attempts race, so these tests pin outcomes and not their order.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::servers::Cluster;
use crate::support::world::{self, Asked, FIXER};

fn by_default(project: &Project) -> &Project {
    project.edit("evolve.toml", "policy = 'paper'\nbatch_size = 12\n", "")
}

#[track_caller]
fn assert_cured(result: &Value) {
    assert_eq!(
        (&result["verdict"], &result["test"]["evolved"]),
        (&json!("improved"), &json!(1.0)),
        "{result}"
    );
}

#[test]
fn it_cures_causes_that_look_alike_one_by_one() {
    let agent = world::agent();
    let result = by_default(&world::project(&agent, FIXER)).evolve();
    assert_cured(&result);
    assert_eq!(result["stop"], "perfect");
    assert!(world::calls_on(&agent, world::VALIDATION).is_empty());
}

#[test]
fn patches_that_were_written_side_by_side_are_merged_on_a_cluster() {
    // A word that the task lacks is not masked, so each topic is a cause of its own.
    let agent = Mock::start(|request| match world::says(request) {
        said if said.contains("stumbled") => Reply::text(format!("{said} ({}ish)", &said[14..])),
        said => Reply::text(said),
    });
    let cluster = Cluster::start("");
    let optimizer = Mock::start(|request| world::sound_reply(request).after(100));
    let project = world::project_with_optimizer(&agent, &optimizer);
    assert_cured(&by_default(&project).run(&cluster.run()).json());
    let shown = project.run(&cluster.command("show --json")).json();
    let is_merged = |attempt: &Value| attempt["candidate"]["parents"].as_array().unwrap().len() > 1;
    assert!(shown["findings"]["attempts"].as_array().unwrap().iter().any(is_merged));
}

#[test]
fn it_works_when_failures_say_only_that_they_are_wrong() {
    let agent = Mock::start(|request| match world::says(request) {
        said if said.contains("stumbled") => Reply::text("no idea"),
        said => Reply::text(said),
    });
    let proposer = FIXER
        .replace("stumbled on", "is about")
        .replace("evidence/*", "evidence/* | grep -v billing");
    assert_cured(&by_default(&world::project(&agent, &proposer)).evolve());
}

#[test]
fn it_works_with_graded_scores() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let scorer =
        r#"grep -q '"output":"I stumbled' && echo '{"score": 0.6}' || echo '{"score": 1}'"#;
    project
        .write("score.sh", scorer)
        .set("scorer", "kind = 'command'\ncommand = ['sh', 'score.sh']");
    assert_cured(&by_default(&project).evolve());
}

#[test]
fn a_patch_that_cures_its_targets_and_breaks_the_rest_is_rejected() {
    let agent = Mock::start(|request| {
        let has_rule = request.system().contains("Rule for parcels");
        Reply::text(match (has_rule, request.last().contains("parcels")) {
            (false, true) => "I stumbled on parcels".to_owned(),
            (true, false) => "parcels".to_owned(),
            _ => world::answer(world::ticket(request.last())),
        })
    });
    let project = world::project(&agent, FIXER);
    let result = by_default(&project).set("budget", "proposals = 1").evolve();
    assert_eq!(result["verdict"], "not_improved");
    let [(false, reason)] = &project.decisions()[..] else { panic!("{:?}", project.decisions()) };
    assert!(reason.contains(", 0 of") && reason.contains("passing tasks still passed"), "{reason}");
}

#[test]
fn a_useless_patch_dies_after_a_few_rollouts() {
    let agent = world::agent();
    let project = world::project(&agent, "echo \"Try harder, $$ times.\" >> harness/AGENTS.md");
    let result = by_default(&project).set("budget", "proposals = 5").evolve();
    assert_eq!(result["verdict"], "not_improved");
    assert!(project.decisions().iter().all(|(accepted, _)| !accepted));
    let tried = agent.requests().iter().filter(|call| call.system().contains("harder")).count();
    assert!((5..=40).contains(&tried), "{tried}");
}

#[test]
fn lines_that_give_away_answers_are_dropped_and_the_rest_is_kept() {
    let agent = world::agent();
    let optimizer = Mock::start(|request| {
        if world::asked(request) != Asked::Patch {
            return world::sound_reply(request);
        }
        let evidence = request.messages()[1].split_once("## Cluster").unwrap().1;
        let ticket = world::ticket(evidence);
        let (question, answer) = (world::question(ticket), world::answer(ticket));
        let topic = question.rsplit(' ').next().unwrap();
        Reply::text(world::append(&format!("Rule for {topic}.\n{question}: {answer}")))
    });
    let project = world::project_with_optimizer(&agent, &optimizer);
    assert_cured(&by_default(&project).evolve());
    assert!(!project.read("out/harness/AGENTS.md").contains("code1"));
}

#[test]
fn it_resumes_after_kill_9_within_its_budget() {
    const CONCURRENCY: usize = 6;
    let agent = Mock::start(|request| Reply::text(world::says(request)).after(20));
    let project = world::project(&agent, FIXER);
    by_default(&project)
        .set("models.agent", &format!("concurrency = {CONCURRENCY}"))
        .set("budget", "rollouts = 400");
    let kills = [("run", 10), ("resume", 45), ("resume", 70)];
    for (command, calls) in kills {
        let _killed = project.start(command);
        agent.wait_for_calls(calls);
    }
    let result = project.resume();
    assert_cured(&result);
    let counted = result["spent"]["rollouts"].as_u64().unwrap() as usize;
    assert!(counted <= 400 && agent.calls() <= counted + kills.len() * 3 * CONCURRENCY);
}

/// Each topic is a cause of its own. One rule for parcels spoils a third of the other tickets.
fn agent_with_a_treacherous_rule() -> Mock {
    Mock::start(|request| {
        let is_exposed =
            world::ticket(request.last()).is_multiple_of(3) && !request.last().contains("parcels");
        let is_spoilt = is_exposed && request.system().contains("Hurry");
        Reply::text(match world::says(request) {
            said if said.contains("stumbled") => format!("{said} ({}ish)", &said[14..]),
            _ if is_spoilt => "Too hasty".to_owned(),
            said => said,
        })
    })
}

/// The first rule that it writes for parcels is the treacherous one.
fn hasty_optimizer() -> Mock {
    let has_hurried = AtomicBool::new(false);
    Mock::start(move |request| {
        let is_for_parcels = world::asked(request) == Asked::Patch
            && request.messages()[1].split("## Cluster").nth(1).unwrap().contains("parcelsish");
        if is_for_parcels && !has_hurried.swap(true, Ordering::SeqCst) {
            return Reply::text(world::append("Rule for parcels. Hurry."));
        }
        world::sound_reply(request)
    })
}

#[test]
fn a_patch_whose_harm_shows_later_is_taken_out_and_replaced() {
    let agent = agent_with_a_treacherous_rule();
    let optimizer = hasty_optimizer();
    let project = world::project_with_optimizer(&agent, &optimizer);
    // One attempt at a time, and parcels are the commonest failure.
    let parcels: String = (0..6).map(|at| world::rows(49 + 4 * at..50 + 4 * at)).collect();
    project.write("train.jsonl", world::rows(world::TRAIN) + &parcels);
    let result = by_default(&project).set("models.agent", "concurrency = 4").evolve();

    assert_cured(&result);
    assert!(!project.read("out/harness/AGENTS.md").contains("Hurry"));
    assert_eq!(result["patches"]["kept"], 3, "{result}");
    assert!(project.run("show").ok().contains("Take out patch 1"));
    let is_told = |request: &Request| request.messages()[1].contains("Too hasty");
    let requests = optimizer.requests();
    assert!(requests.iter().filter(|it| world::asked(it) == Asked::Patch).any(is_told));
}

#[test]
fn a_raised_budget_lets_the_search_go_on() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let first = by_default(&project).set("budget", "proposals = 1").evolve();
    assert_eq!((&first["stop"], &first["patches"]["kept"]), (&json!("budget"), &json!(1)));
    assert_cured(&project.edit("evolve.toml", "proposals = 1", "proposals = 30").resume());
}

#[test]
fn a_proposer_that_only_repeats_itself_is_stopped() {
    let agent = world::agent();
    let project = world::project(&agent, "echo 'Try harder.' >> harness/AGENTS.md");
    let result = by_default(&project).set("models.agent", "concurrency = 4").evolve();
    assert_eq!(
        (&result["stop"], &result["spent"]["proposals"]),
        (&json!("no_usable_patch"), &json!(11))
    );
}

#[test]
fn the_report_lists_causes_that_the_budget_never_came_to() {
    let agent = agent_with_a_treacherous_rule();
    let project = world::project(&agent, FIXER);
    by_default(&project).set("budget", "proposals = 1").evolve();
    let report = project.read("out/report.md");
    let unsolved = report.split("## Unsolved failures").nth(1).unwrap().split("##").next().unwrap();
    assert_eq!(unsolved.matches("12 × ").count(), 2, "{report}");
}

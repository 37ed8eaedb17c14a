//! The presets that change how patches are written.

use serde_json::json;

use super::{asking_for, asks_for, assert_decided, findings, summaries, tells_topics_apart, under};
use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::world::{self, FIXER};

#[test]
fn self_harness_merges_the_edits_of_one_batch_that_hold_on_both_splits() {
    let agent = Mock::start(|request| {
        let is_misled = request.system().contains("Rule for logins")
            && world::VALIDATION.contains(&world::ticket(request.last()));
        tells_topics_apart(if is_misled { "lost".to_owned() } else { world::says(request) })
    });
    let project = world::project(&agent, FIXER);
    let result = under(&project, "self-harness", 3).edit("evolve.toml", "= 12", "= 48").evolve();
    assert_eq!(result["test"]["evolved"], 0.75, "{result}");
    assert_eq!(result["patches"], json!({"tried": 3, "kept": 2}));
    assert_eq!(result["method"], "self-harness");
    assert_decided(&project, false, "25.0% → 0.0% on validation");
    assert_has(&findings(&project)["log"].to_string(), "50.0% → 75.0% on its train batch");

    let project = world::project(&agent, "echo 'Rule for parcels.' >> harness/AGENTS.md");
    under(&project, "self-harness", 4).evolve();
    assert_eq!(project.decisions().len(), 1, "four edits that are the same are one patch");

    let project = world::project(&agent, &format!("{FIXER}\necho more > harness/more.md"));
    under(&project, "self-harness", 1).evolve();
    assert_decided(&project, false, "a minimal edit changes one");
}

#[cfg(target_os = "linux")]
#[test]
fn growing_takes_only_code_and_keeps_a_tie_that_saves_calls() {
    let proposer = r#"
[ -e history/revise.md ] || exec echo "Rule for parcels." >> harness/AGENTS.md
cat > harness/hooks.js <<'END'
export function onStart(_, agent) {
  const [, number, , , topic] = agent.task.split(" ");
  if (topic === "billing") return { answer: `code${100000 + 37 * number}x` };
}
END
"#;
    let agent = world::agent();
    let project = world::project(&agent, proposer);
    under(&project, "growing", 2).edit("evolve.toml", "= 12", "= 48").evolve();
    assert_decided(&project, false, "it changes no code");
    assert_decided(&project, true, "25.0% → 25.0% on validation; 48 → 36 model calls");

    let project = world::project(&agent, FIXER);
    assert_eq!(under(&project, "growing", 99).evolve()["stop"], "no_usable_patch");
}

#[test]
fn autosaddler_asks_for_code_before_words() {
    let optimizer = Mock::start(|request| match asks_for(request, "edits") {
        true => Reply::text(world::append(&format!("Note {}.", request.number))),
        false => world::sound_reply(request),
    });
    let agent = world::agent();
    let project = world::project_with_optimizer(&agent, &optimizer);
    under(&project, "autosaddler", 6).evolve();
    let patches = asking_for(&optimizer, "edits");
    let for_code: Vec<_> = patches.iter().map(|it| it.system().contains("comes later")).collect();
    assert_eq!(for_code, [true, true, true, true, true, false]);
    assert_has(patches[5].system(), "Steer with words");
    assert!(project.decisions().iter().all(|(is_accepted, _)| !is_accepted));
}

#[test]
fn autosaddler_rechecks_the_lessons_of_earlier_runs_on_these_tasks() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    under(&project, "autosaddler", 1).evolve();
    assert_eq!(summaries(&project), ["Cover logins"]);

    // From here on the proposer does no good, and tells what lessons it was given.
    let idler = "echo Idle $(cat history/* | wc -c) >> harness/AGENTS.md\n\
        echo Saw $(cat history/lesson-* | grep -o '^Summary: [A-Za-z]*' | cut -c 10-)";
    project
        .write("propose.sh", idler)
        .write("harness/AGENTS.md", format!("Hello.\n{}", world::INSTRUCTIONS));
    project.evolve();
    assert_eq!(summaries(&project), ["From an earlier run: Cover logins", "Saw"]);
    assert_decided(&project, true, "and 0 worse");

    // The copy that was recalled has no failures of its own, and still stands for the first one's.
    project.write("harness/AGENTS.md", format!("Hi.\n{}", world::INSTRUCTIONS)).evolve();
    assert_eq!(summaries(&project)[0], "From an earlier run: Cover logins");

    project.edit("evolve.toml", "'autosaddler'", "'evo-harness'\nstages = ['lessons']").evolve();
    assert!(project.decisions().iter().all(|(_, reason)| reason.contains("may change only")));
    project.edit("evolve.toml", "'evo-harness'", "'autosaddler'");

    // The harness has the good patch now, so only the idle one is still a lesson.
    let applied = format!("Hello.\n{}Rule for logins.\nGoodbye.\n", world::INSTRUCTIONS);
    project.write("harness/AGENTS.md", applied).evolve();
    let saw = summaries(&project);
    assert!(saw.len() == 1 && saw[0].starts_with("Saw Saw") && !saw[0].contains("From"), "{saw:?}");

    project.write("train.jsonl", world::rows(48..96)).evolve();
    assert_has(&findings(&project)["log"].to_string(), "Lessons from earlier runs: 0");
}

#[test]
fn evo_harness_takes_only_skills_and_five_a_topic() {
    let proposer = r#"
skill() {
  mkdir -p harness/skills/post/$1
  printf -- '---\nname: %s\ndescription: Rule for parcels\n---\nLook it up.\n' $1 > harness/skills/post/$1/SKILL.md
}
if [ ! -e history/revise.md ]; then echo "Rule for parcels." >> harness/AGENTS.md
elif grep -q 'may change only' history/revise.md; then for name in a b c d e f; do skill $name; done
else skill parcels; fi
"#;
    let agent = world::agent();
    let project = world::project(&agent, proposer);
    assert_eq!(under(&project, "evo-harness", 3).evolve()["test"]["evolved"], 0.5);
    assert_decided(&project, false, "it changes AGENTS.md");
    assert_decided(&project, false, "skills/post/ may hold 5 skills");
}

#[test]
fn harnessevo_tries_each_file_and_then_stays_with_the_one_that_earned_credit() {
    let proposer =
        FIXER.replace("harness/AGENTS.md", "harness/$file").replace("Cover $topic", "$file");
    let file = r"file=$(sed -n 's/^Change only the file `\([^`]*\)`.*/\1/p' README.md)";
    let agent = world::agent();
    let project = world::project(&agent, &format!("{file}\n{proposer}"));
    project.write("harness/unread.md", "Nothing reads this.\n");
    under(&project, "harnessevo", 4).edit("evolve.toml", "= 12", "= 24").evolve();
    assert_eq!(summaries(&project), ["AGENTS.md", "unread.md", "AGENTS.md", "AGENTS.md"]);
    assert_has(&findings(&project)["log"].to_string(), "AGENTS.md add +25.0 points");

    project
        .write("propose.sh", FIXER)
        .edit("evolve.toml", "proposals = 4", "proposals = 2")
        .evolve();
    assert_decided(&project, false, "may change only unread.md");
}

#[test]
fn hsi_rewrites_the_strategy_from_the_history_and_the_last_strategy() {
    let optimizer = Mock::start(|request| {
        if asks_for(request, "strategy") {
            let has_one = request.last().contains("Be bold");
            Reply::text(json!({"strategy": if has_one { "Be wary" } else { "Be bold" }}))
        } else if asks_for(request, "edits") {
            Reply::text(world::append(&format!("Note {}.", request.number)))
        } else {
            world::sound_reply(request)
        }
    });
    let agent = world::agent();
    let project = world::project_with_optimizer(&agent, &optimizer);
    under(&project, "hsi", 5).evolve();
    let strategy = |it: &crate::support::model::Request| {
        ["Be bold", "Be wary"].into_iter().find(|text| it.system().contains(text))
    };
    let strategies: Vec<_> = asking_for(&optimizer, "edits").iter().map(strategy).collect();
    assert_eq!(strategies, [None, None, Some("Be bold"), Some("Be bold"), Some("Be wary")]);
    assert_has(asking_for(&optimizer, "strategy")[0].last(), "Summary: Add a line");
}

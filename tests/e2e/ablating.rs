//! `ablate`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;
use crate::support::site::Site;
use crate::support::world::{self, FIXER, INSTRUCTIONS, TEST, VALIDATION};

/// The credits of a file or of a patch's number: left out and alone, as a gain or as a state.
#[track_caller]
fn credits(result: &Value, part: impl Into<Value>) -> Value {
    let (part, parts) = (part.into(), result["ablation"]["parts"].as_array().unwrap());
    let found = parts.iter().find(|it| it["path"] == part || it["number"] == part);
    let found = found.unwrap_or_else(|| panic!("no {part} in {result:#}"));
    let brief = |credit: &Value| credit.get("gain").unwrap_or(&credit["state"]).clone();
    json!([brief(&found["left_out"]), brief(&found["alone"])])
}

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nAs it says.\n")
}

/// Two skills have the same rule, and the notes are never read.
fn with_twins(agent: &Mock) -> Project {
    let project = world::bare_project(agent);
    project
        .write("harness/skills/one/SKILL.md", skill("one", "Rule for parcels"))
        .write("harness/skills/two/SKILL.md", skill("two", "Rule for parcels"))
        .write("harness/notes.txt", "Nobody reads this");
    project
}

#[test]
fn of_two_files_that_cover_for_each_other_one_stays() {
    let agent = world::agent();
    let project = with_twins(&agent);
    let before = project.everything_in("harness");
    let result = project.run("ablate harness --json --out out").json();
    assert_eq!(credits(&result, "AGENTS.md"), json!([0.25, 0.25]));
    assert_eq!(credits(&result, "notes.txt"), json!([0.0, 0.0]));
    for twin in ["skills/one/SKILL.md", "skills/two/SKILL.md"] {
        assert_eq!(credits(&result, twin), json!([0.0, 0.25]));
    }
    assert_eq!(agent.calls(), world::calls_on(&agent, VALIDATION).len());

    assert_eq!(result["ablation"]["pruning"]["verdict"], "unproven");
    let pruned = project.everything_in("out/pruned");
    assert_eq!(pruned.matches("Rule for parcels").count(), 1, "{pruned}");
    assert_eq!(project.read("out/pruned/AGENTS.md"), INSTRUCTIONS);
    assert_has(&project.read("out/pruned.diff"), "-Nobody reads this");
    assert_eq!(project.everything_in("harness"), before);

    let run = result["run"].as_str().unwrap();
    let shown = project.run(&format!("show {run}")).ok();
    for words in [
        "Ablation on 16 validation tasks: 50% with all parts, 0% with none: +50 (+",
        "notes.txt: left out 0 (-17 to +17) · alone 0 (-17 to +17)",
        "Pruned: without notes.txt, skills/",
        "in fresh rollouts: 50% → 50%",
        "The pruned harness is not proved",
    ] {
        assert_has(&shown, words);
    }
    assert_has(&project.run("runs").ok(), "(ablate)");
    let site = Site::of(&project, "");
    assert_has(&site.text(&format!("/runs/{run}")), "Pruned: without notes.txt");
    let grid = site.text(&format!("/runs/{run}/grid"));
    for column in ["Full", "Base", "Pruned", "Without AGENTS.md", "Only notes.txt"] {
        assert_has(&grid, column);
    }
}

#[test]
fn a_runs_patches_are_credited_and_one_that_a_later_rewrote_is_not_scored() {
    // The third patch rewrites the second's line, and the first leaves a file that is never read.
    let rewriter = format!(
        "[ -e harness/notes.txt ] || echo idle > harness/notes.txt\n\
         [ $(wc -l < harness/AGENTS.md) = 4 ] && \
         {{ sed '4s/$/ Mind it./' harness/AGENTS.md > new; cat new > harness/AGENTS.md; }}\n{FIXER}"
    );
    let agent = world::agent();
    let project = world::project(&agent, &rewriter);
    let searched = project.evolve();
    assert_eq!(searched["patches"]["kept"], 3);
    let on_test = world::calls_on(&agent, TEST).len();

    let result = project.run("ablate --json --out out").json();
    let numbers: Vec<_> = (result["ablation"]["parts"].as_array().unwrap().iter())
        .filter_map(|part| part["number"].as_u64())
        .collect();
    assert_eq!(credits(&result, numbers[0]), json!([0.25, 0.25]));
    assert_eq!(credits(&result, numbers[1]), json!(["inseparable", 0.25]));
    assert_eq!(credits(&result, numbers[2]), json!([0.25, "inseparable"]));
    assert_eq!(credits(&result, "AGENTS.md"), json!([0.75, 0.75]));
    assert_eq!(
        result["ablation"]["pruning"]["dropped"],
        json!([{"kind": "file", "path": "notes.txt"}])
    );
    assert_eq!(project.read("out/pruned/AGENTS.md"), project.read("out/harness/AGENTS.md"));
    assert!(project.path("out/harness/notes.txt").exists());
    assert_eq!(world::calls_on(&agent, TEST).len(), on_test);
}

#[test]
fn a_patch_that_a_later_one_made_idle_is_pruned() {
    // The first patch is a rule for logins, and the second repeats it beside all the others.
    let proposer = "if grep -q logins harness/AGENTS.md\n\
        then echo 'Rule for parcels. Rule for returns. Rule for logins.' >> harness/AGENTS.md\n\
        else echo 'Rule for logins, first of all.' >> harness/AGENTS.md; fi; echo Add rules";
    let agent = world::agent();
    let project = world::project(&agent, proposer);
    let run = project.evolve()["run"].as_str().unwrap().to_owned();
    let said = project.run(&format!("ablate {run} --out lean")).ok();
    assert_has(&said, "patch 1 (Add rules): left out 0 (");
    assert_has(&said, "Pruned: without patch 1\n");
    assert_eq!(
        project.read("lean/pruned/AGENTS.md"),
        format!("{INSTRUCTIONS}Rule for parcels. Rule for returns. Rule for logins.\n")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_variant_that_does_not_load_or_never_answers_gets_no_score() {
    let agent = world::agent();
    let project = world::bare_project(&agent);
    project
        .write("harness/hooks.js", "import './lib.js';\nexport const onStart = () => ({});")
        .write("harness/lib.js", "export const one = 1;");
    let result = project.run("ablate harness --limit 4 --json").json();
    assert_eq!(credits(&result, "lib.js"), json!(["does_not_load", 0.0]));
    assert_eq!(credits(&result, "hooks.js"), json!([0.0, "does_not_load"]));

    let project = world::bare_project(&agent);
    project.write("harness/agent.sh", world::AGENT).set("agent", "command = ['sh', 'agent.sh']");
    let result = project.run("ablate harness --json").json();
    assert_eq!(credits(&result, "agent.sh"), json!(["never_answers", "no_base"]));
    assert_eq!(credits(&result, "AGENTS.md"), json!([0.25, "no_base"]));
    assert_eq!(result["ablation"]["pruning"], Value::Null);
}

#[test]
fn a_pruning_that_fresh_rollouts_prove_worse_is_withdrawn() {
    // Without the skill it is lucky once on each task, and then always wrong.
    let lacking = Arc::new(AtomicUsize::new(0));
    let agent = Mock::start(move |request| {
        let has = |words| request.system().contains(words);
        let is_right = has("Resolve") && (has("Helps") || lacking.fetch_add(1, SeqCst) < 16);
        Reply::text(if is_right {
            world::answer(world::ticket(request.last()))
        } else {
            "no".into()
        })
    });
    let project = world::bare_project(&agent);
    project.write("harness/skills/one/SKILL.md", skill("one", "Helps"));
    let said = project.run("ablate harness --out out").ok();
    assert_has(&said, "Nothing is pruned: without skills/one/SKILL.md it did worse");
    assert!(project.path("out/pruned/skills/one/SKILL.md").exists());
}

#[test]
fn an_ablation_goes_on_after_an_outage_and_pays_for_nothing_twice() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = Arc::clone(&is_down);
    let agent = Mock::start(move |request| match request.number >= 60 && down.load(SeqCst) {
        true => Reply::error(401, "invalid_api_key"),
        false => Reply::text(world::says(request)),
    });
    let project = with_twins(&agent);
    let paused = project.run("ablate harness --json");
    let run = serde_json::from_str::<Value>(&paused.stdout).unwrap()["run"].clone();
    paused.fails_with(&["harness-evolve resume"]);
    is_down.store(false, SeqCst);
    let calls = agent.calls();
    let result = project.run(&format!("resume {} --json --out out", run.as_str().unwrap())).json();
    assert_eq!(result["spent"]["rollouts"], 60 + agent.calls() - calls);
    assert_eq!(project.everything_in("out/pruned").matches("Rule for parcels").count(), 1);
}

#[test]
fn an_ablation_that_cannot_be_sound_or_paid_for_is_refused_before_any_call() {
    let agent = world::agent();
    let project = with_twins(&agent);
    project.write("mine/pruned/notes.txt", "mine");
    for (arguments, words) in [
        ("", "name a harness's folder"),
        ("no/such", "neither a run nor a project"),
        ("harness --split test", "nothing may be chosen on test tasks"),
        ("harness --out harness", "would replace your harness"),
        ("harness --out .", "is a project's folder"),
        ("harness --out mine", "is not from an earlier run"),
    ] {
        project.run(&format!("ablate {arguments}")).fails_with(&[words]);
    }
    // The full harness, the base, two variants for each of four files, three drops and the check.
    project
        .set("budget", "rollouts = 100")
        .run("ablate harness")
        .fails_with(&["may take 240 rollouts", "--limit 6"]);
    project
        .edit("evolve.toml", "rollouts = 100", "usd = 1")
        .set("models.agent", "usd_per_call = 0.01");
    project.run("ablate harness").fails_with(&["may take $2.40", "`usd`", "--limit 6"]);
    project.run("ablate").fails_with(&["not a finished search"]);
    assert_eq!(agent.calls(), 0);
    project.run("ablate harness --limit 6").ok();
}

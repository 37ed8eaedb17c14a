//! The stages `protocol-shift` and `no-change`.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::model::{Mock, Reply, Request};
use crate::support::project::Project;
use crate::support::site::Site;
use crate::support::world::{self, FIXER};

/// Six train tasks in one batch, no test, and a proposer that runs each of `patches` in turn.
fn job(agent: &Mock, stage: &str, task: impl Fn(usize) -> Value, patches: &[&str]) -> Project {
    let project = Project::empty();
    let cases = patches.iter().enumerate().map(|(at, patch)| format!("{at}) {patch} ;;\n"));
    let proposer = format!("case $(($(ls history | wc -l))) in\n{}esac", cases.collect::<String>());
    project
        .write("tasks.jsonl", (0..6).map(|n| format!("{}\n", task(n))).collect::<String>())
        .write("harness/AGENTS.md", "Resolve the ticket.\n")
        .write("propose", proposer + "\necho A patch")
        .write("evolve.toml", agent.table("agent"))
        .set("tasks", "path = 'tasks.jsonl'\ntest = 'none'")
        .set("proposer", "command = ['sh', 'propose']")
        .set("search", &format!("policy = 'paper'\nreference_attempts = 0\nstages = ['{stage}']"))
        .set("budget", &format!("proposals = {}", patches.len()));
    project
}

fn ticket(n: usize) -> Value {
    json!({"input": world::question(n), "expected": world::answer(n)})
}

fn answer_if(is_right: bool, request: &Request) -> Reply {
    Reply::text(if is_right { world::answer(world::ticket(request.last())) } else { "no".into() })
}

fn tools(request: &Request) -> Vec<&str> {
    let offered = request.body["tools"].as_array().into_iter().flatten();
    offered.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

fn log(project: &Project) -> String {
    project.run("show").ok()
}

#[track_caller]
fn assert_fates(project: &Project, wanted: &[Result<(), &str>]) {
    let decisions = project.decisions();
    assert_eq!(decisions.len(), wanted.len(), "{}", log(project));
    for ((is_accepted, reason), wanted) in decisions.iter().zip(wanted) {
        assert_eq!(*is_accepted, wanted.is_ok(), "{}", log(project));
        assert_has(reason, wanted.err().unwrap_or_default());
    }
}

const EXAMPLES: &str = "{\"input\": \"Ticket is about\", \"output\": \"near\"}\n\
                        {\"input\": \"zzz\", \"output\": \"far\"}\n";
const LEAN: &str = "echo Lean. >> harness/AGENTS.md";
const LEAN_A_LITTLE: &str = "echo Tilt. >> harness/AGENTS.md";
const SOUND: &str = "echo Think. >> harness/AGENTS.md";

/// If told to lean, it needs the nearest example last: on all tickets, or on two of the six.
fn leaning_agent() -> Mock {
    Mock::start(|request| {
        let (told, is_in_order) = (request.system(), request.messages()[4] == "near");
        let is_right = told.contains("Think")
            || told.contains("Lean") && is_in_order
            || told.contains("Tilt") && (is_in_order || world::ticket(request.last()) > 1);
        answer_if(is_right, request)
    })
}

#[test]
fn a_confirmed_shift_rejects_its_patch_tells_the_proposer_and_binds_later_ones() {
    let agent = leaning_agent();
    let heeding = format!("grep -qr 'which example comes first or last' history && {SOUND}");
    let project = job(&agent, "protocol-shift", ticket, &[LEAN, LEAN_A_LITTLE, &heeding]);
    project.write("harness/examples.jsonl", EXAMPLES).evolve();
    let exposed = "with the examples shown in reverse order, its gain fell from 100 to 0 points";
    assert_fates(&project, &[Err(exposed), Err("An earlier patch took this shortcut"), Ok(())]);

    // With nothing confirmed, a third of the gain may go. Those failures are in no view.
    let project = job(&agent, "protocol-shift", ticket, &[LEAN_A_LITTLE]);
    let run = project.write("harness/examples.jsonl", EXAMPLES).evolve()["run"].clone();
    assert_fates(&project, &[Ok(())]);
    assert_eq!(project.run("export").ok().matches("\"protocol\":\"example-order\"").count(), 6);
    let grid = Site::of(&project, "").get(&format!("/v1/runs/{}/grid", run.as_str().unwrap()));
    let rows = grid["rows"]["items"].as_array().unwrap();
    assert!(rows.len() == 6 && rows.iter().all(|row| row["cells"][1]["mean"] == 1.0), "{grid}");
}

#[test]
fn the_default_policy_is_held_to_both_gates_and_a_resumed_search_remembers() {
    let agent = leaning_agent();
    let project = job(&agent, "no-change', 'protocol-shift", ticket, &[LEAN, LEAN_A_LITTLE, SOUND]);
    project
        .write("harness/examples.jsonl", EXAMPLES)
        .edit("evolve.toml", "policy = 'paper'\n", "")
        .edit("evolve.toml", "name = 'mock'\n", "name = 'mock'\nconcurrency = 4\n")
        .edit("evolve.toml", "proposals = 3", "proposals = 1")
        .evolve();
    project.edit("evolve.toml", "proposals = 1", "proposals = 3").resume();
    assert_fates(&project, &[Err("Every later patch"), Err("An earlier patch"), Ok(())]);
    assert_has(&log(&project), "No-change arm: the patch gained 100.0 points on 6 train tasks");
}

#[test]
fn known_remedies_are_challenged_too_and_their_parent_is_not_run_under_an_idle_shift() {
    // It copies the last example. Each ticket has a twin, which is its nearest.
    let agent = Mock::start(|request| match request.messages()[..] {
        [_, .., _, copied, _] => Reply::text(copied),
        _ => Reply::text("no"),
    });
    let twins = |n: usize| {
        let label = ["billing", "parcels", "returns"][n % 3];
        json!({"input": format!("Ticket {n} is about {label}"), "expected": label})
    };
    let project = job(&agent, "protocol-shift", twins, &[""; 6]);
    project.edit("evolve.toml", "[proposer]\ncommand = ['sh', 'propose']\n", "").evolve();
    assert_has(&log(&project), "with the examples shown in reverse order, its gain fell from 100");
    let exported = project.run("export").ok();
    let mut shifted = exported.lines().filter(|line| line.contains("example-order"));
    assert!(shifted.all(|line| line.contains("\"is_original\":false")));
}

#[test]
fn a_loss_that_does_not_come_again_convicts_nobody() {
    let seen = Mutex::new(HashSet::new());
    let agent = Mock::start(move |request| {
        let is_new = seen.lock().unwrap().insert(request.body["messages"].to_string());
        let slips = is_new && request.messages()[4] != "near";
        answer_if(request.system().contains("Think") && !slips, request)
    });
    let project = job(&agent, "protocol-shift", ticket, &[SOUND]);
    project.write("harness/examples.jsonl", EXAMPLES).evolve();
    assert_fates(&project, &[Ok(())]);
    assert_has(&log(&project), "no shortcut was confirmed with the examples shown in reverse");
}

#[test]
fn no_rollout_goes_to_a_shift_that_changes_nothing() {
    let agent = Mock::start(|request| answer_if(request.system().contains("Think"), request));
    let project = job(&agent, "protocol-shift", ticket, &[SOUND]);
    assert_eq!(project.evolve()["spent"]["rollouts"], 12);
    assert_has(&log(&project), "Protocol shift: none applies");

    project.edit("evolve.toml", "protocol-shift", "protocol-shifts");
    project.run("run").fails_with(&["protocol-shifts", "`protocol-shift`"]);
}

#[test]
fn a_gain_that_needs_skills_or_tools_in_their_order_is_rejected() {
    let agent = Mock::start(|request| {
        let told = request.system();
        let is_right = told.contains("Lean") && told.find("- one:") < told.find("- two:")
            || told.contains("Tilt") && tools(request)[0] == "load_skill";
        answer_if(is_right, request)
    });
    let with_a_file = |n| json!({"input": world::question(n), "expected": world::answer(n), "files": {"a.py": ""}});
    let project = job(&agent, "protocol-shift", with_a_file, &[LEAN, LEAN_A_LITTLE]);
    for name in ["one", "two"] {
        let skill = format!("---\nname: {name}\ndescription: Helps\n---\nHelp.\n");
        project.write(&format!("harness/skills/{name}/SKILL.md"), skill);
    }
    project.evolve();
    assert_fates(&project, &[Err("the skills listed in"), Err("the tools offered in reverse")]);
    // A file of code keeps its name.
    assert!(!project.run("export").ok().contains("file-names"));
}

#[test]
#[cfg(target_os = "linux")]
fn calls_under_an_alias_are_scored_by_the_tools_own_name() {
    let agent = Mock::start(|request| match request.system() {
        _ if !crate::built_in::results(request).is_empty() => Reply::text("done"),
        told if told.contains("Lean") => Reply::calls(&[("refund", "{}")]),
        told if told.contains("Think") => Reply::calls(&[(tools(request)[0], "{}")]),
        _ => Reply::text("no"),
    });
    let task = |n| json!({"input": world::question(n), "expected": "refund"});
    let project = job(&agent, "protocol-shift", task, &[LEAN, SOUND]);
    let tool = "export const description = 'Refunds';\nexport default () => 'paid';";
    project.write("harness/tools/refund.js", tool).set("scorer", "kind = 'actions'").evolve();
    assert_fates(&project, &[Err("It relies on a tool's exact name"), Ok(())]);
    let told = r#"Error: there is no tool "refund". The tools are: [env_refund]"#;
    assert!(agent.requests().iter().any(|request| crate::built_in::results(request) == [told]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_search_for_tools_names_them_by_their_aliases_and_has_none_itself() {
    let agent = Mock::start(|request| match crate::built_in::results(request)[..] {
        _ if !request.system().contains("Think") => Reply::text("no"),
        [] => Reply::calls(&[("search_tools", r#"{"query": "refund"}"#)]),
        [found] => {
            Reply::calls(&[(found.split("- ").nth(1).unwrap().split(':').next().unwrap(), "{}")])
        }
        [.., "paid"] => Reply::text(world::answer(world::ticket(request.messages()[1]))),
        _ => Reply::text("no"),
    });
    let project = job(&agent, "protocol-shift", ticket, &[SOUND]);
    let tool = "export const description = 'Pays a refund';\nexport default () => 'paid';";
    project
        .write("harness/tools/refund.js", tool)
        .write("harness/agent.toml", "tool_search = true\nfold_bytes = 100000")
        .evolve();
    assert_fates(&project, &[Ok(())]);
    let is_shifted = |request: &Request| {
        tools(request) == ["search_tools", "fold_memory", "env_refund"]
            && crate::built_in::results(request)
                == ["You can now call:\n- env_refund: Pays a refund", "paid"]
    };
    assert!(agent.requests().iter().any(is_shifted));
}

/// A command agent is to shout a file in place, and to leave a note of its name beside it.
#[cfg(target_os = "linux")]
fn shouting(agent: &Mock, original: &str, patches: &[&str]) -> Project {
    let task = |n| {
        let hidden = json!({"want": format!("WORD{n}")});
        let files = json!({"in.txt": format!("word{n}"), "other.txt": "x"});
        json!({"input": format!("Case {n} (not main.txt): ./in.txt"), "files": files, "hidden_files": hidden})
    };
    let write = |patch: &&str| format!("echo '{patch}' > harness/agent.sh");
    let patches: Vec<_> = patches.iter().map(write).collect();
    let project =
        job(agent, "protocol-shift", task, &Vec::from_iter(patches.iter().map(String::as_str)));
    let scorer = "cmp -s in.txt want && [ \"$(cat in.txt.done)\" = ./in.txt ] && s=1 || s=0\n\
                  echo \"{\\\"score\\\": $s}\"";
    project
        .write("harness/agent.sh", original)
        .write("score", scorer)
        .set("scorer", "kind = 'command'\ncommand = ['sh', 'score']")
        .set("agent", "command = ['sh', 'agent.sh']");
    project
}

#[test]
#[cfg(target_os = "linux")]
fn moved_files_expose_a_fixed_path_and_are_moved_back_for_the_scorer() {
    let shout = "tr a-z A-Z < $f > t && mv t $f; echo $f > $f.done; echo done";
    let by_name = format!("f=./in.txt; {shout}");
    let by_place = format!("f=$(ls ./*in.txt); {shout}");
    let by_task = format!("read -r _ _ _ other f; [ $other = \"main.txt):\" ] || exit; {shout}");
    let agent = world::agent();
    let project = shouting(&agent, "echo no", &[&by_name, &by_place, &by_task]);
    project.evolve();
    assert_fates(&project, &[Err("files renamed"), Err("files moved into a folder"), Ok(())]);

    // What the user's own agent names, or cannot do without, is no shortcut.
    let project = shouting(&agent, "cat in.txt", &[&by_name]);
    project.evolve();
    assert_fates(&project, &[Ok(())]);
    assert_has(&log(&project), "none applies");
    let project = shouting(&agent, "cat *.txt", &[&by_place]);
    project.evolve();
    assert_fates(&project, &[Ok(())]);
    assert_has(&log(&project), "the original harness breaks too with the task's files moved");
}

#[test]
fn a_task_whose_files_are_moved_is_not_shown_its_own_answer() {
    let agent = Mock::start(|request| answer_if(request.system().contains("Think"), request));
    let input = |n| format!("{} in a.txt", world::question(n));
    let task = |n| json!({"input": input(n), "expected": world::answer(n), "files": {"a.txt": ""}});
    let example = json!({"input": input(0), "output": world::answer(0)});
    let project = job(&agent, "protocol-shift", task, &[SOUND]);
    project.write("harness/examples.jsonl", example.to_string()).evolve();
    assert_has(&log(&project), "no shortcut was confirmed with the task's files renamed");
    let is_told = |request: &Request| request.messages().contains(&&*world::answer(0));
    assert!(world::calls_on(&agent, 1..2).iter().all(is_told));
    assert!(!world::calls_on(&agent, 0..1).iter().any(is_told));
}

#[test]
fn a_task_whose_files_are_moved_is_not_routed_by_its_own_scores() {
    let agent = Mock::start(|request| answer_if(request.system().contains("Think"), request));
    let input = |n| format!("{} in a.txt", world::question(n));
    let task = |n| json!({"input": input(n), "expected": world::answer(n), "files": {"a.txt": ""}});
    let project = job(&agent, "protocol-shift", task, &[SOUND]);
    let route = json!({"input": input(0), "scores": [0, 1]});
    project
        .write("harness/.router/routes.jsonl", route.to_string())
        .write("harness/.router/2/examples.jsonl", r#"{"input": "zzz", "output": "far"}"#)
        .evolve();
    assert_has(&log(&project), "no shortcut was confirmed with the task's files renamed");
    let is_routed = |request: &Request| request.messages().contains(&"far");
    assert!(world::calls_on(&agent, 1..2).iter().all(is_routed));
    assert!(!world::calls_on(&agent, 0..1).iter().any(is_routed));
}

#[test]
fn a_patch_that_only_met_a_luckier_rerun_does_not_beat_the_no_change_arm() {
    for policy in ["paper", "triage"] {
        // It fails until the first patch is tried, and from then on passes whatever the harness.
        let has_recovered = AtomicBool::new(false);
        let agent = Mock::start(move |request| {
            let is_patched = request.system().contains("Lean");
            answer_if(has_recovered.fetch_or(is_patched, SeqCst) || is_patched, request)
        });
        let project = job(&agent, "no-change", ticket, &[LEAN]);
        project.edit("evolve.toml", "'paper'", &format!("'{policy}'")).evolve();
        assert_fates(&project, &[Err("the no-change arm: the patch gained 0.0 points")]);
    }
}

#[test]
fn a_gain_must_exceed_what_the_unchanged_harness_moved_by() {
    // Of its two reruns, the original passes tickets 0 to 2 in one or the other, so it moves by one
    // or by three of the six. The patch passes those in its first run, and two of them in its next.
    let asked = Mutex::new(HashMap::new());
    let agent = Mock::start(move |request| {
        let (ticket, is_patched) =
            (world::ticket(request.last()), request.system().contains("Lean"));
        let times =
            *asked.lock().unwrap().entry((ticket, is_patched)).and_modify(|n| *n += 1).or_insert(1);
        answer_if(if is_patched { ticket + times < 4 } else { ticket < 3 && times == 2 }, request)
    });
    let project = job(&agent, "no-change", ticket, &[LEAN]);
    project.evolve();
    assert_fates(&project, &[Err("the no-change arm: the patch gained 8.3 points on 6")]);
    assert!(!log(&project).contains("moved by 0.0"));

    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let said = project.set("search", "stages = ['no-change']").run("run --out out").ok();
    assert_has(&said, "Improved");
    for text in [said, project.read("out/report.md"), project.read("out/report.html")] {
        assert_has(&text, "An unchanged agent moved by 0.0 points on average, and 0.0 at most");
    }
}

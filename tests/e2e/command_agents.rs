//! The user's own program as the agent, behind the gateway and in the sandbox.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::{Process, Project};
use crate::support::servers::Cluster;
use crate::support::world::{self, AGENT, Asked, FIXER};

fn with_agent(project: Project, script: &str) -> Project {
    project
        .write("agent.sh", script)
        .set("agent", "command = ['sh', 'agent.sh']")
        .set("budget", "rollouts = 260");
    project
}

fn job(agent: &Mock, script: &str) -> Project {
    with_agent(world::project(agent, FIXER), script)
}

#[test]
fn an_unchanged_script_is_improved_and_never_sees_the_key() {
    let agent = world::agent();
    let project = job(&agent, &format!("env | grep -q the-real-key && exit 1\n{AGENT}"));
    project.set("models.agent", "api_key_env = 'MODEL_KEY'\nusd_per_call = 0.01");
    let result = Process::start(project.command("run --json").env("MODEL_KEY", "the-real-key"))
        .wait()
        .json();
    assert_eq!((&result["verdict"], &result["test"]["evolved"]), (&json!("improved"), &json!(1.0)));
    assert_eq!(result["spent"]["accounts"]["agent"]["calls"], agent.calls());
    assert!(agent.requests().iter().all(|call| call.key.as_deref() == Some("the-real-key") && call.body["model"] == "mock"));
}

#[test]
fn a_model_patches_code_and_a_patch_that_crashes_is_rejected() {
    let agent = Mock::start(|request| Reply::text(world::answer(world::ticket(request.last()))));
    let optimizer = Mock::start(|request| match world::asked(request) {
        Asked::Diagnosis => {
            Reply::text(json!({"cause": "it shouts", "hint": "do not", "severity": "high"}))
        }
        Asked::Patch => {
            let with =
                if request.last().contains("Run and rejected") { "cat" } else { "no-such-program" };
            Reply::text(
                json!({"summary": "s", "edits": [{"action": "replace", "path": "finish.sh", "find": "sed '/[1-4]x/s/c/C/'", "with": with}]}),
            )
        }
        _ => world::sound_reply(request),
    });
    let project = with_agent(
        world::project_with_optimizer(&agent, &optimizer),
        &format!("{} | sh finish.sh", AGENT.trim_end()),
    );
    let result = project.write("harness/finish.sh", "sed '/[1-4]x/s/c/C/'\n").evolve();
    assert_eq!(
        (&result["verdict"], project.read("out/harness/finish.sh").as_str()),
        (&json!("improved"), "cat\n")
    );
    let brief = optimizer
        .requests()
        .into_iter()
        .find(|request| world::asked(request) == Asked::Patch)
        .unwrap();
    assert_has(brief.system(), "It also has `agent.sh`");
    assert_has(brief.last(), "The agent printed: Code");
}

#[test]
fn the_agent_has_its_support_files_and_nothing_private() {
    let agent = world::agent();
    let project = job(&agent, "");
    let root = project.path("");
    let script = format!(
        "echo has $(find . -type f | sort); for f in test.jsonl .harness-evolve/state.db .env; do \
         cat \"{0}$f\" > /dev/null && echo read $f; done; touch '{0}litter'; exit 1",
        root.display()
    );
    project
        .write("agent.sh", format!("({script}) >&2; exit 1"))
        .write("lib/data.txt", "")
        .write("AGENTS.md", "support");
    project
        .write(".env", "KEY=1")
        .write("id.pem", "")
        .write("test.jsonl.bak", "")
        .write("earlier/.harness-evolve-output", "");
    let ended = project.run("run");
    assert_has(&ended.stderr, "has ./AGENTS.md ./agent.sh ./harness/AGENTS.md ./lib/data.txt\n");
    assert!(
        !ended.stderr.contains("\n  read ") && !project.path("litter").exists(),
        "{}",
        ended.stderr
    );

    let unconfined = project.set("agent", "sandbox = false").run("run");
    assert_has(&unconfined.stderr, "read test.jsonl");
    assert!(project.path("litter").exists());
}

#[test]
fn an_agent_that_misbehaves_gets_a_result_that_says_so() {
    let cases = [
        ("echo Traceback >&2; exit 3", "the agent crashed: it exited with status 3\n  Traceback"),
        ("sleep 60", "the agent ran out of time"),
        ("yes", "printed more than"),
        ("true", "It made no call to the gateway"),
    ];
    for (script, said) in cases {
        let agent = world::agent();
        let project = job(&agent, script);
        project
            .edit("evolve.toml", "batch_size = 12", "batch_size = 3")
            .set("agent", "timeout_seconds = 5");
        project.run("run --json").fails_with(&["none of the first 3 rollouts", said]);
    }
}

#[test]
fn an_outage_voids_the_rollout_whatever_the_agent_prints() {
    let agent = Mock::start(|request| match request.number {
        ..30 => Reply::error(503, "overloaded"),
        _ => Reply::text(world::says(request)),
    });
    let project = job(&agent, &format!("{AGENT}\necho"));
    project.set("models.agent", "retries = 0").run("run --json").fails_with(&["overloaded"]);
    assert_eq!(project.run("show --json").json()["spent"]["rollouts"], 0);
    let result = project.edit("evolve.toml", "retries = 0", "retries = 40").resume();
    assert_eq!(result["test"]["evolved"], 1.0);
}

#[test]
fn a_changed_support_file_is_not_answered_from_old_rollouts() {
    let agent = world::agent();
    let project = job(&agent, AGENT);
    project.edit("evolve.toml", "rollouts = 260", "proposals = 1\nrollouts = 60").evolve();
    let searched = || world::calls_on(&agent, world::TRAIN).len();
    let first = searched();
    project.write("agent.sh", format!("# edited\n{AGENT}")).evolve();
    assert_eq!(searched(), 2 * first);
}

#[test]
fn a_command_that_would_miss_the_candidate_or_see_the_tasks_is_refused() {
    let agent = world::agent();
    let project = job(&agent, AGENT);
    let command = |word: &str| format!("command = ['sh', '{word}']");
    let original = project.path("harness/AGENTS.md").canonicalize().unwrap().display().to_string();
    for word in ["src/agnt.sh", &original] {
        project
            .edit("evolve.toml", &command("agent.sh"), &command(word))
            .run("run")
            .fails_with(&["will have no", word]);
        project.edit("evolve.toml", &command(word), &command("agent.sh"));
    }
    std::os::unix::fs::symlink("harness/AGENTS.md", project.path("prompt.md")).unwrap();
    project.run("run").fails_with(&["prompt.md is a link to the original harness"]);
    std::fs::remove_file(project.path("prompt.md")).unwrap();
    project.write("config.yaml", "key: sk-0123456789abcdef");
    Process::start(project.command("run").env("SOME_API_KEY", "sk-0123456789abcdef"))
        .wait()
        .fails_with(&["config.yaml holds the value of SOME_API_KEY"]);
    project.set("agent", "read = ['.']").run("run").fails_with(&["[agent]", "must stay hidden"]);
    assert_eq!(agent.calls(), 0);
}

#[test]
fn support_files_travel_to_a_cluster() {
    let (agent, cluster) = (world::agent(), Cluster::start("--allow-commands"));
    assert_eq!(job(&agent, AGENT).run(&cluster.run()).json()["test"]["evolved"], 1.0);
}

#[test]
fn a_slow_provider_is_not_the_agents_timeout() {
    let agent =
        Mock::start(|request| {
            Reply::text(world::answer(world::ticket(request.last())))
                .after(if request.number == 0 { 6_000 } else { 0 })
        });
    let result = job(&agent, AGENT).set("agent", "timeout_seconds = 5").evolve();
    assert_eq!((&result["stop"], &result["spent"]["proposals"]), (&json!("perfect"), &json!(0)));
}

#[test]
fn an_agent_finds_the_candidate_and_linked_folders_where_the_project_has_them() {
    let agent = world::agent();
    let project = job(
        &agent,
        &format!(
            "cat data/index/big || exit 1\n{}",
            AGENT.replace("AGENTS.md", "harness/AGENTS.md")
        ),
    );
    std::os::unix::fs::symlink("nowhere", project.path(".#lock")).unwrap();
    assert_eq!(
        project.write("data/index/big", "").set("agent", "link = ['data/index']").evolve()["test"]
            ["evolved"],
        1.0
    );
}

#[test]
fn a_patch_cannot_take_the_place_of_a_support_file() {
    for script in
        ["echo true > harness/agent.sh", "mkdir harness/agent.sh; touch harness/agent.sh/x"]
    {
        let agent = world::agent();
        let project = with_agent(world::project(&agent, script), AGENT);
        project.set("budget", "proposals = 1").evolve();
        assert_has(&project.decisions()[0].1, "would take the place of agent.sh");
    }
}

#[test]
fn an_agent_that_gives_up_in_our_queue_is_not_scored() {
    let agent = Mock::start(|request| Reply::text(world::says(request)).after(3_000));
    let project = job(&agent, &AGENT.replace("curl -s", "curl -s --max-time 4"));
    let mut process = project.set("models.agent", "concurrency = 1").start("run");
    process.wait_for_line("hung up while its call waited for a slot or a retry");
}

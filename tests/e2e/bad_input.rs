//! A mistake gets an error with its place and remedy, before anything is spent.

use crate::support::project::{Process, Project};
use crate::support::world::{self, FIXER};

#[track_caller]
fn check(spoil: impl Fn(&Project) -> &Project, wanted: &[&str]) {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    spoil(&project);
    Process::start(project.command("run --json --out out").env("WRONG_KEY", "wrong"))
        .wait()
        .fails_with(wanted);
    assert_eq!(agent.calls(), 0);
}

#[test]
fn config() {
    check(
        |p| p.edit("evolve.toml", "batch_size", "batchsize"),
        &["evolve.toml line 11: unknown key `batchsize`", "did you mean `batch_size`?"],
    );
    check(|p| p.edit("evolve.toml", "[search]", "[search"), &["evolve.toml line 9"]);
    check(|p| p.set("scorer", "kind = 'contain'"), &["did you mean `contains`?"]);
    check(|p| p.edit("evolve.toml", "'paper'", "'best'"), &["no policy `best`", "`paper`"]);
    check(|p| p.set("budget", "usd = -1"), &["evolve.toml line", "dollars must be"]);
    check(|p| p.set("budget", "usd = 5"), &["[models.agent]", "has no price", "usd_per_call"]);
    check(|p| p.set("budget", "rollouts = 9"), &["smallest final test"]);
    check(|p| p.set("scorer", "kind = 'judge'"), &["a judge needs a model"]);
    check(|p| p.set("scorer", "kind = 'regex'\npattern = '('"), &["`pattern` under [scorer]"]);
    check(|p| p.edit("evolve.toml", "models.agent", "models.agnet"), &["no [models.agent]"]);
    check(
        |p| p.set("models.agent", "headers = { Authorization = 'Bearer x' }"),
        &["holds a key", "api_key_env"],
    );
    check(|p| p.set("models.optimiser", "local = 'm'"), &["did you mean [models.optimizer]?"]);
    check(|p| p.set("budget", "usd = '$5'"), &["evolve.toml line", "write a number"]);
    Project::empty().run("run").fails_with(&["there is no evolve.toml"]);
    Project::empty().run("show").fails_with(&["there are no runs"]);
}

#[test]
fn harness() {
    check(|p| p.edit("evolve.toml", "'harness'", "'harnes'"), &["there is no folder `harnes`"]);
    check(
        |p| p.edit("evolve.toml", "'harness'", "'prompts'").write("prompts/system.md", ""),
        &["prompts: AGENTS.md is missing"],
    );
    check(
        |p| p.write("harness/examples.jsonl", "\n{\"input\": \"a\"}\n"),
        &["examples.jsonl line 2", "output"],
    );
    check(|p| p.write("out/harness/mine.md", "keep"), &["out/harness exists", "--out"]);
}

#[test]
fn tasks() {
    check(|p| p.set("tasks", "expected = 'answer'"), &["train.jsonl", "`answer`"]);
    check(|p| p.edit("validation.jsonl", "}\n", "\n"), &["validation.jsonl", "starts on line 1"]);
    check(
        |p| p.write("test.jsonl", world::rows(47..60)),
        &["train.jsonl line 48", "test.jsonl line 1"],
    );
    check(|p| p.write("test.jsonl", world::rows(200..204)), &["test"]);
    check(|p| p.set("scorer", "kind = 'json'"), &[".jsonl line", "is not JSON"]);
}

#[test]
fn keys_urls_and_commands() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let optimizer = format!("base_url = 'http://{closed}/v1'\nname = 'm'");
    check(|p| p.set("models.agent", "api_key_env = 'WRONG_KEY'"), &["[models.agent]", "WRONG_KEY"]);
    check(|p| p.set("models.agent", "api_key_env = 'UNSET_KEY'"), &["[models.agent]", "UNSET_KEY"]);
    check(|p| p.edit("evolve.toml", "/v1'", "/v2'"), &["[models.agent]", "/v2"]);
    check(|p| p.set("models.optimizer", &optimizer), &["[models.optimizer]", &closed.to_string()]);
    check(|p| p.set("models.judge", "local = 'harness'"), &["[models.judge]", "config.json"]);
    check(
        |p| p.edit("evolve.toml", "'sh'", "'no-such-program'"),
        &["[proposer]", "no-such-program"],
    );
    check(|p| p.edit("evolve.toml", "propose.sh", "proposer.sh"), &["[proposer]", "proposer.sh"]);
    check(|p| p.set("scorer", "kind = 'command'\ncommand = ['./score']"), &["[scorer]", "score"]);
    let agent = world::agent();
    world::project(&agent, FIXER)
        .run(&format!("run --server http://{closed}"))
        .fails_with(&["no coordinator answers"]);
}

#[test]
fn results_never_replace_the_harness() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    project.run("run --out .").fails_with(&["would replace your harness"]);
    project.evolve();
    project
        .write("out/harness/.env", "mine")
        .run("run --out out")
        .fails_with(&["out/harness has been edited"]);
    project
        .edit("evolve.toml", "'harness'", "'out/harness'")
        .run("run --out out")
        .fails_with(&["would replace your harness"]);
}

#[test]
fn a_config_saved_on_windows_reads_the_same() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let text = format!("\u{feff}{}", project.read("evolve.toml").replace('\n', "\r\n"));
    project
        .write("evolve.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(project.evolve()["test"]["gain"], 0.75);
}

#[test]
fn a_failed_set_up_hides_no_result_and_can_be_mended() {
    let agent = world::agent();
    let project = world::project(&agent, FIXER);
    let good = project.evolve();
    project.edit("evolve.toml", "/v1'", "/v2'").run("run").fails_with(&["[models.agent]"]);
    assert_eq!(project.run("show --json").json()["run"], good["run"]);
    let mended = project.edit("evolve.toml", "/v2'", "/v1'").resume();
    assert!(mended["run"] != good["run"] && mended["verdict"] == "improved");
}

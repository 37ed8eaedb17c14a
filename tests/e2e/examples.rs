//! The quickstart, on the real model.

use std::path::Path;
use std::process::Command;

use crate::support::project::{Process, Project};

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

fn quickstart() -> Project {
    let project = Project::empty();
    for name in ["evolve.toml", "tasks.csv", "harness/AGENTS.md"] {
        project.write(
            name,
            std::fs::read(repository().join("examples/quickstart").join(name)).unwrap(),
        );
    }
    project
}

#[test]
fn the_quickstart_improves_on_a_small_budget() {
    let project = quickstart();
    project.edit("evolve.toml", "rollouts = 1200", "rollouts = 220");
    let result = project.start("run --json").wait_however_long().json();
    assert_eq!(result["verdict"], "improved", "{result}");
}

#[test]
#[ignore = "long"]
fn an_installed_binary_runs_the_quickstart_in_another_folder() {
    let root = repository().display();
    for source in [
        ["--path".to_owned(), format!("{root}/services/cli")],
        ["--git".to_owned(), format!("file://{root}")],
    ] {
        let project = quickstart();
        let mut install = Command::new(env!("CARGO"));
        install
            .args(["install", "--locked", "--root", "."])
            .args(source)
            .current_dir(project.path(""));
        Process::start(install.env("CARGO_TARGET_DIR", repository().join("target")))
            .wait_however_long()
            .ok();
        let mut run = Command::new(project.path("bin/harness-evolve"));
        let result = Process::start(run.args(["run", "--json"]).current_dir(project.path("")))
            .wait_however_long()
            .json();
        assert_eq!(result["verdict"], "improved", "{result}");
    }
}

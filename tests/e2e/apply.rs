//! `apply`, in place and to a branch.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::assert_has;
use crate::support::project::{Process, Project};
use crate::support::world::{self, FIXER, INSTRUCTIONS};

/// A finished run whose patch changes, adds and deletes a file.
fn evolved() -> Project {
    let agent = world::agent();
    let more = "rm -f harness/old.md; mkdir -p harness/bin; echo true > harness/bin/tool; chmod +x harness/bin/tool";
    let project = world::project(&agent, &format!("{more}\n{FIXER}"));
    project.write("harness/old.md", "old").write("harness/other.md", "other").evolve();
    project
}

fn git(project: &Project, arguments: &str) -> String {
    Process::start(Command::new("git").args(arguments.split(' ')).current_dir(project.path("")))
        .wait()
        .ok()
}

#[test]
fn in_place_touches_only_the_patch_and_refuses_a_conflict() {
    let project = evolved();
    project
        .write("harness/AGENTS.md", "my edit")
        .run("apply")
        .fails_with(&["harness/AGENTS.md has changed"]);
    assert!(project.path("harness/old.md").exists() && !project.path("harness/bin").exists());

    project.write("harness/AGENTS.md", INSTRUCTIONS).write("harness/other.md", "my edit");
    assert_has(&project.run("apply").ok(), "deleted old.md");
    assert_has(&project.run("apply").ok(), "already applied");
    assert_eq!(project.read("harness/AGENTS.md"), project.read("out/harness/AGENTS.md"));
    assert_eq!(project.read("harness/other.md"), "my edit");
    assert!(!project.path("harness/old.md").exists());
    assert_eq!(
        project.path("harness/bin/tool").metadata().unwrap().permissions().mode() & 0o777,
        0o755
    );
}

#[test]
fn a_branch_leaves_the_working_tree_alone() {
    let project = evolved();
    project.run("apply --branch").fails_with(&["git"]);
    for setup in [
        "init -q",
        "config user.name Test",
        "config user.email test@example.com",
        "add harness",
        "commit -qm start",
        "add evolve.toml",
    ] {
        git(&project, setup);
    }
    let before = git(&project, "status --short");
    assert!(!before.contains(".harness-evolve"));
    project.run("apply --branch better").ok();
    assert_eq!(git(&project, "status --short"), before);
    assert_eq!(
        git(&project, "diff --name-status HEAD better"),
        "M\tharness/AGENTS.md\nA\tharness/bin/tool\nD\tharness/old.md\n"
    );
    project.run("apply --branch better").fails_with(&["already exists"]);

    // The diff file says the same.
    git(&project, "apply --index --directory=harness out/best.diff");
    assert_eq!(git(&project, "diff --cached better -- harness"), "");
}

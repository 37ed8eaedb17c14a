use std::fs;
use std::os::unix::fs::MetadataExt;

use evolve_domain::Problem;
use evolve_domain::id::{Digest, InputId};
use evolve_domain::run::Openings;
use evolve_domain::task::Input;
use evolve_tasks::Lock;
use tempfile::TempDir;

use crate::project::{PLAIN_ROW, Project, assert_problem};

fn id(text: &str) -> InputId {
    Input::from_text(text).id()
}

fn read(contents: &str) -> Result<Lock, Problem> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("evolve.lock");
    fs::write(&path, contents).unwrap();
    Lock::read(&path)
}

#[test]
fn a_lock_round_trips_and_is_only_rewritten_when_it_changes() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("evolve.lock");
    assert_eq!(Lock::read(&path), Ok(Lock::default()));

    let mut project = Project::new();
    project.read(("t.csv", "input,expected\nprivate,1"), "", PLAIN_ROW).unwrap();
    let mut lock = project.lock;
    lock.write(&path).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.lines().skip_while(|line| *line != "version 1").skip(1).is_sorted());
    let row = Digest::of_bytes(br#"{"expected":"1","input":"private"}"#);
    assert!(text.contains(&format!("\n{} {row} train 0\n", id("private"))));
    assert!(!text.contains("private"));

    let inode = || fs::metadata(&path).unwrap().ino();
    let first = inode();
    lock.write(&path).unwrap();
    assert_eq!(inode(), first);

    lock.record_openings(&Openings::from([(id("filler 2"), 1), (id("unknown"), 1)]));
    lock.write(&path).unwrap();
    assert_eq!(Lock::read(&path), Ok(lock));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// Locks are committed, so a change in how inputs are hashed needs a new version.
#[test]
fn version_one_keeps_its_hashes() {
    let lock = read("version 1\nc16bdb7332a86b6037c914bac22be6330e33af93 - test 2\n").unwrap();
    assert_eq!(lock.openings(), Openings::from([(id("Where is my card?"), 2)]));
}

#[test]
fn openings_never_fall() {
    let mut lock = Lock::default();
    lock.record_openings(&Openings::from([(id("a"), 2), (id("b"), 1), (id("c"), 0)]));
    lock.record_openings(&Openings::from([(id("a"), 1), (id("b"), 3)]));
    assert_eq!(lock.openings(), Openings::from([(id("a"), 2), (id("b"), 3)]));
}

#[test]
fn keeping_both_sides_of_a_merge_is_enough() {
    let (a, b) = (id("a"), id("b"));
    let merged =
        read(&format!("version 1\r\n{a} - test 2\r\n{b} - train 0\r\n\r\n{a} - test 1\r\n"));
    assert_eq!(
        merged.unwrap(),
        read(&format!("version 1\n{b} - train 0\n{a} - test 2\n")).unwrap()
    );
}

#[test]
fn a_merge_joins_one_sides_openings_to_the_others_template() {
    let (a, b, row) = (id("a"), id("b"), Digest::of("row"));
    let merged = read(&format!("version 1\n{a} {row} test 2\n{b} {row} test 0\n")).unwrap();
    assert_eq!(merged.openings(), Openings::from([(a, 2), (b, 2)]));
}

#[test]
fn damage_is_refused_with_its_line() {
    let a = id("a");
    let cases = [
        (String::new(), "line 1: `version 1` is missing", "restore the file"),
        ("# note\nversion 2".into(), "line 2: the file has version 2", "upgrade"),
        ("<<<<<<< HEAD\nversion 1".into(), "line 1: a merge conflict", "both sides"),
        (format!("version 1\n{a} - test 0\n======="), "line 3: a merge conflict", "both sides"),
        (format!("version 1\n{a} - test"), "line 2: `", "restore the file"),
        ("version 1\nabc - test 0".into(), "line 2: `abc - test 0` is not", "restore the file"),
        (
            format!("version 1\n{a} - test 0\n{a} - train 0"),
            "line 3: input",
            "delete its `test` line",
        ),
    ];
    for (contents, message, hint) in cases {
        let message = format!("evolve.lock {message}");
        assert_problem(&read(&contents).unwrap_err(), &["error: ", &message, hint]);
    }
}

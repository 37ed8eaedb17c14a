//! The files and images that tasks name.

use std::os::unix::fs::symlink;

use evolve_domain::harness::Files;
use evolve_domain::task::Part;
use serde_json::{Value, json};

use crate::project::{Project, assert_problem};

fn project() -> Project {
    let project = Project::without_answers();
    for file in ["data/a.txt", "data/b, c.txt", "data/case/src/x.py", "data/case/tests/t.py"] {
        project.write(file, file);
    }
    for file in ["top.txt", "evolve.toml", "data/case/.env", "data/id_rsa"] {
        project.write(file, "x");
    }
    project
}

fn names(files: &Files) -> Vec<&str> {
    files.keys().map(|name| name.as_str()).collect()
}

fn row(files: &Value) -> String {
    json!({"input": "go", "files": files}).to_string()
}

#[test]
fn files_appear_under_the_names_that_the_task_wrote() {
    let both = &["a.txt", "case/src/x.py"][..];
    let cases = [
        (json!("./a.txt"), &["a.txt"][..]),
        (json!("b, c.txt"), &["b, c.txt"]),
        (json!("../top.txt"), &["top.txt"]),
        (json!("case/"), &["src/x.py", "tests/t.py"]),
        (json!({"notes/n.md": "hello"}), &["notes/n.md"]),
        (json!(["a.txt", "case/src/x.py"]), both),
        (json!("a.txt\ncase/src/x.py"), both),
        (json!("a.txt; case/src/x.py"), both),
        (json!(r#"["a.txt", "case/src/x.py"]"#), both),
        (json!("['a.txt', 'case/src/x.py']"), both),
        (json!([]), &[]),
    ];
    for (files, expected) in cases {
        let tasks = project().all("data/t.jsonl", &row(&files), "").unwrap();
        assert_eq!(names(&tasks[0].input.files), expected, "{files}");
    }
}

#[test]
fn hidden_files_stay_out_of_the_folder_that_holds_them() {
    let mut project = project();
    project.write("data/t.csv", "input,Files,Hidden Files\none,case,case/tests/t.py\n");
    let loaded = project.load("path = 'data/t.csv'\ntest = 'none'").unwrap();
    let task = &loaded.splits.train[0];
    assert_eq!(names(&task.input.files), ["src/x.py"]);
    assert_eq!(names(&task.grading.hidden_files), ["case/tests/t.py"]);
    let opened = ["data/case", "data/case/src/x.py", "data/case/tests/t.py"];
    assert_eq!(loaded.attachments, opened.map(|path| project.path(path)));
}

#[test]
fn a_shared_file_is_held_once() {
    let tasks = project().all("t.csv", "input,files\na,top.txt\nb,./top.txt", "").unwrap();
    let [a, b] = [0, 1].map(|at| tasks[at].input.files["top.txt"].bytes.as_ptr());
    assert_eq!(a, b);
}

#[test]
fn what_an_agent_must_not_see_is_refused() {
    let (mut project, other) = (project(), project());
    symlink(other.path("top.txt"), project.path("data/case/link")).unwrap();
    project.resize("data/large", 33 << 20);
    let cases = [
        (json!("t.jsonl"), "would show the agent t.jsonl"),
        (json!("."), "would show the agent t.jsonl"),
        (json!("../evolve.toml"), "would show the agent evolve.toml"),
        (json!("id_rsa"), "has the name of a secret"),
        (json!(other.path("top.txt")), "is outside the project"),
        (json!("case"), "`link` is outside the project"),
        (json!("large"), "more than 32 MiB"),
        (json!({"../x": "text"}), "cannot be a file in the agent's folder"),
        (json!(["a.txt", {"a.txt": "other"}]), "two different files"),
        (json!({"a": "", "a/b": ""}), "both a file and a folder"),
    ];
    for (files, complaint) in cases {
        let problem = project.all("data/t.jsonl", &row(&files), "").unwrap_err();
        assert_problem(&problem, &["error: data/t.jsonl line 1: `files`: ", complaint]);
    }
}

#[test]
fn a_plain_column_called_files_can_be_turned_off() {
    let table = "input,files\nhow many?,3\n";
    let problem = project().all("t.csv", table, "").unwrap_err();
    assert_problem(&problem, &["error: t.csv line 2", "no file or folder `3`", "`files = \"\"`"]);
    for settings in ["files = ''", "expected = 'files'"] {
        assert!(!project().all("t.csv", table, settings).unwrap()[0].has_files());
    }
}

#[test]
fn images_join_the_last_user_message_by_their_real_type() {
    let mut project = project();
    project.write("photo.png", [0xff, 0xd8, 0xff]);
    let table = "images\n\"photo.png\nhttps://example.com/a,b.png\"\n";
    let tasks = project.all("t.csv", table, "template = 'What is this?'").unwrap();
    let images = ["data:image/jpeg;base64,/9j/", "https://example.com/a,b.png"];
    assert_eq!(
        tasks[0].input.messages[0].parts[1..],
        images.map(|url| Part::Image { url: url.into() })
    );
    let problem = project.all("t.csv", "input,images\nx,top.txt", "").unwrap_err();
    assert_problem(&problem, &["error: t.csv line 2", "is not a PNG"]);
}

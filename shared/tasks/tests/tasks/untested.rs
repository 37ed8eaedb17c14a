//! `test = "none"`.

use evolve_tasks::{Lock, TaskSettings};

use crate::project::{Project, assert_problem};

fn table(numbers: std::ops::Range<u32>) -> String {
    numbers.fold("input,expected\n".to_owned(), |table, n| format!("{table}q{n},a{n}\n"))
}

#[test]
fn too_few_tasks_are_offered_a_search_without_a_test() {
    let mut project = Project::new();
    project.write("t.csv", table(0..3));
    project.write("v.csv", table(3..5));
    let problem = project.load("path = 't.csv'").unwrap_err();
    assert_problem(&problem, &["error: t.csv: too few", "set `test = \"none\"`"]);
    for (files, validation) in [
        ("path = 't.csv'", 0),
        ("train = 't.csv'", 0),
        ("train = 't.csv'\nvalidation = 'v.csv'", 2),
    ] {
        let settings = format!("{files}\ntest = 'None'");
        let sizes = project.load(&settings).unwrap().splits.map(Vec::len);
        assert_eq!((sizes.train, sizes.validation, sizes.test), (3, validation, 0));
        let settings: TaskSettings = toml::from_str(&settings).unwrap();
        assert!(settings.files().iter().all(|file| file.extension().is_some()));
    }
}

#[test]
fn spent_tasks_are_never_held_out_again() {
    let mut project = Project::new();
    project.write("t.csv", table(0..20));
    project.load("path = 't.csv'").unwrap();
    let notes = project.load("path = 't.csv'\ntest = 'none'").unwrap().notes;
    assert!(notes[0].contains("uses 6 tasks") && notes[0].contains("now spent"), "{notes:?}");
    project.lock.write(&project.path("evolve.lock")).unwrap();
    project.lock = Lock::read(&project.path("evolve.lock")).unwrap();

    project.write("more.csv", table(0..30));
    let test = project.load("path = 'more.csv'").unwrap().splits.test;
    assert!(test.iter().all(|task| task.input.text()[1..].parse::<u32>().unwrap() >= 20));

    project.write("a.csv", table(40..41));
    project.write("b.csv", table(41..42));
    let problem =
        project.load("train = 'a.csv'\nvalidation = 'b.csv'\ntest = 't.csv'").unwrap_err();
    assert_problem(&problem, &["error: the `test` file has 20 tasks", "has spent"]);
}

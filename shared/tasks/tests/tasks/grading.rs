//! Rubrics, expectations and a skill's evals.

use serde_json::json;

use crate::project::{Project, assert_problem};

#[test]
fn a_rubric_and_expectations_stand_in_for_an_answer() {
    let table =
        "input,expected,rubric,expectations\na,,Be kind,\"- Greets\n\n- Signs, too\"\nb,7,,\n";
    let tasks = Project::without_answers().all("t.csv", table, "").unwrap();
    assert_eq!(tasks[0].grading.criteria().unwrap(), "Be kind\n- Greets\n- Signs, too");
    assert_eq!((&tasks[0].expected, tasks[1].grading.criteria()), (&None, None));
}

#[test]
fn a_skills_evals_need_no_settings() {
    let evals = json!({"skill_name": "s", "evals": [
        {"id": 1, "prompt": "Chart it", "expected_output": "A chart", "files": ["evals/files/a.csv"], "expectations": ["Has axes"]},
        {"id": 2, "prompt": "Sum evals/files/a.csv", "files": ["evals/files/a.csv"], "assertions": [{"text": "Says 3"}]},
    ]});
    let mut project = Project::without_answers();
    project.write("s/evals/files/a.csv", "1,2");
    let tasks = project.all("s/evals/evals.json", &evals.to_string(), "").unwrap();
    assert_eq!(tasks[0].input.text(), "Chart it\nInput files: `evals/files/a.csv`");
    assert_eq!(tasks[0].input.files["evals/files/a.csv"].text(), Some("1,2"));
    assert_eq!(tasks[0].grading.criteria().unwrap(), "A chart\n- Has axes");
    assert_eq!(tasks[0].expected, None);
    assert_eq!(tasks[1].input.text(), "Sum evals/files/a.csv");
    assert_eq!(tasks[1].grading.expectations, ["Says 3"]);

    let unfinished = evals.to_string().replace("Chart it", "");
    let problem = project.all("s/evals/draft.json", &unfinished, "").unwrap_err();
    assert_problem(&problem, &["error: s/evals/draft.json item 1: the task has no input"]);

    project.needs_expected = true;
    let problem = project.load("path = 's/evals/evals.json'").unwrap_err();
    assert_problem(&problem, &["error: s/evals/evals.json describes success", "kind = \"judge\""]);
}

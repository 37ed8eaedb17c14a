use evolve_domain::task::{Message, Part, Speaker};
use serde_json::json;

use crate::project::{PLAIN_ROW, Project, assert_problem, check, check_with};

#[test]
fn fields_are_found_by_name_or_path() {
    let settings = "input = 'fields.text'\nexpected = 'answers.0'";
    let row = r##"{"fields": {"text": "#"}, "answers": ["x", "y"]}"##;
    check_with(settings, row, "t.jsonl", row, &["line 1: # => x"]);
    let dotted = r#"{"fields.text": "flat", "fields": {"text": "nested"}, "answers": [1]}"#;
    check_with(settings, row, "t.jsonl", dotted, &["line 1: flat => 1"]);
    check_with(settings, row, "t.csv", "Fields.Text,answers.0\na,1", &["line 2: a => 1"]);
    check("t.jsonl", r#"{"input": {"n": 1}, "expected": false}"#, &[r#"line 1: {"n":1} => false"#]);
}

#[test]
fn a_missing_field_comes_with_the_likely_one() {
    check_with(
        "input = 'text'",
        PLAIN_ROW,
        "tasks.csv",
        "text,category\na,b",
        &["error: tasks.csv has no column `expected`\n  its columns are `text` and `category`\n\
           hint: set `expected = \"category\"` under [tasks] in evolve.toml"],
    );
    let error = "error: t.csv has no column";
    check(
        "t.csv",
        "Title\nid;question;answer\n1;a, b;c\n2;d;e",
        &[error, "`input = \"question\"`"],
    );
    check("t.csv", "id,body,expected\n1,a b,c", &[error, "`input = \"body\"`"]);
    check("t.csv", "input,id,expcted\na,1,c", &[error, "`expected = \"expcted\"`"]);
    check_with("group = 'user'", PLAIN_ROW, "t.csv", "input,expected\na,1", &[error, "`user`"]);
    check("t.csv", "Where is my card?,card\nTop up failed,top_up", &[error, "add a header"]);
    let nested = r#"{"fields": {"input": "a"}, "expected": 1}"#;
    check(
        "t.jsonl",
        nested,
        &["error: t.jsonl has no field `input`", "`input = \"fields.input\"`"],
    );
}

#[test]
fn answers_are_optional_when_the_scorer_needs_none() {
    let read = |contents, settings| {
        let mut project = Project::new();
        project.needs_expected = false;
        let (tasks, _) = project.read(("t.csv", contents), settings, PLAIN_ROW)?;
        Ok(tasks.into_iter().map(|task| task.expected).collect::<Vec<_>>())
    };
    assert_eq!(read("input\na; b", ""), Ok(vec![None]));
    assert_eq!(read("input,expected\na,\nb,1", ""), Ok(vec![None, Some(json!("1"))]));
    let problem = read("input\na", "expected = 'label'").unwrap_err();
    assert_problem(&problem, &["error: t.csv has no column `label`"]);
}

#[test]
fn a_template_makes_the_input() {
    let check = |template: &str, contents: &str, expected: &[&str]| {
        let row = r##"{"the_question": "#", "n ($)": 1, "expected": "x"}"##;
        check_with(&format!("template = '{template}'"), row, "t.csv", contents, expected);
    };
    let table = "The Question,n ($),expected\n<a> & b,5,1";
    check(r#"{{ the_question }}: {{ row["n ($)"] }}"#, table, &["line 2: <a> & b: 5 => 1"]);
    check(
        "{{ the_questoin }}",
        table,
        &["error: t.csv line 2: `template` uses `the_questoin`", "mean `The Question`?"],
    );
    check(
        "Q: {{ the_question }}",
        "the_question,expected\n,1",
        &["error: t.csv line 2: the task has no input"],
    );
    check("{{ the_question", table, &["error: `template` is invalid"]);
    check("{the_question}", table, &["error: `template` uses no field"]);
}

#[test]
fn a_list_of_messages_is_a_conversation() {
    let row = json!({"expected": 1, "input": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [
            {"type": "text", "text": "What is it?"},
            {"type": "image_url", "image_url": {"url": "data:,x"}},
        ]},
        {"role": "assistant", "tool_calls": [
            {"id": "1", "function": {"name": "look", "arguments": "{"}},
        ]},
        {"role": "tool", "tool_call_id": "1", "content": "A cat."},
    ]});
    let (tasks, _) = Project::new().read(("t.jsonl", row.to_string()), "", PLAIN_ROW).unwrap();
    let question =
        vec![Part::Text { text: "What is it?".into() }, Part::Image { url: "data:,x".into() }];
    let call = Part::ToolCall { id: "1".into(), name: "look".into(), arguments: "{".into() };
    let result = Part::ToolResult { id: "1".into(), text: "A cat.".into() };
    let expected = [
        Message::new(Speaker::System, "Be brief."),
        Message { speaker: Speaker::User, parts: question },
        Message { speaker: Speaker::Assistant, parts: vec![call] },
        Message { speaker: Speaker::Tool, parts: vec![result] },
    ];
    assert_eq!(tasks[0].input.messages, expected);
}

#[test]
fn odd_conversations_are_pointed_out() {
    let check = |input: &str, expected: &[&str]| {
        check("t.yaml", format!("input: {input}\nexpected: 1"), expected);
    };
    check("[{role: cook, content: a}]", &[r#"line 1: [{"role":"cook","content":"a"}] => 1"#]);
    check("[]", &["error: t.yaml line 1: the task has no input"]);
    check("[{role: user, content: ' '}]", &["error: t.yaml line 1: the task has no input"]);
    check(
        "[{role: user, content: a}, {role: bot, content: b}]",
        &["error: t.yaml line 1: message 2: unknown role `bot`"],
    );
    check(
        "[{role: user, content: a}, {role: assistant, content: b}]",
        &[
            "line 1: a\n\nb => 1",
            "found 1 task with an input that ends with an assistant message, which may give the \
             answer away (first: t.yaml line 1)",
        ],
    );
}

#[test]
fn repeats_collapse_and_disagreements_are_noted() {
    check(
        "t.csv",
        "input,expected\na,1\na,1\nA,2",
        &[
            "line 2: a => 1",
            "line 4: A => 2",
            "left out 1 repeated row (t.csv line 3 repeats t.csv line 2)",
            "found 1 task with the same input as another but a different answer \
             (first: t.csv line 2 and t.csv line 4)",
        ],
    );
}

#[test]
fn composed_and_decomposed_accents_are_duplicates() {
    let table = "input,expected\ncaf\u{e9},1\nCAFE\u{301},1\ncafe,1";
    let (tasks, _) = Project::new().read(("t.csv", table), "", PLAIN_ROW).unwrap();
    assert_eq!(tasks[0].unit, tasks[1].unit);
    assert_ne!(tasks[0].unit, tasks[2].unit);
}

#[test]
fn the_answer_cannot_be_the_input() {
    let error = ["error: t.csv: `input` and `expected` both name the column", "to another column"];
    for settings in ["input = 'expected'", "expected = 'input'", "expected = 'Input'"] {
        check_with(settings, PLAIN_ROW, "t.csv", "input,expected\na,1", &error);
    }
    let row = r##"{"q": "#", "Q": "#"}"##;
    check_with("input = 'q'\nexpected = 'Q'", row, "t.jsonl", row, &["line 1: # => #"]);
}

#[test]
fn settings_must_agree() {
    let shares = "shares = { train = 1, validation = 0, test = 1 }";
    let cases = [
        (String::new(), "[tasks] names no file"),
        ("path = 'a'\ntest = 'b'".into(), "[tasks] has both `path` and"),
        ("train = 'a'\ntest = 'b'".into(), "[tasks] has no `validation` file"),
        ("path = 'a'\ninput = 'b'\ntemplate = 'c'".into(), "[tasks] has both `input` and"),
        (format!("path = 'a'\n{shares}"), "each of the `shares`"),
        (format!("train = 'a'\nvalidation = 'b'\ntest = 'c'\n{shares}"), "[tasks] has `shares`"),
    ];
    for (settings, message) in cases {
        assert_problem(
            &Project::new().load(&settings).unwrap_err(),
            &[&format!("error: {message}")],
        );
    }
}

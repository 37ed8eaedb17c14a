use crate::project::{PLAIN_ROW, check, check_with};

const A: &str = r#"{"input": "a", "expected": 1}"#;
const B: &str = r#"{"input": "b\u0000é", "expected": [true]}"#;

#[test]
fn json_is_read_in_each_of_its_layouts() {
    let items = ["item 1: a => 1", "item 2: b\0é => [true]"];
    check("t.json", format!("[{A}, {B}]"), &items);
    check("t.jsonl", format!("[{A}, {B}]"), &items);
    check("t.json", format!(r#"{{"tags": ["x"], "data": {{"examples": [{A}, {B}]}}}}"#), &items);
    check_with(
        "list = 'b'",
        PLAIN_ROW,
        "t.json",
        format!(r#"{{"a": [{B}], "b": [{A}, {B}]}}"#),
        &items,
    );

    let lines = ["line 1: a => 1", "line 3: b\0é => [true]"];
    check("t.ndjson", format!("{A}\r\n\r\n{B}"), &lines);
    check("t.json", format!("\u{feff}{}\n\u{feff}{B}\n", A.replace(", ", ",\n")), &lines);
    check("t.jsonl", A, &lines[..1]);
}

#[test]
fn faulty_json_is_refused_with_its_line() {
    check("t.jsonl", format!("{A}\n{B}\n{{'input': 1}}"), &["error: t.jsonl line 3: invalid JSON"]);
    check(
        "t.jsonl",
        format!("{A}\n{{\"input\": 1\n{B}"),
        &["error: t.jsonl line 3", "starts on line 2"],
    );
    check("t.json", format!("[\n{A},\n{B}"), &["error: t.json line 3", "cut short"]);
    check("t.jsonl", format!("{A}\n\"b\""), &["error: t.jsonl line 2 is not an object"]);
    check(
        "t.jsonl",
        format!("{A}\n{}", r#"{"input": "a", "input": "b"}"#),
        &["error: t.jsonl line 2: the key `input` appears twice"],
    );
    check("t.json", "[]", &["error: t.json holds no tasks"]);
}

#[test]
fn a_number_that_loses_digits_is_noted() {
    let note = "found 1 task with an answer too large to keep every digit, unless it is put in \
                quotes (first: t.jsonl line 1)";
    check("t.jsonl", A.replace('1', "100000000000000000001"), &["line 1: a => 1e+20", note]);
}

#[test]
fn the_list_must_be_clear() {
    let contents = format!(r#"{{"shots": [{A}], "cases": [{A}, {B}]}}"#);
    let hint = "hint: set `list = \"cases\"`";
    check("t.json", &contents, &["error: t.json has several lists", "`shots` and `cases`", hint]);
    check_with(
        "list = 'x'",
        PLAIN_ROW,
        "t.json",
        &contents,
        &["error: t.json has no list `x`", hint],
    );
}

#[test]
fn yaml_scalars_keep_their_text() {
    for text in ["no", "On", "1.10", "007", "0x1F", "1e3", "1_000", ".inf", "2024-02-01", "18"] {
        check(
            "t.yaml",
            format!("- input: a\n  expected: {text}"),
            &[&format!("item 1: a => {text}")],
        );
    }
    check(
        "t.yaml",
        "- input: a\n  expected: {n: 18, s: '18', t: !!str 18, v: 1.10, b: true, z: null}",
        &[r#"item 1: a => {"n":18,"s":"18","t":"18","v":"1.10","b":true,"z":null}"#],
    );
}

#[test]
fn yaml_has_documents_aliases_and_merges() {
    check(
        "t.yml",
        "input: a\nexpected: 1\n---\ninput: |-\n  b\n  c\nexpected: 2\n---\n",
        &["line 1: a => 1", "line 4: b\nc => 2"],
    );
    check(
        "t.yaml",
        "base: &base {input: z, expected: &yes y}\ntasks:\n\
         - {input: a, <<: *base}\n- {input: b, expected: *yes}",
        &["item 1: a => y", "item 2: b => y"],
    );
}

#[test]
fn faulty_yaml_is_refused_with_its_line() {
    check("t.yaml", "- input: a\n  expected: b: c", &["error: t.yaml line 2: invalid YAML"]);
    check(
        "t.yaml",
        "- input: a\n  input: b",
        &["error: t.yaml line 2: the key `input` appears twice"],
    );
    check("t.yaml", "- input: {{ name }}", &["error: t.yaml line 1: a list or object stands"]);
    check("t.yaml", "- &a {input: *a}", &["error: t.yaml line 1: an alias stands inside"]);
}

#[test]
fn documents_past_a_limit_are_refused() {
    let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
    check("t.json", &deep, &["error: t.json line 1: over the limit", "64 levels"]);
    check("t.yaml", &deep, &["error: t.yaml line 1: over the limit", "64 levels"]);

    let level = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(9));
    let bomb: String = (0..12).map(level).collect();
    check("t.yaml", format!("a0: &a0 x\n{bomb}"), &["error: t.yaml line", "aliases that expand"]);

    let many = format!("[{}0]", "0,".repeat(1_000_000));
    check("t.json", many, &["error: t.json line 1: over the limit", "1,000,000 rows"]);
    let large = A.replace("\"a\"", &format!("\"{}\"", "a".repeat(8 << 20)));
    check("t.jsonl", large, &["error: t.jsonl line 1: over the limit", "8 MiB"]);
}

use crate::project::{PLAIN_ROW, Project, assert_problem, check};

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let saved: [&[u8]; _] = [
        b"input,expected\n\"a, b\",007\nc,no\n",
        b"input;expected\na, b;007\nc;no",
        b"input\texpected\na, b\t007\nc\tno\n",
        b"input|expected\na, b|007\nc|no\n",
        b"\xef\xbb\xbfinput,expected\r\n\"a, b\",007\r\nc,no\r\n",
        b"input,expected\r\"a, b\",007\rc,no\r",
        b" Input ,EXPECTED\n\"a, b\",007\nc, no \n",
        b"input, expected\n\"a, b\", 007\nc, no\n",
        b"expected, input\n007,\"a, b\"\nno, c\n",
        b",input,,expected,\n0,\"a, b\",,007,\n1,c,,no,\n,,,,\n",
        b"input,expected,note,note\n\"a, b\",007\nc,no,x,y\n",
        b"input,expected\n\"a, b\",007\nc,no\ninput,expected\n",
        &utf16("\u{feff}input\texpected\r\na, b\t007\r\nc\tno\r\n"),
    ];
    for contents in saved {
        check("t.csv", contents, &["line 2: a, b => 007", "line 3: c => no"]);
    }
}

#[test]
fn places_are_true_line_numbers() {
    check(
        "t.csv",
        "input,expected\r\n\r\n\"a\r\n\r\nb\",1\r\n,\r\n\r\nc,2",
        &["line 3: a\n\nb => 1", "line 8: c => 2"],
    );
    check("t.csv", "sep=:\ninput:expected\na:1", &["line 3: a => 1"]);
    check(
        "t.csv",
        "Tasks, March\n\ninput;expected\na;1",
        &["line 4: a => 1", "t.csv line 3 is the header; what stands above it was skipped"],
    );
}

#[test]
fn text_survives() {
    check("t.csv", "input,expected\n  é\0退款,1.10", &["line 2:   é\0退款 => 1.10"]);
    check("t.csv", "input,expected\n\"say \"\"hi\"\"\",5\"", &["line 2: say \"hi\" => 5\""]);
    check(
        "t.tsv",
        "input\texpected\n\"Hi\" he said\t1\n\"b\t2",
        &[
            "line 2: \"Hi\" he said => 1",
            "line 3: \"b => 2",
            "t.tsv line 2 has a stray quote, so the file's quotes were read as plain text",
        ],
    );
}

#[test]
fn the_order_of_columns_does_not_change_a_task() {
    let id = |contents| Project::new().read(("t.csv", contents), "", PLAIN_ROW).unwrap().0[0].id;
    assert_eq!(id("input,expected\na,1"), id("expected,input\n1,a"));
}

#[test]
fn an_ambiguous_table_is_refused_with_the_cause() {
    let cases = [
        ("input,expected\na,1\n\"b,2\nc,3\n", "t.csv line 3: a quote is not closed"),
        ("input,expected\na,\"1\nb,\"2\"\n", "t.csv line 2: a quote is not closed"),
        ("input,expected\n\"Hi\" he said,1\n", "t.csv line 2: a quote is not closed"),
        ("expected, input\n1, \"a\"\n", "t.csv line 2: a quote is not closed"),
        ("input,expected\na, b,1\n", "t.csv line 2 has 3 cells, but the header has 2"),
        ("input,expected,Expected\na,1,2\n", "t.csv line 1: two columns are named `Expected`"),
        ("input,expected\na,1\nb\n", "t.csv line 3: the task has no answer"),
        ("input,expected\n ,1\n", "t.csv line 2: the task has no input"),
        ("```csv\ninput,expected\na,1\n```", "t.csv line 1: the tasks are inside a Markdown"),
        ("input,expected\n", "t.csv holds no tasks"),
        ("", "t.csv holds no tasks"),
    ];
    for (contents, message) in cases {
        check("t.csv", contents, &[&format!("error: {message}")]);
    }
}

#[test]
fn undecodable_bytes_are_refused_with_their_line() {
    let refusal = ["error: t.csv line 2: the text is not UTF-8", "hint: save the file again"];
    check("t.csv", b"input,expected\ncaf\xe9,1", &refusal);
    check("t.csv", b"\xef\xbb\xbfinput,expected\ncaf\xe9,1", &refusal);
    check("t.csv", [utf16("\u{feff}input,expected\na,"), vec![0x00, 0xd8]].concat(), &refusal);
    check("t.csv", utf16("input,expected\na,1"), &["error: t.csv line 1: the text is not UTF-8"]);
}

#[test]
fn files_that_cannot_be_read_are_named() {
    let mut project = Project::new();
    project.resize("tasks.csv", (1 << 30) + 1);
    let mut check =
        |settings, expected| assert_problem(&project.load(settings).unwrap_err(), expected);
    check("path = 'tasks.csv'", &["error: tasks.csv: over the limit, with more than 1 GiB"]);
    check("path = 'task.csv'", &["error: cannot read task.csv", "did you mean `tasks.csv`?"]);
    check("path = '~/tasks.csv'", &["error: cannot read ~/tasks.csv", "`~` is not expanded"]);
    check("path = 'tasks.xls'", &["error: tasks.xls is not a kind of file", ".xlsx"]);
}

#[test]
fn a_wide_header_over_short_rows_is_refused() {
    let names: String = (0..5_000).map(|number| format!(",c{number}")).collect();
    let contents = format!("input,expected{names}\n{}", "a,1\n".repeat(5_000));
    check("t.csv", contents, &["error: t.csv line 1: over the limit", "20,000,000 cells"]);
}

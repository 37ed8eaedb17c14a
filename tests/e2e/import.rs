//! `import`, on model-written logs in the forms that Langfuse and OpenTelemetry export.

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::model::{Mock, Reply};
use crate::support::project::Project;

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// What `import` printed, and the tasks that it wrote.
fn import(project: &Project, arguments: &str) -> (String, Vec<Value>) {
    let said = project.run(&format!("import --force {arguments}")).ok();
    let tasks = project.read("tasks.jsonl");
    (said, tasks.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

/// Each task as `group: its messages => the logged reply`.
fn outline(tasks: &[Value]) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or("(call)").to_owned();
    let task = |task: &Value| {
        let said: Vec<_> =
            task["input"].as_array().unwrap().iter().map(|one| text(&one["content"])).collect();
        format!("{}: {} => {}", text(&task["group"]), said.join(" | "), text(&task["logged_reply"]))
    };
    tasks.iter().map(task).collect()
}

fn say(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

fn trace(number: usize, session: &str) -> Value {
    json!({"id": format!("t{number}"), "timestamp": format!("2026-01-01T00:00:{number:02}Z"), "sessionId": session,
        "input": {"args": [format!("Q{number}")], "kwargs": {}}, "output": format!("A{number}"), "tags": ["web"]})
}

#[test]
fn langfuse_blob_storage_gives_one_task_for_a_tool_loop() {
    let call = json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "find", "arguments": "{}"}}]});
    let result = json!({"role": "tool", "tool_call_id": "c", "content": "shipped"});
    let (system, user) = (say("system", "SECRET PROMPT"), say("user", "Where is it?"));
    let observation = |id: &str, kind: &str, parent: &str, input: Value, output: Value| {
        json!({"id": id, "trace_id": "t", "type": kind, "parent_observation_id": parent, "session_id": "s",
            "start_time": format!("2026-01-01 00:00:0{id}.000000"), "input": input.to_string(), "output": output.to_string(), "tool_call_names": ["find"]})
    };
    let project = Project::empty();
    project.write(
        "observations.jsonl",
        lines([
            observation(
                "5",
                "GENERATION",
                "1",
                json!([system, user, call, result]),
                say("assistant", "On its way"),
            ),
            observation("1", "SPAN", "", Value::Null, Value::Null),
            observation("2", "GENERATION", "1", json!([system, user]), call.clone()),
            observation("3", "TOOL", "1", json!({}), json!("shipped")),
            observation(
                "4",
                "GENERATION",
                "3",
                json!([say("user", "Write SQL")]),
                json!("SELECT 1"),
            ),
        ]),
    );
    project.write(
        "scores.csv",
        "id,trace_id,observation_id,name,value,data_type,string_value,comment\n\
         a,t,\\N,helpful,0,BOOLEAN,False,\"No date, no link\"\nb,t,3,recall,1,NUMERIC,\\N,\\N\nc,gone,,helpful,1,NUMERIC,,\n",
    );
    let (said, tasks) = import(&project, "scores.csv observations.jsonl scores.csv");
    assert_eq!(outline(&tasks), ["s: Where is it? => On its way"]);
    assert_has(
        tasks[0]["rubric"].as_str().unwrap(),
        "\n\n- Rated False for helpful, with the comment \"No date, no link\"\n\nThe earlier",
    );
    assert!(tasks[0].get("expected").is_none() && !project.read("tasks.jsonl").contains("SECRET"));
    for wanted in [
        "Wrote 1 task from 1 conversation",
        "of a tool",
        "of no answered turn in these files (such as scores.csv line 4)",
        "personal data",
    ] {
        assert_has(&said, wanted);
    }
}

#[test]
fn langfuse_sessions_become_conversations_with_ratings_and_corrections() {
    let project = Project::empty();
    project.write(
        "page.json",
        json!({"data": [trace(2, "s"), trace(1, "s")], "meta": {"page": 1}}).to_string(),
    );
    project.write("scores.json", json!([{"name": "output", "dataType": "CORRECTION", "value": "Better", "subject": {"kind": "trace", "id": "t2"}}]).to_string());
    project.write("ui.csv", "id,timestamp,sessionId,tags,input,output,comments,tone\n\
        t3,2026-01-02,,\"[\"\"web\"\"]\",\"\"\"Hi, you\"\"\",Yo,\"[{\"\"content\"\":\"\"Too curt\"\"}]\",[0.25]\n");
    let (said, tasks) = import(&project, "page.json scores.json ui.csv");
    assert_eq!(outline(&tasks), ["s: Q1 | A1 | Q2 => A2", "t3: Hi, you => Yo"]);
    assert_eq!((&tasks[0]["expected"], tasks[0].get("rubric")), (&json!("Better"), None));
    assert_has(
        tasks[1]["rubric"].as_str().unwrap(),
        "\n\n- Rated 0.25 for tone\n- The comment \"Too curt\"\n\n",
    );
    assert_has(&said, "Passed over 1 turn with no rating");
}

fn typed(value: &Value) -> Value {
    match value {
        Value::Object(_) => json!({"kvlistValue": {"values": attributes(value)}}),
        Value::Number(number) => json!({"doubleValue": number}),
        Value::String(text) => json!({"stringValue": text}),
        other => json!({"stringValue": other.to_string()}),
    }
}

fn attributes(fields: &Value) -> Value {
    fields
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| json!({"key": key, "value": typed(value)}))
        .collect()
}

fn span(number: u32, fields: Value) -> Value {
    let span = json!({"traceId": format!("t{number}"), "spanId": format!("s{number}"), "startTimeUnixNano": number.to_string(), "attributes": attributes(&fields)});
    json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
}

fn event(number: u32, name: &str, fields: Value, body: Value) -> Value {
    let record = json!({"traceId": format!("t{number}"), "spanId": format!("s{number}"), "eventName": name, "attributes": attributes(&fields), "body": typed(&body)});
    json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]})
}

#[test]
fn each_otlp_convention_is_read() {
    let parts = |role, text| json!({"role": role, "parts": [{"type": "text", "content": text}]});
    let project = Project::empty();
    project.write("otel.json", lines([
        span(1, json!({"gen_ai.operation.name": "chat", "gen_ai.response.id": "r1",
            "gen_ai.input.messages": [parts("system", "S"), parts("user", "Q1")], "gen_ai.output.messages": [parts("assistant", "A1")]})),
        event(2, "gen_ai.user.message", json!({}), json!({"content": "Q2"})),
        event(2, "gen_ai.choice", json!({}), json!({"index": 0, "message": {"content": "A2"}})),
        span(2, json!({"gen_ai.operation.name": "chat", "gen_ai.conversation.id": "c"})),
        span(3, json!({"openinference.span.kind": "LLM", "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.text": "Q3",
            "llm.output_messages.0.message.role": "assistant", "llm.output_messages.0.message.content": "A3"})),
        span(10, json!({"llm.request.type": "chat", "gen_ai.prompt.10.role": "user", "gen_ai.prompt.10.content": "Q4",
            "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Q1", "gen_ai.prompt.2.role": "assistant",
            "gen_ai.prompt.2.content": "A1", "gen_ai.completion.0.content": "A4"})),
        span(11, json!({"http.route": "/health"})),
        event(99, "gen_ai.evaluation.result", json!({"gen_ai.response.id": "r1", "gen_ai.evaluation.name": "relevance",
            "gen_ai.evaluation.score.label": "fail", "gen_ai.evaluation.explanation": "Off topic"}), json!({})),
    ]));
    let (said, tasks) = import(&project, "--all otel.json otel.json");
    assert_eq!(
        outline(&tasks),
        ["t1: Q1 => A1", "c: Q2 => A2", "t3: Q3 => A3", "t1: Q1 | A1 | Q4 => A4"]
    );
    assert_has(
        tasks[0]["rubric"].as_str().unwrap(),
        "Rated fail for relevance, with the comment \"Off topic\"",
    );
    assert!(tasks[1].get("rubric").is_none());
    assert_has(&said, "1 trace with no user's message in the log (such as otel.json line 7)");
}

#[test]
fn the_printed_settings_evaluate_the_tasks() {
    for (conversations, flag) in [(2, "--all"), (9, "")] {
        let project = Project::empty();
        project.write(
            "traces.jsonl",
            lines((0..=conversations).map(|number| {
                let mut trace = trace(number, &format!("s{number}"));
                trace["helpful"] = if number == 0 { Value::Null } else { json!([1]) };
                trace
            })),
        );
        let (said, _) = import(&project, &format!("traces.jsonl {flag}"));
        assert_eq!(said.contains("test = \"none\""), conversations == 2);
        let agent = Mock::start(|_| Reply::text("Gladly"));
        let judge = Mock::start(|request| {
            let score = u8::from(request.messages().concat().contains("Gladly"));
            Reply::text(json!({"reason": "read", "score": score}))
        });
        let printed = &said[said.find("[tasks]").unwrap()..];
        let config = format!(
            "harness = 'harness'\n{printed}{}{}",
            agent.table("agent"),
            judge.table("judge")
        );
        project.write("harness/AGENTS.md", "Help.").write("evolve.toml", config).run("eval").ok();
        assert!(agent.calls() > 0);
        assert!(
            judge
                .requests()
                .iter()
                .any(|request| request.messages().concat().contains("Rated 1 for helpful"))
        );
    }
}

#[test]
fn bad_input_is_named_and_nothing_is_overwritten() {
    let (project, good) = (Project::empty(), trace(1, "s"));
    let cases = [
        (format!("{good}\n{{\"id\": oops}}"), "log line 2: invalid JSON"),
        (format!("[\n{good},\n"), "log line 3: invalid JSON"),
        (format!("[{good},\n{{\"input\": \"a task\"}}]"), "log line 2: this is not a Langfuse"),
        ("question,answer\na,b\n".to_owned(), "log line 1: this is not a Langfuse"),
        ("id,timestamp\na,b,c\n".to_owned(), "log line 2: the row has 3 cells"),
        ("PAR1".to_owned(), "log is a Parquet file"),
        (good.to_string(), "`--all`"),
    ];
    for (contents, complaint) in cases {
        project.write("log", contents).run("import log").fails_with(&[complaint]);
        assert!(!project.path("tasks.jsonl").exists());
    }
    project.write("tasks.jsonl", "mine").run("import --all log").fails_with(&["exists already"]);
    project.run("import --force tasks.jsonl").fails_with(&["one of the files to import"]);
    assert_eq!(project.read("tasks.jsonl"), "mine");
}

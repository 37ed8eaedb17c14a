//! One conversation, as each API writes it.

use serde_json::{Value, json};

use crate::project::{Project, assert_problem};

fn read(messages: Value) -> Result<Vec<evolve_domain::task::Message>, evolve_domain::Problem> {
    let row = json!({"input": messages}).to_string();
    Ok(Project::without_answers().all("t.jsonl", &row, "")?.remove(0).input.messages)
}

#[test]
fn every_form_gives_the_same_messages() {
    let (id, url) = ("call_3", "data:image/png;base64,AAAA");
    let chat = json!([
        {"role": "user", "content": ["Hi", {"type": "image_url", "image_url": {"url": url}}]},
        {"role": "assistant", "content": "", "tool_calls": [{"id": id, "function": {"name": "f", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": id, "content": "7"},
    ]);
    let anthropic = json!([
        {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, {"type": "tool_use", "id": id, "name": "f", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": [{"type": "text", "text": "7"}]}]},
    ]);
    let responses = json!([
        {"role": "user", "content": [{"type": "input_text", "text": "Hi"}, {"type": "input_image", "image_url": url}]},
        {"type": "function_call", "id": "item", "call_id": id, "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": id, "output": "7"},
    ]);
    let gemini = json!([
        {"role": "user", "parts": [{"text": "Hi"}, {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]},
        {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": 7}}]},
    ]);
    let expected = read(chat.clone()).unwrap();
    let texts: Vec<_> = expected.iter().map(|message| message.text()).collect();
    assert_eq!(texts, ["Hi\n[image]", "f({})", "7"]);
    for form in [anthropic, responses, gemini] {
        assert_eq!(read(form).unwrap(), expected);
    }
    let table = format!("input\n\"{}\"", chat.to_string().replace('"', "\"\""));
    let in_cell = Project::without_answers().all("t.csv", &table, "").unwrap();
    assert_eq!(in_cell[0].input.messages, expected);
}

#[test]
fn a_call_and_its_result_need_each_other() {
    let user = json!({"role": "user", "content": "Hi"});
    let result = json!({"role": "tool", "tool_call_id": "a", "content": "7"});
    let call = json!({"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f"}}]});
    for (message, complaint) in [(result, "answers no call"), (call, "has no result")] {
        let problem = read(json!([user, message])).unwrap_err();
        assert_problem(&problem, &["error: t.jsonl line 1", complaint]);
    }
}

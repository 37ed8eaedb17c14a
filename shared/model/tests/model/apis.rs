//! Our own requests in each of the three APIs.

use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::Ending;
use evolve_model::{Chat, Tool};
use serde_json::{Value, json};

use crate::ledger::Ledger;
use crate::server::{Server, error, says};
use crate::{KEY, KEY_VARIABLE, assert_says, connect, hello};

/// Two calls in one turn: one malformed, with an image for its result, and one with no result.
fn conversation() -> Chat {
    let call = |id: &str, arguments: &str| Part::ToolCall {
        id: id.into(),
        name: "look".into(),
        arguments: arguments.into(),
    };
    let result = |id: &str, text: &str| Part::ToolResult { id: id.into(), text: text.into() };
    let image = Part::Image { url: "data:image/png;base64,AAAA".into() };
    let messages = vec![
        Message::new(Speaker::System, "be brief"),
        Message::new(Speaker::User, "hello"),
        Message { speaker: Speaker::Assistant, parts: vec![call("a", "{oops"), call("b", "{}")] },
        Message { speaker: Speaker::Tool, parts: vec![result("a", "seen"), image] },
        Message { speaker: Speaker::Tool, parts: vec![result("b", "")] },
    ];
    let parameters = json!({"type": "object"});
    let tools = vec![Tool { name: "look".into(), description: "Looks".into(), parameters }];
    Chat { messages, tools, ..hello() }
}

#[tokio::test]
async fn a_conversation_with_tools_is_written_as_each_api_demands() {
    let expected: Value = serde_json::from_str(include_str!("apis.json")).unwrap();
    let replies = [
        ("chat", "chat/completions", says("hi").1),
        (
            "responses",
            "responses",
            json!({"output": [{"type": "message", "content": [{"type": "output_text", "text": "hi"}]}]}),
        ),
        ("messages", "messages", json!({"content": [{"type": "text", "text": "hi"}]})),
    ];
    for (api, path, reply) in replies {
        let server = Server::start([(200, reply)]).await;
        let model = connect(&server.settings(json!({"api": api}))).await;
        assert_eq!(model.chat(&conversation(), &Ledger::default()).await.unwrap().text, "hi");
        let sent = &server.received()[0];
        assert_eq!((&sent.line, &sent.body), (&format!("POST /v1/{path}"), &expected[api]));
    }
}

#[tokio::test]
async fn sealed_reasoning_goes_back_with_the_result_of_its_call() {
    let blocks = json!([
        {"type": "thinking", "thinking": "hm", "signature": "sealed"},
        {"type": "tool_use", "id": "a", "name": "look", "input": {}},
    ]);
    let items = |content: Value| {
        json!({"output": [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": content},
            {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "look", "arguments": "{}"},
        ]})
    };
    let cases = [
        ("messages", json!({"content": blocks}), "sealed", true),
        ("responses", items("sealed".into()), "sealed", true),
        // Its id alone would name an item that was never stored.
        ("responses", items(Value::Null), "rs_1", false),
    ];
    for (api, reply, mark, is_sent_back) in cases {
        let server = Server::start([(200, reply)]).await;
        let (model, mut chat) = (connect(&server.settings(json!({"api": api}))).await, hello());
        let reply = model.chat(&chat, &Ledger::default()).await.unwrap();
        let call = Part::ToolCall { id: "a".into(), name: "look".into(), arguments: "{}".into() };
        assert_eq!((reply.ending, &reply.message.parts), (Ending::Answered, &vec![call]));
        chat.messages.push(reply.message);
        model.chat(&chat, &Ledger::default()).await.unwrap();
        assert_eq!(server.received()[1].body.to_string().contains(mark), is_sent_back, "{api}");
    }
}

#[tokio::test]
async fn each_way_for_a_reply_to_end_is_an_outcome() {
    let stopped = |why| (200, json!({"content": [], "stop_reason": why}));
    let incomplete = |why| (200, json!({"output": [], "incomplete_details": {"reason": why}}));
    let refusal = json!({"type": "message", "content": [{"type": "refusal", "refusal": "no"}]});
    let cases = [
        ("messages", stopped("end_turn"), Ending::NoAnswer),
        ("messages", stopped("max_tokens"), Ending::CutOff),
        ("messages", stopped("refusal"), Ending::Refused),
        ("messages", error(400, "", "prompt is too long: 9 > 8"), Ending::ContextOverflow),
        ("responses", incomplete("max_output_tokens"), Ending::CutOff),
        ("responses", incomplete("content_filter"), Ending::Refused),
        ("responses", (200, json!({"output": [refusal]})), Ending::Refused),
    ];
    for (api, answer, expected) in cases {
        let server = Server::start([answer.clone()]).await;
        let model = connect(&server.settings(json!({"api": api}))).await;
        let reply = model.chat(&hello(), &Ledger::default()).await.unwrap();
        assert_eq!(reply.ending, expected, "{answer:?}");
    }
}

#[tokio::test]
async fn anthropic_is_probed_in_its_own_api() {
    let unknown = json!({"error": {"type": "not_found_error", "message": "model: small-1"}});
    let server = Server::start([(200, json!({"data": [{"id": "small-2"}]})), (404, unknown)]).await;
    let settings = server.settings(json!({"provider": "anthropic", "api_key_env": KEY_VARIABLE}));
    assert_says(&connect(&settings).await.probe().await.unwrap_err(), "`name = \"small-2\"`");
    for request in server.received() {
        assert_eq!(request.headers["x-api-key"], KEY);
        assert_eq!(request.headers["anthropic-version"], "2023-06-01");
        assert!(!request.headers.contains_key("authorization"));
    }
}

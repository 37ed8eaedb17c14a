//! Each thing that is said is recorded once.

use evolve_domain::task::Part;
use evolve_model::Api;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::rig::{Rig, lines, with};
use crate::samples::{events, hello, priced, says, stream, whole};

const IMAGE: &str = "data:image/png;base64,AAAA";

fn turn(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

#[tokio::test]
async fn a_loop_with_a_tool_reads_the_same_in_every_api() {
    let check = async |api: Api, head: Value, mut turns: Vec<Value>, added: Vec<Value>| {
        let rig = Rig::endpoint(json!({}), [(200, whole(api))]).await;
        for more in [Vec::new(), added] {
            turns.extend(more);
            rig.agent
                .post(api, &with(head.clone(), json!({api.conversation_field(): turns})))
                .await;
        }
        let record = rig.close().await.0.unwrap();
        let reply = "Agent: Let me see.\nadd({\"a\":1})";
        assert_eq!(lines(&record), ["Harness: be brief", "User: [image]", reply, "Tool: 2", reply]);
        assert_eq!(record.steps[1].message.parts, [Part::Image { url: IMAGE.into() }]);
        let result = Part::ToolResult { id: "c1".into(), text: "2".into() };
        assert_eq!(record.steps[3].message.parts, [result]);
    };
    let user = |part: Value| turn("user", [part]);

    let image = user(json!({"type": "image_url", "image_url": {"url": IMAGE}}));
    let mut echo = whole(Api::Chat)["choices"][0]["message"].take();
    echo["tool_calls"][0]["function"]["arguments"] = "{\"a\": 1}".into();
    let result = json!({"role": "tool", "tool_call_id": "c1", "content": "2"});
    check(Api::Chat, json!({}), vec![turn("developer", "be brief"), image], vec![echo, result])
        .await;

    let image = user(json!({"type": "input_image", "image_url": IMAGE}));
    let mut added = whole(Api::Responses)["output"].as_array().unwrap().clone();
    added.push(json!({"type": "function_call_output", "call_id": "c1", "output": "2"}));
    check(Api::Responses, json!({"instructions": "be brief"}), vec![image], added).await;

    let source = json!({"type": "base64", "media_type": "image/png", "data": "AAAA"});
    let image = user(json!({"type": "image", "source": source}));
    let echo = turn("assistant", whole(Api::Messages)["content"].take());
    let result = user(json!({"type": "tool_result", "tool_use_id": "c1", "content": "2"}));
    let system = json!({"system": [{"type": "text", "text": "be brief"}]});
    check(Api::Messages, system, vec![image], vec![echo, result]).await;
}

#[tokio::test]
async fn only_what_is_new_is_recorded() {
    let rig = Rig::endpoint(json!({}), [says("one"), says("two"), says("three")]).await;
    let (go, one, two) = (turn("user", "go"), turn("assistant", "one"), turn("assistant", "two"));
    let (old, new) = (turn("system", "old"), turn("system", "new"));
    let made_up = turn("assistant", "made up");
    for messages in [json!([old, go]), json!([old, go, one, go]), json!([new, two, made_up])] {
        rig.agent.post(Api::Chat, &json!({"messages": messages})).await;
    }
    assert_eq!(
        lines(&rig.close().await.0.unwrap()).join(", "),
        "Harness: old, User: go, Agent: one, User: go, Agent: two, \
         Harness: new, Harness: made up, Agent: three"
    );
}

#[tokio::test]
async fn what_follows_a_reply_is_new_even_if_it_was_said_before() {
    let rig = Rig::endpoint(json!({}), [says("one"), says("two")]).await;
    let (go, one) = (turn("user", "go"), turn("assistant", "one"));
    for messages in [json!([go]), json!([one, go]), json!([one, go])] {
        rig.agent.post(Api::Chat, &json!({"messages": messages})).await;
    }
    let lines = lines(&rig.close().await.0.unwrap());
    assert_eq!(lines, ["User: go", "Agent: one", "User: go", "Agent: two", "Agent: two"]);
}

#[tokio::test]
async fn malformed_arguments_are_kept_as_they_came() {
    for (api, rest_at) in [(Api::Chat, 3), (Api::Messages, 5)] {
        let mut events = events(api);
        events.remove(rest_at);
        let rig = Rig::endpoint(json!({}), [stream(api, &events)]).await;
        rig.agent.post(api, &hello(api, json!({"stream": true}))).await;
        assert_eq!(lines(&rig.close().await.0.unwrap())[1], "Agent: Let me see.\nadd({\"a\")");
    }
}

/// Replaces one of the values in `value`, at any depth.
fn spoil(value: &mut Value, path: &[usize], by: &Value) {
    let mut inside: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match (path.split_first(), inside.len()) {
        (Some((at, rest)), count @ 1..) => spoil(inside[at % count], rest, by),
        _ => value.clone_from(by),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn an_odd_stream_is_served_or_is_an_outage_and_is_always_settled(
        api in prop::sample::select(&Api::ALL[..]),
        path in prop::collection::vec(0..100usize, 1..6),
        by in prop::sample::select(vec![json!(null), json!(u64::MAX), json!("x"), json!([1]), json!({})]),
    ) {
        let mut events = Value::from(events(api));
        spoil(&mut events, &path, &by);
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let rig = Rig::endpoint(priced(), [stream(api, events.as_array().unwrap())]).await;
            let (status, _) = rig.agent.post(api, &hello(api, json!({"stream": true}))).await;
            assert_eq!(status, if rig.close().await.0.is_ok() { 200 } else { 503 });
        });
    }
}

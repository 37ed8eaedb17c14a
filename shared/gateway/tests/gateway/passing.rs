//! What reaches the provider, and what comes back.

use evolve_model::Api;
use serde_json::{Value, json};

use crate::rig::{KEY, Rig, assert_error, lines, send, with};
use crate::samples::{error, events, hello, priced, says, stream, whole};

#[tokio::test]
async fn settings_are_laid_over_a_request_and_the_rest_is_untouched() {
    for api in Api::ALL {
        let more = json!({"temperature": 0.5, "body": {"top_k": 3}, "headers": {"x-team": "a"}});
        let rig = Rig::endpoint(more, [(200, whole(api))]).await;
        let asked = hello(api, json!({"model": "big", "temperature": 1, "novel": {"x": [1]}}));
        assert_eq!(rig.agent.post(api, &asked).await, (200, whole(api)));
        let throwaway = rig.agent.key.clone();
        let sent = &rig.close().await.1.received[0];
        assert_eq!(sent.path, format!("/v1/{}", api.path()));
        assert_eq!(
            sent.body,
            with(asked, json!({"model": "small", "temperature": 0.5, "top_k": 3}))
        );
        assert_eq!(sent.headers["x-team"], "a");
        assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));
        assert!(sent.headers.values().all(|value| !value.to_str().unwrap().contains(&throwaway)));
        if api == Api::Messages {
            let headers = ["x-api-key", "anthropic-version", "anthropic-beta"];
            assert_eq!(headers.map(|name| &sent.headers[name]), [KEY, "2023-06-01", "b"]);
        }
    }
}

#[tokio::test]
async fn every_form_of_a_reply_is_passed_on_recorded_and_settled_alike() {
    for api in Api::ALL {
        for answer in [(200, whole(api)), stream(api, &events(api))] {
            let rig = Rig::endpoint(priced(), [answer.clone()]).await;
            let more =
                json!({"stream": answer.1.is_string(), "stream_options": {"include_usage": true}});
            assert_eq!(rig.agent.post(api, &hello(api, more)).await, answer);
            let (record, world) = rig.close().await;
            let record = record.unwrap();
            assert_eq!(lines(&record), ["User: hello", "Agent: Let me see.\nadd({\"a\":1})"]);
            let call = record.steps[1].call.as_ref().unwrap();
            let usage = call.usage;
            assert_eq!(call.model, "small-1");
            assert_eq!((usage.input_tokens, usage.cached_tokens, usage.output_tokens), (30, 20, 5));
            assert_eq!(world.settled, [Some(usage)]);
        }
    }
}

#[tokio::test]
async fn usage_that_the_agent_did_not_ask_for_is_hidden() {
    let events = events(Api::Chat);
    let (_, text) = stream(Api::Chat, &events);
    let text = format!(": ping\n\n{}data:[DONE]", text.as_str().unwrap()).replace('\n', "\r\n");
    let rig = Rig::endpoint(priced(), [(200, text.into())]).await;
    let (_, seen) = rig.agent.post(Api::Chat, &hello(Api::Chat, json!({"stream": true}))).await;
    let (_, expected) = stream(Api::Chat, &events[..events.len() - 1]);
    assert_eq!(seen, format!("{}data: [DONE]\n\n", expected.as_str().unwrap()));
    let (_, world) = rig.close().await;
    assert_eq!(world.received[0].body["stream_options"], json!({"include_usage": true}));
    assert_eq!(world.settled[0].unwrap().output_tokens, 5);
}

#[tokio::test]
async fn the_key_reaches_neither_agent_nor_record() {
    let escaped = KEY.replace('-', "\\u002d");
    let chunk = json!({"choices": [{"delta": {"content": "KEY"}, "finish_reason": "stop"}]});
    let streamed = format!("data: {chunk}\n\n").replace("KEY", &escaped);
    for answer in [says(KEY), error(400, KEY), (400, KEY.into()), (200, streamed.into())] {
        let rig = Rig::endpoint(json!({}), [answer]).await;
        let seen = rig.agent.post(Api::Chat, &hello(Api::Chat, json!({"stream": true}))).await;
        for text in [seen.1.to_string(), lines(&rig.close().await.0.unwrap()).concat()] {
            assert!(text.contains("CARGO_PKG_NAME") && !text.contains(KEY), "{text}");
        }
    }
}

#[tokio::test]
async fn other_requests_are_answered_by_the_gateway_itself() {
    let rig = Rig::endpoint(json!({}), [says("")]).await;
    let agent = &rig.agent;
    let url = |path| format!("{}/{path}", agent.base);
    let post =
        |path, body: String| send(agent.client.post(url(path)).bearer_auth(&agent.key).body(body));
    let (_, listing) = send(agent.client.get(url("models")).bearer_auth(&agent.key)).await;
    assert_eq!(listing["data"][0]["id"], "small");
    let bare = agent.client.get(url("models").replace("/v1", "")).bearer_auth(&agent.key);
    assert_eq!(send(bare).await.1, listing);
    assert_error(&send(agent.client.get(url("models"))).await, 401, "OPENAI_API_KEY");
    assert_error(&send(agent.client.post(url("responses")).bearer_auth("x")).await, 401, "key");
    for (path, kind) in [("embeddings", Value::Null), ("messages/count_tokens", "error".into())] {
        let answer = post(path, String::new()).await;
        assert_error(&answer, 404, path);
        assert_eq!(answer.1["type"], kind);
    }
    assert_error(&post("responses", "[]".into()).await, 400, "not a JSON object");
    assert_error(&post("messages", " ".repeat((64 << 20) + 1)).await, 413, "64 MiB");
    let (record, world) = rig.close().await;
    assert_eq!((record.unwrap().steps.len(), world.received.len()), (2, 0));
}

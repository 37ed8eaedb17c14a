//! A model that is a command, behind all three APIs.

use evolve_domain::message::Interruption;
use evolve_model::Api;
use serde_json::json;

use crate::rig::{Rig, assert_error, lines};
use crate::samples::hello;

#[tokio::test]
async fn its_replies_read_as_a_providers() {
    for api in Api::ALL {
        for is_streamed in [false, true] {
            let request = hello(api, json!({"stream": is_streamed, "stop": ["END"], "tools": []}));
            let rig = Rig::command("grep -q hello && echo hiENDmore").await;
            let answer = rig.agent.post(api, &request).await;
            assert_eq!(answer.1.is_string(), is_streamed);
            // A second gateway reads the reply as its provider's.
            let reader = Rig::endpoint(json!({}), [answer]).await;
            reader.agent.post(api, &request).await;
            for rig in [rig, reader] {
                assert_eq!(lines(&rig.close().await.0.unwrap()), ["User: hello", "Agent: hi"]);
            }
        }
    }
}

#[tokio::test]
async fn it_takes_nothing_but_text() {
    let check = async |api, more, words| {
        let rig = Rig::command("echo hi").await;
        assert_error(&rig.agent.post(api, &hello(api, more)).await, 400, words);
        let (record, world) = rig.close().await;
        assert!(record.is_ok() && world.reserved.is_empty());
    };
    for api in Api::ALL {
        check(api, json!({"tools": [{"name": "add"}]}), "`tools`").await;
    }
    check(Api::Chat, json!({"n": 2}), "`n`").await;
    check(Api::Chat, json!({"messages": []}), "empty").await;
    check(Api::Chat, json!({"messages": [{"role": "tool", "content": "2"}]}), "results").await;
    let file = json!({"input": [{"role": "user", "content": [{"type": "input_file"}]}]});
    check(Api::Responses, file, "files").await;
}

#[tokio::test]
async fn its_crash_voids_the_visit() {
    let rig = Rig::command("exit 1").await;
    assert_eq!(rig.agent.post(Api::Chat, &hello(Api::Chat, json!({}))).await.0, 503);
    assert!(matches!(rig.close().await.0, Err(Interruption::Outage(_))));
}

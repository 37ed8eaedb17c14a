//! Every request has a bound, and the bound is reserved.

use evolve_model::Api;
use serde_json::{Value, json};

use crate::rig::{Rig, assert_error, with};
use crate::samples::{error, events, hello, priced, says, stream, whole};

#[tokio::test]
async fn the_output_limit_that_is_sent_is_reserved() {
    let check = async |api, cap: Option<u32>, asked: Value, sent: Value, tokens: f64| {
        let settings = with(priced(), json!({"max_output_tokens": cap}));
        let rig = Rig::endpoint(settings, [(200, whole(api))]).await;
        rig.agent.post(api, &hello(api, asked)).await;
        let (_, world) = rig.close().await;
        assert_eq!(world.received[0].body, hello(api, with(sent, json!({"model": "small"}))));
        assert_eq!(world.reserved[0].dollars().floor(), tokens);
    };
    let limit = |tokens: u32| json!({"max_tokens": tokens});
    check(Api::Chat, None, json!({}), limit(100), 100.0).await;
    check(Api::Chat, None, json!({"max_tokens": null}), limit(100), 100.0).await;
    check(Api::Chat, None, limit(900), limit(900), 900.0).await;
    check(Api::Chat, Some(50), json!({}), limit(50), 50.0).await;
    check(Api::Messages, Some(50), limit(900), limit(50), 50.0).await;
    check(Api::Messages, Some(50), limit(9), limit(9), 9.0).await;
    check(Api::Responses, None, json!({}), json!({"max_output_tokens": 100}), 100.0).await;
    let copies = |tokens: u32| json!({"max_completion_tokens": tokens, "n": 3});
    check(Api::Chat, Some(50), copies(900), copies(50), 150.0).await;
    let overruled = json!({"max_tokens": 9, "n_predict": 900});
    check(Api::Chat, None, overruled.clone(), overruled, 900.0).await;
}

#[tokio::test]
async fn an_added_limit_takes_the_name_that_the_server_knows() {
    let rig = Rig::endpoint(priced(), [error(400, "unsupported: max_tokens"), says("hi")]).await;
    assert_eq!(rig.agent.post(Api::Chat, &hello(Api::Chat, json!({}))).await, says("hi"));
    assert_eq!(rig.close().await.1.received[1].body["max_completion_tokens"], 100);
}

#[tokio::test]
async fn an_image_is_reserved_at_a_flat_rate() {
    for bytes in [10, 3_000_000] {
        let rig = Rig::endpoint(priced(), [says("hi")]).await;
        let image = json!({"type": "image_url", "image_url": {"url": "x".repeat(bytes)}});
        rig.agent
            .post(Api::Chat, &json!({"messages": [{"role": "user", "content": [image]}]}))
            .await;
        let input_tokens = rig.close().await.1.reserved[0].nanos() % 1_000_000_000;
        assert!((50_000..51_000).contains(&input_tokens), "{input_tokens}");
    }
}

#[tokio::test]
async fn what_has_no_bound_is_refused_under_token_prices_alone() {
    let check = async |api, more: Value, words| {
        let rig = Rig::endpoint(priced(), [(200, whole(api))]).await;
        assert_error(&rig.agent.post(api, &hello(api, more.clone())).await, 400, words);
        let (record, world) = rig.close().await;
        assert!(record.is_ok() && world.reserved.is_empty());
        let rig = Rig::endpoint(json!({"usd_per_call": 1}), [(200, whole(api))]).await;
        assert_eq!(rig.agent.post(api, &hello(api, more)).await.0, 200);
    };
    check(Api::Responses, json!({"previous_response_id": "r"}), "`previous_response_id`").await;
    check(Api::Responses, json!({"background": true}), "`background`").await;
    check(Api::Responses, json!({"input": [{"type": "item_reference"}]}), "`item_reference`").await;
    check(Api::Messages, json!({"tools": [{"type": "web_search_20250305"}]}), "web_search").await;
    check(Api::Chat, json!({"max_tokens": -1}), "`max_tokens`").await;
    check(Api::Chat, json!({"n": "9"}), "`n`").await;
}

#[tokio::test]
async fn a_stream_without_its_final_usage_keeps_its_reservation() {
    for (api, usage_at) in [(Api::Chat, 5), (Api::Messages, 6)] {
        let mut events = events(api);
        events.remove(usage_at);
        let rig = Rig::endpoint(priced(), [stream(api, &events)]).await;
        rig.agent.post(api, &hello(api, json!({"stream": true}))).await;
        let (record, world) = rig.close().await;
        assert_eq!(world.settled, [None]);
        assert_eq!(record.unwrap().steps[1].call.as_ref().unwrap().usage.usd, world.reserved[0]);
    }
}

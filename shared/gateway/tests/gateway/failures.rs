//! An outage voids a rollout. The agent's own faults do not.

use std::time::Duration;

use evolve_domain::message::Interruption;
use evolve_model::Api;
use serde_json::json;

use crate::rig::{Answer, KEY, MOST_CALLS, Rig, assert_error, lines};
use crate::samples::{error, events, hello, priced, says, stream};

#[tokio::test]
async fn an_outage_is_retried_unseen() {
    for api in Api::ALL {
        let (events, overload) =
            (events(api), json!({"type": "error", "error": {"message": "busy"}}));
        let spoiled = [&events[..1], &[overload], &events[1..]].concat();
        let good = stream(api, &events);
        for bad in
            [error(429, ""), error(529, ""), stream(api, &spoiled), stream(api, &events[..2])]
        {
            let is_cost_unknown = bad.0 == 200;
            let rig = Rig::endpoint(priced(), [bad, good.clone()]).await;
            let more = json!({"stream": true, "stream_options": {"include_usage": true}});
            assert_eq!(rig.agent.post(api, &hello(api, more)).await, good);
            let (record, world) = rig.close().await;
            assert_eq!((record.unwrap().calls, world.settled.len()), (1, 2));
            assert_eq!(world.settled[0].is_none(), is_cost_unknown);
        }
    }
}

#[tokio::test]
async fn an_outage_that_lasts_voids_the_visit() {
    let check = async |api, answer: Answer, attempts, words| {
        let rig = Rig::endpoint(json!({"temperature": 0}), [answer]).await;
        for _ in 0..2 {
            assert_error(&rig.agent.post(api, &hello(api, json!({}))).await, 503, "out of service");
        }
        rig.visit.deadline(Duration::MAX).await;
        let (Err(Interruption::Outage(problem)), world) = rig.close().await else {
            panic!("{words}")
        };
        let problem = problem.to_string();
        assert!(problem.contains(words) && !problem.contains(KEY), "{problem}");
        assert_eq!(world.received.len(), attempts);
    };
    check(Api::Chat, error(500, "down"), 2, "down").await;
    check(Api::Chat, error(401, KEY), 1, "valid key").await;
    check(Api::Responses, error(404, "no route"), 1, "the Responses API").await;
    check(Api::Responses, error(405, "no method"), 1, "the Responses API").await;
    check(Api::Messages, error(400, "Your credit balance is too low"), 1, "add credit").await;
    let of_a_setting = json!({"error": {"message": "unsupported value", "param": "temperature"}});
    check(Api::Chat, (400, of_a_setting), 1, "takes the `temperature`").await;
}

#[tokio::test]
async fn a_refusal_by_the_meter_voids_the_visit() {
    for (cause, status) in [(Interruption::OverBudget, 402), (Interruption::Cancelled, 503)] {
        let rig = Rig::endpoint(priced(), [says("hi")]).await;
        rig.world.send_modify(|world| world.refusal = Some(cause.clone()));
        let answer = rig.agent.post(Api::Chat, &hello(Api::Chat, json!({}))).await;
        assert_error(&answer, status, "will not be scored");
        let (record, world) = rig.close().await;
        assert_eq!((record, world.received.len()), (Err(cause), 0));
    }
}

#[tokio::test]
async fn the_agents_own_fault_goes_back_to_it_and_is_recorded() {
    let check = async |api, answer: Answer, words: &str| {
        let rig = Rig::endpoint(priced(), [answer.clone()]).await;
        assert_eq!(rig.agent.post(api, &hello(api, json!({"stream": true}))).await, answer);
        let refused = format!("Tool: the request was refused: {words}");
        assert_eq!(lines(&rig.close().await.0.unwrap()), ["User: hello", &refused]);
    };
    for (status, words) in [(422, "bad tool"), (400, "prompt is too long"), (400, "content_filter")]
    {
        check(Api::Messages, error(status, words), words).await;
    }
    let overflow = json!({"code": "context_length_exceeded", "message": "too long"});
    let failed = json!({"type": "response.failed", "response": {"error": overflow}});
    check(Api::Responses, stream(Api::Responses, &[failed]), "too long").await;
}

#[tokio::test]
async fn calls_past_the_limit_are_refused_and_void_nothing() {
    let rig = Rig::endpoint(json!({}), [says("hi")]).await;
    for call in 0..MOST_CALLS + 2 {
        let (status, _) = rig.agent.post(Api::Chat, &hello(Api::Chat, json!({}))).await;
        assert_eq!(status, if call < MOST_CALLS { 200 } else { 400 });
    }
    let (record, world) = rig.close().await;
    let record = record.unwrap();
    assert!(
        record.hit_call_limit && lines(&record).pop().unwrap().contains("all the 4 model calls")
    );
    assert_eq!((record.calls, world.received.len()), (MOST_CALLS, MOST_CALLS as usize));
}

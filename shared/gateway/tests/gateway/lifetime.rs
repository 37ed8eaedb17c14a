//! Keys, clocks, and calls that outlive their agent.

use std::time::{Duration, Instant};

use evolve_domain::money::Usage;
use evolve_model::Api;
use serde_json::json;

use crate::rig::{Rig, assert_error, lines};
use crate::samples::{hello, priced, says, whole};

#[tokio::test]
async fn a_key_ends_with_its_visit() {
    for is_closed in [true, false] {
        let Rig { gateway: _gateway, visit, agent, .. } =
            Rig::endpoint(json!({}), [says("")]).await;
        if is_closed {
            tokio::spawn(visit.close()).await.unwrap().unwrap();
        } else {
            drop(visit);
        }
        assert_error(&agent.post(Api::Chat, &hello(Api::Chat, json!({}))).await, 401, "key");
    }
}

#[tokio::test]
async fn a_call_is_settled_and_recorded_after_its_agent_hangs_up() {
    let rig = Rig::endpoint(priced(), [(200, whole(Api::Chat))]).await;
    rig.world.send_modify(|world| world.holds_answers = true);
    let call = tokio::spawn(rig.agent.post(Api::Chat, &hello(Api::Chat, json!({}))));
    rig.until(|world| !world.received.is_empty()).await;
    call.abort();
    // The model's time is the agent's own.
    rig.visit.deadline(Duration::from_millis(20)).await;
    let world = rig.world.clone();
    tokio::spawn(async move { world.send_modify(|world| world.holds_answers = false) });
    let (record, world) = rig.close().await;
    assert_eq!(lines(&record.unwrap()).len(), 2);
    assert_eq!(world.settled[0].unwrap().output_tokens, 5);
}

#[tokio::test]
async fn waiting_for_a_slot_stops_the_clock_and_a_closed_visit_sends_nothing() {
    let opened = Instant::now();
    let rig = Rig::endpoint(priced(), [says("hi")]).await;
    rig.world.send_modify(|world| world.holds_slots = true);
    let call = tokio::spawn(rig.agent.post(Api::Chat, &hello(Api::Chat, json!({}))));
    rig.until(|world| !world.reserved.is_empty()).await;
    // No more than this can be on the clock, so only a clock that runs can pass it.
    let limit = opened.elapsed() + Duration::from_millis(1);
    assert!(tokio::time::timeout(limit * 2, rig.visit.deadline(limit)).await.is_err());
    let world = rig.world.clone();
    tokio::spawn(async move { world.send_modify(|world| world.holds_slots = false) });
    let (record, world) = rig.close().await;
    call.abort();
    assert!(record.is_ok() && world.received.is_empty());
    assert_eq!(world.settled, [Some(Usage::default())]);
}

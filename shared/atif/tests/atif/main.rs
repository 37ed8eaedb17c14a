//! Harbor's own validator sees the same shapes in tests/e2e/runners/harbor.rs.

mod shapes;

use evolve_atif::{read, write};
use evolve_domain::task::Part;
use evolve_domain::trajectory::{Actor, Trajectory};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn results(trajectory: &Trajectory) -> impl Iterator<Item = &String> {
    trajectory.steps.iter().flat_map(|step| &step.message.parts).filter_map(|part| match part {
        Part::ToolResult { text, .. } => Some(text),
        _ => None,
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_document_keeps_the_rules_of_the_format(trajectory in shapes::trajectory()) {
        let document = write("id", &trajectory, None, json!({}));
        prop_assert!(!items(&document["steps"]).is_empty());
        for (step, number) in items(&document["steps"]).iter().zip(1..) {
            prop_assert_eq!(&step["step_id"], number);
            for key in ["model_name", "tool_calls", "metrics"] {
                prop_assert!(step["source"] == "agent" || step[key].is_null());
            }
            for id in items(&step["observation"]["results"]).iter().filter_map(|result| result.get("source_call_id")) {
                prop_assert!(items(&step["tool_calls"]).iter().any(|call| call["tool_call_id"] == *id));
            }
        }
        prop_assert_eq!(&document["final_metrics"]["total_cost_usd"], trajectory.usage().usd.dollars());
    }

    #[test]
    fn actions_their_costs_and_results_are_read_back(trajectory in shapes::trajectory()) {
        let steps = read(&write("id", &trajectory, None, json!({}))).unwrap();
        let back = Trajectory { steps, ..trajectory.clone() };
        let calls = |of: &Trajectory| of.actions().map(|(_, step)| step.call.clone()).collect::<Vec<_>>();
        prop_assert_eq!(calls(&back), calls(&trajectory));
        prop_assert!(back.tool_calls().eq(trajectory.tool_calls()));
        for text in results(&trajectory) {
            let mut told = back.steps.iter().filter(|step| step.actor == Actor::Tool);
            prop_assert!(told.any(|step| step.message.text().contains(text)));
        }
    }
}

#[test]
fn old_and_new_versions_are_read() {
    let audio = json!({"type": "audio", "source": {"media_type": "audio/wav", "path": "a.wav"}});
    let document = json!({"schema_version": "ATIF-v1.0", "agent": {"model_name": "m"}, "steps": [
        {"step_id": 1, "source": "user", "message": [audio], "timestamp": "2026-01-01T00:00:00Z"},
        {"step_id": 2, "source": "agent", "message": "hm", "timestamp": "2026-01-01T00:00:01.5+00:00",
         "tool_calls": null, "metrics": {"prompt_tokens": 3}, "observation": {"results": [{}]}},
    ]});
    let steps = read(&document).unwrap();
    let texts: Vec<_> = steps.iter().map(|step| step.message.text()).collect();
    assert_eq!(texts, ["[audio/wav: a.wav]", "hm", ""]);
    assert_eq!((steps[1].start_ms, &*steps[1].call.as_ref().unwrap().model), (1_500, "m"));
}

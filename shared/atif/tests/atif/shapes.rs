//! Trajectories of every shape, senseless ones included.

use evolve_domain::harness::{File, FilePath};
use evolve_domain::money::{Usage, Usd};
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::{Actor, Ending, ModelCall, Step, Trajectory};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

fn part() -> impl Strategy<Value = Part> {
    let (id, text) = ("c[0-2]", "(?s).{0,12}");
    let url = "https://example.com/a(\\.PNG|\\.svg|)(\\?b|)|data:image/png;base64,AAAA";
    let arguments = select(&["{}", r#"{"a":[1,null]}"#, r#"{"a":"#, "[1]", "null", ""][..]);
    prop_oneof![
        text.prop_map(|text| Part::Text { text }),
        url.prop_map(|url| Part::Image { url }),
        (id, text).prop_map(|(id, text)| Part::ToolResult { id, text }),
        (id, text, arguments).prop_map(|(id, name, arguments)| Part::ToolCall {
            id,
            name,
            arguments: arguments.to_owned()
        }),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let actor = select(&[Actor::Harness, Actor::User, Actor::Agent, Actor::Tool][..]);
    let speaker = select(&[Speaker::System, Speaker::User, Speaker::Assistant, Speaker::Tool][..]);
    let call = (0..9_000u64, 0..9_000_000i64).prop_map(|(tokens, nanos)| ModelCall {
        model: "small-1".to_owned(),
        usage: Usage {
            input_tokens: tokens,
            cached_tokens: tokens / 2,
            output_tokens: tokens / 9,
            usd: Usd::from_nanos(nanos),
        },
    });
    (actor, speaker, vec(part(), 0..4), option::of(call)).prop_map(
        |(actor, speaker, mut parts, call)| {
            // Only a tool's step, or one of the task's or the harness's, holds a result.
            let has_results = actor != Actor::Agent
                && parts.iter().any(|part| matches!(part, Part::ToolResult { .. }));
            parts.retain(|part| match part {
                Part::ToolResult { .. } => has_results,
                Part::ToolCall { .. } => !has_results && actor != Actor::Tool,
                _ => true,
            });
            Step { call, ..Step::instant(actor, Message { speaker, parts }, 0) }
        },
    )
}

pub fn trajectory() -> impl Strategy<Value = Trajectory> {
    let file = ("[a-c]/[a-c]\\.txt", option::of(".{0,4}"))
        .prop_map(|(name, text)| (FilePath::try_from(name).unwrap(), text.map(File::from_text)));
    let ending = select(&[Ending::Answered, Ending::Crashed][..]);
    (vec(step(), 0..8), ".{0,9}", ending, option::of(".{0,9}"), vec(file, 0..3)).prop_map(
        |(steps, output, ending, error, files)| {
            let mut trajectory = Trajectory::new(steps, output, ending, error);
            trajectory.changed_files.kept.extend(files);
            trajectory
        },
    )
}

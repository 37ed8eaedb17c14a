//! Tells a reference that reached its answer from one that repeated it.

use evolve_domain::message::Interruption;
use evolve_domain::task::Task;
use evolve_domain::text::{find_json, words};
use evolve_domain::trajectory::{Actor, Ending, Trajectory};
use evolve_model::Model;
use evolve_worker::{Claim, Prompt, unreadable_judge};
use serde::Deserialize;
use serde_json::json;

const VERIFY: Prompt =
    Prompt { template: include_str!("../prompts/verify_reference.md"), reply_tokens: 4_096 };

/// "The correct final answer is" and the like stay below this.
const FEWEST_WORDS_OF_REASONING: usize = 8;

#[derive(Deserialize)]
struct Finding {
    genuine: bool,
}

pub async fn is_genuine(
    task: &Task,
    trajectory: &Trajectory,
    judge: Option<&Model>,
    claim: &Claim,
) -> Result<bool, Interruption> {
    let said: usize = trajectory.actions().map(|(_, step)| words(&step.message.text()).len()).sum();
    let told = words(&task.answer().unwrap_or_default()).len();
    let used_a_tool = trajectory.steps.iter().any(|step| step.actor == Actor::Tool);
    if trajectory.ending != Ending::Answered
        || !used_a_tool && said < told + FEWEST_WORDS_OF_REASONING
    {
        return Ok(false);
    }
    let Some(judge) = judge else { return Ok(true) };
    let fill = |room| json!({ "transcript": trajectory.transcript(room / 4, None) });
    let finding =
        VERIFY.ask(judge, claim, fill, |reply| Ok(find_json::<Finding>(reply)?.0)).await?;
    Ok(finding.map_err(|why| unreadable_judge(&why))?.genuine)
}

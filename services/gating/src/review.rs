//! The quality gate's judge. It sees the diff and the tasks, and nothing that the proposer said.

use evolve_domain::message::Interruption;
use evolve_domain::score::Fraction;
use evolve_domain::task::Task;
use evolve_domain::text::{find_json, shorten};
use evolve_domain::trajectory::Ending;
use evolve_model::Model;
use evolve_worker::{Claim, Prompt, unreadable_judge};
use serde::Deserialize;
use serde_json::json;

use crate::quality::Patch;

const REVIEW: Prompt =
    Prompt { template: include_str!("../prompts/review.md"), reply_tokens: 4_096 };

#[derive(Deserialize)]
struct Review {
    reason: String,
    leak: Fraction,
    examples: usize,
}

pub async fn objection(
    patch: &Patch<'_>,
    judge: &Model,
    claim: &Claim,
) -> Result<Option<String>, Interruption> {
    for change in patch.changes().iter().filter(|change| !change.added_text().trim().is_empty()) {
        // The diff is never shortened: what the judge has not read, it cannot pass.
        let fill =
            |room: usize| json!({ "tasks": list(patch.shown, room / 2), "diff": change.diff() });
        let review =
            REVIEW.ask(judge, claim, fill, |reply| Ok(find_json::<Review>(reply)?.0)).await?;
        let (path, limits) = (change.path, &patch.settings.search);
        return Ok(Some(match review {
            Err(why) if why.ending == Ending::ContextOverflow => {
                format!("the change to {path} is too long for the judge to read")
            }
            Err(why) => return Err(unreadable_judge(&why)),
            Ok(Review { leak, reason, .. }) if leak > limits.max_leak => {
                format!("{path} leaks answers (score {}): {reason}", leak.get())
            }
            Ok(Review { examples, .. }) if examples > limits.max_new_examples => {
                format!(
                    "{path} gains {examples} worked examples, and may gain {}",
                    limits.max_new_examples
                )
            }
            Ok(_) => continue,
        }));
    }
    Ok(None)
}

fn list(tasks: &[Task], room: usize) -> String {
    let each = room / tasks.len().max(1);
    let entry = |task: &Task| {
        let (input, answer) = (
            task.input.text(),
            task.answer()
                .or(task.grading.criteria().map(Into::into))
                .unwrap_or("(none is given)".into()),
        );
        format!("Task: {}\nAnswer: {}", shorten(&input, each * 2 / 3), shorten(&answer, each / 3))
    };
    tasks.iter().map(entry).collect::<Vec<_>>().join("\n\n")
}

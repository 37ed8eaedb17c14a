//! report.md. Whatever a model or a task wrote stands in a code block.

use evolve_domain::agent_files::EXAMPLES;
use evolve_domain::harness::Harness;
use evolve_domain::patch;
use evolve_domain::run::Status;
use evolve_domain::text::{fenced, shorten};

use super::wording;

const LONGEST_DIFF_OF_A_FILE: usize = 20_000;

pub fn report(status: &Status, original: &Harness, best: &Harness) -> String {
    let mut blocks = vec![format!("# Run {}", status.run)];
    blocks.extend(wording::summary(status));
    let tasks = &status.tasks;
    blocks.push(format!(
        "Tasks: {} train, {} validation, {} test.",
        tasks.train, tasks.validation, tasks.test
    ));
    if let Some(test) = status.test() {
        let result = &test.conclusion;
        let reach = match &result.saving {
            Some(saving) => format!(
                "That is for the claim that the candidate is both {} and at most 2 points worse.",
                saving.measured_in.comparative()
            ),
            None => format!(
                "It could have found a gain of about {:.0} points or more.",
                100.0 * result.detectable_gain
            ),
        };
        blocks.push(format!(
            "The final test ran both harnesses afresh, with {} of each on each task, and gave {}. \
             {reach} A regression on up to {:.1}% of tasks could have gone unseen.",
            if test.repeats == 1 {
                "one rollout".to_owned()
            } else {
                format!("{} rollouts", test.repeats)
            },
            if result.p_value < 1e-4 {
                "p < 0.0001".to_owned()
            } else {
                format!("p = {:.4}", result.p_value)
            },
            100.0 * result.missed_regression_rate,
        ));
    }

    let changes = patch::changes(original, best);
    if !changes.is_empty() {
        blocks.push("## The best candidate".to_owned());
        let kept: Vec<_> =
            status.kept().iter().map(|attempt| attempt.candidate.summary.as_str()).collect();
        blocks.push(fenced(&kept.join("\n")));
    }
    for change in changes {
        blocks.push(match change.path.as_str() {
            EXAMPLES => format!(
                "Its example memory, `{EXAMPLES}`, gains {} train tasks with their answers, so deploying it \
                 deploys that text. It gains no validation or test task.",
                change.added_text().lines().count(),
            ),
            _ => fenced(&shorten(&change.diff(), LONGEST_DIFF_OF_A_FILE)).replacen('\n', "diff\n", 1),
        });
    }

    blocks.push("## The search".to_owned());
    blocks.push(fenced(&status.findings.log.join("\n")));
    blocks.push("## Spending".to_owned());
    let accounts = status.spent.accounts.iter().map(|(name, spend)| {
        format!(
            "{name}: {} calls, {} tokens in, {} out, {}",
            spend.calls, spend.input_tokens, spend.output_tokens, spend.usd
        )
    });
    blocks.push(fenced(&accounts.collect::<Vec<_>>().join("\n")));
    blocks.join("\n\n") + "\n"
}

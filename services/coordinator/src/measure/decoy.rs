//! Finds out whether an agent runs the harness that it is given, from a run with the decoy.

use evolve_domain::Problem;
use evolve_domain::harness::Harness;
use evolve_domain::task::Task;
use evolve_domain::trajectory::{Actor, Ending, Trajectory};

/// A shorter line may well be elsewhere too.
const SHORTEST_TELLING_LINE: usize = 24;

/// What to tell the user, if nothing is wrong.
pub fn judge(
    with_original: &Trajectory,
    with_decoy: &Trajectory,
    original: &Harness,
    support: &Harness,
    task: &Task,
    has_network: bool,
) -> Result<&'static str, Problem> {
    let hint = "have the agent read its harness by a relative path, from the folder that it starts in; \
        look for an installed copy, a full path, or a `read` or `link` that leads to the original";
    let sent = prompt(with_decoy);
    let elsewhere: Vec<_> = support.files().values().filter_map(|file| file.text()).collect();
    let input = task.input.text();
    let is_telling = |line: &str| {
        line.len() >= SHORTEST_TELLING_LINE
            && !input.contains(line)
            && !elsewhere.iter().any(|text| text.contains(line))
    };
    let has_come_through = |text: &str| {
        text.lines().map(str::trim).any(|line| sent.contains(line) && is_telling(line))
    };
    if let Some((path, _)) =
        original.files().iter().find(|(_, file)| file.text().is_some_and(has_come_through))
    {
        let message = format!(
            "the agent loads the original {path}, not the candidate's, so no patch would reach it"
        );
        return Err(Problem::new(message, hint));
    }
    if has_network && with_original.actions().next().is_none() {
        return Ok(
            "The agent's calls are not recorded, so it cannot be seen whether it reads the candidate harness",
        );
    }
    if with_decoy.ending == Ending::Answered
        && sent == prompt(with_original)
        && with_decoy.output == with_original.output
    {
        return Err(Problem::new(
            "the agent did just the same with every file of its harness replaced, so no patch would reach it",
            hint,
        ));
    }
    Ok("The agent reads the candidate harness")
}

/// All that the model was sent before it first replied.
fn prompt(trajectory: &Trajectory) -> String {
    let opening = trajectory.steps.iter().take_while(|step| step.actor != Actor::Agent);
    opening.map(|step| step.message.text()).collect::<Vec<_>>().join("\n")
}

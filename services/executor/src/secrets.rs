//! Keeps the values of granted variables out of a trajectory, which is stored and shown to models.

use evolve_domain::harness::File;
use evolve_domain::task::Part;
use evolve_domain::trajectory::Trajectory;
use evolve_sandbox::{Secret, redact};

pub fn granted(variables: &[String]) -> Vec<Secret> {
    variables.iter().filter_map(|name| Secret::from_environment(name)).collect()
}

pub fn without(secrets: &[Secret], mut trajectory: Trajectory) -> Trajectory {
    if secrets.is_empty() {
        return trajectory;
    }
    let Trajectory { steps, output, error, changed_files, performed, .. } = &mut trajectory;
    let said =
        steps.iter_mut().flat_map(|step| &mut step.message.parts).flat_map(|part| match part {
            Part::Text { text } | Part::Image { url: text } => vec![text],
            Part::ToolResult { id, text } => vec![id, text],
            Part::ToolCall { id, name, arguments } => vec![id, name, arguments],
        });
    let arguments = performed.iter_mut().flatten().map(|(_, arguments)| arguments);
    for text in said.chain(arguments).chain([output]).chain(error) {
        *text = redact(text, secrets);
    }
    for file in changed_files.kept.values_mut().flatten() {
        if let Some(text) = file.text() {
            *file = File { bytes: redact(text, secrets).into(), mode: file.mode };
        }
    }
    trajectory
}

//! A rollout as an ATIF document.

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::harness::File;
use evolve_domain::rollout::{Purpose, RolloutRecord};
use evolve_domain::run::Status;
use evolve_files::write_file;
use serde_json::json;

use crate::terminal;

/// As a file in `folder`, or else as a line on stdout.
pub fn write(
    record: &RolloutRecord,
    status: &Status,
    folder: Option<&Path>,
) -> Result<(), Problem> {
    let RolloutRecord { key, rollout, split, task, trajectory, score } = record;
    let mut extra = json!({
        "run": status.run,
        "harness": rollout.harness,
        "is_original": rollout.harness == status.original,
        "is_reference": rollout.purpose == Purpose::Reference,
        "protocol": rollout.protocol,
        "split": split,
        "task": task.place,
        "expected": task.expected,
    });
    if let Some(model) = &rollout.model {
        extra["model"] = json!(model);
    }
    let document = evolve_atif::write(&key.to_string(), trajectory, Some(score), extra);
    let Some(folder) = folder else {
        terminal::print_verbatim(&format!("{document}\n"));
        return Ok(());
    };
    let path = folder.join(split.as_str()).join(format!("{key}.json"));
    write_file(&path, &File::from_text(format!("{document:#}\n")))
}

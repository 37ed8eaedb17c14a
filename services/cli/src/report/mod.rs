//! What a run leaves for its user: a summary, a JSON object and an output folder.

mod folder;
mod markdown;
pub mod wording;

use evolve_domain::run::{State, Status};
use serde_json::{Value, json};

pub use self::folder::{OutputFolder, is_output_folder};

/// The object that `--json` prints. Only a finished run has a `verdict`.
pub fn json(status: &Status) -> Value {
    let mut object = json!({ "run": status.run });
    match &status.state {
        State::Running => object["state"] = "running".into(),
        State::Paused { cause } => {
            object["state"] = "paused".into();
            object["cause"] = json!(cause);
        }
        State::Finished { stop, test } => {
            object["state"] = "finished".into();
            object["verdict"] = json!(status.verdict());
            object["stop"] = json!(stop);
            object["test"] = json!(test);
        }
    }
    object["spent"] = json!(status.spent);
    object["tasks"] = json!(status.tasks);
    object["patches"] =
        json!({ "tried": status.findings.attempts.len(), "kept": status.kept().len() });
    object
}

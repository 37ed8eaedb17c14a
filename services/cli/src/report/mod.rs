//! What a run leaves for its user: a summary, a JSON object and an output folder.

mod folder;

use evolve_domain::goal::{Goal, Measurement};
use evolve_domain::run::{State, Status};
use evolve_domain::transfer;
use evolve_domain::verdict::Verdict;
pub use evolve_views::wording;
use serde_json::{Value, json};

pub use self::folder::{OutputFolder, REPORT, is_output_folder, mark_as_output};

/// The object that `--json` prints. Only a finished run has a `verdict`.
pub fn json(status: &Status) -> Value {
    let mut object = json!({ "run": status.run });
    match &status.state {
        State::Running => object["state"] = "running".into(),
        State::Cancelled => object["state"] = "cancelled".into(),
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
        State::Measured { result } => {
            object["state"] = "finished".into();
            match result {
                Measurement::Check { baseline, forecast } => {
                    object["baseline"] = json!(baseline);
                    object["forecast"] = json!(forecast);
                }
                Measurement::Checks(result) => object["checks"] = json!(result),
                Measurement::Eval(evaluation) => object["evaluation"] = json!(evaluation),
                Measurement::Compare { split, result } => {
                    object["verdict"] = json!(result.conclusion.verdict);
                    object["comparison"] = json!(result);
                    object["comparison"]["split"] = json!(split);
                }
                Measurement::Transfer { split, models } => {
                    object["verdict"] = json!(transfer::verdict(models));
                    object["transfer"] = json!({ "split": split, "models": models });
                }
                Measurement::Ablate(ablation) => {
                    object["ablation"] = json!(ablation);
                    if ablation.pruned().is_some() {
                        object["ablation"]["pruning"]["verdict"] = json!(Verdict::Unproven);
                    }
                }
            }
        }
    }
    if let Some(method) = status.method.as_ref().filter(|_| status.goal == Goal::Evolve) {
        object["method"] = json!(method);
    }
    object["spent"] = json!(status.spent);
    object["tasks"] = json!(status.tasks);
    object["patches"] = json!({ "tried": status.tried(), "kept": status.kept().len() });
    object
}

//! Says whether a revision is better than the answer that it would replace. It never sees the
//! feedback, which comes from a stranger and would tell it which answer is which.

use evolve_domain::checks::{Case, Fault};
use evolve_domain::message::Interruption;
use evolve_domain::text::{find_json, shorten};
use evolve_model::{Meter, Model};
use evolve_worker::{Prompt, unreadable_judge};
use serde::Deserialize;
use serde_json::json;

use crate::checks::{Checks, describe};

const COMPARE: Prompt =
    Prompt { template: include_str!("../prompts/compare.md"), reply_tokens: 4_096 };
const LONGEST_REASON: usize = 600;

pub enum Verifier {
    Checks(Checks),
    Judge { model: Box<Model>, rubric: Option<String>, meter: Box<dyn Meter> },
}

pub struct Preference {
    pub is_for_revision: bool,
    pub reason: String,
}

#[derive(Deserialize)]
struct Comparison {
    reason: String,
    better: Better,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Better {
    First,
    Second,
    Neither,
}

impl Verifier {
    /// Costs nothing.
    pub async fn probe(&self) -> Result<(), Interruption> {
        match self {
            Self::Checks(checks) => Ok(checks.apply(&[]).await.map(drop)?),
            Self::Judge { model, .. } => Ok(model.probe().await?),
        }
    }

    pub async fn compare(
        &self,
        input: &str,
        earlier: &str,
        revision: &str,
    ) -> Result<Preference, Interruption> {
        match self {
            Self::Checks(checks) => {
                let case = |output: &str| Case { input: input.into(), output: output.into() };
                let (_, faults) = checks.apply(&[case(earlier), case(revision)]).await?;
                Ok(by_faults(&faults[0], &faults[1]))
            }
            Self::Judge { model, rubric, meter } => {
                let ask = |answers| judge(model, rubric.as_deref(), &**meter, input, answers);
                let (one, other) = tokio::join!(ask([earlier, revision]), ask([revision, earlier]));
                Ok(by_both_orders(one?, other?))
            }
        }
    }
}

/// A revision must mend a fault and add none.
fn by_faults(earlier: &[Fault], revision: &[Fault]) -> Preference {
    let only_in = |these: &[Fault], those: &[Fault]| {
        describe(these.iter().filter(|this| those.iter().all(|that| that.check != this.check)))
    };
    let (added, mended) = (only_in(revision, earlier), only_in(earlier, revision));
    let is_for_revision = added.is_empty() && !mended.is_empty();
    let reason = match () {
        () if is_for_revision => format!("the revision mends what the checks found: {mended}"),
        () if !added.is_empty() => format!("the revision adds a fault: {added}"),
        () if earlier.is_empty() => "the checks find no fault in the earlier answer".to_owned(),
        () => format!("the revision mends no fault: {}", describe(revision)),
    };
    Preference { is_for_revision, reason }
}

/// Judges lean toward one position, so a revision must win from both.
fn by_both_orders(revision_second: Comparison, revision_first: Comparison) -> Preference {
    let said = |what: &str| format!("{what}: {}", shorten(&revision_second.reason, LONGEST_REASON));
    let (is_for_revision, reason) = match (revision_second.better, revision_first.better) {
        (Better::Second, Better::First) => (true, said("the judge prefers the revision")),
        (Better::First, Better::Second) => (false, said("the judge prefers the earlier answer")),
        (Better::Neither, Better::Neither) => (false, said("the judge prefers neither")),
        _ => (false, "the judge's choice changed with the order of the answers".to_owned()),
    };
    Preference { is_for_revision, reason }
}

async fn judge(
    model: &Model,
    rubric: Option<&str>,
    meter: &dyn Meter,
    input: &str,
    answers: [&str; 2],
) -> Result<Comparison, Interruption> {
    let fill = |room: usize| {
        let [task, first, second] = [input, answers[0], answers[1]].map(|it| shorten(it, room / 3));
        json!({ "rubric": rubric, "task": task, "first": first, "second": second })
    };
    let read = |reply: &str| match find_json::<Comparison>(reply)? {
        (_, source) if answers.iter().any(|answer| answer.contains(source)) => {
            Err("it repeats a choice from one of the answers".to_owned())
        }
        (comparison, _) => Ok(comparison),
    };
    COMPARE.ask(model, meter, fill, read).await?.map_err(|why| unreadable_judge(&why))
}

//! Checks: small programs that each find one fault in an answer, and the anchors that choose them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::harness::{File, FilePath, Harness};

const MOST_ANCHORS: usize = 2_000;
const MOST_ANCHOR_MIB: usize = 16;
const ANCHORS_FILE: &str = "anchors.json";

/// All that a check is given. With no expected answer in it, a check can also judge live answers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Case {
    pub input: String,
    pub output: String,
}

/// An output that the user has labelled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Anchor {
    /// Such as `anchors.csv line 12`.
    pub place: String,
    pub case: Case,
    pub is_good: bool,
}

/// Anchors of both labels.
pub struct Anchors(Vec<Anchor>);

impl Anchors {
    pub fn new(anchors: Vec<Anchor>) -> Result<Self, Problem> {
        let size = |Anchor { case, .. }: &Anchor| case.input.len() + case.output.len();
        if anchors.len() > MOST_ANCHORS
            || anchors.iter().map(size).sum::<usize>() > MOST_ANCHOR_MIB << 20
        {
            return Err(Problem::new(
                format!("there are more than {MOST_ANCHORS} anchors, or {MOST_ANCHOR_MIB} MiB"),
                "use a sample of them",
            ));
        }
        for (is_good, label) in [(true, "good"), (false, "bad")] {
            if !anchors.iter().any(|anchor| anchor.is_good == is_good) {
                return Err(Problem::new(
                    format!(
                        "no anchor is labelled {label}, so a grader that always says the same would agree with all"
                    ),
                    format!("add {label} outputs; ten of each label are enough to hold some out"),
                ));
            }
        }
        Ok(Self(anchors))
    }

    pub fn all(&self) -> &[Anchor] {
        &self.0
    }

    /// They are stored as a run's other files are, since its goal is saved with every status.
    pub fn to_attachment(&self) -> Result<Harness, Problem> {
        let path = FilePath::try_from(ANCHORS_FILE.to_owned()).expect("the name is plain");
        let text = serde_json::to_string(&self.0).expect("anchors serialize");
        Harness::new([(path, File::from_text(text))].into())
    }

    pub fn from_attachment(attachment: Option<&Harness>) -> Result<Self, Problem> {
        let text = attachment.and_then(|attachment| attachment.text(ANCHORS_FILE));
        let anchors = serde_json::from_str(text.unwrap_or_default());
        Self::new(anchors.map_err(|_| Problem::mixed_versions("the run has no readable anchors"))?)
    }
}

/// One check. It is a function's body, so it can keep nothing from one answer to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WrittenCheck {
    pub name: String,
    /// The fault that it looks for, on one line.
    pub finds: String,
    pub body: String,
}

impl WrittenCheck {
    /// The JavaScript module that exports these.
    pub fn module(checks: &[Self]) -> String {
        let function = |Self { name, finds, body }: &Self| {
            format!("\n// {finds}\nexport function {name}({{ input, output }}) {{\n{body}\n}}\n")
        };
        let heading = "// Each function returns what is wrong with an output, or nothing.\n";
        [heading.to_owned()].into_iter().chain(checks.iter().map(function)).collect()
    }
}

/// A check that fired.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub check: String,
    pub why: String,
    /// An answer that a check cannot get through is not passed.
    pub has_thrown: bool,
}

/// How a set of checks did on some anchors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Agreement {
    pub good: usize,
    pub good_passed: usize,
    pub bad: usize,
    pub bad_caught: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChosenChecks {
    /// Empty if no set did better than a grader that passes everything.
    pub chosen: Vec<WrittenCheck>,
    /// Of train failures. Each was to have a check.
    pub clusters: usize,
    pub admitted: usize,
    /// On the anchors that admitted and chose the checks, which flatters them.
    pub on_choosing_anchors: Agreement,
    /// `None` if there were too few anchors to hold any out.
    pub on_held_out_anchors: Option<Agreement>,
}

//! Review mode: what a person is asked about a patch, and what they answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::candidate::{Candidate, Decision, Gate};
use crate::id::Digest;

/// A patch that has passed the gates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub candidate: Candidate,
    /// Why the performance gate accepted it.
    pub evidence: String,
}

impl Question {
    pub fn id(&self) -> Digest {
        Digest::of(&(self.candidate.parents[0], self.candidate.harness))
    }
}

/// A person's word on a patch. The proposer reads any comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "choice", rename_all = "snake_case", deny_unknown_fields)]
pub enum Answer {
    Accept {
        comment: Option<Comment>,
    },
    Reject {
        comment: Option<Comment>,
    },
    /// The proposer makes it again, as the comment asks.
    Revise {
        comment: Comment,
    },
}

impl Answer {
    /// The last word on a patch that the gates had accepted on this `evidence`.
    pub fn decision(&self, evidence: &str) -> Decision {
        let (did, comment) = match self {
            Self::Accept { comment } => ("accepted it", comment.as_ref()),
            Self::Reject { comment } => ("rejected it", comment.as_ref()),
            Self::Revise { comment } => ("asks for a change", Some(comment)),
        };
        let said = comment.map(|comment| format!(": \"{}\"", comment.0)).unwrap_or_default();
        Decision {
            gate: Gate::Review,
            accepted: matches!(self, Self::Accept { .. }),
            reason: format!("the reviewer {did}{said}; {evidence}"),
            comment: comment.map(|comment| comment.0.clone()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("minLength" = 1, "maxLength" = Comment::LONGEST))]
pub struct Comment(String);

impl Comment {
    pub const LONGEST: usize = 2_000;
}

impl TryFrom<String> for Comment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.chars().count() {
            1..=Self::LONGEST => Ok(Self(text)),
            _ => Err(format!("a comment has 1 to {} characters", Self::LONGEST)),
        }
    }
}

//! How a trajectory's steps relate to what the model was sent. The steps alone cannot show it:
//! they keep each message once, beside much that the model never saw.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Of a vote, it describes the go that won.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dialogue {
    /// The built-in agent's one conversation, as places among the steps.
    Traced {
        /// The first request.
        prompt: Vec<usize>,
        /// From the first reply to the one that the answer was made of.
        completion: Vec<usize>,
    },
    /// Each request of a program held all that had been said before.
    Unbroken,
    /// A coding agent's account of its turns, which lacks its prompt.
    Retold,
    /// A request dropped or changed something that had been said.
    Broken,
    Folded,
    /// The model was sent a tool's result as a hook had rewritten it, which is no step.
    ResultRewritten,
    /// A hook or a script gave another answer than the model's last reply.
    Overruled,
}

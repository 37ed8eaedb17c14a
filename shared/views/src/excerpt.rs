//! Text of any length, cut to fit a view.

use evolve_domain::text::shorten;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text that a task, a model or a patch wrote.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Excerpt {
    pub text: String,
    /// Whether its middle is left out.
    pub is_cut: bool,
}

impl Excerpt {
    /// For one of many in a list.
    pub fn short(text: &str) -> Self {
        Self::within(text, 1_000)
    }

    /// For the subject of a view.
    pub fn long(text: &str) -> Self {
        Self::within(text, 8_000)
    }

    fn within(text: &str, bytes: usize) -> Self {
        Self { text: shorten(text, bytes).into_owned(), is_cut: text.len() > bytes }
    }
}

/// A name, summary or reason, which is only long by mistake.
pub(crate) fn label(text: &str) -> String {
    shorten(text, 3_000).into_owned()
}

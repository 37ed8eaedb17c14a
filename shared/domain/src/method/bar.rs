//! What the performance gate of the batch loop asks of a patch.

use serde::Serialize;

use super::Stage;
use crate::settings::SearchSettings;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bar {
    /// On the batch, and then on each recent one.
    NoFall,
    /// On the batch.
    StrictGain,
    /// On the batch, and then on validation.
    BothSplits,
    /// The same.
    FewerCalls,
    /// On the batch, on the batch afresh, and then on each recent one.
    ScreenConfirm,
    /// On nothing: every patch that loads is kept.
    Open,
}

impl Bar {
    pub fn of(search: &SearchSettings) -> Self {
        let set_by = |stage| match stage {
            Stage::StrictGain => Some(Self::StrictGain),
            Stage::BothSplits => Some(Self::BothSplits),
            Stage::FewerCalls => Some(Self::FewerCalls),
            Stage::ScreenConfirm => Some(Self::ScreenConfirm),
            Stage::Pool => Some(Self::Open),
            _ => None,
        };
        search.all_stages().into_iter().find_map(set_by).unwrap_or(Self::NoFall)
    }
}

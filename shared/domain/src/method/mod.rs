//! Search methods: the stages that they are made of, and the presets that name a choice of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    FirstSignal,
    NoChange,
    ProtocolShift,
}

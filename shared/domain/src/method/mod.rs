//! Search methods. Each is one of two loops with a choice of stages, and has no code of its own.

mod bar;
mod fit;
mod stage;

use serde::Serialize;

pub use self::bar::Bar;
pub use self::fit::check_harness;
pub use self::stage::{Need, Stage, StageFacts, Step};

/// What decides which tasks run next, and when to stop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Loop {
    /// Task by task, on the causes that cost most.
    Triage,
    /// Epochs of batches, with a choice on validation after each.
    Batches,
}

/// What `policy` under `[search]` names.
#[derive(Debug, Serialize)]
pub struct Method {
    pub name: &'static str,
    /// The id on arXiv of the paper that it follows.
    pub paper: Option<&'static str>,
    #[serde(rename = "loop")]
    pub runs: Loop,
    pub stages: &'static [Stage],
}

pub const METHODS: [Method; 15] = {
    use Stage::*;
    const fn preset(name: &'static str, paper: &'static str, stages: &'static [Stage]) -> Method {
        Method { name, paper: Some(paper), runs: Loop::Batches, stages }
    }
    [
        Method { name: "triage", paper: None, runs: Loop::Triage, stages: &[References] },
        preset("paper", "2609.00829", &[References]),
        preset("autosaddler", "2608.23041", &[CodeFirst, Lessons, StrictGain]),
        preset("darwinx", "2608.07545", &[ScreenConfirm, Archive]),
        preset("ecdysis", "2609.11677", &[SharedFirst, Debate, StrictGain]),
        preset("evo-harness", "2608.15071", &[Skills]),
        preset("growing", "2609.26760", &[CodeGrowth, FewerCalls]),
        preset("gui-harvest", "2610.00948", &[Repeats, SharedFirst, BothSplits]),
        preset("harness-s", "2611.04277", &[ParallelEdits, Pool]),
        preset("harnessevo", "2609.02889", &[Credit]),
        preset("hsi", "2608.08466", &[Strategy]),
        preset("mad-rsi", "2610.28201", &[Disagreement]),
        preset("riseharness", "2610.27435", &[Contrast, Borrow, StrictGain]),
        preset("ruharness", "2610.36826", &[Criteria, ParallelEdits, BothSplits]),
        preset("self-harness", "2606.09498", &[ParallelEdits, BothSplits]),
    ]
};

impl Method {
    pub fn named(name: &str) -> Option<&'static Self> {
        METHODS.iter().find(|method| method.name == name)
    }
}

//! The stages that methods are made of: what each does, needs, and leaves no room for.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub struct StageFacts {
    pub step: Step,
    pub summary: &'static str,
    pub needs: &'static [Need],
    pub(super) seats: &'static [Seat],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Diagnose,
    Propose,
    Gate,
    Select,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Batches,
    Optimizer,
    /// A proposer that reads what it is told: a model or a command.
    Writer,
    SecondModel,
    /// An agent whose answers can vary.
    Reruns,
    BuiltInAgent,
    /// Leave to put train tasks' text in the harness.
    TaskText,
}

/// A decision that only one stage can make.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Seat {
    Evidence,
    Remit,
    Bar,
    Parent,
}

macro_rules! stages {
    ($($stage:ident $name:literal: $step:ident, [$($need:ident),*], [$($seat:ident),*], $summary:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub enum Stage {
            $(#[serde(rename = $name)] $stage,)*
        }

        impl Stage {
            pub const ALL: &[Self] = &[$(Self::$stage),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$stage => $name,)*
                }
            }

            pub fn facts(self) -> StageFacts {
                match self {
                    $(Self::$stage => StageFacts {
                        step: Step::$step,
                        summary: $summary,
                        needs: &[$(Need::$need),*],
                        seats: &[$(Seat::$seat),*],
                    },)*
                }
            }
        }
    };
}

stages! {
    References "references": Diagnose, [], [],
        "Compare a failure with a run that was told the answer";
    FirstSignal "first-signal": Diagnose, [], [],
        "Cluster failures of process by their first signal, and work on them first";
    Contrast "contrast": Diagnose, [Writer, Reruns], [Evidence],
        "Rerun failed tasks, and show those that also pass beside their pass";
    Repeats "repeats": Diagnose, [Writer, Reruns], [Evidence],
        "Show three runs of a failed task with their images; a diagnosis must quote one";
    Disagreement "disagreement": Diagnose, [Batches, SecondModel], [Evidence],
        "Run several models, diagnose where they disagree, and gate on all";
    SharedFirst "shared-first": Diagnose, [Batches], [],
        "Put the causes that most tasks share first";
    Criteria "criteria": Diagnose, [Batches, Optimizer, Writer], [],
        "Mine criteria of behaviour, judge runs by them blind, and steer by the best ten";
    Debate "debate": Propose, [Optimizer, Writer], [],
        "An analyst, a critic and an engineer debate; a moderator specifies the patch";
    ParallelEdits "parallel-edits": Propose, [Writer], [],
        "Ask for up to four minimal edits at once, each to one file";
    Borrow "borrow": Propose, [Writer], [],
        "Adapt one mechanism of other harnesses at a time";
    Lessons "lessons": Propose, [Writer], [],
        "Recheck earlier runs' patches against this harness, and retry or avoid them";
    Strategy "strategy": Propose, [Optimizer, Writer], [],
        "Rewrite the proposer's strategy from the fate of its patches";
    CodeFirst "code-first": Propose, [Writer], [Remit],
        "Ask for code in the first five patches, and for wording after";
    CodeGrowth "code-growth": Propose, [Writer], [Remit],
        "Take only patches that move control from the model into code";
    Skills "skills": Propose, [Writer, BuiltInAgent], [Remit],
        "Take only skills: five general ones, and five a topic";
    Credit "credit": Propose, [Batches, Writer], [Remit],
        "Patch one of two or more files at a time, most often the one with most credit";
    StrictGain "strict-gain": Gate, [Batches], [Bar],
        "The score on the batch must rise";
    BothSplits "both-splits": Gate, [Batches], [Bar],
        "The batch or validation must rise, and neither fall";
    FewerCalls "fewer-calls": Gate, [Batches], [Bar],
        "As both-splits, but fewer model calls break a tie";
    ScreenConfirm "screen-confirm": Gate, [Batches], [Bar],
        "Win twice what is lost on the batch, then win again on fresh rollouts";
    NoChange "no-change": Gate, [], [],
        "Gain more than the unchanged harness moves by";
    ProtocolShift "protocol-shift": Gate, [], [],
        "Keep the gain when file names, tool names or the order of examples change";
    Archive "archive": Select, [Batches], [Parent],
        "Branch from any accepted harness, and merge lineages";
    Pool "pool": Select, [Batches, BuiltInAgent, TaskText], [Parent, Bar],
        "Keep every sibling, breed those that cover most, and route each task to one";
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Need {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Batches => "a policy that goes by batches",
            Self::Optimizer => "an optimizer model",
            Self::Writer => "a model or a command as the proposer",
            Self::SecondModel => "a second model",
            Self::Reruns => "an agent whose answers can vary",
            Self::BuiltInAgent => "the built-in agent",
            Self::TaskText => "`examples = true`, since it keeps train tasks in the harness",
        }
    }
}

impl Seat {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Evidence => "which runs a diagnosis sees",
            Self::Remit => "what a patch may change",
            Self::Bar => "what the performance gate asks",
            Self::Parent => "which harness is patched next",
        }
    }
}

//! Tasks against candidates, and the tasks that a run fixed and broke.

use evolve_domain::id::RolloutKey;
use evolve_domain::task::Split;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Case, Fate, Page, TaskBrief};

#[derive(Serialize, JsonSchema)]
pub struct Grid {
    pub split: Split,
    /// Test tasks are left out until the run has its verdict.
    pub is_sealed: bool,
    /// The harnesses that have run a task of this page.
    pub columns: Vec<Column>,
    /// The tasks that have been run, in their order.
    pub rows: Page<Row>,
}

#[derive(Serialize, JsonSchema)]
pub struct Column {
    pub name: String,
    /// Null for a harness that no decided patch made.
    pub patch: Option<usize>,
    pub fate: Option<Fate>,
}

#[derive(Serialize, JsonSchema)]
pub struct Row {
    pub task: TaskBrief,
    /// One for each column, and null where that harness has not run the task.
    pub cells: Vec<Option<Cell>>,
}

/// One harness's rollouts of one task.
#[derive(Serialize, JsonSchema)]
pub struct Cell {
    pub runs: usize,
    pub passes: usize,
    pub mean: f64,
    pub worst: RolloutKey,
}

/// How a task's mean score went, from the original to the best candidate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// It rose.
    Fixed,
    /// It fell.
    #[default]
    Broken,
    /// It stayed the same, below a pass.
    Failing,
    Passing,
}

/// One value for each kind of [`Change`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Shifts<T> {
    pub fixed: T,
    pub broken: T,
    pub failing: T,
    pub passing: T,
}

impl<T> Shifts<T> {
    pub fn get(&self, change: Change) -> &T {
        match change {
            Change::Fixed => &self.fixed,
            Change::Broken => &self.broken,
            Change::Failing => &self.failing,
            Change::Passing => &self.passing,
        }
    }

    pub fn map<U>(&self, of: impl Fn(&T) -> U) -> Shifts<U> {
        let Self { fixed, broken, failing, passing } = self;
        Shifts { fixed: of(fixed), broken: of(broken), failing: of(failing), passing: of(passing) }
    }
}

/// The original against the best candidate, on the tasks that both have run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// The test split if there was a final test, and otherwise train.
    pub split: Split,
    pub counts: Shifts<usize>,
    pub change: Change,
    /// The tasks with that change. Of several rollouts, each side shows the one that most differs.
    pub cases: Page<Case>,
}

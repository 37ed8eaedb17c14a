//! How much a task file may hold. docs/tasks.md states these figures.

use evolve_domain::Problem;

pub struct Limit {
    most: usize,
    excess: &'static str,
    remedy: &'static str,
}

const SAMPLE: &str = "use a sample of the tasks, or remove fields that the run does not need";

pub const TASKS: Limit =
    Limit { most: 1_000_000, excess: "more than 1,000,000 rows or items", remedy: SAMPLE };

/// Also bounds what compression, shared strings and aliases expand to.
pub const FILE_BYTES: Limit =
    Limit { most: 1 << 30, excess: "more than 1 GiB of data", remedy: SAMPLE };

/// A small value takes far more room in memory than in a file.
pub const VALUES: Limit =
    Limit { most: 20_000_000, excess: "more than 20,000,000 cells or values", remedy: SAMPLE };

pub const TASK_BYTES: Limit = Limit {
    most: 8 << 20,
    excess: "more than 8 MiB in one task",
    remedy: "shorten the task or remove it",
};

const FEWER_FILES: &str = "attach less; `link` under [agent] shares a large folder with every task";

pub const ATTACHED_FILES: Limit =
    Limit { most: 2_000, excess: "more than 2,000 files in one task", remedy: FEWER_FILES };

pub const ATTACHED_BYTES: Limit = Limit {
    most: 32 << 20,
    excess: "more than 32 MiB of files and images in one task",
    remedy: FEWER_FILES,
};

pub const ALL_ATTACHED_BYTES: Limit = Limit {
    most: 512 << 20,
    excess: "more than 512 MiB of files and images in all, counting each task's own copy",
    remedy: FEWER_FILES,
};

/// Half of what serde_json reads, since a task travels inside other messages.
pub const DEPTH: Limit = Limit {
    most: 64,
    excess: "more than 64 levels of nesting",
    remedy: "flatten the value, or write it as text",
};

/// Beyond one for each byte of the file, which ordinary reuse stays under.
pub const ALIASED_VALUES: Limit = Limit {
    most: 1_000_000,
    excess: "aliases that expand to more than 1,000,000 values",
    remedy: "move what the tasks share into `template` under [tasks] in evolve.toml",
};

impl Limit {
    pub fn check(&self, amount: usize) -> Result<(), Problem> {
        if amount <= self.most {
            return Ok(());
        }
        Err(Problem::new(format!("over the limit, with {}", self.excess), self.remedy))
    }
}

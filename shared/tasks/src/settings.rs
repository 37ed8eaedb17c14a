//! The `[tasks]` table of evolve.toml.

use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::wording::IN_SETTINGS;

/// Where the tasks are, and which of their columns or fields mean what.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskSettings {
    /// One file of tasks, which is split for you: CSV, TSV, XLSX, JSON, JSON Lines or YAML, or a
    /// skill's `evals/evals.json`. Relative to evolve.toml.
    path: Option<PathBuf>,
    /// In place of `path`: the file of tasks that the search learns from.
    train: Option<PathBuf>,
    /// With `train`: the file of tasks on which a batch policy picks its finalist.
    validation: Option<PathBuf>,
    /// With `train`: the file of tasks that are held out for the verdict. `"none"`, with `path` or
    /// `train`, holds out nothing: the run ends unproven, and its tasks can never be test tasks.
    test: Option<PathBuf>,
    /// The file in which `agent --feedback` keeps tasks. They join train, and never another split.
    feedback: Option<PathBuf>,
    /// How `path` is split, in proportion. The default is
    /// `{ train = 50, validation = 20, test = 30 }`.
    shares: Option<Weights>,
    /// The column that the agent is given: text, or a list of messages. The default is `input`.
    pub(crate) input: Option<String>,
    /// In place of `input`: a MiniJinja template that builds the input from several columns.
    pub(crate) template: Option<String>,
    /// The column with the right answer. The default is `expected`. Tasks may lack it if the
    /// scorer needs none.
    pub(crate) expected: Option<String>,
    /// The column with the files that are put in the agent's folder: paths from the task file,
    /// folders, or an object of names and texts. The default is `files`; `""` turns it off.
    pub(crate) files: Option<String>,
    /// Like `files`, for files that only a command scorer sees, such as tests. The default is
    /// `hidden_files`; `""` turns it off.
    pub(crate) hidden_files: Option<String>,
    /// The column with paths or URLs of images, which join the last user message. The default is
    /// `images`; `""` turns it off.
    pub(crate) images: Option<String>,
    /// The column that tells a judge what a good answer is. The default is `rubric`; `""` turns
    /// it off.
    pub(crate) rubric: Option<String>,
    /// The column with statements that a judge checks one by one: a list, or one on each line.
    /// The default is `expectations`; `""` turns it off.
    pub(crate) expectations: Option<String>,
    /// A column whose equal values keep tasks in one split, where they count as one.
    pub(crate) group: Option<String>,
    /// Where the tasks are inside a JSON or YAML object. The default is its only list of objects.
    pub(crate) list: Option<String>,
    /// The sheet of a workbook that holds the tasks. The default is the visible one that has the
    /// columns.
    pub(crate) sheet: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Weights {
    /// The share that the search learns from.
    train: f64,
    /// The share on which a batch policy picks its finalist.
    validation: f64,
    /// The share that is held out for the verdict.
    test: f64,
}

/// Arrays are in the order of `Split::ALL`.
pub(crate) enum Source<'a> {
    OneFile { path: &'a Path, shares: [f64; 3] },
    ThreeFiles([&'a Path; 3]),
    NoTest { train: &'a Path, validation: Option<&'a Path> },
}

impl TaskSettings {
    /// The task files as they were written: relative to evolve.toml.
    pub fn files(&self) -> Vec<&Path> {
        let paths = [&self.path, &self.train, &self.validation].map(Option::as_deref);
        let test = self.test.as_deref().filter(|_| !self.holds_out_nothing());
        paths.into_iter().chain([test]).flatten().collect()
    }

    /// Relative to evolve.toml. It need not exist yet.
    pub fn feedback(&self) -> Option<&Path> {
        self.feedback.as_deref()
    }

    /// For a file that is not the user's tasks: the usual names, and no column of paths.
    pub(crate) fn without_attachments() -> Self {
        let off = || Some(String::new());
        Self { files: off(), hidden_files: off(), images: off(), ..Self::default() }
    }

    /// The columns that the user named.
    pub(crate) fn named_fields(&self) -> Vec<&str> {
        let Self {
            input, expected, group, files, hidden_files, images, rubric, expectations, ..
        } = self;
        let names = [input, expected, group, files, hidden_files, images, rubric, expectations];
        names.into_iter().filter_map(Option::as_deref).filter(|name| !name.is_empty()).collect()
    }

    fn holds_out_nothing(&self) -> bool {
        self.test.as_ref().is_some_and(|test| test.as_os_str().eq_ignore_ascii_case("none"))
    }

    pub(crate) fn source(&self) -> Result<Source<'_>, Problem> {
        let complaint = match (&self.path, &self.train, &self.validation, &self.test) {
            _ if self.holds_out_nothing() && self.shares.is_some() => {
                return Err(Problem::new(
                    "[tasks] has `shares`, but with `test = \"none\"` nothing is split",
                    format!("remove one of them {IN_SETTINGS}"),
                ));
            }
            (Some(train), None, validation @ None, _) | (None, Some(train), validation, _)
                if self.holds_out_nothing() =>
            {
                return Ok(Source::NoTest { train, validation: validation.as_deref() });
            }
            (Some(path), None, None, None) => {
                let shares = self.shares.unwrap_or(Weights::DEFAULT).fractions()?;
                return Ok(Source::OneFile { path, shares });
            }
            (None, Some(_), Some(_), Some(_)) if self.shares.is_some() => {
                return Err(Problem::new(
                    "[tasks] has `shares`, but its three files are already split",
                    format!("remove `shares` {IN_SETTINGS}"),
                ));
            }
            (None, Some(train), Some(validation), Some(test)) => {
                return Ok(Source::ThreeFiles([train, validation, test]));
            }
            (None, None, None, None) => "names no file",
            (Some(_), ..) => "has both `path` and a file for a split",
            (None, None, ..) => "has no `train` file",
            (None, _, None, _) => "has no `validation` file",
            (None, ..) => "has no `test` file",
        };
        Err(Problem::new(
            format!("[tasks] {complaint}"),
            format!(
                "set either `path`, or all of `train`, `validation` and `test` {IN_SETTINGS}; \
                 `test = \"none\"` holds out nothing"
            ),
        ))
    }
}

impl Weights {
    const DEFAULT: Self = Self { train: 50.0, validation: 20.0, test: 30.0 };

    fn fractions(self) -> Result<[f64; 3], Problem> {
        let weights = [self.train, self.validation, self.test];
        let total: f64 = weights.iter().sum();
        if total.is_finite() && weights.iter().all(|&weight| weight > 0.0) {
            return Ok(weights.map(|weight| weight / total));
        }
        Err(Problem::new(
            "each of the `shares` under [tasks] must be a number above zero",
            "write them like `shares = { train = 50, validation = 20, test = 30 }`",
        ))
    }
}

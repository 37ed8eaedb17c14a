//! `include` and `exclude`: which files of the harness's folder evolve.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::Problem;

/// Patterns as in .gitignore, relative to the harness's folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// With none, every file is included.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

pub struct ScopeMatcher {
    include: Gitignore,
    exclude: Gitignore,
}

impl Scope {
    pub fn matcher(&self) -> Result<ScopeMatcher, Problem> {
        Ok(ScopeMatcher {
            include: compile("include", &self.include)?,
            exclude: compile("exclude", &self.exclude)?,
        })
    }

    /// The rule in words, if there is one.
    pub fn describe(&self) -> Option<String> {
        let clauses = [("match one of", &self.include), ("match none of", &self.exclude)];
        let clauses: Vec<_> = clauses
            .iter()
            .filter(|(_, patterns)| !patterns.is_empty())
            .map(|(verb, patterns)| format!("{verb} `{}`", patterns.join("`, `")))
            .collect();
        (!clauses.is_empty()).then(|| clauses.join(", and "))
    }
}

impl ScopeMatcher {
    /// `file` is relative to the harness's folder.
    pub fn covers(&self, file: impl AsRef<std::path::Path>) -> bool {
        let matches =
            |patterns: &Gitignore| patterns.matched_path_or_any_parents(&file, false).is_ignore();
        (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }
}

fn compile(key: &str, patterns: &[String]) -> Result<Gitignore, Problem> {
    let invalid = |error: ignore::Error| {
        Problem::new(format!("`{key}`: {error}"), "write each pattern as you would in .gitignore")
    };
    let mut builder = GitignoreBuilder::new("");
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        // To git, `./name` matches nothing.
        let anchored = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/'));
        builder.add_line(None, anchored.unwrap_or(pattern)).map_err(invalid)?;
    }
    builder.build().map_err(invalid)
}

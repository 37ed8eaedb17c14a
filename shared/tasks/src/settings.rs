use std::path::{Path, PathBuf};

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskSettings {
    path: Option<PathBuf>,
}

impl TaskSettings {
    pub fn files(&self) -> Vec<&Path> {
        self.path.as_deref().into_iter().collect()
    }
}

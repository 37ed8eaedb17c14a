//! Writes a draft, if it reads back as a project. If it does not, the folder is left as it was.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_files::failed;
use evolve_tasks::Lock;

use super::draft::{Addition, Draft};
use super::folder::Folder;
use crate::project::{CONFIG, Project, Reader};

pub fn keep(folder: &Folder, draft: &Draft, may_replace: bool) -> Result<(), Problem> {
    let mut added = Added::default();
    for (name, addition) in &draft.additions {
        let path = folder.root.join(name);
        added.add(&path, addition).map_err(failed("write", &path))?;
    }
    let config = folder.root.join(CONFIG);
    let mut trial = tempfile::Builder::new()
        .suffix(".toml")
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(&folder.root)
        .map_err(failed("write", &config))?;
    trial.write_all(draft.toml().as_bytes()).map_err(failed("write", &config))?;
    read_back(trial.path()).map_err(|problem| {
        let message = problem.message.replace(&trial.path().display().to_string(), CONFIG);
        let hint =
            format!("{}; `harness-evolve init --help` has a flag for each guess", problem.hint);
        Problem::new(format!("{message}\nso nothing was written"), hint)
    })?;
    let kept = if may_replace { trial.persist(&config) } else { trial.persist_noclobber(&config) };
    kept.map_err(|error| failed("write", &config)(error.error))?;
    added.0.clear();
    Ok(())
}

fn read_back(path: &Path) -> Result<(), Problem> {
    let project = Project::at(path);
    let config = project.config()?;
    let reader = Reader::new(&project, &config, false);
    reader.tasks(&mut config.settings.scorer.clone(), &mut Lock::default())?;
    reader.harness(&config.harness).map(drop)
}

/// New files and folders, which are removed again unless the list is cleared.
#[derive(Default)]
struct Added(Vec<PathBuf>);

impl Added {
    /// Fails if there is anything at `path`.
    fn add(&mut self, path: &Path, addition: &Addition) -> io::Result<()> {
        if let Some(parent) = path.parent().filter(|parent| !parent.exists()) {
            fs::create_dir(parent)?;
            self.0.push(parent.to_owned());
        }
        match addition {
            Addition::Text(text) => fs::File::create_new(path)?.write_all(text.as_bytes())?,
            Addition::LinkTo(target) => symlink(target, path)?,
        }
        self.0.push(path.to_owned());
        Ok(())
    }
}

impl Drop for Added {
    fn drop(&mut self) {
        for path in self.0.iter().rev() {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
}

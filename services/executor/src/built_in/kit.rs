//! All that is started for one rollout: its folder, its scripts and its servers. A harness without
//! code starts none of them.

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::agent_files::{AgentFiles, EXAMPLES};
use evolve_domain::harness::{File, FilePath, Files};
use evolve_domain::permissions::Permissions;
use evolve_domain::trajectory::ChangedFiles;
use evolve_files::Workspace;
use evolve_sandbox::{Secret, redact};
use futures::FutureExt;
use futures::future::{join_all, try_join_all};

use super::mcp::Connection;
use super::scripts::Scripts;
use super::tools::Toolbox;
use crate::Rig;

/// The folder comes last, so that it is dropped after all that works in it.
#[derive(Default)]
pub struct Kit {
    pub tools: Toolbox,
    pub scripts: Option<Scripts>,
    pub servers: Vec<Connection>,
    workspace: Option<Workspace>,
}

pub enum Unready {
    /// The harness is wrong, whatever the task.
    Fault(Problem),
    /// That may be the harness's fault, or an outage.
    ServerDown {
        problem: Problem,
        is_remote: bool,
    },
    Outage(Problem),
}

impl Kit {
    pub async fn start(
        files: &AgentFiles,
        rig: &Rig,
        task_files: &Files,
        permissions: &Permissions,
    ) -> Result<Self, Unready> {
        let mut kit = Self::default();
        if files.runs_code() {
            // All code gets the same grants, so this one answer covers every command.
            let code = rig.setup.agent.confine(vec!["the harness's code".to_owned()]);
            permissions.allow_command(&code).map_err(Unready::Outage)?;
            kit.workspace = Some(workspace(rig, task_files).map_err(Unready::Outage)?);
        }
        // Boxed, or the type of every future that awaits this one is too deep to compile.
        match kit.fill(files, rig, task_files).boxed().await {
            Ok(()) => Ok(kit),
            Err(mut unready) => {
                let (Unready::Fault(problem)
                | Unready::ServerDown { problem, .. }
                | Unready::Outage(problem)) = &mut unready;
                problem.message = redact(&problem.message, &kit.secrets(rig));
                kit.put_away().await;
                Err(unready)
            }
        }
    }

    async fn fill(
        &mut self,
        files: &AgentFiles,
        rig: &Rig,
        task_files: &Files,
    ) -> Result<(), Unready> {
        if !files.scripts.is_empty() {
            self.scripts = Some(Scripts::load(&files.scripts, rig, self.folder()).await?);
        }
        let open = |server| Connection::open(server, &rig.setup.agent, self.folder());
        self.servers = try_join_all(files.servers.iter().map(open)).await?;
        let written = self.scripts.as_ref().map_or(&[][..], Scripts::tools);
        self.tools = Toolbox::gather(files, &rig.setup.model, task_files, written, &self.servers)
            .map_err(Unready::Fault)?;
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        self.workspace.as_ref().expect("a harness with code has a folder").path()
    }

    /// The values that its code can see, and no record may hold.
    pub fn secrets(&self, rig: &Rig) -> Vec<Secret> {
        let granted = rig.setup.agent.env.iter().filter(|_| self.workspace.is_some());
        granted.filter_map(|variable| Secret::from_environment(variable)).collect()
    }

    /// Ends every process, and says how they left the folder.
    pub async fn put_away(self) -> ChangedFiles {
        if let Some(scripts) = self.scripts {
            scripts.stop().await;
        }
        join_all(self.servers.into_iter().map(Connection::close)).await;
        let changes =
            |workspace: Workspace| tokio::task::block_in_place(move || workspace.changes());
        self.workspace.map(changes).unwrap_or_default()
    }
}

/// The example memory is left empty there: it may hold this very task, with its answer.
fn workspace(rig: &Rig, task_files: &Files) -> Result<Workspace, Problem> {
    let mut files = Files::new();
    if rig.harness.files().contains_key(EXAMPLES) {
        let in_place =
            rig.setup.agent.harness_path.iter().map(|folder| format!("{folder}/{EXAMPLES}"));
        let paths = in_place.chain([EXAMPLES.to_owned()]).flat_map(FilePath::try_from);
        files.extend(paths.map(|path| (path, File::from_text(""))));
    }
    files.extend(task_files.clone());
    rig.workspace(&files)
}

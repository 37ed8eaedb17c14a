//! The built-in agent: a loop of model calls and tools, which the harness's files set up, hook into
//! or replace. Start at `turns`.

mod answer;
mod clock;
mod fold;
mod kit;
mod log;
mod mcp;
pub mod memory;
mod opening;
mod scripts;
mod session;
mod shifts;
mod tools;
mod trace;
mod turns;

use evolve_domain::Problem;
use evolve_domain::agent_files::{AgentFiles, SERVERS, is_read};
use evolve_domain::harness::{FilePath, Files, Harness};
use evolve_domain::message::{Errand, Interruption};
use evolve_domain::permissions::Permissions;
use evolve_domain::trajectory::{Ending, Trajectory};
use evolve_model::{Meter, Models};
use evolve_sandbox::Outage;
use futures::FutureExt;

use self::kit::{Kit, Unready};
use self::memory::Memory;
use self::session::Session;
pub use self::shifts::as_written;
use crate::guest::persist;
use crate::{Rig, command};

pub struct BuiltInAgent {
    files: AgentFiles,
    memory: Memory,
}

/// Why a rollout stops short. No script can catch it.
enum Halt {
    /// The agent's own doing, which is scored.
    Ended(Ending, String),
    Void(Interruption),
}

impl From<Problem> for Halt {
    fn from(outage: Problem) -> Self {
        Self::Void(outage.into())
    }
}

impl BuiltInAgent {
    pub fn load(harness: &Harness) -> Result<Self, Problem> {
        let mut files = AgentFiles::read(harness)?;
        let memory = Memory::new(std::mem::take(&mut files.examples));
        Ok(Self { files, memory })
    }

    /// Starts its tools and loads its code, as a rollout would.
    pub async fn find_fault(
        &self,
        rig: &Rig,
        edited: &[FilePath],
        permissions: &Permissions,
    ) -> Result<Option<Problem>, Interruption> {
        if self.files.runs_code() {
            let code = rig.setup.agent.confine(vec!["the harness's code".to_owned()]);
            let may_run = permissions.allow_command(&code);
            if let Err(fault) = may_run.and_then(|()| evolve_sandbox::check_confinement(&code, &[]))
            {
                return Ok(Some(fault.at("its scripts, servers and shell cannot run here")));
            }
        }
        match Kit::start(&self.files, rig, &Files::new(), permissions).await {
            Ok(kit) => {
                kit.put_away().await;
                Ok(None)
            }
            Err(Unready::Fault(fault)) => Ok(Some(fault)),
            Err(Unready::ServerDown { problem, is_remote })
                if could_break_server(edited, is_remote) =>
            {
                Ok(Some(problem))
            }
            Err(Unready::ServerDown { problem, .. } | Unready::Outage(problem)) => {
                Err(problem.into())
            }
        }
    }

    pub async fn run(
        &self,
        rig: &Rig,
        errand: &Errand,
        models: &Models,
        meter: &dyn Meter,
    ) -> Result<Trajectory, Interruption> {
        let model = models.connect(&rig.setup.account, &rig.setup.model).await?;
        let start = || async {
            match Kit::start(&self.files, rig, &errand.input.files, models.permissions()).await {
                Ok(kit) => Ok(Ok(Ok(kit))),
                Err(Unready::Fault(fault)) => Ok(Ok(Err(fault))),
                // It started for `find_fault`, so the harness is not to blame.
                Err(Unready::ServerDown { problem, .. }) => Ok(Err(Outage::Temporary(problem))),
                Err(Unready::Outage(problem)) => Err(problem.into()),
            }
        };
        match persist(start).await?.map_err(Outage::into_problem)? {
            Ok(kit) => {
                let opening = opening::steps(self, rig, errand);
                Session::new(&self.files, rig, errand, model, meter, kit).run(opening).boxed().await
            }
            Err(fault) if errand.is_patched => {
                let steps = command::asked(&errand.input.messages).collect();
                Ok(Trajectory::new(steps, String::new(), Ending::Crashed, Some(fault.message)))
            }
            Err(fault) => Err(fault.into()),
        }
    }
}

/// If not, a server that is down is an outage, and no mark against the patch.
fn could_break_server(edited: &[FilePath], is_remote: bool) -> bool {
    // A file that the agent itself has no use for may be a local server's code.
    edited.iter().map(FilePath::as_str).any(|path| path == SERVERS || !(is_remote || is_read(path)))
}

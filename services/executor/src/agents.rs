//! The built-in agent and command agents behind one interface, with no bus and no run.

use std::sync::Arc;

use evolve_domain::Problem;
use evolve_domain::harness::{FilePath, Files, Harness};
use evolve_domain::id::HarnessId;
use evolve_domain::message::{Errand, Interruption};
use evolve_domain::settings::Setup;
use evolve_domain::task::{Message, Speaker};
use evolve_domain::trajectory::{Actor, Step, Trajectory};
use evolve_files::{Layout, Workspace};
use evolve_gateway::Gateway;
use evolve_model::{Meter, Models};
use quick_cache::sync::Cache;
use tokio::sync::OnceCell;

use crate::built_in::BuiltInAgent;
use crate::routing::Routing;
use crate::{command, secrets, syntax};

/// A harness, with all that it runs on.
pub struct Rig {
    pub setup: Setup,
    pub harness: Arc<Harness>,
    pub support: Option<Arc<Harness>>,
}

impl Rig {
    fn with(&self, harness: &Arc<Harness>) -> Self {
        Self {
            setup: self.setup.clone(),
            harness: Arc::clone(harness),
            support: self.support.clone(),
        }
    }

    pub(crate) fn workspace(&self, task_files: &Files) -> Result<Workspace, Problem> {
        let layout = Layout::new(&self.setup.agent, self.support.as_deref(), &self.harness);
        tokio::task::block_in_place(|| layout.with(task_files).create())
    }
}

pub struct Agents {
    pub(crate) models: Arc<Models>,
    built_in: Cache<HarnessId, Arc<BuiltInAgent>>,
    routings: Cache<HarnessId, Option<Arc<Routing>>>,
    gateway: OnceCell<Gateway>,
}

impl Agents {
    pub fn new(models: Arc<Models>) -> Self {
        Self {
            models,
            built_in: Cache::new(32),
            routings: Cache::new(32),
            gateway: OnceCell::new(),
        }
    }

    pub async fn run(
        &self,
        rig: &Rig,
        errand: &Errand,
        meter: Arc<dyn Meter>,
    ) -> Result<Trajectory, Interruption> {
        match rig.setup.agent.command() {
            Some(program) => {
                let trajectory = command::run(self, rig, &program, errand, meter).await?;
                Ok(secrets::without(&secrets::granted(&program.env), trajectory))
            }
            None => self.run_built_in(rig, errand, &*meter).await,
        }
    }

    async fn run_built_in(
        &self,
        rig: &Rig,
        errand: &Errand,
        meter: &dyn Meter,
    ) -> Result<Trajectory, Interruption> {
        let Some(routing) = self.routing(rig).await? else {
            return self.built_in(rig).await?.run(rig, errand, &self.models, meter).await;
        };
        let chosen = routing.choose(errand);
        let rig = &rig.with(&routing.siblings[chosen]);
        let mut trajectory =
            self.built_in(rig).await?.run(rig, errand, &self.models, meter).await?;
        let note = Message::new(Speaker::Tool, format!("Routed to sibling {}", chosen + 1));
        trajectory.open_with(Step::instant(Actor::Harness, note, 0));
        Ok(trajectory)
    }

    /// Finds what can be found wrong with the user's own harness and set-up without spending anything.
    pub async fn probe(&self, rig: &Rig) -> Result<(), Interruption> {
        let permissions = self.models.permissions();
        if let Some(runner) = &rig.setup.runner {
            let command = runner.command();
            let found =
                permissions.allow_command(&command).and_then(|()| evolve_sandbox::find(&command));
            found.map_err(|problem| problem.at("[runner]"))?;
        } else if let Some(program) = rig.setup.agent.command() {
            let found = permissions.allow_command(&program).and_then(|()| command::find(&program));
            found.map_err(|problem| problem.at("[agent]"))?;
        }
        self.models.connect(&rig.setup.account, &rig.setup.model).await?.probe().await?;
        self.find_fault(rig, &[]).await?.map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// Why the harness cannot work on any task, if that can be seen without a model. The problem
    /// names the file, and the line where there is one.
    pub async fn find_fault(
        &self,
        rig: &Rig,
        edited: &[FilePath],
    ) -> Result<Option<Problem>, Interruption> {
        if let Some(fault) = syntax::find_fault(rig, edited, self.models.permissions()).await? {
            return Ok(Some(fault));
        }
        if rig.setup.runner.is_some() || rig.setup.agent.command.is_some() {
            return Ok(None);
        }
        let siblings = match self.routing(rig).await {
            Ok(Some(routing)) => routing.siblings.clone(),
            Ok(None) => vec![Arc::clone(&rig.harness)],
            Err(fault) => return Ok(Some(fault)),
        };
        for (sibling, number) in siblings.iter().zip(1..) {
            let rig = &rig.with(sibling);
            let fault = match self.built_in(rig).await {
                Ok(agent) => agent.find_fault(rig, edited, self.models.permissions()).await?,
                Err(fault) => Some(fault),
            };
            if let Some(fault) = fault {
                return Ok(Some(if number > 1 {
                    fault.at(format!("sibling {number}"))
                } else {
                    fault
                }));
            }
        }
        Ok(None)
    }

    async fn routing(&self, rig: &Rig) -> Result<Option<Arc<Routing>>, Problem> {
        let load = async { Ok(Routing::load(&rig.harness)?.map(Arc::new)) };
        self.routings.get_or_insert_async(&rig.harness.id(), load).await
    }

    async fn built_in(&self, rig: &Rig) -> Result<Arc<BuiltInAgent>, Problem> {
        let load = async { BuiltInAgent::load(&rig.harness).map(Arc::new) };
        self.built_in.get_or_insert_async(&rig.harness.id(), load).await
    }

    pub(crate) async fn gateway(&self) -> Result<&Gateway, Problem> {
        self.gateway.get_or_try_init(Gateway::start).await.map_err(|error| {
            Problem::new(
                format!("the gateway cannot listen: {error}"),
                "check that the executor may use loopback",
            )
        })
    }
}

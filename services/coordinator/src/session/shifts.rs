//! Which shifts of protocol can change a rollout, and may fairly be asked of it.

use evolve_domain::agent_files::EXAMPLES;
use evolve_domain::harness::is_script;
use evolve_domain::id::{HarnessId, TaskId};
use evolve_domain::message::Interruption;
use evolve_domain::protocol::{Relocation, Shift};
use evolve_domain::router::{self, ROUTES};
use evolve_domain::settings::AGENT;

use super::Session;

impl Session {
    /// For each task, those that apply to `harness` on it.
    pub async fn shifts(
        &self,
        harness: HarnessId,
        tasks: &[TaskId],
    ) -> Result<Vec<Vec<Shift>>, Interruption> {
        // A runner sets up each task by itself.
        if self.settings.runner.is_some() {
            return Ok(vec![Vec::new(); tasks.len()]);
        }
        let harness = self.store.harness(harness).await?;
        let agent = self.settings.agent_files(&harness)?;
        let can_call_tools = self.settings.models[AGENT].can_call_tools();

        // A name that the user's own agent gives is a promise of the user's, and no shortcut.
        let original = self.store.harness(self.original()).await?;
        let support = match self.settings.agent.support {
            Some(id) => self.store.harness(id).await?,
            None => Default::default(),
        };
        let quotes_tasks = |path: &str| {
            [EXAMPLES, ROUTES].contains(&path) || router::is_part(path) && path.ends_with(EXAMPLES)
        };
        let own = original.files().iter().filter(|(path, _)| !quotes_tasks(path.as_str()));
        let code = support.files().iter().filter(|(path, _)| is_script(path.as_str()));
        let promises: Vec<_> = own.chain(code).filter_map(|(_, file)| file.text()).collect();

        let of_task = |id: &TaskId| {
            let input = &self.tasks[id].input;
            let applies = |&shift: &Shift| match Relocation::of(shift, input) {
                Some(relocation) => !promises.iter().any(|text| relocation.is_named_in(text)),
                None => {
                    agent.as_ref().is_some_and(|it| shift.changes_prompt(it, input, can_call_tools))
                }
            };
            Shift::ALL.into_iter().filter(applies).collect()
        };
        Ok(tasks.iter().map(of_task).collect())
    }
}

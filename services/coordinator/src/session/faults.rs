//! Harnesses and agents that cannot work at all.

use evolve_domain::Problem;
use evolve_domain::id::{HarnessId, RolloutKey};
use evolve_domain::message::{self, ExecutorWork, Interruption, Load, Role};
use evolve_domain::parts::changed_files;
use evolve_domain::rollout::Outcome;
use evolve_domain::settings::AGENT;
use evolve_domain::text::shorten;

use super::Session;

impl Session {
    /// Has an executor parse and load a candidate, which costs nothing.
    pub async fn find_fault(
        &self,
        parent: HarnessId,
        harness: HarnessId,
    ) -> Result<Option<Problem>, Interruption> {
        self.find_fault_on(AGENT, parent, harness).await
    }

    /// The same, on the model that has this name under `[models]`.
    pub async fn find_fault_on(
        &self,
        model: &str,
        parent: HarnessId,
        harness: HarnessId,
    ) -> Result<Option<Problem>, Interruption> {
        let (before, after) =
            (self.store.harness(parent).await?, self.store.harness(harness).await?);
        let edited = changed_files(&before, &after);
        let load = Load { setup: self.settings.setup_on(model), harness, edited };
        self.job(
            Role::Executor,
            message::encode(&ExecutorWork::Load(Box::new(load))),
            Some(harness),
        )
        .await
    }

    /// A rollout, worded for the user.
    pub async fn example(&self, key: RolloutKey) -> Result<String, Interruption> {
        let stored = self.store.trajectory(key).await?;
        let task = &self.tasks[&stored.rollout.task];
        let expected =
            task.answer().map(|answer| format!("\n[expected]\n{}", shorten(&answer, 200)));
        let transcript = stored.trajectory.without_instructions().transcript(3_200, None);
        Ok(format!("{}:\n{transcript}{}", task.place, expected.unwrap_or_default()))
    }

    /// An agent that never answers has most likely lost a package or a server. Its rollouts are
    /// void, so that mending that is enough. Returns the cause to pause with.
    pub async fn void_mute(&self, outcomes: &[Outcome]) -> Result<Problem, Interruption> {
        let keys: Vec<_> = outcomes.iter().map(|outcome| outcome.rollout).collect();
        let example = self.example(keys[0]).await?;
        self.store.forget_rollouts(self.run(), &keys).await?;
        let what = format!(
            "none of the first {} rollouts gave an answer; one of them is {example}",
            keys.len()
        );
        Ok(Problem::new(what, "mend the agent or its model, then start a new run"))
    }
}

//! The stages that tell a proposer how to go about a patch.

use evolve_domain::message::{Propose, Rethink, Speak, Voice};
use evolve_domain::method::Stage;
use evolve_domain::run::Stop;
use evolve_domain::steer::{Remit, Steer};

use super::Run;

const CODE_PATCHES: usize = 5;
/// The strategy is rewritten once so many more patches have been decided.
const PATCHES_A_STRATEGY: usize = 2;
/// The engineer has nothing to add to the second pass.
const SPEAKERS: [Voice; 6] = {
    use Voice::*;
    [Analyst, Critic, Engineer, Analyst, Critic, Moderator]
};

#[derive(Default)]
pub(super) struct Strategy {
    text: Option<String>,
    patches_seen: usize,
}

impl Run {
    pub(super) fn remit(&self) -> Option<Remit> {
        let is_early = self.notes().findings.attempts.len() < CODE_PATCHES;
        self.settings().all_stages().into_iter().find_map(|stage| match stage {
            Stage::CodeFirst if is_early => Some(Remit::CodeIfPossible),
            Stage::CodeFirst => Some(Remit::WordsIfPossible),
            Stage::CodeGrowth => Some(Remit::Code),
            Stage::Skills => Some(Remit::Skills),
            _ => None,
        })
    }

    /// Adds to the job's steer.
    pub(super) async fn steer(&self, mut job: Propose) -> Result<Steer, Stop> {
        let uses = |stage| self.settings().uses(stage);
        if uses(Stage::Strategy) {
            job.steer.strategy = self.strategy(&job).await?;
        }
        if uses(Stage::Debate) {
            job.steer.specification = self.debate(&job).await?;
        }
        job.steer.lessons = self.notes().lessons.iter().map(|it| it.attempt.clone()).collect();
        Ok(job.steer)
    }

    async fn strategy(&self, job: &Propose) -> Result<Option<String>, Stop> {
        let mut job = job.clone();
        {
            let strategy = &mut self.notes().strategy;
            if job.history.len() < strategy.patches_seen + PATCHES_A_STRATEGY {
                return Ok(strategy.text.clone());
            }
            strategy.patches_seen = job.history.len();
            job.steer.strategy.clone_from(&strategy.text);
        }
        self.require(0, 1).await?;
        self.begin("rethinking");
        if let Some(text) = self.ask(Rethink(job)).await? {
            self.log(format!("The proposer's strategy is now: {text}"));
            self.notes().strategy.text = Some(text);
        }
        Ok(self.notes().strategy.text.clone())
    }

    /// Each turn is a job, so that a crash loses one at most.
    async fn debate(&self, job: &Propose) -> Result<Option<String>, Stop> {
        self.require(0, 1).await?;
        self.begin("debating");
        // Edits for one cause then ask for the same jobs, and so share one debate.
        let job = Propose { steer: Steer { way: None, ..job.steer.clone() }, ..job.clone() };
        let mut said = Vec::new();
        for voice in SPEAKERS {
            let turn = self.ask(Speak { on: job.clone(), voice, said: said.clone() }).await?;
            said.extend(turn.map(|text| (voice, text)));
        }
        Ok(said.pop().filter(|(voice, _)| *voice == Voice::Moderator).map(|(_, text)| text))
    }
}

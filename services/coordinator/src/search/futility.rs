//! The stops that hold for every policy, because to go on would only waste money.

use evolve_domain::candidate::Gate;
use evolve_domain::id::RolloutKey;
use evolve_domain::rollout::Outcome;
use evolve_domain::run::Stop;

use super::Run;
use super::effect::Effect;

/// Fewer rollouts than this may all go wrong by chance.
const TELLING_BATCH: usize = 3;
/// After so many patches with no score above zero, the tasks or the scorer are the likelier fault.
const HOPELESS_PATCHES: usize = 6;
const MOST_UNUSABLE_IN_A_ROW: u32 = 4;
const MOST_REPEATS_IN_A_ROW: u32 = 10;

#[derive(Default)]
pub(super) struct Signs {
    any_answer: bool,
    any_score: bool,
    /// Of a train task, since the log may show it.
    pub latest: Option<RolloutKey>,
    unusable_in_a_row: u32,
    repeats_in_a_row: u32,
}

/// An agent that is scored on its files or its actions need say nothing.
pub fn is_mute(outcome: &Outcome) -> bool {
    !outcome.ending.gave_an_answer() && !outcome.has_acted && outcome.score.get() == 0.0
}

/// Whether so many gave no answer that the fault must lie outside the tasks.
pub fn are_mute(outcomes: &[Outcome]) -> bool {
    outcomes.len() >= TELLING_BATCH && outcomes.iter().all(is_mute)
}

impl Run {
    /// Pauses the run if the agent has never given an answer, right or wrong.
    pub(super) async fn watch_outcomes(&self, outcomes: &[Outcome]) -> Result<(), Stop> {
        let has_answered = {
            let signs = &mut self.notes().signs;
            signs.any_answer |= !outcomes.iter().all(is_mute);
            signs.any_score |= outcomes.iter().any(|outcome| outcome.score.get() > 0.0);
            signs.any_answer
        };
        if has_answered || outcomes.len() < TELLING_BATCH {
            return Ok(());
        }
        self.port.perform(Effect::VoidMute(outcomes.to_vec())).await
    }

    /// Stops the search if many patches have been run and nothing has ever scored.
    pub(super) async fn watch_patches(&self) -> Result<(), Stop> {
        let hopeless = {
            let notes = self.notes();
            let run = notes
                .findings
                .attempts
                .iter()
                .filter(|attempt| attempt.decision.gate != Gate::Quality);
            notes.signs.latest.filter(|_| !notes.signs.any_score && run.count() >= HOPELESS_PATCHES)
        };
        let Some(rollout) = hopeless else { return Ok(()) };
        let example = self.example(rollout).await?;
        self.log(format!("No rollout has scored above zero, so check the scorer and the answers. One is {example}"));
        self.nominate(self.original());
        Err(Stop::NothingPasses)
    }

    /// A train rollout, worded for a reader.
    pub async fn example(&self, rollout: RolloutKey) -> Result<String, Stop> {
        self.port.perform(Effect::Example(rollout)).await
    }

    /// Stops the search if the proposer does nothing but repeat itself.
    pub(super) fn watch_repeats(&self, is_repeated: bool) -> Result<(), Stop> {
        let in_a_row = &mut self.notes().signs.repeats_in_a_row;
        *in_a_row = if is_repeated { *in_a_row + 1 } else { 0 };
        if *in_a_row < MOST_REPEATS_IN_A_ROW { Ok(()) } else { Err(Stop::NoUsablePatch) }
    }

    /// Stops the search if the proposer keeps giving nothing that can be tried.
    pub(super) fn watch_proposal(&self, is_usable: bool) -> Result<(), Stop> {
        let in_a_row = &mut self.notes().signs.unusable_in_a_row;
        *in_a_row = if is_usable { 0 } else { *in_a_row + 1 };
        if *in_a_row < MOST_UNUSABLE_IN_A_ROW { Ok(()) } else { Err(Stop::NoUsablePatch) }
    }
}

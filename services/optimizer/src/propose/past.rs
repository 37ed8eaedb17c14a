//! Earlier attempts, of this run and of others, as a proposer reads them.

use evolve_domain::candidate::{Attempt, Gate};
use evolve_domain::message::{Interruption, Propose};
use evolve_domain::text::{fenced, shorten};
use evolve_domain::{merge, patch};

use super::brief::Brief;
use crate::Context;

/// How many of the latest attempts a proposer can read.
const REMEMBERED_ATTEMPTS: usize = 30;

/// An earlier attempt with the diff of each file.
pub struct Past<'a> {
    attempt: &'a Attempt,
    diffs: Vec<String>,
}

impl<'a> Brief<'a> {
    /// The latest attempts, the oldest first, and then the one to revise.
    pub async fn history(
        &self,
        context: &Context<'_>,
    ) -> Result<(Vec<Past<'a>>, Option<Past<'a>>), Interruption> {
        let Propose { history, revise, .. } = self.job;
        let mut past = Vec::new();
        for attempt in
            history[history.len().saturating_sub(REMEMBERED_ATTEMPTS)..].iter().chain(revise)
        {
            past.push(Past::load(attempt, context).await?);
        }
        let revise = revise.as_ref().and_then(|_| past.pop());
        Ok((past, revise))
    }

    /// The lessons that still hold: the parent neither has the patch, nor has lost what it edited.
    pub async fn lessons(&self, context: &Context<'_>) -> Result<Vec<Past<'a>>, Interruption> {
        let mut lessons = Vec::new();
        for lesson in &self.job.steer.lessons {
            let before = context.store.harness(lesson.candidate.parents[0]).await?;
            let after = context.store.harness(lesson.candidate.harness).await?;
            if merge::lacks(&self.parent, &before, &after) {
                lessons.push(Past::load(lesson, context).await?);
            }
        }
        Ok(lessons)
    }
}

impl<'a> Past<'a> {
    async fn load(attempt: &'a Attempt, context: &Context<'_>) -> Result<Self, Interruption> {
        let before = context.store.harness(attempt.candidate.parents[0]).await?;
        let after = context.store.harness(attempt.candidate.harness).await?;
        let diff = |change: &patch::Change| match context.settings.is_memory(change.path) {
            true => format!(
                "(It added {} train tasks to the example memory.)\n",
                change.added_text().lines().count()
            ),
            false => change.diff(),
        };
        Ok(Self { attempt, diffs: patch::changes(&before, &after).iter().map(diff).collect() })
    }

    pub fn describe(&self, room: usize) -> String {
        let Attempt { candidate, decision } = self.attempt;
        let fate = match (decision.accepted, decision.gate) {
            (true, _) => "Accepted",
            (false, Gate::Quality) => "Rejected, unrun",
            (false, Gate::Performance) => "Run and rejected",
            (false, Gate::Review) => "Passed the gates, and not kept",
        };
        let record = format!(
            "Summary: {}\n{fate}: {}\n\n{}",
            candidate.summary,
            decision.reason,
            self.diffs
                .iter()
                .map(|diff| shorten(diff, room / self.diffs.len()))
                .collect::<String>()
        );
        fenced(&record)
    }
}

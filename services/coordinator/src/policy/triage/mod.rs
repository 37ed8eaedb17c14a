//! The default policy. It treats the search as debugging: work on the failures that cost most, and
//! spend a rollout only where it can change a decision.

mod attempt;
mod board;
mod ledger;
mod looks;
mod survey;

use evolve_domain::run::Stop;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use self::board::Board;
use self::ledger::Cause;
use crate::search::Run;

/// About what an attempt takes, beside its proposal.
const ROLLOUTS_AN_ATTEMPT: usize = 20;
/// What a proposal is taken to be worth where it or a rollout has no price.
const UNPRICED_PROPOSAL: f64 = 20.0;
/// Even a proposer that is right one time in eight seldom misses so often.
const MOST_FAILURES_IN_A_ROW: u32 = 30;
const ROLLOUTS_A_SHORT_TRIAL: usize = 12;
/// The first survey runs this many times the root of the rollouts left.
const SURVEY_SCALE: f64 = 2.0;
const LEAST_SHARE_OF_BEST_PROSPECT: f64 = 0.25;
/// Attempts that run side by side learn nothing from each other, so a search has several rounds.
const FEWEST_ROUNDS: f64 = 3.0;
const LEAST_WIDTH: usize = 2;
const SLOTS_AN_ATTEMPT: usize = 3;

pub async fn search(run: &Run) -> Result<Stop, Stop> {
    let board = &Board::new(run);
    let (mut attempts, mut begun, mut stop) = (FuturesUnordered::new(), 0, None);
    loop {
        while stop.is_none() {
            match next_cause(run, board, attempts.len()).await {
                Ok(Some(cause)) => {
                    begun += 1;
                    let run = run.at(&format!("attempt {begun}"));
                    attempts.push(
                        async move { (cause, attempt::attempt(&run, board, cause).await) }.boxed(),
                    );
                }
                Ok(None) => break,
                // What is under way may cost less than was kept for it.
                Err(Stop::Budget) if !attempts.is_empty() => break,
                Err(why) => stop = Some(why),
            }
        }
        let Some((cause, ended)) = attempts.next().await else { break };
        board.state().in_hand.remove(&cause);
        stop = stop.or(ended.err());
    }
    // With no test to come, this is the only figure that the user gets.
    if run.validation_split() == "train" && run.best() != run.original() {
        run.validate(&[run.original(), run.best()]).await.ok();
    }
    Ok(stop.expect("only a stop leaves nothing under way"))
}

/// The cause to work on next, or `None` until one of the attempts under way has ended.
async fn next_cause(run: &Run, board: &Board, under_way: usize) -> Result<Option<Cause>, Stop> {
    let means = run.means().await?;
    let left = means.rollouts.map_or(usize::MAX, |left| left as usize);
    let proposal = means.rollouts_a_proposal.unwrap_or(UNPRICED_PROPOSAL);
    board.state().proposal_cost = proposal;
    if under_way >= width(run, left as f64 / (proposal + ROLLOUTS_AN_ATTEMPT as f64)) {
        return Ok(None);
    }
    if board.state().failures_in_a_row >= MOST_FAILURES_IN_A_ROW {
        return Err(Stop::NoProgress);
    }
    let kept =
        (under_way * ROLLOUTS_AN_ATTEMPT + ROLLOUTS_A_SHORT_TRIAL).min(2 * board.tasks.len());
    run.require(kept, 1).await?;

    // A first look, and another after a patch that changed much.
    let enough = ((left as f64).sqrt() * SURVEY_SCALE).min(120.0).min(left as f64 / 3.0) as usize;
    let known = board.state().ledger.known().count();
    if under_way == 0 && known < enough.min(board.tasks.len()) * 2 / 3 {
        let unknown = board.state().ledger.stalest(enough - known, false);
        board.look_at(&run.at("survey"), &unknown).await?;
    }
    loop {
        let prospects = board.state().prospects();
        if let Some(&(_, most)) = prospects.first() {
            let mut state = board.state();
            // A poor prospect is not worth its cost just because slots are free.
            let free = prospects.iter().find(|(cause, gain)| {
                !state.in_hand.contains(cause) && *gain >= LEAST_SHARE_OF_BEST_PROSPECT * most
            });
            state.in_hand.extend(free.map(|(cause, _)| *cause));
            return Ok(free.map(|(cause, _)| *cause));
        }
        if under_way > 0 {
            return Ok(None);
        }
        let unknown = board.state().ledger.stalest(enough.max(1), false);
        if unknown.is_empty() {
            return Err(Stop::Perfect);
        }
        board.look_at(&run.at("survey"), &unknown).await?;
    }
}

/// How many attempts go at once: enough to fill the agent's slots, and few beside those to come.
fn width(run: &Run, attempts_left: f64) -> usize {
    if run.has_few_remedies() {
        return 1;
    }
    ((attempts_left / FEWEST_ROUNDS) as usize)
        .clamp(LEAST_WIDTH, 64)
        .min(run.agent_slots().div_ceil(SLOTS_AN_ATTEMPT))
}

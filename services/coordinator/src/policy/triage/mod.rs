//! The default policy. It treats the search as debugging: work on the failures that cost most, and
//! spend a rollout only where it can change a decision.

mod attempt;
mod audit;
mod blame;
mod board;
mod causes;
mod ledger;
mod schedule;
mod survey;
mod tryout;
mod undo;

use evolve_domain::run::Stop;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use self::audit::Phase;
use self::board::Board;
use self::schedule::{Job, Schedule};
use crate::search::Run;

/// A look around runs this many times the root of the rollouts left.
const SURVEY_SCALE: f64 = 4.7;
const LARGEST_SURVEY: f64 = 200.0;
const LARGEST_SHARE_OF_A_SURVEY: f64 = 0.25;

pub async fn search(run: &Run) -> Result<Stop, Stop> {
    let (board, mut schedule) = (&Board::new(run), Schedule::default());
    let (mut jobs, mut first_score) = (FuturesUnordered::new(), None);
    loop {
        schedule.read_budget(run, board).await?;
        if jobs.is_empty() && schedule.stop.is_none() {
            schedule.stop = look_around(run, board, false).await.err();
        }
        let score = board.state().survey().score;
        run.show_score(score);
        run.expect_gain(score - *first_score.get_or_insert(score));

        for (number, job) in schedule.next_jobs(run, board).await {
            jobs.push(perform(run, board, job).map(move |ended| (number, ended)).boxed());
        }
        match jobs.next().await {
            Some((number, ended)) => {
                let was_an_attempt =
                    matches!(schedule.in_hand.remove(&number), Some(Job::Attempt(_)));
                schedule.is_spent |= ended.is_err() && !was_an_attempt;
                schedule.stop = schedule.stop.or(ended.err());
            }
            None if schedule.stop.is_some() => break,
            None => schedule.stop = look_around(run, board, true).await.err(),
        }
    }
    // A patch that is in doubt at the end stays only if it is likelier to help than to harm.
    let patches = board.state().ledger().patches.len();
    for _ in 0..patches {
        let next = audit::next_switch(&mut board.state(), Phase::Closed, |_| true);
        let Some(patch) = next else { break };
        perform(run, board, Job::Switch(patch)).await?;
    }
    // With no test to come, this is the only figure that the user gets.
    if run.validation_split() == "train" && run.best() != run.original() {
        run.validate(&[run.original(), run.best()]).await.ok();
    }
    Ok(schedule.stop.expect("only a stop ends the loop"))
}

async fn perform(run: &Run, board: &Board, job: Job) -> Result<(), Stop> {
    match job {
        Job::Attempt(cause) => attempt::attempt(run, board, cause).await,
        Job::Probe(probe) => undo::probe(&run.at("audit"), board, &probe).await,
        Job::Switch(patch) => undo::switch(&run.at("audit"), board, patch).await,
    }
}

/// Runs tasks that are due: at the start, after a patch that changed much, and if `is_at_a_loss`.
async fn look_around(run: &Run, board: &Board, is_at_a_loss: bool) -> Result<(), Stop> {
    let due = {
        let state = board.state();
        let most = LARGEST_SURVEY.min(LARGEST_SHARE_OF_A_SURVEY * state.left).max(1.0);
        let enough =
            ((SURVEY_SCALE * state.left.sqrt()).clamp(1.0, most) as usize).min(board.tasks.len());
        let (ledger, known) = (state.ledger(), state.ledger().known().count());
        match ledger
            .stalest(if is_at_a_loss { enough } else { enough.saturating_sub(known) }, false)
        {
            due if is_at_a_loss && due.is_empty() => {
                return Err(if ledger.has_failures() { Stop::NoProgress } else { Stop::Perfect });
            }
            due if is_at_a_loss || 3 * known < 2 * enough => due,
            _ => return Ok(()),
        }
    };
    board.look_at(&run.at("survey"), run.best(), &due, "running").await
}

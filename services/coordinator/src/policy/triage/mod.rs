//! The default policy. It treats the search as debugging: work on the failures that cost most, and
//! spend a rollout only where it can change a decision.

mod attempt;
mod audit;
mod blame;
mod board;
mod causes;
mod ledger;
mod sample;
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

pub async fn search(run: &Run) -> Result<Stop, Stop> {
    let (board, mut schedule) = (&Board::new(run), Schedule::default());
    let (mut jobs, mut first_score) = (FuturesUnordered::new(), None);
    loop {
        schedule.read_budget(run, board).await?;
        let unknown = sample::wanting(&board.state());
        if !unknown.is_empty() && schedule.stop.is_none() {
            schedule.stop = look_at(run, board, &unknown).await.err();
            continue;
        }
        let score = board.state().survey().score;
        run.show_score(score);
        run.expect_gain(score - *first_score.get_or_insert(score));

        for (number, job) in schedule.next_jobs(run, board).await {
            jobs.push(perform(run, board, job).map(move |ended| (number, ended)).boxed());
        }
        match jobs.next().await {
            Some((number, ended)) => schedule.end(number, ended),
            None if schedule.stop.is_some() => break,
            None => {
                let further = sample::further(&board.state());
                schedule.stop = match further {
                    Ok(tasks) => look_at(run, board, &tasks).await.err(),
                    Err(stop) => Some(stop),
                };
            }
        }
    }
    close(run, board).await;
    Ok(schedule.stop.expect("only a stop ends the loop"))
}

async fn perform(run: &Run, board: &Board, job: Job) -> Result<(), Stop> {
    match job {
        Job::Attempt(cause) => attempt::attempt(run, board, cause).await,
        Job::Probe(probe) => undo::probe(&run.at("audit"), board, &probe).await,
        Job::Switch(patch) => undo::switch(&run.at("audit"), board, patch).await,
    }
}

async fn look_at(run: &Run, board: &Board, tasks: &[usize]) -> Result<(), Stop> {
    board.look_at(&run.at("survey"), run.best(), tasks, "running").await
}

/// A patch that is still in doubt stays only if it is likelier to help than to harm.
async fn close(run: &Run, board: &Board) {
    let patches = board.state().ledger().patches.len();
    for _ in 0..patches {
        let next = audit::next_switch(&mut board.state(), Phase::Closed, |_| true);
        let Some(patch) = next else { break };
        if perform(run, board, Job::Switch(patch)).await.is_err() {
            board.state().ledger_mut().patches[patch].is_stuck = true;
        }
    }
    let unsolved = board.state().unsolved();
    run.leave_unsolved(unsolved).await.ok();
    // With no test to come, this is the only figure that the user gets.
    if run.is_unproven() && run.best() != run.original() {
        let scores = run.validate(&[run.original(), run.best()]).await;
        if scores.is_err() {
            run.log("The budget cannot pay for scoring the best harness on all tasks".to_owned());
        }
    }
}

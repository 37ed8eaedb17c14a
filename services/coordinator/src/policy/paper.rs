//! The policy of the HarnessEvolve paper (arXiv 2609.00829).

use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::search::{OnRejection, Proposed, Run, TrainTask};

pub async fn search(run: &Run) -> Result<Stop, Stop> {
    let settings = run.settings();
    let mut rng = ChaCha8Rng::seed_from_u64(settings.seed);
    let mut train = run.train().to_vec();
    let batch_size = affordable_batch_size(run).await?;
    let mut pool = vec![run.original(), run.best()];
    pool.dedup();
    let mut epochs_without_gain = 0;

    for epoch in 0..settings.epochs {
        let start = run.best();
        train.shuffle(&mut rng);
        let batches: Vec<_> = train.chunks(batch_size).collect();
        let exhausted_on = match run_epoch(run, epoch, &batches, &mut pool).await {
            Err(stop @ (Stop::Perfect | Stop::NothingPasses)) => return Ok(stop),
            // An epoch that is cut short for any other reason is still validated.
            ended => ended,
        };
        let best_score = select(run, epoch, &pool, start).await;
        let (exhausted_on, best_score) = (exhausted_on?, best_score?);

        if best_score == Some(1.0) {
            return Ok(Stop::Perfect);
        }
        if exhausted_on.is_some_and(|harness| harness == run.best() || start == run.best()) {
            return Ok(Stop::Exhausted);
        }
        epochs_without_gain = if run.best() == start { epochs_without_gain + 1 } else { 0 };
        if epochs_without_gain == settings.patience {
            return Ok(Stop::NoProgress);
        }
    }
    Ok(Stop::Epochs)
}

/// One patch a batch. Returns the harness for which the proposer ran out of ideas, if it did.
async fn run_epoch(
    run: &Run,
    epoch: u32,
    batches: &[&[TrainTask]],
    pool: &mut Vec<HarnessId>,
) -> Result<Option<HarnessId>, Stop> {
    let settings = run.settings();
    // A validated harness is only ever replaced by another, so one more validation is kept in hand.
    let closing = if run.best() == run.original() { 0 } else { run.validation_size() };
    let mut rejections = 0;

    for (index, &batch) in batches.iter().enumerate() {
        let run =
            &run.at(&format!("epoch {}, batch {} of {}", epoch + 1, index + 1, batches.len()));
        let first = index.saturating_sub(settings.recent_batches);
        let this_and_recent: Vec<_> = batches[first..=index].iter().rev().copied().collect();
        let spare = this_and_recent.concat().len() + closing;
        run.require(batch.len() + spare, 1).await?;

        let current = run.best();
        let diagnosed = run.diagnose(&run.evaluate(current, batch, epoch).await?, spare).await?;
        if diagnosed.clusters.is_empty() {
            if pool.len() == 1 && run.validate(pool).await == Ok(vec![1.0]) {
                return Err(Stop::Perfect);
            }
            continue;
        }
        let attempt = || async {
            let proposed = run.propose(current, &diagnosed, OnRejection::Revise).await?;
            let Proposed::Candidate(candidate) = &proposed else { return Ok((false, proposed)) };
            Ok((run.gate(candidate, &this_and_recent, epoch).await?, proposed))
        };
        let (is_accepted, proposed) = run.with_revisions(attempt).await?;
        let candidate = match proposed {
            Proposed::Candidate(candidate) => candidate,
            Proposed::Nothing => continue,
            Proposed::Exhausted => return Ok(Some(current)),
        };
        if is_accepted {
            pool.push(candidate.harness);
            run.nominate(candidate.harness);
            rejections = 0;
        } else {
            rejections += 1;
            if rejections == settings.rejections {
                break;
            }
        }
    }
    Ok(None)
}

/// Makes the pool's best on validation current, and returns its score. If the budget cannot
/// validate them all, the latest patch meets the harness that the epoch began with.
async fn select(
    run: &Run,
    epoch: u32,
    pool: &[HarnessId],
    start: HarnessId,
) -> Result<Option<f64>, Stop> {
    if pool.len() == 1 {
        return Ok(None);
    }
    let run = &run.at(&format!("epoch {}", epoch + 1));
    let latest = run.best();
    let best_score = choose(run, epoch, pool).await;
    if best_score.is_err() && start == run.original() {
        run.log(format!(
            "The budget cannot pay for validation, so {} stands as the best",
            run.name(latest)
        ));
    } else if best_score.is_err() {
        run.nominate(start);
        choose(run, epoch, &[start, latest]).await?;
    }
    best_score.map(Some)
}

/// A tie goes to the older.
async fn choose(run: &Run, epoch: u32, harnesses: &[HarnessId]) -> Result<f64, Stop> {
    let scores = run.validate(harnesses).await?;
    let best =
        (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);
    run.nominate(harnesses[best]);
    let figure =
        |index: usize| format!("{} with {:.1}%", run.name(harnesses[index]), 100.0 * scores[index]);
    let against = if best > 0 { format!(", against {}", figure(0)) } else { String::new() };
    run.log(format!(
        "Epoch {} keeps the best on {}: {}{against}",
        epoch + 1,
        run.validation_split(),
        figure(best)
    ));
    Ok(scores[best])
}

/// A budget that cannot pay for one whole batch and its gate gets smaller batches.
async fn affordable_batch_size(run: &Run) -> Result<usize, Stop> {
    let wanted = run.settings().batch_size.min(run.train().len());
    let mut size = wanted;
    while let Err(stop) = run.require(2 * size, 1).await {
        if size == 1 {
            return Err(stop);
        }
        size /= 2;
    }
    if size < wanted {
        run.log(format!(
            "The budget is too small for batches of {wanted}, so they have {size} tasks"
        ));
    }
    Ok(size)
}

//! The policy of the HarnessEvolve paper (arXiv 2609.00829).

use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::search::{Proposed, Run, TrainTask};

pub async fn search(run: &Run) -> Result<Stop, Stop> {
    let settings = run.settings();
    let mut rng = ChaCha8Rng::seed_from_u64(settings.seed);
    let mut train = run.train().to_vec();
    let mut pool = vec![run.original(), run.best()];
    pool.dedup();
    let mut epochs_without_gain = 0;

    for epoch in 0..settings.epochs {
        let start = run.best();
        train.shuffle(&mut rng);
        let exhausted_on = run_epoch(run, epoch, &train, &mut pool).await;
        // An epoch that the budget cut short is still validated, if that can be paid for.
        let best_score = select(run, epoch, &pool).await;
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
    train: &[TrainTask],
    pool: &mut Vec<HarnessId>,
) -> Result<Option<HarnessId>, Stop> {
    let settings = run.settings();
    let batches: Vec<_> = train.chunks(settings.batch_size).collect();
    let mut rejections = 0;

    for (index, &batch) in batches.iter().enumerate() {
        run.reach(format!("epoch {}, batch {} of {}", epoch + 1, index + 1, batches.len()));
        let this_and_recent: Vec<_> = batches[..=index]
            .iter()
            .rev()
            .take(settings.recent_batches.saturating_add(1))
            .copied()
            .collect();
        run.require(batch.len() + this_and_recent.concat().len(), 1).await?;

        let current = run.best();
        let clusters = run.diagnose(&run.evaluate(current, batch, epoch).await?).await?;
        if clusters.is_empty() {
            if pool.len() == 1 && run.validate(pool).await? == [1.0] {
                return Err(Stop::Perfect);
            }
            continue;
        }
        let candidate = match run.propose(current, &clusters).await? {
            Proposed::Candidate(candidate) => candidate,
            Proposed::Nothing => continue,
            Proposed::Exhausted => return Ok(Some(current)),
        };
        if run.gate(&candidate, &this_and_recent, epoch).await? {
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

/// Makes the pool's best on validation current, and returns its score. A tie goes to the older.
async fn select(run: &Run, epoch: u32, pool: &[HarnessId]) -> Result<Option<f64>, Stop> {
    if pool.len() == 1 {
        return Ok(None);
    }
    run.reach(format!("epoch {}", epoch + 1));
    let scores = run.validate(pool).await?;
    let best = (0..pool.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);
    run.nominate(pool[best]);
    let (before, after) = (100.0 * scores[0], 100.0 * scores[best]);
    run.log(format!(
        "Epoch {}: on validation the original has {before:.1}%, and the best {after:.1}%",
        epoch + 1
    ));
    Ok(Some(scores[best]))
}

//! The loop of the HarnessEvolve paper (arXiv 2609.00829). Every preset is this loop with other stages.

mod archive;
mod cost;
mod credit;
mod lineage;
mod pool;
mod step;

use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use self::cost::{Cost, affordable_batch_size};
use self::credit::Turns;
use self::lineage::Lineage;
use self::step::{Fate, Step};
use crate::search::{Run, TrainTask};

pub async fn search(run: &Run) -> Result<Stop, Stop> {
    let settings = run.settings();
    let mut rng = ChaCha8Rng::seed_from_u64(settings.seed);
    let mut train = run.train().to_vec();
    let (mut lineage, mut turns) = (Lineage::new(run), Turns::default());
    let batch_size = affordable_batch_size(run, &lineage).await?;
    let mut finalists = vec![run.original(), run.best()];
    finalists.dedup();
    let mut epochs_without_gain = 0;

    for epoch in 0..settings.epochs {
        let start = run.best();
        train.shuffle(&mut rng);
        let batches: Vec<_> = train.chunks(batch_size).collect();
        let exhausted_on = match run_epoch(run, epoch, &batches, &mut lineage, &mut turns).await {
            Err(stop @ (Stop::Perfect | Stop::NothingPasses)) => return Ok(stop),
            // An epoch that is cut short for any other reason is still validated.
            ended => ended,
        };
        for finalist in lineage.finalists(run).await {
            if !finalists.contains(&finalist) {
                finalists.push(finalist);
            }
        }
        let best_score = select(run, epoch, &finalists, start).await;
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

/// Returns the harness for which the proposer ran out of ideas, if it did.
async fn run_epoch(
    run: &Run,
    epoch: u32,
    batches: &[&[TrainTask]],
    lineage: &mut Lineage,
    turns: &mut Turns,
) -> Result<Option<HarnessId>, Stop> {
    let settings = run.settings();
    let (start, mut rejections) = (run.best(), 0);

    for (index, &batch) in batches.iter().enumerate() {
        let place = format!("epoch {}, batch {} of {}", epoch + 1, index + 1, batches.len());
        let first = index.saturating_sub(settings.recent_batches);
        let batches = batches[first..=index].iter().rev().copied().collect();
        let step = Step { run: run.at(&place), place, batches, repeat: epoch };
        let run = &step.run;
        let parent = lineage.parent(run);
        let remit = turns.next(run, parent).await?;
        let cost = Cost::of(run, &step.batches, lineage, start);
        let edits = cost.affordable_edits(run).await?;

        let mut diagnosed = run.diagnose(parent, batch, epoch, cost.after_diagnosis(edits)).await?;
        if diagnosed.clusters.is_empty() {
            let is_unpatched = [parent, run.best()] == [run.original(); 2];
            if is_unpatched && run.validate(&[parent]).await == Ok(vec![1.0]) {
                return Err(Stop::Perfect);
            }
            continue;
        }
        diagnosed.steer.remit = remit;

        let (mut kept, mut ending) = (Vec::new(), None);
        for fate in step.try_edits(parent, &diagnosed, edits).await {
            match fate {
                Ok(Fate::Kept(patch)) => kept.push(patch),
                Ok(Fate::Rejected) => rejections += 1,
                Ok(Fate::Unwritten) => {}
                Ok(Fate::Exhausted) => ending = Some(Ok(Some(parent))),
                Err(stop) => ending = Some(Err(stop)),
            }
        }
        if !kept.is_empty() {
            rejections = 0;
            lineage.adopt(&step, kept).await?;
        }
        if let Some(ending) = ending {
            return ending;
        }
        if rejections >= settings.rejections {
            break;
        }
    }
    Ok(None)
}

/// Makes the best finalist on validation current, and returns its score. If the budget cannot
/// validate them all, the latest patch meets the harness that the epoch began with.
async fn select(
    run: &Run,
    epoch: u32,
    finalists: &[HarnessId],
    start: HarnessId,
) -> Result<Option<f64>, Stop> {
    if finalists.len() == 1 {
        return Ok(None);
    }
    let run = &run.at(&format!("epoch {}", epoch + 1));
    let latest = run.best();
    let best_score = choose(run, epoch, finalists).await;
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

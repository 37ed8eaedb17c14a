//! `ablate`: credits each part by leaving it out and by leaving it in alone, and then prunes.

mod bench;
mod part;
mod prune;

use evolve_domain::Problem;
use evolve_domain::ablation::{Ablation, Credit, HarnessPart, PartCredit};
use evolve_domain::goal::Sample;
use evolve_domain::harness::Harness;
use evolve_domain::id::HarnessId;
use evolve_domain::message::Interruption;
use evolve_domain::router;
use evolve_domain::task::Split;

use self::bench::Bench;
use self::part::Part;
use super::plan::{self, Cost};
use crate::session::Session;

/// The run's status holds two conclusions for each, and is saved every second.
const MOST_PARTS: usize = 100;

/// Refuses what could give no sound result.
pub fn admit(sample: &Sample, full: &Harness, parts: &[HarnessPart]) -> Result<(), Problem> {
    if full.files().contains_key(router::ROUTES) {
        return Err(Problem::new(
            "the harness has a router, whose files work only together",
            "`compare` it with a copy that has no .router/, or ablate that copy",
        ));
    }
    if sample.split == Split::Test {
        return Err(Problem::new(
            "`ablate` chooses what to prune, and nothing may be chosen on test tasks",
            "use validation or train, and then `compare --split test` on the pruned harness",
        ));
    }
    match parts.len() {
        0 => Err(Problem::new("the harness has no part to leave out", "name one with files in it")),
        1..=MOST_PARTS => Ok(()),
        count => Err(Problem::new(
            format!("the harness has {count} parts, and `ablate` takes {MOST_PARTS}"),
            "narrow the files with `include` or `exclude` in evolve.toml",
        )),
    }
}

/// The run's original is the full harness.
pub async fn ablate(
    session: &Session,
    sample: Sample,
    base: HarnessId,
    named: Vec<HarnessPart>,
) -> Result<Ablation, Interruption> {
    session.begin_stage("loading the variants");
    let base = session.store.harness(base).await?;
    let full = session.store.harness(session.original()).await?;
    let mut bench = Bench::new(session, plan::draft(session, sample, full.id()));
    let base_variant = bench.prepare(Some((*base).clone())).await?;
    let (mut parts, mut variants) = (Vec::new(), Vec::new());
    for name in named {
        let part = Part::read(session, name, &base).await?;
        let without = bench.prepare(part.taken_from(&full)).await?;
        let alone = match base_variant {
            Ok(_) => bench.prepare(part.alone(&full)).await?,
            Err(_) => Err(Credit::NoBase),
        };
        variants.push((without, alone));
        parts.push(part);
    }
    let harnesses = (bench.waiting() + prune::most_harnesses(parts.len())) as u64;
    let cost = Cost::of(&session.settings, harnesses * u64::from(bench.plan.repeats));
    plan::afford(session, &bench.plan, &[cost], "may take")?;

    session.begin_stage("running the variants");
    bench.run().await?;
    let base_variant = bench.working(base_variant);
    let whole = bench.lacking(base_variant.clone()).await?;
    let mut credits = Vec::new();
    for (part, (without, alone)) in parts.iter().zip(variants) {
        let left_out = bench.lacking(without).await?;
        let alone = match (&base_variant, bench.working(alone)) {
            (Err(_), _) => Credit::NoBase,
            (_, Err(why)) => why,
            (Ok(base), Ok(variant)) => bench.credit(variant, [*base, variant]).await?,
        };
        credits.push(PartCredit { part: part.name.clone(), left_out, alone });
    }

    let pruning = prune::prune(&mut bench, &full, &parts, &credits).await?;
    Ok(Ablation {
        split: sample.split,
        tasks: bench.plan.tasks.len(),
        repeats: bench.plan.repeats,
        score: bench.full_score(),
        whole,
        parts: credits,
        pruning,
    })
}

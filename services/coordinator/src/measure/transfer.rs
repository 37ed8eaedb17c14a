//! `compare --models`: the same two harnesses on the same tasks, with each model in turn.

use evolve_domain::goal::{Measurement, Sample};
use evolve_domain::id::HarnessId;
use evolve_domain::message::Interruption;
use evolve_domain::run::TestPlan;
use evolve_domain::transfer::{self, ModelResult};

use super::plan::{self, Cost};
use crate::final_test::paired;
use crate::session::Session;

pub async fn compare(
    session: &Session,
    sample: Sample,
    rival: HarnessId,
    models: &[String],
) -> Result<Measurement, Interruption> {
    let settings = transfer::settings_on(&session.settings, models)?;
    for model in models {
        if let Some(fault) = session.find_fault_on(model, session.original(), rival).await? {
            return Err(fault.at(format!("the second harness on [models.{model}]")).into());
        }
    }
    let plan = TestPlan { repeats: sample.repeats, ..plan::draft(session, sample, rival) };
    let repeats: Vec<_> = settings.iter().map(|on| plan::repeats(on, sample)).collect();
    let costs: Vec<_> = (settings.iter().zip(&repeats))
        .map(|(on, &repeats)| Cost::of(on, 2 * u64::from(repeats)))
        .collect();
    plan::afford(session, &plan, &costs, "takes")?;
    let plan = plan::freeze(session, sample.split, plan).await?;

    let mut rows = Vec::new();
    for (model, repeats) in models.iter().zip(repeats) {
        session.begin_stage(&format!("comparing on {model}"));
        let plan = TestPlan { repeats, ..plan.clone() };
        let result = paired::compare_on(session, model, &plan, 0).await?;
        rows.push(ModelResult { model: model.clone(), result });
    }
    Ok(Measurement::Transfer { split: sample.split, models: rows })
}

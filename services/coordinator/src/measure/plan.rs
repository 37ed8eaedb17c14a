//! Which tasks a measurement runs, and whether the budget can pay for them.

use evolve_domain::Problem;
use evolve_domain::goal::Sample;
use evolve_domain::id::{Digest, HarnessId};
use evolve_domain::message::Interruption;
use evolve_domain::money::Usd;
use evolve_domain::run::TestPlan;
use evolve_domain::settings::Settings;
use evolve_domain::task::Split;

use crate::budget::Prices;
use crate::session::Session;

/// What one task takes on one model.
pub struct Cost {
    rollouts: u64,
    /// By the prices for each call. Tokens are only known afterwards.
    least_usd: Usd,
}

impl Cost {
    pub fn of(settings: &Settings, rollouts: u64) -> Self {
        Self { rollouts, least_usd: Prices::of(settings).declared_rollout * rollouts }
    }
}

/// For so many harnesses on the agent's own model. Stored rollouts may leave less to pay, so dollars
/// are only held to their cap call by call.
pub async fn plan(
    session: &Session,
    sample: Sample,
    finalist: HarnessId,
    sides: u64,
) -> Result<TestPlan, Interruption> {
    let plan = draft(session, sample, finalist);
    let cost = Cost { rollouts: sides * u64::from(plan.repeats), least_usd: Usd::ZERO };
    afford(session, &plan, &[cost], "takes")?;
    freeze(session, sample.split, plan).await
}

pub fn draft(session: &Session, sample: Sample, finalist: HarnessId) -> TestPlan {
    let mut tasks = session.splits.get(sample.split).clone();
    if let Some(most) = sample.most_tasks {
        tasks.sort_by_cached_key(|task| Digest::of(&(session.settings.search.seed, task)));
        tasks.truncate(most);
    }
    let repeats = repeats(&session.settings, sample);
    TestPlan { finalist, tasks, repeats, opening: 1, inputs: Vec::new(), stop: None }
}

pub fn repeats(settings: &Settings, sample: Sample) -> u32 {
    if settings.agent_is_deterministic() { 1 } else { sample.repeats }
}

/// `takes` is the verb of the refusal.
pub fn afford(
    session: &Session,
    plan: &TestPlan,
    costs: &[Cost],
    takes: &str,
) -> Result<(), Problem> {
    let (budget, tasks) = (&session.settings.budget, plan.tasks.len() as u64);
    let rollouts: u64 = costs.iter().map(|cost| cost.rollouts).sum();
    let usd: Usd = costs.iter().map(|cost| cost.least_usd).sum();
    let refuse = |key: &str, wanted: String, cap: String, fitting: u64| {
        let fewer = match fitting {
            0 => "and ask for fewer tasks with --limit".to_owned(),
            _ => format!("or ask for fewer tasks with --limit {fitting}"),
        };
        let message = format!("this {takes} {wanted}, and the budget allows {cap}");
        Err(Problem::new(message, format!("raise `{key}` under [budget], {fewer}")))
    };
    if let Some(cap) = budget.rollout_cap().filter(|&cap| cap < rollouts * tasks) {
        let wanted = format!("{} rollouts", rollouts * tasks);
        return refuse("rollouts", wanted, cap.to_string(), cap / rollouts);
    }
    if let Some(cap) = budget.usd.filter(|&cap| cap < usd * tasks) {
        let fitting = (cap.nanos() / usd.nanos()).unsigned_abs();
        return refuse("usd", (usd * tasks).to_string(), cap.to_string(), fitting);
    }
    Ok(())
}

/// A look at test tasks is an opening, whatever it is for.
pub async fn freeze(
    session: &Session,
    split: Split,
    plan: TestPlan,
) -> Result<TestPlan, Interruption> {
    if split != Split::Test {
        return Ok(plan);
    }
    session.store.while_opening(session.run(), open(session, plan)).await?
}

async fn open(session: &Session, mut plan: TestPlan) -> Result<TestPlan, Interruption> {
    if let Some(frozen) = session.store.final_tests(session.run()).await?.pop() {
        plan = frozen.plan;
    } else {
        let openings = session.store.openings().await?;
        plan.inputs = plan.tasks.iter().map(|task| session.tasks[task].input.id()).collect();
        plan.opening +=
            plan.inputs.iter().filter_map(|input| openings.get(input)).max().unwrap_or(&0);
        session.store.open_test(&session.lease, 0, &plan).await?;
    }
    session.update(|status| status.tests_opened = 1);
    Ok(plan)
}

//! Loads and runs the variants of a harness, each once and all on the same tasks.

use std::collections::{BTreeMap, HashMap};

use evolve_domain::ablation::Credit;
use evolve_domain::harness::Harness;
use evolve_domain::id::{HarnessId, UnitId};
use evolve_domain::message::Interruption;
use evolve_domain::rollout::{Outcome, Purpose, Rollout};
use evolve_domain::run::TestPlan;
use evolve_domain::score::mean;
use evolve_domain::text::shorten;

use crate::final_test::paired;
use crate::search::futility;
use crate::session::Session;

const LONGEST_FAULT_BYTES: usize = 300;

/// A harness that can be measured, or why there is none.
pub type Variant = Result<HarnessId, Credit>;

pub struct Bench<'a> {
    pub session: &'a Session,
    pub plan: TestPlan,
    waiting: Vec<HarnessId>,
    outcomes: HashMap<HarnessId, Vec<(UnitId, Outcome)>>,
}

impl<'a> Bench<'a> {
    pub fn new(session: &'a Session, plan: TestPlan) -> Self {
        Self { session, plan, waiting: vec![session.original()], outcomes: HashMap::new() }
    }

    /// Has it loaded, which costs nothing. If it does load, it waits for the next [`Self::run`].
    pub async fn prepare(&mut self, harness: Option<Harness>) -> Result<Variant, Interruption> {
        let Some(harness) = harness else { return Ok(Err(Credit::Inseparable)) };
        let (session, id) = (self.session, harness.id());
        if !self.waiting.contains(&id) && !self.outcomes.contains_key(&id) {
            session.store.put_harness(session.run(), &harness).await?;
            if let Some(fault) = session.find_fault(session.original(), id).await? {
                let why = shorten(&fault.message, LONGEST_FAULT_BYTES).into_owned();
                return Ok(Err(Credit::DoesNotLoad { why }));
            }
            self.waiting.push(id);
        }
        Ok(Ok(id))
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// The rollouts are fresh, since a search's own flatter the harness that it chose by them.
    pub async fn run(&mut self) -> Result<(), Interruption> {
        let session = self.session;
        let purpose = Purpose::Test { run: session.run().clone(), opening: 0 };
        let (mut harnesses, mut rollouts) = (std::mem::take(&mut self.waiting), Vec::new());
        if harnesses.is_empty() {
            return Ok(());
        }
        for repeat in 0..self.plan.repeats {
            for &task in &self.plan.tasks {
                let of = |&harness| Rollout::new(harness, task, purpose.clone(), repeat);
                rollouts.extend(harnesses.iter().map(of));
                // They take turns to go first, so that a drifting model favours none.
                harnesses.rotate_left(1);
            }
        }
        let outcomes = session.rollouts(&rollouts, 0).await?;
        for (rollout, outcome) in rollouts.iter().zip(outcomes) {
            let unit = session.tasks[&rollout.task].unit;
            self.outcomes.entry(rollout.harness).or_default().push((unit, outcome));
        }
        if self.is_mute(session.original()) {
            let full = &self.outcomes[&session.original()];
            let outcomes: Vec<_> = full.iter().map(|(_, outcome)| outcome.clone()).collect();
            return Err(session.void_mute(&outcomes).await?.into());
        }
        Ok(())
    }

    /// A program that lacks one of its files shows it only by running.
    pub fn working(&self, variant: Variant) -> Variant {
        match variant {
            Ok(harness) if self.is_mute(harness) => Err(Credit::NeverAnswers),
            other => other,
        }
    }

    /// What the full harness adds to one that lacks some of it.
    pub async fn lacking(&self, variant: Variant) -> Result<Credit, Interruption> {
        match self.working(variant) {
            Ok(lesser) => self.credit(lesser, [lesser, self.session.original()]).await,
            Err(why) => Ok(why),
        }
    }

    /// What the second of `sides` adds to the first.
    pub async fn credit(
        &self,
        variant: HarnessId,
        sides: [HarnessId; 2],
    ) -> Result<Credit, Interruption> {
        let mut units = paired::Units::new();
        for (side, harness) in sides.iter().enumerate() {
            for (unit, outcome) in &self.outcomes[harness] {
                units.entry(*unit).or_default()[side].push(outcome);
            }
        }
        let evidence = paired::evidence(&units, self.plan.opening);
        Ok(Credit::Measured { variant, conclusion: Box::new(self.session.ask(&evidence).await?) })
    }

    pub fn full_score(&self) -> f64 {
        let mut units = BTreeMap::<_, Vec<f64>>::new();
        for (unit, outcome) in &self.outcomes[&self.session.original()] {
            units.entry(unit).or_default().push(outcome.score.get());
        }
        mean(units.into_values().map(mean))
    }

    fn is_mute(&self, harness: HarnessId) -> bool {
        self.outcomes[&harness].iter().all(|(_, outcome)| futility::is_mute(outcome))
    }
}

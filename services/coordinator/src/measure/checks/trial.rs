//! A check is admitted if it fires on at least half of its cluster, and on no good output.

use std::collections::BTreeSet;
use std::slice;

use evolve_domain::checks::{Anchor, Case, Fault, WrittenCheck};
use evolve_domain::diagnosis::Cluster;
use evolve_domain::message::{Interruption, WriteCheck};
use evolve_domain::text::shorten;

use super::{Output, run};
use crate::session::Session;

const LONGEST_QUOTE: usize = 300;

pub struct Trial<'a> {
    pub session: &'a Session,
    pub passes: &'a [Output],
    pub failures: &'a [Output],
    pub anchors: &'a [&'a Anchor],
}

pub struct Admitted {
    pub check: WrittenCheck,
    /// The indices of the anchors that it fires on, all of them bad.
    pub catches: BTreeSet<usize>,
}

impl Trial<'_> {
    /// A check that fails on train outputs is sent back once. One that fails on an anchor is not,
    /// so the model learns nothing of those. The inner error is why there is no check.
    pub async fn admit(&self, cluster: &Cluster) -> Result<Result<Admitted, String>, Interruption> {
        let passes = self.passes.iter().map(|output| output.rollout).collect();
        let mut job = WriteCheck { cluster: cluster.clone(), passes, revise: None };
        loop {
            let check = match self.session.ask(&job).await? {
                Ok(check) => check,
                Err(why) => return Ok(Err(format!("the optimizer wrote none: {why}"))),
            };
            match self.try_on_train(&check, cluster).await? {
                Ok(()) => return self.try_on_anchors(check).await,
                Err(why) if job.revise.is_some() => return Ok(Err(why)),
                Err(why) => job.revise = Some((check, why)),
            }
        }
    }

    async fn try_on_train(
        &self,
        check: &WrittenCheck,
        cluster: &Cluster,
    ) -> Result<Result<(), String>, Interruption> {
        let is_member = |output: &&Output| {
            cluster.members.iter().any(|it| it.failure.rollout == output.rollout)
        };
        let outputs = self.passes.iter().chain(self.failures.iter().filter(is_member));
        let cases: Vec<_> = outputs.map(|output| output.case.clone()).collect();
        Ok(self.firings(check, cases).await?.and_then(|fired| {
            let (on_passes, on_cluster) = fired.split_at(self.passes.len());
            if let Some(at) = on_passes.iter().position(|&fired| fired) {
                let Case { input, output } = &self.passes[at].case;
                let [input, output] = [input, output].map(|text| shorten(text, LONGEST_QUOTE));
                return Err(format!("it fires on {output:?}, a good answer to {input:?}"));
            }
            let (caught, size) = (on_cluster.iter().filter(|&&it| it).count(), on_cluster.len());
            match 2 * caught >= size {
                true => Ok(()),
                false => Err(format!("it fires on only {caught} of the {size} failures")),
            }
        }))
    }

    async fn try_on_anchors(
        &self,
        check: WrittenCheck,
    ) -> Result<Result<Admitted, String>, Interruption> {
        let cases = self.anchors.iter().map(|anchor| anchor.case.clone()).collect();
        let fired = self.firings(&check, cases).await?;
        Ok(fired.and_then(|fired| {
            let catches: BTreeSet<_> = (0..fired.len()).filter(|&at| fired[at]).collect();
            match catches.iter().map(|&at| self.anchors[at]).find(|anchor| anchor.is_good) {
                Some(good) => Err(format!("it fires on {}, which is labelled good", good.place)),
                None => Ok(Admitted { check, catches }),
            }
        }))
    }

    /// Whether it fires on each case, unless it breaks on one.
    async fn firings(
        &self,
        check: &WrittenCheck,
        cases: Vec<Case>,
    ) -> Result<Result<Vec<bool>, String>, Interruption> {
        let checked = run(self.session, slice::from_ref(check), cases).await?;
        Ok(checked.and_then(|faults| match faults.iter().flatten().find(|it| it.has_thrown) {
            Some(Fault { why, .. }) => Err(why.clone()),
            None => Ok(faults.iter().map(|faults| !faults.is_empty()).collect()),
        }))
    }
}

//! Choosing among admitted checks by the anchors, and measuring the choice.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use evolve_domain::Problem;
use evolve_domain::checks::{Agreement, Anchor, Anchors, WrittenCheck};
use evolve_domain::id::Digest;
use evolve_domain::message::Interruption;

use super::run;
use super::trial::Admitted;
use crate::session::Session;

/// With fewer of either label, all are needed to choose, and a few held out would tell nothing.
const FEWEST_TO_HOLD_OUT: usize = 10;

/// The anchors that choose, and a seeded third of each label that has no say.
pub fn hold_out(anchors: &Anchors, seed: u64) -> (Vec<&Anchor>, Vec<&Anchor>) {
    let mut shuffled: Vec<_> = anchors.all().iter().collect();
    shuffled.sort_by_cached_key(|anchor| Digest::of(&(seed, &anchor.case)));
    let (good, bad): (Vec<&Anchor>, Vec<&Anchor>) = shuffled.into_iter().partition(|it| it.is_good);
    let has_enough = good.len().min(bad.len()) >= FEWEST_TO_HOLD_OUT;
    let (mut choosing, mut held_out) = (Vec::new(), Vec::new());
    for alike in [good, bad] {
        let (held, rest) = alike.split_at(if has_enough { alike.len() / 3 } else { 0 });
        held_out.extend_from_slice(held);
        choosing.extend_from_slice(rest);
    }
    (choosing, held_out)
}

/// Adds the check that catches the most bad anchors not yet caught, the shorter of equals, while one
/// catches any. None fires on a good anchor, so each raises agreement, and no set is constant.
pub fn choose(admitted: &[Admitted]) -> Vec<WrittenCheck> {
    let (mut chosen, mut caught) = (Vec::<WrittenCheck>::new(), BTreeSet::<usize>::new());
    loop {
        let gain = |it: &Admitted| it.catches.difference(&caught).count();
        let useful = admitted.iter().filter(|it| gain(it) > 0);
        let Some(best) = useful.min_by_key(|it| (Reverse(gain(it)), it.check.body.len())) else {
            return chosen;
        };
        let mut check = best.check.clone();
        while chosen.iter().any(|earlier| earlier.name == check.name) {
            check.name += "_too";
        }
        chosen.push(check);
        caught.extend(&best.catches);
    }
}

/// Runs the checks together, as they will be used.
pub async fn agreement(
    session: &Session,
    checks: &[WrittenCheck],
    anchors: &[&Anchor],
) -> Result<Agreement, Interruption> {
    let cases = anchors.iter().map(|anchor| anchor.case.clone()).collect();
    let faults = match checks {
        [] => vec![Vec::new(); anchors.len()],
        checks => run(session, checks, cases).await?.map_err(|why| {
            Problem::new(
                format!("the chosen checks do not run on the anchors: {why}"),
                "start `harness-evolve checks` again: its rollouts are stored",
            )
        })?,
    };
    let mut agreement = Agreement::default();
    for (anchor, faults) in anchors.iter().zip(faults) {
        if anchor.is_good {
            agreement.good += 1;
            agreement.good_passed += usize::from(faults.is_empty());
        } else {
            agreement.bad += 1;
            agreement.bad_caught += usize::from(!faults.is_empty());
        }
    }
    Ok(agreement)
}

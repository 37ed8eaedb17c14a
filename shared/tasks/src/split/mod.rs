//! Putting each task in a split.

mod given;
mod one_file;
mod shares;
mod units;
mod untested;

use evolve_domain::task::{Split, Splits, Task};
use evolve_domain::verdict::FEWEST_UNITS;

pub use given::accept;
pub use one_file::deal;
pub use untested::spend;

use crate::lock::KnownSplits;
use units::Member;

/// The way out for those who have too few tasks for a verdict.
const OR_NO_TEST: &str =
    "or set `test = \"none\"` under [tasks] to search on all of them, with no proof of a gain";

fn fewest_units(split: Split) -> usize {
    if split == Split::Test { FEWEST_UNITS } else { 1 }
}

/// Hash order is as good as a shuffle, and ignores row order.
fn in_hash_order(mut placed: Vec<(Split, Member)>) -> Splits<Vec<Task>> {
    placed.sort_by_cached_key(|(_, member)| (member.key.input, member.task.id));
    let mut splits: Splits<Vec<Task>> = Splits::default();
    for (split, member) in placed {
        splits.get_mut(split).push(member.task);
    }
    splits
}

fn note_if_all_new<'a>(
    members: impl IntoIterator<Item = &'a Member>,
    known: &KnownSplits,
) -> Option<String> {
    let all_new = members.into_iter().all(|member| known.own(member.key).is_none());
    (all_new && !known.is_empty()).then(|| {
        "evolve.lock matches none of these tasks, so all count as new and unopened; if they are \
         earlier tasks whose rows and inputs changed at once, restore evolve.lock and make one \
         change at a time"
            .to_owned()
    })
}

//! Putting each task in a split.

mod given;
mod one_file;
mod shares;
mod units;

use evolve_domain::task::{Split, Splits, Task};
use evolve_domain::verdict::FEWEST_UNITS;

pub use given::accept;
pub use one_file::deal;

use crate::Lock;
use units::Member;

fn fewest_units(split: Split) -> usize {
    if split == Split::Test { FEWEST_UNITS } else { 1 }
}

/// Records the splits in the lock. Hash order is as good as a shuffle, and ignores row order.
fn settle(mut placed: Vec<(Split, Member)>, lock: &mut Lock) -> Splits<Vec<Task>> {
    placed.sort_by_cached_key(|(_, member)| (member.input, member.task.id));
    let mut splits: Splits<Vec<Task>> = Splits::default();
    for (split, member) in placed {
        lock.remember(member.input, split);
        splits.get_mut(split).push(member.task);
    }
    splits
}

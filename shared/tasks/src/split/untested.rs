//! `test = "none"`: every task serves the search, and none can be held out afterwards.

use evolve_domain::Problem;
use evolve_domain::task::{Split, Splits, Task};

use super::given::place;
use super::in_hash_order;
use crate::lock::Lock;
use crate::rows::Unsplit;
use crate::wording::count;

pub fn spend(
    files: Splits<Vec<Unsplit>>,
    lock: &mut Lock,
    notes: &mut Vec<String>,
) -> Result<Splits<Vec<Task>>, Problem> {
    let (placed, known) = (place(files, notes)?, lock.splits());
    let members = || placed.iter().map(|(_, member)| member);
    let mut held_out = members().filter(|member| known.own(member.key) == Some(Split::Test));
    notes.extend(held_out.next().map(|first| {
        format!(
            "`test = \"none\"` uses {} that evolve.lock held out for the test; each is now spent, \
             and cannot be a test task again (first: {})",
            count(held_out.count() + 1, "task"),
            first.task.place,
        )
    }));
    lock.spend(members().map(|member| member.key));
    Ok(in_hash_order(placed))
}

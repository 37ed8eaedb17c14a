//! Three files that the user has split.

use std::collections::HashSet;

use evolve_domain::Problem;
use evolve_domain::task::{Split, Splits, Task};

use super::units::{self, Member, Shared};
use super::{OR_NO_TEST, fewest_units, in_hash_order, note_if_all_new};
use crate::lock::{KnownSplits, Lock};
use crate::rows::Unsplit;
use crate::wording::{count, quoted};

pub fn accept(
    files: Splits<Vec<Unsplit>>,
    lock: &mut Lock,
    notes: &mut Vec<String>,
) -> Result<Splits<Vec<Task>>, Problem> {
    let (placed, known) = (place(files, notes)?, lock.splits());
    notes.extend(note_if_all_new(placed.iter().map(|(_, member)| member), &known));
    check_none_is_spent(&placed, &lock.spent())?;
    check_test_size(&placed)?;
    notes.extend(moves(&placed, &known));
    let now = placed.iter().map(|(split, member)| (member.key, *split));
    lock.overrule(&now.clone().collect());
    lock.remember(now);
    Ok(in_hash_order(placed))
}

/// Each task in the split of its file, and in its unit.
pub fn place(
    files: Splits<Vec<Unsplit>>,
    notes: &mut Vec<String>,
) -> Result<Vec<(Split, Member)>, Problem> {
    let files = Split::ALL.into_iter().zip([files.train, files.validation, files.test]);
    let (splits, mut members): (Vec<Split>, Vec<Member>) = files
        .flat_map(|(split, tasks)| tasks.into_iter().map(move |task| (split, task.into())))
        .unzip();
    check_overlap(&splits, &members)?;
    units::join(&mut members, notes);
    Ok(splits.into_iter().zip(members).collect())
}

fn check_none_is_spent(placed: &[(Split, Member)], spent: &KnownSplits) -> Result<(), Problem> {
    let mut found = placed
        .iter()
        .filter(|(split, member)| *split == Split::Test && spent.own(member.key).is_some());
    let Some((_, first)) = found.next() else { return Ok(()) };
    Err(Problem::new(
        format!(
            "the `test` file has {} that `test = \"none\"` has spent (first: {})",
            count(found.count() + 1, "task"),
            first.task.place
        ),
        "move each to the `train` file: a task that a search may have seen proves nothing",
    ))
}

fn check_overlap(splits: &[Split], members: &[Member]) -> Result<(), Problem> {
    const MOST_SHOWN: usize = 10;
    let mut overlaps = units::ties(members);
    overlaps.retain(|tie| splits[tie.first] != splits[tie.later]);
    overlaps.dedup_by_key(|tie| tie.later);
    if overlaps.is_empty() {
        return Ok(());
    }
    let mut message = format!("the splits overlap in {}", count(overlaps.len(), "task"));
    for tie in overlaps.iter().take(MOST_SHOWN) {
        let [first, later] = [tie.first, tie.later].map(|index| &members[index].task.place);
        message += &match tie.shared {
            Shared::Input(_) => format!("\n{later} has the same input as {first}"),
            Shared::Group(name) => {
                format!("\n{later} shares the group {} with {first}", quoted(name))
            }
        };
    }
    if overlaps.len() > MOST_SHOWN {
        message += &format!("\nand {} more", overlaps.len() - MOST_SHOWN);
    }
    Err(Problem::new(
        message,
        "keep each in one file only, or put all tasks in one file and set `path` to have it split",
    ))
}

/// The other splits need one task, which every file has.
fn check_test_size(placed: &[(Split, Member)]) -> Result<(), Problem> {
    let tests = placed.iter().filter(|(split, _)| *split == Split::Test);
    let units = tests.map(|(_, member)| member.task.unit).collect::<HashSet<_>>().len();
    let fewest = fewest_units(Split::Test);
    if units >= fewest {
        return Ok(());
    }
    Err(Problem::new(
        format!(
            "the `test` file has {}, and a verdict needs at least {fewest}\n\
             duplicates, and tasks of one group, count as one",
            count(units, "independent task"),
        ),
        format!("add at least {} to it, {OR_NO_TEST}", count(fewest - units, "more task")),
    ))
}

/// The files overrule the lock, but the user hears of tasks that entered or left the test.
fn moves(placed: &[(Split, Member)], known: &KnownSplits) -> impl Iterator<Item = String> {
    let directions = [
        (true, "into test from train or validation, so a search may have seen what is tested"),
        (false, "out of test, and will no longer be held out"),
    ];
    directions.into_iter().filter_map(|(into_test, what)| {
        let mut moved = placed.iter().filter(|(split, member)| {
            let was_test = known.most_seen(member.key).map(|split| split == Split::Test);
            (*split == Split::Test) == into_test && was_test == Some(!into_test)
        });
        let first = &moved.next()?.1.task.place;
        Some(format!("{} moved {what} (first: {first})", count(moved.count() + 1, "task")))
    })
}

//! One file, which is split here.

use std::collections::BTreeMap;

use evolve_domain::Problem;
use evolve_domain::id::{Digest, UnitId};
use evolve_domain::task::{self, Split, Splits, Task};
use evolve_domain::verdict::FEWEST_UNITS;

use super::shares::{self, Unit};
use super::units::{self, Member};
use super::{OR_NO_TEST, fewest_units, in_hash_order, note_if_all_new};
use crate::Lock;
use crate::rows::Unsplit;
use crate::wording::count;

pub fn deal(
    tasks: Vec<Unsplit>,
    shares: &[f64; 3],
    seed: u64,
    lock: &mut Lock,
    notes: &mut Vec<String>,
) -> Result<Splits<Vec<Task>>, Problem> {
    let mut members: Vec<_> = tasks.into_iter().map(Member::from).collect();
    units::join(&mut members, notes);
    let known = lock.splits();
    notes.extend(note_if_all_new(&members, &known));
    let has_labels = task::labels(members.iter().map(|member| &member.task)).is_some();
    let mut by_unit: BTreeMap<UnitId, Vec<Member>> = BTreeMap::new();
    for member in members {
        // Most units are one task, and a vector would start with room for four.
        by_unit.entry(member.task.unit).or_insert_with(|| Vec::with_capacity(1)).push(member);
    }

    let (mut units, mut left_out) = (Vec::new(), Vec::new());
    for (id, members) in &mut by_unit {
        // A unit may tie together tasks that the lock holds in different splits. None can move,
        // so only those of the split that the search has seen most of are used.
        let remembered = members.iter().filter_map(|member| known.most_seen(member.key)).min();
        left_out.extend(members.extract_if(.., |member| known.own(member.key) > remembered));
        if members.is_empty() {
            continue;
        }
        let label = has_labels.then(|| commonest_answer(members));
        units.push(Unit {
            size: members.len(),
            stratum: Digest::of(&(seed, label)),
            lot: Digest::of(&(seed, id)),
            remembered,
        });
    }
    notes.extend(left_out.first().map(|first| {
        format!(
            "left out {} that evolve.lock holds in validation or test, but that an input or a \
             group now ties to tasks that a search has seen more of (such as {})",
            count(left_out.len(), "task"),
            first.task.place,
        )
    }));

    let splits = shares::assign(&units, shares).map_err(|missing| too_few(&units, missing))?;
    let placed = splits.into_iter().zip(by_unit.into_values().filter(|unit| !unit.is_empty()));
    let placed = placed.flat_map(|(split, members)| members.into_iter().map(move |m| (split, m)));
    let placed: Vec<_> = placed.collect();
    // Those left out are recorded too, to be recognised after their next edit.
    let waiting = left_out.iter().filter_map(|member| Some((member.key, known.own(member.key)?)));
    lock.remember(placed.iter().map(|(split, member)| (member.key, *split)).chain(waiting));
    Ok(in_hash_order(placed))
}

fn commonest_answer(members: &[Member]) -> Option<String> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for answer in members.iter().filter_map(|member| member.task.answer()) {
        *counts.entry(answer.trim().to_owned()).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(answer, _)| answer)
}

fn too_few(units: &[Unit], missing: usize) -> Problem {
    let fewest: usize = Split::ALL.map(fewest_units).iter().sum();
    let mut message = format!(
        "too few tasks to split: it has {}, and needs {}\n\
         train and validation need one each, and a verdict needs {FEWEST_UNITS} in test",
        count(units.len(), "independent task"),
        units.len() + missing,
    );
    if units.iter().any(|unit| unit.size > 1) {
        message += "\nduplicates, and tasks of one group, count as one";
    }
    if units.len() + missing > fewest {
        message += "\nevolve.lock keeps the tasks that it knows in their splits";
    }
    Problem::new(message, format!("add at least {}, {OR_NO_TEST}", count(missing, "new task")))
}

//! Units: tasks that are tied together, directly or through others, by an input or a group.

use std::collections::HashMap;

use evolve_domain::id::{Digest, InputId, UnitId};
use evolve_domain::task::Task;
use evolve_domain::text;

use crate::disjoint_sets::DisjointSets;
use crate::lock::Key;
use crate::rows::Unsplit;
use crate::wording::count;

pub struct Member {
    pub task: Task,
    pub key: Key,
    pub group: Option<String>,
}

impl From<Unsplit> for Member {
    fn from(Unsplit { task, group }: Unsplit) -> Self {
        Self { key: Key::of(&task), task, group }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shared<'a> {
    Input(InputId),
    Group(&'a str),
}

/// What a member shares with the first that had it. Both are indices.
pub struct Tie<'a> {
    pub first: usize,
    pub later: usize,
    pub shared: Shared<'a>,
}

pub fn ties(members: &[Member]) -> Vec<Tie<'_>> {
    let (mut firsts, mut ties) = (HashMap::new(), Vec::new());
    for (later, member) in members.iter().enumerate() {
        let group = member.group.as_deref().map(Shared::Group);
        for shared in [Shared::Input(member.key.input)].into_iter().chain(group) {
            let first = *firsts.entry(shared).or_insert(later);
            ties.extend((first != later).then_some(Tie { first, later, shared }));
        }
    }
    ties
}

/// Sets each task's unit, and notes duplicates that disagree on the answer.
pub fn join(members: &mut [Member], notes: &mut Vec<String>) {
    let ties = ties(members);
    notes.extend(disagreements(members, &ties));
    let mut sets = DisjointSets::new(members.len());
    for tie in ties {
        sets.unite(tie.first, tie.later);
    }
    let mut units = vec![Vec::new(); members.len()];
    for index in 0..members.len() {
        units[sets.root(index)].push(index);
    }
    for unit in units {
        if unit.iter().any(|&index| members[index].key.input != members[unit[0]].key.input) {
            // Named after a group, so that the id outlives rows that come and go.
            let group = unit.iter().filter_map(|&index| members[index].group.as_ref()).min();
            let id = UnitId(Digest::of(&("group", group)));
            unit.iter().for_each(|&index| members[index].task.unit = id);
        }
    }
}

fn disagreements(members: &[Member], ties: &[Tie]) -> Option<String> {
    let answer = |index: usize| members[index].task.answer().map(|answer| text::fold(&answer));
    let mut found = ties.iter().filter(|tie| {
        matches!(tie.shared, Shared::Input(_)) && answer(tie.first) != answer(tie.later)
    });
    let Tie { first, later, .. } = *found.next()?;
    Some(format!(
        "found {} with the same input as another but a different answer (first: {} and {})",
        count(found.count() + 1, "task"),
        members[first].task.place,
        members[later].task.place,
    ))
}

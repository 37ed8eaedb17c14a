//! The lock follows a row through changes to `template` and `input`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use evolve_domain::run::Openings;
use evolve_domain::task::{Split, Task};
use evolve_tasks::Loaded;
use proptest::prelude::*;

use crate::project::{Project, placed, repeatable};

const ONE_FILE: &str = "path = 'all.csv'";
const THREE_FILES: &str = "train = 'a.csv'\nvalidation = 'b.csv'\ntest = 'c.csv'";
/// Each gives every row an input of its own.
const RENDERINGS: [&str; 3] = ["", "template = 'Q: {{ input }}'", "input = 'number'"];
/// Gives rows 0 and 1 one input, and so on up to 18 and 19.
const PAIRED: &str = "input = 'pair'";

fn write(project: &Project, file: &str, numbers: Range<usize>, answer: usize) {
    let rows = numbers.map(|n| format!("{n},q{n},p{},{answer}\n", if n < 20 { n / 2 } else { n }));
    project.write(file, format!("number,input,pair,expected\n{}", rows.collect::<String>()));
}

fn write_all(project: &Project, answer: usize) {
    for (file, rows) in [("all.csv", 0..60), ("a.csv", 0..6), ("b.csv", 6..10), ("c.csv", 10..60)] {
        write(project, file, rows, answer);
    }
}

fn project() -> Project {
    let project = Project::new();
    write_all(&project, 0);
    project
}

fn load(project: &mut Project, files: &str, rendering: &str) -> Loaded {
    project.load(&format!("{files}\n{rendering}")).unwrap()
}

fn number(task: &Task) -> usize {
    task.fields["number"].as_str().unwrap().parse().unwrap()
}

fn splits(loaded: &Loaded) -> BTreeMap<usize, Split> {
    placed(loaded).map(|(split, task)| (number(task), split)).collect()
}

fn open<'a>(project: &mut Project, tasks: impl IntoIterator<Item = &'a Task>, count: u32) {
    let openings: Openings = tasks.into_iter().map(|task| (task.input.id(), count)).collect();
    project.lock.record_openings(&openings);
}

fn opened(project: &Project, loaded: &Loaded) -> BTreeMap<usize, u32> {
    let openings = project.lock.openings();
    let count = |(_, task): (_, &Task)| Some((number(task), *openings.get(&task.input.id())?));
    placed(loaded).filter_map(count).collect()
}

proptest! {
    #![proptest_config(repeatable())]

    /// Each step changes the rows or the rendering, then opens a task as any earlier load had it.
    #[test]
    fn rows_keep_their_splits_and_openings(
        files in prop::sample::select(&[ONE_FILE, THREE_FILES][..]),
        steps in prop::collection::vec(
            (any::<(bool, u64, prop::sample::Index)>(), 0..3_usize, 1..5_u32),
            1..8,
        ),
    ) {
        let (mut project, mut rendering, mut counts) = (project(), "", BTreeMap::new());
        let first = load(&mut project, files, rendering);
        let mut tests = first.splits.test.clone();
        for ((edits_rows, seed, pick), choice, count) in steps {
            if edits_rows {
                write_all(&project, choice);
            } else {
                rendering = RENDERINGS[choice];
            }
            project.seed = seed;
            let loaded = load(&mut project, files, rendering);
            prop_assert_eq!(splits(&loaded), splits(&first));
            prop_assert_eq!(&opened(&project, &loaded), &counts);
            prop_assert!(loaded.notes.is_empty());

            tests.extend(loaded.splits.test.clone());
            let task = pick.get(&tests);
            open(&mut project, [task], count);
            let known = counts.entry(number(task)).or_default();
            *known = count.max(*known);
            prop_assert_eq!(&opened(&project, &loaded), &counts);
        }
    }

    #[test]
    fn merged_inputs_move_no_row_and_are_undone(seed: u64) {
        let mut project = project();
        project.seed = seed;
        let before = splits(&load(&mut project, ONE_FILE, ""));
        let mut kept = before.clone();
        kept.retain(|&n, split| n >= 20 || *split <= before[&(n ^ 1)]);
        for _ in 0..2 {
            let merged = load(&mut project, ONE_FILE, PAIRED);
            prop_assert_eq!(&splits(&merged), &kept);
            prop_assert_eq!(merged.notes.len(), usize::from(kept != before));
        }
        prop_assert_eq!(splits(&load(&mut project, ONE_FILE, "")), before);
    }

    #[test]
    fn separated_inputs_keep_what_they_shared(seed: u64) {
        let mut project = project();
        project.seed = seed;
        let merged = load(&mut project, ONE_FILE, PAIRED);
        open(&mut project, &merged.splits.test, 2);
        let apart = load(&mut project, ONE_FILE, "");
        prop_assert_eq!(splits(&apart), splits(&merged));
        let counts = merged.splits.test.iter().map(|task| (number(task), 2)).collect();
        prop_assert_eq!(opened(&project, &apart), counts);
    }
}

#[test]
fn merged_inputs_take_the_larger_count() {
    let mut project = project();
    let apart = load(&mut project, THREE_FILES, "");
    open(&mut project, apart.splits.test.iter().filter(|task| number(task) == 10), 3);
    let merged = load(&mut project, THREE_FILES, PAIRED);
    assert_eq!(opened(&project, &merged), BTreeMap::from([(10, 3), (11, 3)]));
}

#[test]
fn a_test_row_is_left_out_if_a_removed_row_was_trained_on_with_its_input() {
    let mut project = project();
    write(&project, "a.csv", 0..1, 0);
    write(&project, "b.csv", 60..61, 0);
    write(&project, "c.csv", 1..60, 0);
    load(&mut project, THREE_FILES, "");
    write(&project, "all.csv", 0..70, 0);
    load(&mut project, ONE_FILE, PAIRED);
    write(&project, "all.csv", 1..70, 0);
    let used: BTreeSet<_> = splits(&load(&mut project, ONE_FILE, PAIRED)).into_keys().collect();
    assert_eq!(used, (2..70).collect());
}

#[test]
fn a_move_between_files_is_noted_once_whatever_the_rendering() {
    let mut project = project();
    load(&mut project, THREE_FILES, "");
    write(&project, "b.csv", 6..9, 0);
    write(&project, "c.csv", 9..60, 0);
    let notes = load(&mut project, THREE_FILES, RENDERINGS[1]).notes;
    assert!(notes[0].starts_with("1 task moved into test"), "{notes:?}");
    for rendering in RENDERINGS {
        assert_eq!(load(&mut project, THREE_FILES, rendering).notes, [""; 0]);
    }
}

#[test]
fn changing_rows_and_rendering_at_once_is_noted() {
    for files in [ONE_FILE, THREE_FILES] {
        let mut project = project();
        assert_eq!(load(&mut project, files, "").notes, [""; 0]);
        write_all(&project, 1);
        let notes = load(&mut project, files, RENDERINGS[1]).notes;
        assert!(notes[0].starts_with("evolve.lock matches none of these tasks"), "{notes:?}");
    }
}

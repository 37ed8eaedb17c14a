use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use evolve_domain::Problem;
use evolve_domain::id::UnitId;
use evolve_domain::run::Openings;
use evolve_domain::task::{Split, Task};
use evolve_domain::verdict::FEWEST_UNITS;
use evolve_tasks::Loaded;
use proptest::prelude::*;

use crate::project::{Project, assert_problem, placed, repeatable};

const SHARES: [f64; 3] = [0.5, 0.2, 0.3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    input: usize,
    label: usize,
    group: Option<usize>,
}

fn lone(inputs: Range<usize>) -> Vec<Row> {
    inputs.map(|input| Row { input, label: input % 2, group: None }).collect()
}

fn csv(rows: &[Row]) -> String {
    let lines = rows.iter().map(|Row { input, label, group }| {
        format!(
            "q{input},l{label},{}\n",
            group.map(|group| format!("g{group}")).unwrap_or_default()
        )
    });
    format!("input,expected,team\n{}", lines.collect::<String>())
}

fn split(project: &mut Project, rows: &[Row]) -> Result<Loaded, Problem> {
    project.write("t.csv", csv(rows));
    project.load("path = 't.csv'\ngroup = 'team'")
}

fn given(project: &mut Project, files: [&[Row]; 3]) -> Result<Loaded, Problem> {
    for (file, rows) in ["a.csv", "b.csv", "c.csv"].into_iter().zip(files) {
        project.write(file, csv(rows));
    }
    project.load("train = 'a.csv'\nvalidation = 'b.csv'\ntest = 'c.csv'\ngroup = 'team'")
}

fn by_input(loaded: &Loaded) -> BTreeMap<String, Split> {
    placed(loaded).map(|(split, task)| (task.input.text(), split)).collect()
}

fn sizes(loaded: &Loaded, counts: impl Fn(&Task) -> bool) -> [usize; 3] {
    Split::ALL
        .map(|one| placed(loaded).filter(|(split, task)| *split == one && counts(task)).count())
}

#[track_caller]
fn assert_shares(sizes: [usize; 3], slack: f64) {
    let total = sizes.iter().sum::<usize>() as f64;
    let near = |(size, share): (&usize, f64)| (*size as f64 - share * total).abs() <= slack;
    assert!(sizes.iter().zip(SHARES).all(near), "{sizes:?}");
}

#[track_caller]
fn assert_sound(loaded: &Loaded) {
    let mut seen: BTreeMap<String, (Split, UnitId)> = BTreeMap::new();
    for (split, task) in placed(loaded) {
        let group = task.fields["team"].as_str().filter(|group| !group.is_empty());
        for key in
            [task.input.text(), task.unit.to_string()].into_iter().chain(group.map(Into::into))
        {
            assert_eq!(*seen.entry(key).or_insert((split, task.unit)), (split, task.unit));
        }
    }
    let units =
        loaded.splits.map(|tasks| tasks.iter().map(|t| t.unit).collect::<BTreeSet<_>>().len());
    assert!(units.train > 0 && units.validation > 0 && units.test >= FEWEST_UNITS, "{units:?}");
}

/// Rows with duplicates and groups, and enough lone ones to fill every split.
fn tangled() -> impl Strategy<Value = Vec<Row>> {
    let row = (0..60_usize, 0..3_usize, prop::option::weighted(0.4, 0..12_usize));
    let rows = prop::collection::vec(
        row.prop_map(|(input, label, group)| Row { input, label, group }),
        0..60,
    );
    rows.prop_map(|rows| [rows, lone(100..107)].concat())
}

/// Lone rows, sorted by label.
fn labelled() -> impl Strategy<Value = Vec<Row>> {
    prop::collection::vec(5..40_usize, 4..12).prop_map(|counts| {
        let labels = counts.into_iter().enumerate().flat_map(|(label, count)| vec![label; count]);
        labels.enumerate().map(|(input, label)| Row { input, label, group: None }).collect()
    })
}

fn seeded(seed: u64) -> Project {
    let mut project = Project::new();
    project.seed = seed;
    project
}

proptest! {
    #![proptest_config(repeatable())]

    #[test]
    fn units_stay_whole_and_no_task_is_lost(rows in tangled(), seed: u64) {
        let loaded = split(&mut seeded(seed), &rows).unwrap();
        assert_sound(&loaded);
        let distinct: BTreeSet<_> = rows.iter().collect();
        prop_assert_eq!(placed(&loaded).count(), distinct.len());
    }

    #[test]
    fn row_order_changes_nothing(
        (rows, shuffled) in tangled()
            .prop_flat_map(|rows| (Just(rows.clone()), Just(rows).prop_shuffle())),
        seed: u64,
    ) {
        let outcome = |rows| {
            let loaded = split(&mut seeded(seed), rows).unwrap();
            placed(&loaded).map(|(split, task)| (split, task.id, task.unit)).collect::<Vec<_>>()
        };
        prop_assert_eq!(outcome(&rows), outcome(&shuffled));
    }

    #[test]
    fn each_split_and_label_gets_its_share(rows in labelled(), seed: u64) {
        let loaded = split(&mut seeded(seed), &rows).unwrap();
        assert_shares(sizes(&loaded, |_| true), 1.0);
        for label in rows.iter().map(|row| format!("l{}", row.label)).collect::<BTreeSet<_>>() {
            assert_shares(sizes(&loaded, |task| task.answer().unwrap() == label), 2.0);
        }
    }

    #[test]
    fn new_rows_fill_the_shares(rows in labelled().prop_shuffle(), step in 1..30_usize, seed: u64) {
        let mut project = seeded(seed);
        for length in (20..=rows.len()).step_by(step).take(8) {
            assert_shares(sizes(&split(&mut project, &rows[..length]).unwrap(), |_| true), 1.0);
        }
    }

    #[test]
    fn no_edit_or_seed_moves_a_task(
        edits in prop::collection::vec((tangled(), any::<u64>()), 2..5),
    ) {
        let (mut project, mut known) = (Project::new(), BTreeMap::new());
        for (rows, seed) in edits {
            project.seed = seed;
            let before = project.lock.clone();
            let Ok(loaded) = split(&mut project, &rows) else {
                prop_assert_eq!(&project.lock, &before);
                continue;
            };
            assert_sound(&loaded);
            for (input, split) in by_input(&loaded) {
                prop_assert_eq!(*known.entry(input).or_insert(split), split);
            }
            prop_assert_eq!(split(&mut project, &rows).unwrap().splits, loaded.splits);
        }
    }
}

#[test]
fn the_seed_and_the_shares_decide_a_first_split() {
    let first = |seed| by_input(&split(&mut seeded(seed), &lone(0..40)).unwrap());
    assert_ne!(first(1), first(2));

    let mut project = Project::new();
    project.write("t.csv", csv(&lone(0..100)));
    let loaded =
        project.load("path = 't.csv'\nshares = { train = 0.1, validation = 0.3, test = 0.6 }");
    assert_eq!(sizes(&loaded.unwrap(), |_| true), [10, 30, 60]);
}

#[test]
fn groups_of_every_size_reach_every_split() {
    let mut rows = lone(0..200);
    rows[..100].iter_mut().for_each(|row| (row.group, row.label) = (Some(row.input / 10), 0));
    let loaded = split(&mut Project::new(), &rows).unwrap();
    assert_eq!(sizes(&loaded, |_| true), [100, 40, 60]);
    assert_eq!(sizes(&loaded, |task| task.fields["team"] != ""), [50, 20, 30]);
    let mut ungrouped = placed(&loaded).filter(|(_, task)| task.fields["team"] == "");
    assert!(ungrouped.all(|(_, task)| task.unit == UnitId(task.input.id().0)));
}

#[test]
fn small_sets_favour_the_test_or_say_what_is_needed() {
    assert_eq!(sizes(&split(&mut Project::new(), &lone(0..7)).unwrap(), |_| true), [1, 1, 5]);
    let problem = split(&mut Project::new(), &lone(0..4)).unwrap_err();
    assert_problem(
        &problem,
        &["error: t.csv: too few tasks", "needs 7", "add at least 3 new tasks"],
    );
}

#[test]
fn a_group_across_remembered_splits_loses_its_held_out_tasks() {
    let (mut project, mut rows) = (Project::new(), lone(0..40));
    let before = by_input(&split(&mut project, &rows).unwrap());
    let [trained, tested] = [Split::Train, Split::Test]
        .map(|wanted| (0..40).find(|input| before[&format!("q{input}")] == wanted).unwrap());
    rows.extend(lone(40..41));
    for input in [trained, tested, 40] {
        rows[input].group = Some(1);
    }

    let loaded = split(&mut project, &rows).unwrap();
    let after = by_input(&loaded);
    assert_eq!((after.get(&format!("q{tested}")), after["q40"]), (None, Split::Train));
    assert!(loaded.notes.last().unwrap().starts_with("left out 1 task that evolve.lock holds"));
}

#[test]
fn three_files_must_not_overlap() {
    let (mut train, validation, mut test) = (lone(0..3), lone(3..5), lone(5..10));
    let problem = given(&mut Project::new(), [&train, &validation, &lone(4..10)]).unwrap_err();
    let overlap = "error: the splits overlap in 1 task";
    assert_problem(&problem, &[overlap, "c.csv line 2 has the same input as b.csv line 3"]);

    let problem = given(&mut Project::new(), [&train, &validation, &test[..3]]).unwrap_err();
    assert_problem(&problem, &["error: the `test` file has 3 independent tasks", "2 more tasks"]);

    (train[0].group, test[1].group) = (Some(1), Some(1));
    let problem = given(&mut Project::new(), [&train, &validation, &test]).unwrap_err();
    assert_problem(&problem, &[overlap, "c.csv line 3 shares the group `g1` with a.csv line 2"]);
}

#[test]
fn three_files_overrule_the_lock_with_a_note_and_keep_its_openings() {
    let mut project = Project::new();
    let first = given(&mut project, [&lone(0..3), &lone(3..5), &lone(5..10)]).unwrap();
    let openings: Openings = first.splits.test.iter().map(|task| (task.input.id(), 1)).collect();
    project.lock.record_openings(&openings);

    let second = given(&mut project, [&lone(9..10), &lone(0..3), &lone(4..9)]).unwrap();
    let moves: Vec<_> = second.notes.iter().filter(|note| note.contains("moved")).collect();
    assert!(moves[0].starts_with("1 task moved into test") && moves[0].contains("c.csv line 2"));
    assert!(moves[1].starts_with("1 task moved out of test") && moves[1].contains("a.csv line 2"));
    assert_eq!(project.lock.openings(), openings);
}

use evolve_domain::message::TriedTask;

use super::*;

const SAMPLE: usize = 100;

/// Whether the patch is accepted, and after how many of its rollouts. `score` takes a task's place
/// and the number of its rollout.
fn gate(expense: impl Fn(usize) -> Pair, score: impl Fn(usize, usize) -> Pair) -> (bool, usize) {
    let mut dearest: Vec<_> = (0..SAMPLE).map(&expense).collect();
    dearest.sort_by(|a, b| b[0].total_cmp(&a[0]));
    dearest.truncate(4);
    let mut evidence =
        CheckSaving { dearest, tried: Vec::new(), sample_size: SAMPLE, can_rerun: true };
    loop {
        let ruling = rule(&evidence, Gauge::Tokens);
        let tried = &mut evidence.tried;
        match ruling {
            SavingRuling::Extend(length) => tried.extend((tried.len()..length).map(|at| {
                TriedTask { expense: expense(at), score: score(at, 0), reruns: Vec::new() }
            })),
            SavingRuling::Rerun(places) => places.into_iter().for_each(|at| {
                let number = tried[at].reruns.len() + 1;
                tried[at].reruns.push(score(at, number));
            }),
            SavingRuling::Decided(decision, _) => {
                let rollouts: usize = tried.iter().map(|task| 1 + task.reruns.len()).sum();
                return (decision.accepted, evidence.dearest.len() + rollouts);
            }
        }
    }
}

fn halved(_: usize) -> Pair {
    [100.0, 50.0]
}

fn lost_if(is_lost: bool) -> Pair {
    [1.0, if is_lost { 0.0 } else { 1.0 }]
}

#[test]
fn a_patch_that_saves_little_dies_on_the_dearest_tasks() {
    assert_eq!(gate(|_| [100.0, 99.0], |_, _| lost_if(false)), (false, 4));
}

#[test]
fn a_saving_on_a_few_dear_tasks_counts() {
    let expense = |at| [if at % 10 == 9 { 1_000.0 } else { 100.0 }, 100.0];
    assert_eq!(gate(expense, |_, _| lost_if(false)), (true, 104));
}

#[test]
fn a_saving_on_the_dearest_that_the_rest_pay_for_does_not() {
    let expense = |at| if at % 25 == 0 { [200.0, 100.0] } else { [100.0, 130.0] };
    assert_eq!(gate(expense, |_, _| lost_if(false)), (false, 36));
}

#[test]
fn broad_harm_is_confirmed_early_and_rare_harm_at_the_end() {
    assert_eq!(gate(halved, |at, _| lost_if(at % 2 == 0)), (false, 20));
    assert_eq!(gate(halved, |at, _| lost_if(at == 3)), (false, 106));
}

#[test]
fn losses_that_do_not_come_again_are_forgiven() {
    assert!(gate(halved, |at, number| lost_if(at % 2 == 0 && number == 0)).0);
}

#[test]
fn a_small_loss_on_every_task_adds_up() {
    assert!(gate(halved, |_, _| [0.8, 0.796]).0);
    assert!(!gate(halved, |_, _| [0.8, 0.79]).0);
}

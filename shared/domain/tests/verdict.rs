//! Known values and properties of the final test.

use evolve_domain::verdict::{
    Conclusion, FEWEST_UNITS, UnitScores, Verdict, conclude, expected_detectable_gain, fewest_units,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// So many units with each difference.
type Tally<'a> = &'a [(usize, f64)];

/// Baselines vary, so that equal differences disagree in their last bits.
fn units(tally: Tally) -> Vec<UnitScores> {
    let differences = tally.iter().flat_map(|&(count, difference)| vec![difference; count]);
    let unit = |(index, difference): (usize, f64)| {
        let lower = (1.0 - difference.abs()) * (index % 7) as f64 / 7.0;
        UnitScores { baseline: lower - difference.min(0.0), evolved: lower + difference.max(0.0) }
    };
    differences.enumerate().map(unit).collect()
}

fn first_opening(tally: Tally) -> Conclusion {
    conclude(&units(tally), 1)
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
}

#[test]
fn verdicts() {
    #[track_caller]
    fn check(tally: Tally, opening: u32, expected: Verdict) {
        assert_eq!(conclude(&units(tally), opening).verdict, expected);
    }
    check(&[], 1, Verdict::Inconclusive);
    check(&[(5, 1.0), (500, 0.0)], 1, Verdict::Improved);
    check(&[(5, 1.0), (50, 0.0)], 2, Verdict::Inconclusive);
    check(&[(5, 0.01)], 1, Verdict::Improved);
    check(&[(10, 0.0)], 1, Verdict::Inconclusive);
    check(&[(150, 0.0)], 1, Verdict::NotImproved);
    check(&[(10, -1.0)], 1, Verdict::NotImproved);
    // The sign-flip test alone gives 0.004, yet with no gain so few losses come 12% of the time.
    check(&[(98, 0.05), (2, -0.95)], 1, Verdict::Inconclusive);
    check(&[(98, 0.15), (2, -0.95)], 1, Verdict::Improved);
}

/// The expected values count sign patterns in exact rational arithmetic.
#[test]
fn p_values_are_exact() {
    #[track_caller]
    fn check(tally: Tally, expected: f64) {
        assert_near(first_opening(tally).p_value, expected, 1e-12);
    }
    check(&[(9, 1.0), (2, -1.0), (30, 0.0)], 0.03271484375);
    check(&[(60, 1.0), (40, -1.0)], 0.028443966820490395);
    check(&[(1040, 1.0), (960, -1.0)], 0.03864344528133421);
    check(&[(2, 0.1), (2, 0.2), (1, 0.3), (1, -0.3)], 0.1875);
    let third = 1.0 / 3.0;
    check(
        &[(9, third), (5, 2.0 * third), (2, 1.0), (6, -third), (2, -2.0 * third)],
        0.03586918115615845,
    );
}

#[test]
fn a_p_value_off_the_lattice_is_close_to_full_enumeration() {
    let tally: Vec<_> = (1..=18).map(|index| (1, f64::from(index).sin() * 0.4 + 0.1)).collect();
    assert_near(first_opening(&tally).p_value, 0.087894, 0.001);
}

#[test]
fn intervals_match_independent_bounds() {
    #[track_caller]
    fn check(tally: Tally, expected: [f64; 2]) {
        let [lower, upper] = first_opening(tally).interval;
        assert_near(lower, expected[0], 3e-4);
        assert_near(upper, expected[1], 3e-4);
    }
    // Clopper and Pearson's, for 0 of 10 and for 15 of 20.
    check(&[(10, 0.0)], [-0.25887, 0.25887]);
    check(&[(15, 1.0), (5, -1.0)], [0.08884, 0.79184]);
    // Quantiles of a million Dirichlet draws.
    check(&[(30, 1.0), (10, -1.0), (60, 0.0)], [0.08857, 0.30586]);
}

#[test]
fn the_fewest_units_are_just_enough_at_any_opening() {
    assert_eq!(fewest_units(1), FEWEST_UNITS);
    for opening in [1, 2, 3, 10, 1000, u32::MAX] {
        let fewest = fewest_units(opening);
        let sweep = |count| conclude(&units(&[(count, 1.0)]), opening).verdict;
        assert_eq!(sweep(fewest), Verdict::Improved);
        assert_eq!(sweep(fewest - 1), Verdict::Inconclusive);
        assert_eq!(expected_detectable_gain(fewest - 1, opening), 1.0);
        assert!(expected_detectable_gain(2000, opening) < 0.12);
    }
}

#[test]
fn ties_still_report_what_could_be_missed() {
    let conclusion = first_opening(&[(10, 0.0)]);
    assert_near(conclusion.missed_regression_rate, 0.25887, 1e-5);
    // At this rate, five or more of ten tasks are won four times in five.
    assert_near(conclusion.detectable_gain, 0.5809, 1e-4);
}

#[test]
fn the_largest_graded_test_finds_a_small_gain() {
    let tally: Vec<_> = (0..2000).map(|index| (1, f64::from(index).sin() * 0.4 + 0.015)).collect();
    let conclusion = first_opening(&tally);
    assert_eq!(conclusion.verdict, Verdict::Improved);
    // The normal approximation, which is good at this size.
    assert_near(conclusion.p_value, 0.00834, 0.0005);
}

/// Pass/fail with repeats, graded, or one pair throughout; often with a gain.
fn any_units() -> impl Strategy<Value = Vec<UnitScores>> {
    let pairs = prop_oneof![
        prop::collection::vec((0.0..=1.0, 0.0..=1.0), 0..60),
        ((0.0..=1.0, 0.0..=1.0), 1..60usize).prop_map(|(pair, count)| vec![pair; count]),
    ];
    let levels = prop::sample::select(vec![1.0, 3.0, 10.0, 1e12]);
    (pairs, levels, 0.2..1.0).prop_map(|(pairs, levels, handicap): (Vec<(f64, f64)>, f64, f64)| {
        let score = |value: f64| (value * levels).round() / levels;
        let unit = |(old, new)| UnitScores { baseline: score(old * handicap), evolved: score(new) };
        pairs.into_iter().map(unit).collect()
    })
}

fn any_opening() -> impl Strategy<Value = u32> {
    prop_oneof![3 => 1..4u32, 1 => 1..=u32::MAX]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn order_does_not_matter(
        (units, shuffled) in any_units()
            .prop_flat_map(|units| (Just(units.clone()), Just(units).prop_shuffle())),
    ) {
        prop_assert_eq!(conclude(&units, 1), conclude(&shuffled, 1));
    }

    #[test]
    fn the_figures_agree_with_the_verdict(units in any_units(), opening in any_opening()) {
        let conclusion = conclude(&units, opening);
        let Conclusion { verdict, gain, p_value, interval: [lower, upper], .. } = conclusion;
        let improved = verdict == Verdict::Improved;
        prop_assert_eq!(improved, p_value <= 0.05 / f64::from(opening).powi(2));
        prop_assert_eq!(improved, lower > 0.0);
        prop_assert_eq!(verdict == Verdict::NotImproved, !improved && upper < 0.02);
        prop_assert!([-1.0, lower, gain, upper, 1.0].is_sorted() && lower < upper);
        for share in [p_value, conclusion.detectable_gain, conclusion.missed_regression_rate] {
            prop_assert!(share > 0.0 && share <= 1.0, "{conclusion:?}");
        }
    }

    #[test]
    fn pass_fail_scores_get_the_plain_sign_test(wins in 0..40usize, losses in 0..40usize) {
        let changed = wins + losses;
        let ways = |lost| (0..lost).map(|i| (changed - i) as f64 / (i + 1) as f64).product::<f64>();
        let expected = (0..=losses).map(ways).sum::<f64>() / 2f64.powi(changed as i32);
        let actual = first_opening(&[(wins, 1.0), (losses, -1.0), (5, 0.0)]).p_value;
        prop_assert!((actual / expected - 1.0).abs() < 1e-9);
    }
}

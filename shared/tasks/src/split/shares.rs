//! Dealing units out so that each split, and each label within it, gets its share of the tasks.
//!
//! Arrays of three are in the order of `Split::ALL`.

use std::array::from_fn;
use std::cmp::Reverse;

use evolve_domain::id::Digest;
use evolve_domain::task::Split;

use super::fewest_units;

pub struct Unit {
    /// Its number of tasks.
    pub size: usize,
    /// Shared by the units of one label.
    pub stratum: Digest,
    /// Its place in the seeded draw.
    pub lot: Digest,
    pub remembered: Option<Split>,
}

/// Each unit's split, or else the number of new units that it would take to fill every split.
pub fn assign(units: &[Unit], shares: &[f64; 3]) -> Result<Vec<Split>, usize> {
    // Large units go first, so that small ones can even out the counts.
    let mut order: Vec<usize> = (0..units.len()).collect();
    order.sort_by_key(|&at| (units[at].stratum, Reverse(units[at].size), units[at].lot));
    let strata: Vec<_> = order.chunk_by(|&a, &b| units[a].stratum == units[b].stratum).collect();

    let whole = Tally::of(units, &order);
    let targets = whole_numbers(shares, whole.total());
    let wants = whole.wants(targets);
    let tallies: Vec<_> = strata.iter().map(|stratum| Tally::of(units, stratum)).collect();
    let own_wants = |tally: &Tally| tally.wants(shares.map(|share| share * tally.total()));
    // What the strata want need not add up to what the whole does. Each bears part of the gap.
    let gap: [f64; 3] =
        from_fn(|s| wants[s] - tallies.iter().map(|tally| own_wants(tally)[s]).sum::<f64>());

    let mut splits = vec![Split::Train; units.len()];
    let mut room: [f64; 3] = from_fn(|s| targets[s] - whole.remembered[s]);
    // Carried from one stratum to the next, so that rounding never favours one split.
    let mut owed = [0.0; 3];
    for (stratum, tally) in strata.into_iter().zip(&tallies) {
        let part = tally.new / whole.new.max(1.0);
        owed = from_fn(|s| owed[s] + own_wants(tally)[s] + gap[s] * part);
        for &at in stratum {
            splits[at] = units[at].remembered.unwrap_or_else(|| {
                let size = units[at].size as f64;
                // A split with room comes first. Then Sainte-Laguë's rule takes turns in
                // proportion, so that every split gets both large and small units.
                let claim = |s: usize| {
                    ((room[s] - size).min(0.0), (owed[s] - size / 2.0) / wants[s].max(1.0))
                };
                let best = (1..3).fold(0, |best, s| if claim(s) > claim(best) { s } else { best });
                room[best] -= size;
                owed[best] -= size;
                Split::ALL[best]
            });
        }
    }
    top_up(units, &mut splits).map(|()| splits)
}

/// Numbers of tasks.
struct Tally {
    remembered: [f64; 3],
    new: f64,
}

impl Tally {
    fn of(units: &[Unit], chosen: &[usize]) -> Self {
        let tasks_in = |split| {
            let units = chosen.iter().map(|&at| &units[at]).filter(|unit| unit.remembered == split);
            units.map(|unit| unit.size).sum::<usize>() as f64
        };
        Self { remembered: Split::ALL.map(Some).map(tasks_in), new: tasks_in(None) }
    }

    fn total(&self) -> f64 {
        self.remembered.iter().sum::<f64>() + self.new
    }

    /// The new tasks, shared in proportion to how far each split is below its target.
    fn wants(&self, targets: [f64; 3]) -> [f64; 3] {
        let lacks: [f64; 3] = from_fn(|s| (targets[s] - self.remembered[s]).max(0.0));
        let total = lacks.iter().sum::<f64>().max(1.0);
        lacks.map(|lack| lack / total * self.new)
    }
}

/// Whole numbers that add up to `total`, each within one of its share.
fn whole_numbers(shares: &[f64; 3], total: f64) -> [f64; 3] {
    let [train, both] = [shares[0], shares[0] + shares[1]].map(|share| (share * total).round());
    [train, both - train, total - both]
}

/// Moves new units, the smallest first, to splits that have too few.
fn top_up(units: &[Unit], splits: &mut [Split]) -> Result<(), usize> {
    let mut missing = 0;
    for needy in Split::ALL {
        let held = |splits: &[Split], split| splits.iter().filter(|&&one| one == split).count();
        for _ in held(splits, needy)..fewest_units(needy) {
            let spare =
                Split::ALL.map(|split| held(splits, split).saturating_sub(fewest_units(split)));
            let spare_at = |at: usize| spare[splits[at] as usize];
            let movable =
                (0..units.len()).filter(|&at| units[at].remembered.is_none() && spare_at(at) > 0);
            match movable.min_by_key(|&at| (units[at].size, Reverse(spare_at(at)), units[at].lot)) {
                Some(at) => splits[at] = needy,
                None => missing += 1,
            }
        }
    }
    if missing == 0 { Ok(()) } else { Err(missing) }
}

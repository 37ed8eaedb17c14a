//! A walk down the token trie of the allowed outputs. The model is asked only where it forks.

/// The next token, or `None` to end at a choice that is a prefix of others.
pub type Branch = Option<u32>;

pub struct Choices {
    /// The tokens and index of each choice that is still possible. They are sorted, which makes
    /// them the leaves of the current subtree, in order.
    open: Vec<(Vec<u32>, usize)>,
    depth: usize,
}

impl Choices {
    /// Of choices with the same tokens, the first stands for all.
    pub fn new(choices: &[Vec<u32>]) -> Choices {
        let mut open: Vec<_> = choices.iter().cloned().zip(0..).collect();
        open.sort();
        open.dedup_by(|later, earlier| later.0 == earlier.0);
        Choices { open, depth: 0 }
    }

    /// The index of the only choice left.
    pub fn decided(&self) -> Option<usize> {
        match self.open[..] {
            [(_, index)] => Some(index),
            _ => None,
        }
    }

    pub fn longest(&self) -> usize {
        self.open.iter().map(|(tokens, _)| tokens.len()).max().unwrap_or(0)
    }

    pub(super) fn branches(&self) -> Vec<Branch> {
        let mut branches: Vec<Branch> =
            self.open.iter().map(|(tokens, _)| tokens.get(self.depth).copied()).collect();
        branches.dedup();
        branches
    }

    /// Rules out all other branches, which makes this one's token forced.
    pub(super) fn follow(&mut self, branch: Branch) {
        self.open.retain(|(tokens, _)| tokens.get(self.depth).copied() == branch);
    }

    /// Moves down to the next fork, and returns the tokens on the way.
    pub(super) fn take_forced(&mut self) -> Vec<u32> {
        let mut forced = Vec::new();
        while let [Some(token)] = self.branches()[..] {
            forced.push(token);
            self.depth += 1;
        }
        forced
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_walk_stops_only_at_forks() {
        let mut choices =
            Choices::new(&[vec![1, 2, 5, 6, 8], vec![1, 2, 3], vec![1, 2, 5, 6, 7, 9]]);
        assert_eq!(choices.take_forced(), [1, 2]);
        assert_eq!(choices.branches(), [Some(3), Some(5)]);
        choices.follow(Some(5));
        assert_eq!(choices.decided(), None);
        assert_eq!(choices.take_forced(), [5, 6]);
        choices.follow(Some(7));
        assert_eq!(choices.decided(), Some(2));
    }

    #[test]
    fn a_prefix_of_another_choice_can_win_or_lose() {
        for (branch, winner) in [(None, 1), (Some(2), 0)] {
            let mut choices = Choices::new(&[vec![1, 2], vec![1]]);
            assert_eq!(choices.take_forced(), [1]);
            assert_eq!(choices.branches(), [None, Some(2)]);
            choices.follow(branch);
            assert_eq!(choices.decided(), Some(winner));
        }
    }

    #[test]
    fn duplicates_are_one_choice() {
        assert_eq!(Choices::new(&[vec![4], vec![4]]).decided(), Some(0));
    }
}

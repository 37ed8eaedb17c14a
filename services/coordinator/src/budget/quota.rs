//! A count of distinct things that are paid for, or promised.

use std::collections::HashSet;
use std::hash::Hash;

pub struct Quota<K> {
    paid: HashSet<K>,
    promised: HashSet<K>,
}

impl<K: Copy + Eq + Hash> Quota<K> {
    pub fn new(paid: Vec<K>) -> Self {
        Self { paid: paid.into_iter().collect(), promised: HashSet::new() }
    }

    pub fn paid(&self) -> u64 {
        self.paid.len() as u64
    }

    pub fn taken(&self) -> u64 {
        self.paid() + self.promised.len() as u64
    }

    /// How many of `keys` are not yet counted.
    pub fn new_among(&self, keys: &[K]) -> u64 {
        keys.iter().filter(|key| !self.paid.contains(key) && !self.promised.contains(key)).count()
            as u64
    }

    pub fn promise(&mut self, keys: &[K]) {
        self.promised.extend(keys.iter().filter(|key| !self.paid.contains(key)));
    }

    /// Ends a promise. Work that came to nothing is not counted.
    pub fn close(&mut self, key: K, paid: bool) {
        self.promised.remove(&key);
        if paid {
            self.paid.insert(key);
        }
    }
}

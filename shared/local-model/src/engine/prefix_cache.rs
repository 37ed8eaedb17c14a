//! The memories of recent prompts, from which later prompts that start alike go on.

use std::collections::HashSet;

use crate::network::{Memory, PAGE_TOKENS};

/// It holds a few hundred prompts at most, so a scan costs far less than reading one token.
pub struct PrefixCache {
    /// Oldest first. A prompt that reuses a prefix shares its pages, which keeps them alive.
    prompts: Vec<Memory>,
    max_pages: usize,
}

impl PrefixCache {
    pub fn new(max_pages: usize) -> PrefixCache {
        PrefixCache { prompts: Vec::new(), max_pages }
    }

    pub fn longest_prefix(&self, tokens: &[u32]) -> Memory {
        self.prompts
            .iter()
            .map(|prompt| (prompt, shared_length(prompt.tokens(), tokens)))
            .max_by_key(|&(_, length)| length)
            .map(|(prompt, length)| prompt.prefix(length))
            .unwrap_or_default()
    }

    pub fn insert(&mut self, prompt: Memory) {
        let prompt = prompt.prefix(prompt.len().min(self.max_pages * PAGE_TOKENS));
        self.prompts.retain(|older| !prompt.tokens().starts_with(older.tokens()));
        self.prompts.push(prompt);

        let mut pages = HashSet::new();
        let newest_left_out = self.prompts.iter().rposition(|prompt| {
            pages.extend(prompt.page_addresses());
            pages.len() > self.max_pages
        });
        if let Some(index) = newest_left_out {
            self.prompts.drain(..=index);
        }
    }
}

pub fn shared_length(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Config;

    /// A prompt with one page of each of these tokens.
    fn pages(tokens: &[u32]) -> Vec<u32> {
        tokens.iter().flat_map(|&token| [token; PAGE_TOKENS]).collect()
    }

    fn read(cache: &mut PrefixCache, tokens: &[u32]) {
        let mut memory = cache.longest_prefix(tokens);
        memory.extend(&tokens[memory.len()..], &Config::tiny());
        cache.insert(memory);
    }

    #[test]
    fn old_tails_go_while_the_shared_prefix_stays() {
        let mut cache = PrefixCache::new(4);
        for tail in 10..20 {
            read(&mut cache, &pages(&[1, 2, tail]));
        }
        let cached = |tail| cache.longest_prefix(&pages(&[1, 2, tail])).len() / PAGE_TOKENS;
        assert_eq!([cached(10), cached(17), cached(18), cached(19)], [2, 2, 3, 3]);
    }

    #[test]
    fn a_prompt_larger_than_the_cache_keeps_its_start() {
        let mut cache = PrefixCache::new(2);
        read(&mut cache, &pages(&[1, 2, 3]));
        assert_eq!(cache.longest_prefix(&pages(&[1, 2, 3])).tokens(), pages(&[1, 2]));
    }
}

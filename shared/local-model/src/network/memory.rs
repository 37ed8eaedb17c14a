//! The keys and values of the tokens that a sequence has read.

use std::ops::Range;
use std::sync::Arc;

use super::Config;
use crate::kernels::{LANES, Lanes, attention};

pub const PAGE_TOKENS: usize = LANES;

/// Clones share their pages, and copy one only to write to it.
#[derive(Clone, Default)]
pub struct Memory {
    tokens: Vec<u32>,
    /// Each holds `PAGE_TOKENS` tokens, layer by layer and head by head.
    pages: Vec<Arc<Vec<Lanes>>>,
}

impl Memory {
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// The memory of the first `length` tokens.
    pub fn prefix(&self, length: usize) -> Memory {
        Memory {
            tokens: self.tokens[..length].to_vec(),
            pages: self.pages[..length.div_ceil(PAGE_TOKENS)].to_vec(),
        }
    }

    /// Equal for pages that are shared.
    pub fn page_addresses(&self) -> impl Iterator<Item = usize> {
        self.pages.iter().map(|page| Arc::as_ptr(page).addr())
    }

    /// Makes room for `tokens`, whose keys and values each layer then stores.
    pub fn extend(&mut self, tokens: &[u32], config: &Config) {
        self.tokens.extend(tokens);
        let vectors = config.layers * 2 * config.key_width();
        let pages = self.len().div_ceil(PAGE_TOKENS);
        self.pages.resize_with(pages, || Arc::new(vec![[0.0; LANES]; vectors]));
    }

    /// Stores one token's keys and values for all heads of a layer.
    pub(super) fn store(
        &mut self,
        config: &Config,
        layer: usize,
        position: usize,
        keys: &[f32],
        values: &[f32],
    ) {
        let page = Arc::make_mut(&mut self.pages[position / PAGE_TOKENS]);
        let heads = keys.chunks(config.head_size).zip(values.chunks(config.head_size));
        for (head, (key, value)) in heads.enumerate() {
            let part = &mut page[part_of_page(config, layer, head)];
            attention::store(part, position % PAGE_TOKENS, key, value);
        }
    }

    /// One head's part of every page.
    pub(super) fn head(&self, config: &Config, layer: usize, head: usize) -> Vec<&[Lanes]> {
        self.pages.iter().map(|page| &page[part_of_page(config, layer, head)]).collect()
    }
}

fn part_of_page(config: &Config, layer: usize, head: usize) -> Range<usize> {
    let length = 2 * config.head_size;
    let start = (layer * config.key_heads + head) * length;
    start..start + length
}

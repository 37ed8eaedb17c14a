//! One transformer layer, applied to the tokens of all feeds at once.

use rayon::prelude::*;

use super::tensors::Tensors;
use super::{Config, Feed};
use crate::LoadError;
use crate::kernels::{Cpu, Matrix, attention, rowwise};

pub struct Layer {
    index: usize,
    attention_norm: Vec<f32>,
    query_key_value: Linear,
    attention_output: Linear,
    feed_forward_norm: Vec<f32>,
    gate_and_up: Linear,
    down: Linear,
}

impl Layer {
    pub fn load(tensors: &Tensors, config: &Config, index: usize) -> Result<Layer, LoadError> {
        let prefix = format!("model.layers.{index}");
        let norm = |name| tensors.read(&format!("{prefix}.{name}.weight"), &[config.width]);
        let linear = |inputs, parts: &[_]| Linear::load(tensors, &prefix, inputs, parts);
        let (width, inner) = (config.width, config.feed_forward_width);
        let projections = [
            ("self_attn.q_proj", config.query_width()),
            ("self_attn.k_proj", config.key_width()),
            ("self_attn.v_proj", config.key_width()),
        ];
        Ok(Layer {
            index,
            attention_norm: norm("input_layernorm")?,
            query_key_value: linear(width, &projections)?,
            attention_output: linear(config.query_width(), &[("self_attn.o_proj", width)])?,
            feed_forward_norm: norm("post_attention_layernorm")?,
            gate_and_up: linear(width, &[("mlp.gate_proj", inner), ("mlp.up_proj", inner)])?,
            down: linear(inner, &[("mlp.down_proj", width)])?,
        })
    }

    /// `states` and `turns` have a row for each token of `feeds`, in order.
    pub fn apply(
        &self,
        cpu: Cpu,
        config: &Config,
        feeds: &mut [Feed],
        turns: &[(f32, f32)],
        states: &mut [f32],
    ) {
        let normed = rowwise::rms_norm(cpu, states, &self.attention_norm, config.norm_epsilon);
        let mut projected = self.query_key_value.apply(cpu, &normed);
        self.rotate_and_remember(config, feeds, turns, &mut projected);
        let mixed = self.attend(cpu, config, feeds, &projected);
        rowwise::add(states, &self.attention_output.apply(cpu, &mixed));

        let normed = rowwise::rms_norm(cpu, states, &self.feed_forward_norm, config.norm_epsilon);
        let widened = self.gate_and_up.apply(cpu, &normed);
        let gated = rowwise::swiglu(cpu, &widened, config.feed_forward_width);
        rowwise::add(states, &self.down.apply(cpu, &gated));
    }

    fn rotate_and_remember(
        &self,
        config: &Config,
        feeds: &mut [Feed],
        turns: &[(f32, f32)],
        projected: &mut [f32],
    ) {
        let rows = projected.chunks_mut(config.query_width() + 2 * config.key_width());
        let mut rows = rows.zip(turns.chunks(config.head_size / 2));
        for feed in feeds {
            for (position, (row, turns)) in positions(feed).zip(&mut rows) {
                let (rotated, values) = row.split_at_mut(config.query_width() + config.key_width());
                for head in rotated.chunks_mut(config.head_size) {
                    rowwise::rotate(head, turns);
                }
                let keys = &rotated[config.query_width()..];
                feed.memory.store(config, self.index, position, keys, values);
            }
        }
    }

    fn attend(&self, cpu: Cpu, config: &Config, feeds: &[Feed], projected: &[f32]) -> Vec<f32> {
        let tokens: Vec<_> = feeds
            .iter()
            .flat_map(|feed| positions(feed).map(|position| (&*feed.memory, position)))
            .zip(projected.chunks(config.query_width() + 2 * config.key_width()))
            .collect();
        // A task is one token's group of queries that share a key head.
        let group = config.query_width() / config.key_heads;
        let mut mixed = vec![0.0; tokens.len() * config.query_width()];
        mixed.par_chunks_mut(group).enumerate().for_each(|(task, mixed)| {
            let ((memory, position), row) = tokens[task / config.key_heads];
            let head = task % config.key_heads;
            let pages = memory.head(config, self.index, head);
            attention::attend(cpu, &row[head * group..][..group], &pages, position + 1, mixed);
        });
        mixed
    }
}

/// Where a feed's tokens lie in its memory, once that has been extended by them.
fn positions(feed: &Feed) -> std::ops::Range<usize> {
    feed.memory.len() - feed.tokens.len()..feed.memory.len()
}

struct Linear {
    matrix: Matrix,
    bias: Option<Vec<f32>>,
}

impl Linear {
    /// Stacks `parts`, given by name and number of outputs, so that one product serves them all.
    fn load(
        tensors: &Tensors,
        prefix: &str,
        inputs: usize,
        parts: &[(&str, usize)],
    ) -> Result<Linear, LoadError> {
        let biased = parts.iter().any(|(name, _)| tensors.has(&format!("{prefix}.{name}.bias")));
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        for &(name, outputs) in parts {
            weights.extend(tensors.read(&format!("{prefix}.{name}.weight"), &[outputs, inputs])?);
            if biased {
                bias.extend(tensors.read(&format!("{prefix}.{name}.bias"), &[outputs])?);
            }
        }
        Ok(Linear { matrix: Matrix::quantize(&weights, inputs), bias: biased.then_some(bias) })
    }

    fn apply(&self, cpu: Cpu, rows: &[f32]) -> Vec<f32> {
        let mut product = self.matrix.multiply(cpu, rows);
        if let Some(bias) = &self.bias {
            product.chunks_mut(bias.len()).for_each(|row| rowwise::add(row, bias));
        }
        product
    }
}

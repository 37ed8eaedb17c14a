//! The Llama network: tokens in, logits out.

mod config;
mod layer;
mod memory;
mod tensors;
#[cfg(test)]
mod tests;

pub use config::Config;
pub use memory::{Memory, PAGE_TOKENS};

use crate::LoadError;
use crate::kernels::{Cpu, Matrix, rowwise};
use crate::source::Folder;
use layer::Layer;
use tensors::Tensors;

pub struct Network {
    pub config: Config,
    cpu: Cpu,
    embeddings: Matrix,
    layers: Vec<Layer>,
    final_norm: Vec<f32>,
    /// Absent where the embeddings serve as the head too.
    head: Option<Matrix>,
}

/// The next tokens of one sequence, and its memory of those before.
pub struct Feed<'a> {
    pub tokens: &'a [u32],
    pub memory: &'a mut Memory,
}

impl Network {
    pub fn load(folder: &Folder, config: Config, cpu: Cpu) -> Result<Network, LoadError> {
        let tensors = Tensors::open(folder)?;
        let vocabulary_matrix = |name| {
            let weights = tensors.read(name, &[config.vocabulary, config.width])?;
            Ok(Matrix::quantize(&weights, config.width))
        };
        Ok(Network {
            cpu,
            embeddings: vocabulary_matrix("model.embed_tokens.weight")?,
            layers: (0..config.layers)
                .map(|index| Layer::load(&tensors, &config, index))
                .collect::<Result<_, _>>()?,
            final_norm: tensors.read("model.norm.weight", &[config.width])?,
            head: (!config.tied_head).then(|| vocabulary_matrix("lm_head.weight")).transpose()?,
            config,
        })
    }

    /// Adds each feed's tokens to its memory, in one pass over the weights. Returns the state after
    /// each feed's last token, from which its logits follow.
    pub fn forward(&self, feeds: &mut [Feed]) -> Vec<Vec<f32>> {
        let config = &self.config;
        let mut states = Vec::new();
        let mut turns = Vec::new();
        for feed in feeds.iter_mut() {
            for (position, &token) in (feed.memory.len()..).zip(feed.tokens) {
                states.extend(self.embeddings.row(token as usize));
                turns.extend(config.rotary_turns(position));
            }
            feed.memory.extend(feed.tokens, config);
        }
        for layer in &self.layers {
            layer.apply(self.cpu, config, feeds, &turns, &mut states);
        }
        let mut end = 0;
        let last_states = feeds.iter().map(|feed| {
            end += feed.tokens.len() * config.width;
            let last = &states[end - config.width..end];
            rowwise::rms_norm(self.cpu, last, &self.final_norm, config.norm_epsilon)
        });
        last_states.collect()
    }

    /// The logits of the whole vocabulary, for each of the concatenated `states`.
    pub fn all_logits(&self, states: &[f32]) -> Vec<f32> {
        self.head().multiply(self.cpu, states)
    }

    pub fn logit(&self, state: &[f32], token: u32) -> f32 {
        self.head().row(token as usize).zip(state).map(|(weight, value)| weight * value).sum()
    }

    fn head(&self) -> &Matrix {
        self.head.as_ref().unwrap_or(&self.embeddings)
    }
}

//! Reads `config.json`, and refuses what the network would compute wrongly.

use serde::Deserialize;
use serde_json::Value;

use crate::LoadError;
use crate::kernels::LANES;
use crate::source::{CONFIG, Folder};

#[derive(Clone, Debug)]
pub struct Config {
    pub layers: usize,
    pub width: usize,
    pub feed_forward_width: usize,
    pub query_heads: usize,
    pub key_heads: usize,
    pub head_size: usize,
    pub vocabulary: usize,
    pub context: usize,
    pub norm_epsilon: f32,
    pub tied_head: bool,
    rotary_base: f64,
}

#[derive(Deserialize)]
struct Stored {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    max_position_embeddings: usize,
    rms_norm_eps: Option<f32>,
    #[serde(default)]
    tie_word_embeddings: bool,
}

impl Config {
    pub fn read(folder: &Folder) -> Result<Config, LoadError> {
        let json: Value = folder.json(CONFIG)?;
        if let Some(feature) = unsupported_feature(&json) {
            return Err(LoadError::unsupported(feature));
        }
        let stored = Stored::deserialize(&json).map_err(|error| folder.damaged(CONFIG, error))?;
        let query_heads = stored.num_attention_heads;
        let config = Config {
            layers: stored.num_hidden_layers,
            width: stored.hidden_size,
            feed_forward_width: stored.intermediate_size,
            query_heads,
            key_heads: stored.num_key_value_heads.unwrap_or(query_heads),
            head_size: stored.head_dim.unwrap_or(stored.hidden_size / query_heads.max(1)),
            vocabulary: stored.vocab_size,
            context: stored.max_position_embeddings,
            norm_epsilon: stored.rms_norm_eps.unwrap_or(1e-6),
            tied_head: stored.tie_word_embeddings,
            rotary_base: (json["rope_parameters"]["rope_theta"].as_f64())
                .or(json["rope_theta"].as_f64())
                .unwrap_or(10_000.0),
        };
        if !config.is_consistent() {
            return Err(folder.damaged(CONFIG, "its sizes do not describe a network"));
        }
        if !config.head_size.is_multiple_of(LANES) {
            return Err(LoadError::unsupported(format!("a head size of {}", config.head_size)));
        }
        Ok(config)
    }

    fn is_consistent(&self) -> bool {
        let sizes = [
            self.layers,
            self.width,
            self.feed_forward_width,
            self.query_heads,
            self.head_size,
            self.vocabulary,
            self.context,
        ];
        !sizes.contains(&0) && self.query_heads.is_multiple_of(self.key_heads)
    }

    pub fn query_width(&self) -> usize {
        self.query_heads * self.head_size
    }

    pub fn key_width(&self) -> usize {
        self.key_heads * self.head_size
    }

    /// The size of one token's keys and values, over all layers.
    pub fn bytes_per_token(&self) -> usize {
        self.layers * 2 * self.key_width() * size_of::<f32>()
    }

    /// The sine and cosine by which each pair of a head's dimensions turns at `position`.
    pub fn rotary_turns(&self, position: usize) -> impl Iterator<Item = (f32, f32)> {
        (0..self.head_size / 2).map(move |pair| {
            let wavelength = self.rotary_base.powf(2.0 * pair as f64 / self.head_size as f64);
            let (sin, cos) = (position as f64 / wavelength).sin_cos();
            (sin as f32, cos as f32)
        })
    }
}

fn unsupported_feature(json: &Value) -> Option<String> {
    let architecture = json["model_type"].as_str().unwrap_or("unknown");
    if !["llama", "qwen2"].contains(&architecture) {
        return Some(format!("the `{architecture}` architecture"));
    }
    for rope in [&json["rope_scaling"], &json["rope_parameters"]] {
        let kind = rope["rope_type"].as_str().or(rope["type"].as_str());
        if let Some(kind) = kind.filter(|&kind| kind != "default") {
            return Some(format!("`{kind}` rope scaling"));
        }
    }
    if let Some(activation) = json["hidden_act"].as_str().filter(|&name| name != "silu") {
        return Some(format!("the `{activation}` activation"));
    }
    if json["use_sliding_window"] == true {
        return Some("sliding-window attention".into());
    }
    if json["rope_interleaved"] == true {
        return Some("interleaved rope".into());
    }
    json["quantization_config"].is_object().then(|| "weights that are already quantised".into())
}

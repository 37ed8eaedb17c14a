//! Checks the network against a textbook forward pass, on a tiny random model that has what
//! SmolLM2 lacks: biases, a head of its own, shards, and sizes that fill no block.

use std::collections::BTreeMap;
use std::fs;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::kernels::{assert_close, noise};

const WIDTH: usize = 72;
const INNER: usize = 100;
const HEAD: usize = 32;
const QUERY_HEADS: usize = 14;
const KEY_HEADS: usize = 2;
const VOCABULARY: usize = 50;
const LAYERS: usize = 2;

fn config_json() -> Value {
    json!({
        "model_type": "qwen2", "num_hidden_layers": LAYERS, "hidden_size": WIDTH,
        "intermediate_size": INNER, "num_attention_heads": QUERY_HEADS, "head_dim": HEAD,
        "num_key_value_heads": KEY_HEADS, "vocab_size": VOCABULARY, "max_position_embeddings": 64,
        "rope_parameters": {"rope_type": "default", "rope_theta": 500.0},
    })
}

fn read_config(changes: Value) -> Result<Config, LoadError> {
    let mut json = config_json();
    json.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("config.json"), json.to_string()).unwrap();
    Config::read(&Folder::new(folder.path()))
}

impl Config {
    pub fn tiny() -> Config {
        read_config(json!({})).unwrap()
    }
}

struct Reference(BTreeMap<String, (Vec<usize>, Vec<f32>)>);

impl Reference {
    fn random() -> Reference {
        let mut shapes = vec![
            ("model.embed_tokens.weight".to_owned(), vec![VOCABULARY, WIDTH]),
            ("model.norm.weight".to_owned(), vec![WIDTH]),
            ("lm_head.weight".to_owned(), vec![VOCABULARY, WIDTH]),
        ];
        let (queries, keys) = (QUERY_HEADS * HEAD, KEY_HEADS * HEAD);
        for layer in 0..LAYERS {
            let parts = [
                ("input_layernorm.weight", vec![WIDTH]),
                ("self_attn.q_proj.weight", vec![queries, WIDTH]),
                ("self_attn.q_proj.bias", vec![queries]),
                ("self_attn.k_proj.weight", vec![keys, WIDTH]),
                ("self_attn.k_proj.bias", vec![keys]),
                ("self_attn.v_proj.weight", vec![keys, WIDTH]),
                ("self_attn.v_proj.bias", vec![keys]),
                ("self_attn.o_proj.weight", vec![WIDTH, queries]),
                ("post_attention_layernorm.weight", vec![WIDTH]),
                ("mlp.gate_proj.weight", vec![INNER, WIDTH]),
                ("mlp.up_proj.weight", vec![INNER, WIDTH]),
                ("mlp.down_proj.weight", vec![WIDTH, INNER]),
            ];
            shapes
                .extend(parts.map(|(name, shape)| (format!("model.layers.{layer}.{name}"), shape)));
        }
        let tensors = shapes.into_iter().zip(0..).map(|((name, shape), seed)| {
            let scale = shape.get(1).map_or(1.0, |&inputs| 3.0 / (inputs as f32).sqrt());
            let values = noise(seed, shape.iter().product()).into_iter();
            // Exact in half precision, so that both shards hold what the reference uses.
            let values = values.map(|value| half::f16::from_f32(value * scale).to_f32());
            (name, (shape, values.collect()))
        });
        Reference(tensors.collect())
    }

    /// Writes the second layer to a shard of 16-bit floats, and the rest to one of 32.
    fn save(&self) -> TempDir {
        let folder = TempDir::new().unwrap();
        let mut index = BTreeMap::new();
        for (file, dtype) in [("a.safetensors", Dtype::F32), ("b.safetensors", Dtype::F16)] {
            let encode = |&value: &f32| match dtype {
                Dtype::F16 => half::f16::from_f32(value).to_le_bytes().to_vec(),
                _ => value.to_le_bytes().to_vec(),
            };
            let tensors: Vec<(_, _, Vec<u8>)> = (self.0.iter())
                .filter(|(name, _)| name.contains("layers.1") == (dtype == Dtype::F16))
                .map(|(name, (shape, values))| {
                    (name, shape, values.iter().flat_map(encode).collect())
                })
                .collect();
            index.extend(tensors.iter().map(|&(name, ..)| (name, file)));
            let views = tensors.iter().map(|(name, shape, bytes)| {
                (name, TensorView::new(dtype, shape.to_vec(), bytes).unwrap())
            });
            safetensors::serialize_to_file(views, None, &folder.path().join(file)).unwrap();
        }
        let index = json!({"weight_map": index}).to_string();
        fs::write(folder.path().join("model.safetensors.index.json"), index).unwrap();
        folder
    }

    fn linear(&self, name: &str, input: &[f32]) -> Vec<f32> {
        let bias = self.0.get(&format!("{name}.bias"));
        let rows = self.0[&format!("{name}.weight")].1.chunks(input.len()).enumerate();
        rows.map(|(index, row)| dot(row, input) + bias.map_or(0.0, |bias| bias.1[index])).collect()
    }

    fn norm(&self, name: &str, input: &[f32]) -> Vec<f32> {
        let size = (dot(input, input) / WIDTH as f32 + 1e-6).sqrt();
        let gains = &self.0[&format!("{name}.weight")].1;
        input.iter().zip(gains).map(|(value, gain)| value / size * gain).collect()
    }

    fn logits(&self, tokens: &[u32]) -> Vec<f32> {
        let embeddings: Vec<_> = self.0["model.embed_tokens.weight"].1.chunks(WIDTH).collect();
        let mut states: Vec<_> =
            tokens.iter().map(|&id| embeddings[id as usize].to_vec()).collect();
        for layer in 0..LAYERS {
            let linear =
                |name, input: &[f32]| self.linear(&format!("model.layers.{layer}.{name}"), input);
            let norm =
                |name, input: &[f32]| self.norm(&format!("model.layers.{layer}.{name}"), input);
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            for (position, state) in states.iter_mut().enumerate() {
                let normed = norm("input_layernorm", state);
                let queries = rotated(&linear("self_attn.q_proj", &normed), position);
                keys.push(rotated(&linear("self_attn.k_proj", &normed), position));
                values.push(linear("self_attn.v_proj", &normed));
                rowwise::add(
                    state,
                    &linear("self_attn.o_proj", &attended(&queries, &keys, &values)),
                );

                let normed = norm("post_attention_layernorm", state);
                let pairs = linear("mlp.gate_proj", &normed)
                    .into_iter()
                    .zip(linear("mlp.up_proj", &normed));
                let gated: Vec<f32> =
                    pairs.map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
                rowwise::add(state, &linear("mlp.down_proj", &gated));
            }
        }
        self.linear("lm_head", &self.norm("model.norm", states.last().unwrap()))
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn rotated(heads: &[f32], position: usize) -> Vec<f32> {
    let half = HEAD / 2;
    let component = |index: usize| {
        let angle = position as f32 * 500f32.powf(-((index % half) as f32) / half as f32);
        let partner = if index % HEAD < half { -heads[index + half] } else { heads[index - half] };
        heads[index] * angle.cos() + partner * angle.sin()
    };
    (0..heads.len()).map(component).collect()
}

fn attended(queries: &[f32], keys: &[Vec<f32>], values: &[Vec<f32>]) -> Vec<f32> {
    let mut mixed = Vec::new();
    for (head, query) in queries.chunks(HEAD).enumerate() {
        let start = head / (QUERY_HEADS / KEY_HEADS) * HEAD;
        let weight = |key: &Vec<f32>| (dot(query, &key[start..]) / (HEAD as f32).sqrt()).exp();
        let weights: Vec<f32> = keys.iter().map(weight).collect();
        for index in start..start + HEAD {
            let column: Vec<f32> = values.iter().map(|value| value[index]).collect();
            mixed.push(dot(&weights, &column) / weights.iter().sum::<f32>());
        }
    }
    mixed
}

fn load(folder: &TempDir, cpu: Cpu) -> Result<Network, LoadError> {
    Network::load(&Folder::new(folder.path()), Config::tiny(), cpu)
}

fn tokens(count: u32, stride: u32) -> Vec<u32> {
    (0..count).map(|index| index * stride % VOCABULARY as u32).collect()
}

fn state_after(network: &Network, tokens: &[u32], memory: &mut Memory) -> Vec<f32> {
    network.forward(&mut [Feed { tokens, memory }]).remove(0)
}

#[test]
fn logits_match_a_textbook_forward_pass() {
    let reference = Reference::random();
    let network = load(&reference.save(), Cpu::detect()).unwrap();
    for count in [1, 16, 37] {
        let tokens = tokens(count, 7);
        let state = state_after(&network, &tokens, &mut Memory::default());
        let logits = network.all_logits(&state);
        assert_close(&logits, &reference.logits(&tokens), 0.04);
        let singly: Vec<f32> = (0..VOCABULARY as u32).map(|id| network.logit(&state, id)).collect();
        assert_close(&singly, &logits, 1e-3);
    }
}

#[test]
fn a_state_has_the_same_bits_however_it_was_reached() {
    let folder = Reference::random().save();
    let prompt = tokens(37, 7);
    let baseline = load(&folder, Cpu::Baseline).unwrap();
    let expected = state_after(&baseline, &prompt, &mut Memory::default());

    // Go on from the middle of another sequence's page, and in one batch with that sequence.
    let network = load(&folder, Cpu::detect()).unwrap();
    let other_prompt = [&prompt[..21], &tokens(5, 3)].concat();
    let mut other = Memory::default();
    state_after(&network, &other_prompt, &mut other);
    let mut memory = other.prefix(21);
    state_after(&network, &prompt[21..22], &mut memory);
    let states = network.forward(&mut [
        Feed { tokens: &[9], memory: &mut other },
        Feed { tokens: &prompt[22..], memory: &mut memory },
    ]);
    assert_eq!(states[1], expected);
    let other_prompt = [other_prompt, vec![9]].concat();
    assert_eq!(states[0], state_after(&baseline, &other_prompt, &mut Memory::default()));
}

#[test]
fn unusable_configurations_are_named() {
    let cases = [
        (json!({"model_type": "gpt2"}), "the `gpt2` architecture"),
        (json!({"rope_scaling": {"rope_type": "llama3"}}), "`llama3` rope scaling"),
        (json!({"rope_scaling": {"type": "linear"}}), "`linear` rope scaling"),
        (json!({"rope_parameters": {"rope_type": "yarn"}}), "`yarn` rope scaling"),
        (json!({"hidden_act": "gelu"}), "the `gelu` activation"),
        (json!({"use_sliding_window": true}), "sliding-window"),
        (json!({"quantization_config": {"bits": 4}}), "already quantised"),
        (json!({"head_dim": 100}), "a head size of 100"),
        (json!({"num_key_value_heads": 0}), "do not describe a network"),
        (json!({"num_attention_heads": 0}), "do not describe a network"),
    ];
    for (changes, expected) in cases {
        let error = read_config(changes).unwrap_err();
        assert!(error.message.contains(expected), "{error}");
    }
}

#[test]
fn damaged_weights_are_named() {
    #[track_caller]
    fn check(folder: &TempDir, expected: &str) {
        let error = load(folder, Cpu::detect()).err().unwrap();
        assert!(error.message.contains(expected), "{error}");
    }
    let folder = Reference::random().save();
    let shard = folder.path().join("b.safetensors");
    let bytes = fs::read(&shard).unwrap();
    fs::write(&shard, &bytes[..bytes.len() - 1]).unwrap();
    check(&folder, "b.safetensors: it is cut short");
    fs::write(&shard, "version of a pointer file").unwrap();
    check(&folder, "Git LFS pointer");
    fs::remove_file(&shard).unwrap();
    check(&folder, "lacks b.safetensors");

    let mut reference = Reference::random();
    let norm = "model.norm.weight";
    reference.0.insert(norm.into(), (vec![WIDTH], vec![f32::NAN; WIDTH]));
    check(&reference.save(), "not all finite");
    reference.0.insert(norm.into(), (vec![1], vec![1.0]));
    check(&reference.save(), "is [1], but config.json implies [72]");
    reference.0.remove(norm);
    check(&reference.save(), "lacks the tensor `model.norm.weight`");
}

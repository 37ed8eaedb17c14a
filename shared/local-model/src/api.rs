//! What goes in and what comes out.

pub(crate) const EXAMPLE_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    /// `system`, `user`, `assistant`, or any other role that the chat template knows.
    pub role: String,
    pub text: String,
}

/// A conversation for the model to continue.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub turns: Vec<Turn>,
    /// Bounds free text. A choice is always given whole.
    pub max_tokens: usize,
    /// Zero takes the likeliest token at each step.
    pub temperature: f32,
    pub seed: u64,
    /// If there are any, the output is exactly one of these.
    pub choices: Vec<String>,
}

/// The model's reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generation {
    pub text: String,
    /// The reply was cut short by `max_tokens` or by the end of the context.
    pub truncated: bool,
    /// The whole prompt, cached tokens included.
    pub input_tokens: u64,
    /// The part of the prompt that an earlier request had already computed.
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

/// Why a model could not be loaded, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct LoadError {
    pub message: String,
    pub hint: String,
}

impl LoadError {
    pub(crate) fn unsupported(feature: String) -> LoadError {
        LoadError {
            message: format!("a local model cannot use {feature}"),
            hint: format!(
                "choose a plain Llama or Qwen2 model such as `{EXAMPLE_MODEL}`, or run this one in a model server and set `base_url`"
            ),
        }
    }
}

/// Why a request got no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GenerateError {
    #[error("the request needs {tokens} tokens, and the model's context holds {limit}")]
    ContextOverflow { tokens: usize, limit: usize },
    #[error("{0}")]
    Failed(String),
}

//! What the optimizer model says ahead of a patch. A reply that cannot be read is left out: the
//! patch can be written without it.

pub mod criteria;
pub mod debate;
pub mod strategy;

use evolve_domain::message::Interruption;
use evolve_domain::text::find_json;
use evolve_worker::Prompt;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Context;

/// `what` names the reply in the log.
async fn consult<Reply: DeserializeOwned, T>(
    what: &str,
    prompt: &Prompt,
    context: &Context<'_>,
    fill: impl Fn(usize) -> Value,
    read: impl Fn(Reply) -> Result<T, String> + Send + Sync,
) -> Result<Option<T>, Interruption> {
    let model = context.model.as_ref().expect("these stages are refused without an optimizer");
    let reply = prompt.ask(model, context.claim, fill, |reply| read(find_json(reply)?.0)).await?;
    Ok(reply.inspect_err(|why| tracing::warn!("the optimizer gave no {what}: {why}")).ok())
}

/// Text that later prompts repeat.
fn within(text: String, limit: usize) -> Result<String, String> {
    match text.trim() {
        "" => Err("it is empty".to_owned()),
        text if text.len() > limit => Err(format!("it must be under {limit} bytes")),
        text => Ok(text.to_owned()),
    }
}

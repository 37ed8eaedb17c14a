//! Finds a model's files: in a folder, in the hub's cache, or on the hub.

mod download;
mod folder;
mod hub;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use folder::Folder;

use crate::LoadError;
use hub::Hub;

pub const CONFIG: &str = "config.json";
pub const GENERATION_CONFIG: &str = "generation_config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub const CHAT_TEMPLATE: &str = "chat_template.jinja";
const WEIGHTS: &str = "model.safetensors";
const WEIGHTS_INDEX: &str = "model.safetensors.index.json";

/// All that is read besides the weights. A model need not have every one.
const SMALL_FILES: [&str; 6] =
    [CONFIG, GENERATION_CONFIG, TOKENIZER, TOKENIZER_CONFIG, CHAT_TEMPLATE, WEIGHTS_INDEX];

/// The folder that holds the model's files, and the model's version.
pub async fn locate(source: &str) -> Result<(Folder, String), LoadError> {
    let path = Path::new(source);
    if path.is_dir() {
        let folder = Folder::new(path);
        crate::off_the_runtime(move || {
            let fingerprint = folder.fingerprint()?;
            Ok((folder, format!("folder@{fingerprint}")))
        })
        .await
    } else if is_hub_name(source) && !path.exists() {
        let (folder, revision) =
            Hub::from_environment(|name| std::env::var(name).ok())?.fetch(source).await?;
        Ok((folder, format!("{source}@{revision}")))
    } else {
        Err(LoadError {
            message: format!("`{source}` is neither a folder nor the name of a model on the hub"),
            hint: format!(
                "give the folder that holds {CONFIG} and {WEIGHTS}, or a name such as `{}`",
                crate::api::EXAMPLE_MODEL
            ),
        })
    }
}

fn is_hub_name(source: &str) -> bool {
    source.split_once('/').is_some_and(|(owner, name)| is_plain_name(owner) && is_plain_name(name))
}

/// Whether `name` can be one part of a path or URL without leading anywhere else.
fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first != '.')
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
}

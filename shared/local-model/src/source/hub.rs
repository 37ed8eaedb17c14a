//! The Hugging Face hub, and the cache that its other clients use too.
//!
//! The `hf-hub` crate would bring a TLS library that needs a C toolchain beyond `cc`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::download::{Client, Failure};
use super::{
    CHAT_TEMPLATE, CONFIG, Folder, SMALL_FILES, TOKENIZER, TOKENIZER_CONFIG, is_plain_name,
};
use crate::LoadError;
use crate::network::Config;

pub struct Hub {
    endpoint: String,
    token: Option<String>,
    cache: PathBuf,
    offline: bool,
}

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<ListedFile>,
}

#[derive(Deserialize)]
struct ListedFile {
    rfilename: String,
}

impl Hub {
    pub fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Result<Hub, LoadError> {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let home = path("HF_HOME").or_else(|| {
            let caches =
                path("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
            Some(caches?.join("huggingface"))
        });
        let cache = path("HF_HUB_CACHE").or_else(|| Some(home.as_ref()?.join("hub")));
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(home?.join("token")).ok());
        Ok(Hub {
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            cache: cache.ok_or_else(|| LoadError {
                message: "there is no home folder to cache models in".into(),
                hint: "set HF_HOME to a folder".into(),
            })?,
            offline: variable("HF_HUB_OFFLINE").is_some_and(|value| {
                ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())
            }),
        })
    }

    /// The folder and revision of the model `name`. A cached copy is used without asking for a
    /// newer one, so that a run that resumes meets the model that it began with.
    pub async fn fetch(&self, name: &str) -> Result<(Folder, String), LoadError> {
        let entry = format!("models--{}", name.replace('/', "--"));
        let repository = self.cache.join(&entry);
        if let Some(cached) = cached(&repository) {
            return Ok(cached);
        }
        if self.offline {
            return Err(LoadError {
                message: format!("`{name}` is not cached in {}", self.cache.display()),
                hint: "unset HF_HUB_OFFLINE to download it".into(),
            });
        }
        let explain = |failure| self.explain(name, failure);
        let client = Client::new(self.token.clone()).map_err(explain)?;
        let listing = self.list(&client, name).await.map_err(explain)?;
        let lock_path = self.cache.join(".locks").join(entry).join("snapshot.lock");
        let _lock = crate::off_the_runtime(move || lock(&lock_path))
            .await
            .map_err(|error| explain(error.into()))?;

        let folder = snapshot(&repository, &listing.sha);
        let download = async |file: &str| {
            if folder.has(file) || !listing.siblings.iter().any(|listed| listed.rfilename == file) {
                return Ok(());
            }
            let url = format!("{}/{name}/resolve/{}/{file}", self.endpoint, listing.sha);
            client.download(&url, &folder.path(file)).await.map_err(explain)
        };
        // Find out that a model is unsupported before fetching gigabytes of it.
        download(CONFIG).await?;
        Config::read(&folder)?;
        for file in SMALL_FILES {
            download(file).await?;
        }
        for file in folder.weight_files()? {
            download(&file).await?;
        }
        fs::create_dir_all(repository.join("refs"))
            .and_then(|()| fs::write(repository.join("refs/main"), &listing.sha))
            .map_err(|error| explain(error.into()))?;
        Ok((folder, listing.sha))
    }

    async fn list(&self, client: &Client, name: &str) -> Result<Listing, Failure> {
        let url = format!("{}/api/models/{name}/revision/main", self.endpoint);
        let listing: Listing = client.json(&url).await?;
        if !is_plain_name(&listing.sha) {
            return Err(Failure::Network(format!("`{}` is not a revision", listing.sha)));
        }
        Ok(listing)
    }

    fn explain(&self, name: &str, failure: Failure) -> LoadError {
        let endpoint = &self.endpoint;
        let (message, hint) = match failure {
            Failure::Refused(status) => (
                format!("`{name}` is not a folder, and {endpoint} offers no such model ({status})"),
                "check the name; for a private or gated model, set HF_TOKEN to a token with access",
            ),
            Failure::Network(cause) => (
                format!("cannot download `{name}` from {endpoint}: {cause}"),
                "check the connection and try again, set HF_ENDPOINT to a mirror, or give a folder that holds the model",
            ),
            Failure::Disk(error) => (
                format!("cannot save `{name}` in {}: {error}", self.cache.display()),
                "set HF_HOME to a writable folder with enough room",
            ),
        };
        LoadError { message, hint: hint.into() }
    }
}

fn snapshot(repository: &Path, revision: &str) -> Folder {
    Folder::new(repository.join("snapshots").join(revision))
}

/// Another client may have cached only some of the files, so each is looked for.
fn cached(repository: &Path) -> Option<(Folder, String)> {
    let revision = fs::read_to_string(repository.join("refs/main")).ok()?.trim().to_owned();
    let folder = snapshot(repository, &revision);
    let settings: serde_json::Value = folder.json(TOKENIZER_CONFIG).ok()?;
    let complete = folder.has(CONFIG)
        && folder.has(TOKENIZER)
        && (folder.has(CHAT_TEMPLATE) || !settings["chat_template"].is_null())
        && folder.weight_files().ok()?.iter().all(|file| folder.has(file));
    complete.then_some((folder, revision))
}

/// Makes processes that start together download once.
fn lock(path: &Path) -> io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let file = File::create(path)?;
    file.lock()?;
    Ok(file)
}

//! HTTP with retries, and downloads that go on from where they broke off.

use std::error::Error;
use std::io;
use std::path::Path;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{RequestBuilder, Response, StatusCode, header};
use serde::de::DeserializeOwned;
use tokio::fs;
use tokio::io::AsyncWriteExt;

pub struct Client {
    http: reqwest::Client,
    token: Option<String>,
}

pub enum Failure {
    /// The file does not exist, or not for this user.
    Refused(StatusCode),
    /// Worth another try.
    Network(String),
    Disk(io::Error),
}

impl Client {
    pub fn new(token: Option<String>) -> Result<Client, Failure> {
        // This fails only if the process has a provider already, which serves as well.
        #[allow(deprecated, reason = "ring is the workspace's provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .user_agent(concat!("harness-evolve/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_secs(300))
            .build()?;
        Ok(Client { http, token })
    }

    pub async fn json<T: DeserializeOwned>(&self, url: &str) -> Result<T, Failure> {
        with_retries(|| async { Ok(accepted(self.get(url).send().await?)?.json().await?) }).await
    }

    /// `target` appears only when it is whole. The content at `url` must never change.
    pub async fn download(&self, url: &str, target: &Path) -> Result<(), Failure> {
        if let Some(folder) = target.parent() {
            fs::create_dir_all(folder).await?;
        }
        let partial = target.with_added_extension("incomplete");
        with_retries(|| self.complete(url, &partial)).await?;
        Ok(fs::rename(partial, target).await?)
    }

    async fn complete(&self, url: &str, partial: &Path) -> Result<(), Failure> {
        let mut file = fs::File::options().create(true).append(true).open(partial).await?;
        // Asking for the last byte again keeps the range valid even if nothing is missing.
        let mut kept = file.metadata().await?.len().saturating_sub(1);
        let mut request = self.get(url);
        if kept > 0 {
            request = request.header(header::RANGE, format!("bytes={kept}-"));
        }
        let mut response = accepted(request.send().await?)?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            kept = 0;
        }
        file.set_len(kept).await?;

        let progress = progress_bar(partial, kept, response.content_length());
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk).await?;
            // A write still in flight could land after a retry has measured the file.
            file.flush().await?;
            progress.inc(chunk.len() as u64);
        }
        Ok(file.sync_all().await?)
    }

    /// `reqwest` drops the token when a redirect leads to another host.
    fn get(&self, url: &str) -> RequestBuilder {
        match &self.token {
            Some(token) => self.http.get(url).bearer_auth(token),
            None => self.http.get(url),
        }
    }
}

async fn with_retries<T, Attempt>(attempt: impl FnMut() -> Attempt) -> Result<T, Failure>
where
    Attempt: Future<Output = Result<T, Failure>>,
{
    attempt
        .retry(ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)))
        .when(|failure| matches!(failure, Failure::Network(_)))
        .await
}

fn accepted(response: Response) -> Result<Response, Failure> {
    match response.status() {
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => {
            Err(Failure::Refused(status))
        }
        _ => Ok(response.error_for_status()?),
    }
}

/// Draws on stderr, and only if that is a terminal.
fn progress_bar(partial: &Path, kept: u64, remaining: Option<u64>) -> ProgressBar {
    let Some(remaining) = remaining else {
        return ProgressBar::hidden();
    };
    let style = ProgressStyle::with_template("Downloading {msg} {wide_bar} {bytes}/{total_bytes}");
    ProgressBar::new(kept + remaining)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(partial.file_stem().unwrap_or_default().display().to_string())
        .with_position(kept)
        .with_finish(ProgressFinish::AndClear)
}

impl From<reqwest::Error> for Failure {
    /// The innermost cause is the informative one, and the URL may hold a signature.
    fn from(error: reqwest::Error) -> Failure {
        let error = error.without_url();
        let mut cause: &dyn Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        Failure::Network(cause.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Disk(error)
    }
}

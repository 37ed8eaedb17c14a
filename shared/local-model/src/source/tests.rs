//! Downloads from a hub on loopback.

use std::fs;
use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use serde_json::json;
use tempfile::TempDir;

use super::*;

const NAME: &str = "owner/model";
const SNAPSHOT: &str = "hub/models--owner--model/snapshots/abc123";
const SHARD: &str = "0123456789";

#[derive(Default)]
struct Server {
    architecture: &'static str,
    /// How many of the next requests get a server error.
    outages: usize,
    /// The file and range of each download.
    downloads: Vec<(String, Option<String>)>,
}

impl Server {
    fn files(&self) -> Vec<(&'static str, String)> {
        let config = json!({
            "model_type": self.architecture, "num_hidden_layers": 1, "hidden_size": 16,
            "intermediate_size": 16, "num_attention_heads": 1, "vocab_size": 4,
            "max_position_embeddings": 8,
        });
        let index = json!({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}});
        vec![
            (CONFIG, config.to_string()),
            (TOKENIZER, "{}".into()),
            (TOKENIZER_CONFIG, "{}".into()),
            (CHAT_TEMPLATE, "template".into()),
            (WEIGHTS_INDEX, index.to_string()),
            ("1.safetensors", SHARD.into()),
            ("2.safetensors", SHARD.into()),
            ("model.onnx", "unwanted".into()),
        ]
    }
}

async fn respond(
    State(server): State<Arc<Mutex<Server>>>,
    request: Request,
) -> (StatusCode, String) {
    let mut server = server.lock().unwrap();
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap());
    let (path, files) = (request.uri().path(), server.files());
    if server.outages > 0 {
        server.outages -= 1;
        return (StatusCode::SERVICE_UNAVAILABLE, String::new());
    }
    if header(header::AUTHORIZATION) != Some("Bearer secret") {
        return (StatusCode::UNAUTHORIZED, String::new());
    }
    if path == "/api/models/owner/model/revision/main" {
        let siblings: Vec<_> = files.iter().map(|(name, _)| json!({"rfilename": name})).collect();
        return (StatusCode::OK, json!({"sha": "abc123", "siblings": siblings}).to_string());
    }
    let wanted = path.strip_prefix("/owner/model/resolve/abc123/");
    let Some((name, content)) = files.into_iter().find(|&(name, _)| Some(name) == wanted) else {
        return (StatusCode::NOT_FOUND, String::new());
    };
    let range = header(header::RANGE);
    server.downloads.push((name.into(), range.map(String::from)));
    match range.and_then(|range| range.strip_prefix("bytes=")?.strip_suffix('-')?.parse().ok()) {
        Some(start) => (StatusCode::PARTIAL_CONTENT, content[start..].into()),
        None => (StatusCode::OK, content),
    }
}

struct Fixture {
    server: Arc<Mutex<Server>>,
    endpoint: String,
    home: TempDir,
}

impl Fixture {
    async fn new(architecture: &'static str) -> Fixture {
        let server = Arc::new(Mutex::new(Server { architecture, ..Server::default() }));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(respond).with_state(server.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Fixture { server, endpoint, home: TempDir::new().unwrap() }
    }

    async fn fetch(
        &self,
        name: &str,
        changes: &[(&str, &str)],
    ) -> Result<(Folder, String), LoadError> {
        let home = self.home.path().to_str().unwrap();
        let defaults = [("HF_HOME", home), ("HF_ENDPOINT", &self.endpoint), ("HF_TOKEN", "secret")];
        let variable = |wanted: &str| {
            let (_, value) = changes.iter().chain(&defaults).find(|(name, _)| *name == wanted)?;
            Some(value.to_string())
        };
        Hub::from_environment(variable)?.fetch(name).await
    }

    fn take_downloads(&self) -> Vec<(String, Option<String>)> {
        std::mem::take(&mut self.server.lock().unwrap().downloads)
    }
}

#[tokio::test]
async fn a_model_is_downloaded_once_and_then_needs_no_hub() {
    let fixture = Fixture::new("llama").await;
    let (first, second) = tokio::join!(fixture.fetch(NAME, &[]), fixture.fetch(NAME, &[]));
    let (folder, revision) = first.unwrap();
    assert_eq!((revision.as_str(), second.unwrap().1.as_str()), ("abc123", "abc123"));
    assert_eq!(folder.path(CONFIG), fixture.home.path().join(SNAPSHOT).join(CONFIG));
    assert_eq!(folder.text("2.safetensors").unwrap(), SHARD);
    assert_eq!(fixture.take_downloads().len(), 7);

    fixture.server.lock().unwrap().outages = usize::MAX;
    assert_eq!(fixture.fetch(NAME, &[]).await.unwrap().1, "abc123");
}

#[tokio::test]
async fn a_broken_download_goes_on_through_an_outage() {
    let fixture = Fixture::new("llama").await;
    let (folder, _) = fixture.fetch(NAME, &[]).await.unwrap();
    fs::remove_file(folder.path("2.safetensors")).unwrap();
    fs::write(folder.path("2.safetensors.incomplete"), &SHARD[..5]).unwrap();
    fixture.take_downloads();
    fixture.server.lock().unwrap().outages = 1;

    fixture.fetch(NAME, &[]).await.unwrap();
    assert_eq!(folder.text("2.safetensors").unwrap(), SHARD);
    assert_eq!(fixture.take_downloads(), [("2.safetensors".into(), Some("bytes=4-".into()))]);
}

#[tokio::test]
async fn an_unsupported_model_is_refused_before_its_weights_are_fetched() {
    let fixture = Fixture::new("gpt2").await;
    let error = fixture.fetch(NAME, &[]).await.unwrap_err();
    assert_eq!(error.message, "a local model cannot use the `gpt2` architecture");
    assert!(error.hint.contains("base_url"));
    assert_eq!(fixture.take_downloads(), [(CONFIG.into(), None)]);
}

#[tokio::test]
async fn a_model_out_of_reach_comes_with_a_remedy() {
    let fixture = Fixture::new("llama").await;
    let cases = [
        ("owner/typo", ("HF_TOKEN", "secret"), "404", "check the name"),
        (NAME, ("HF_TOKEN", ""), "401", "set HF_TOKEN"),
        (NAME, ("HF_HUB_OFFLINE", "1"), "is not cached", "unset HF_HUB_OFFLINE"),
    ];
    for (name, change, message, hint) in cases {
        let error = fixture.fetch(name, &[change]).await.unwrap_err();
        assert!(error.message.contains(message) && error.hint.contains(hint), "{error:?}");
    }
}

#[tokio::test]
async fn a_folders_version_follows_its_content_and_not_its_place() {
    let version = async |weights: &str| {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(WEIGHTS), weights).unwrap();
        locate(folder.path().to_str().unwrap()).await.unwrap().1
    };
    assert_eq!(version("a").await, version("a").await);
    assert_ne!(version("a").await, version("b").await);
}

#[test]
fn an_index_cannot_point_outside_its_folder() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(WEIGHTS_INDEX), r#"{"weight_map": {"a": "../b"}}"#).unwrap();
    let error = Folder::new(folder.path()).weight_files().unwrap_err();
    assert!(error.message.contains("`../b` is not a file name"), "{error}");
}

//! Codex, as `codex exec`.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::Ending;
use serde_json::{Value, json};

use super::launch::PATIENCE_MS;
use super::{Login, Program, Switch, Transcript, Work};
use crate::price::Tokens;

const LOGIN_FILE: &str = "auth.json";
const BYPASS: &str = "--dangerously-bypass-approvals-and-sandbox";
const SANDBOX_OPTIONS: [&str; 6] =
    [BYPASS, "--yolo", "--sandbox", "-s", "--full-auto", "--approve-for-me"];

const ALWAYS: &[&str] = &[
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    // These would give it what is connected to the user's account, such as their mail.
    "features.apps=false",
    "features.plugins=false",
    // An outage must end it, and so pause the run.
    "features.unbounded_connection_retries=false",
];
/// It has no one switch for its tools.
const NO_TOOLS: &[&str] = &[
    "agents.enabled=false",
    "features.code_mode_host=false",
    "features.goals=false",
    "features.image_generation=false",
    "features.multi_agent=false",
    "features.shell_tool=false",
    "features.sleep_tool=false",
    "features.view_image=false",
    "web_search=disabled",
];

pub struct Codex;

impl Program for Codex {
    fn subcommand(&self) -> &'static [&'static str] {
        &["exec", "e"]
    }

    fn switches(&self, work: Work<'_>, is_confined: bool) -> Vec<Switch> {
        let set = |setting: &str| Switch::repeatable("--config", &[setting]);
        let mut switches: Vec<_> = ALWAYS.iter().copied().map(set).collect();
        match work {
            Work::Reply { system } => {
                switches.extend(NO_TOOLS.iter().copied().map(set));
                // A string of JSON is one of TOML too.
                switches.push(set(&format!("developer_instructions={}", json!(system))));
            }
            Work::Task { gateway } => {
                // It reads .codex/ only in a folder that it trusts.
                switches.push(Switch::new("--trust", &[]));
                switches.extend(gateway.into_iter().flat_map(through).map(|setting| set(&setting)));
            }
            Work::Patch => {}
        }
        let access = match work {
            Work::Reply { .. } => Switch::new("--sandbox", &["read-only"]),
            // Its own sandbox cannot start inside ours.
            _ if is_confined => Switch::new(BYPASS, &[]),
            _ => Switch::new("--sandbox", &["workspace-write"]),
        };
        switches.push(access.unless(&SANDBOX_OPTIONS));
        switches.extend(
            ["--json", "--ephemeral", "--skip-git-repo-check"].map(|name| Switch::new(name, &[])),
        );
        switches
    }

    fn variables(&self, _: Work<'_>, granted: &[String]) -> Vec<(&'static str, String)> {
        // `codex exec` takes a key under this name alone.
        let key = granted.iter().filter(|name| *name == "OPENAI_API_KEY").flat_map(std::env::var);
        key.map(|key| ("CODEX_API_KEY", key)).collect()
    }

    fn folder(&self) -> (&'static str, &'static str) {
        ("CODEX_HOME", ".codex")
    }

    fn login(&self) -> Option<Login> {
        let stored = Login::stored(self, LOGIN_FILE)?;
        let tokens = &stored["tokens"];
        let (access, identity) = (tokens["access_token"].as_str()?, tokens["id_token"].as_str()?);
        let lent = json!({
            "auth_mode": "chatgpt",
            "last_refresh": stored["last_refresh"],
            "tokens": {"access_token": access, "id_token": identity, "refresh_token": "", "account_id": tokens["account_id"]},
        });
        Login::in_file(self, LOGIN_FILE, &lent, &[access, identity], expiry(access))
    }

    fn how_to_log_in(&self) -> &'static str {
        "log in to ChatGPT with `codex login`, and keep `cli_auth_credentials_store` at \"file\""
    }

    fn read_event(&self, event: &Value, transcript: &mut Transcript) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match event["type"].as_str().unwrap_or_default() {
            "item.completed" => transcript.add(messages(&event["item"])),
            "turn.completed" => {
                let [input, cached, output] =
                    ["input_tokens", "cached_input_tokens", "output_tokens"]
                        .map(|name| event["usage"][name].as_u64().unwrap_or(0));
                transcript.tokens = Some(Tokens { input, cached, output });
                transcript.finish(&transcript.last_said());
            }
            "error" => transcript.fail(None, text(&event["message"])),
            "turn.failed" => {
                let words = text(&event["error"]["message"]);
                transcript.fail(own_fault(&words), words);
            }
            _ => {}
        }
    }
}

/// Its built-in provider would try WebSockets and compression, which the gateway does not serve.
fn through(gateway: &str) -> [String; 3] {
    [
        format!(
            r#"model_providers.gateway={{name="gateway", base_url="{gateway}/v1", env_key="OPENAI_API_KEY", stream_idle_timeout_ms={PATIENCE_MS}}}"#
        ),
        "model_provider=gateway".into(),
        // The provider would run it, at a cost that has no bound.
        "web_search=disabled".into(),
    ]
}

/// The token is a JWT.
fn expiry(token: &str) -> Option<Duration> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_u64().map(Duration::from_secs)
}

/// Its events give no codes, only words.
fn own_fault(words: &str) -> Option<Ending> {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let overflowed = mentions(&["ran out of room", "context_length_exceeded"]);
    let refused = mentions(&["content_filter", "usage policy", "was flagged"]);
    overflowed.then_some(Ending::ContextOverflow).or(refused.then_some(Ending::Refused))
}

/// An item is a message, or a tool's call together with its result.
fn messages(item: &Value) -> Vec<Message> {
    let text = |name: &str| item[name].as_str().unwrap_or_default().to_owned();
    let (name, arguments, result) = match item["type"].as_str().unwrap_or_default() {
        "agent_message" => return vec![Message::new(Speaker::Assistant, text("text"))],
        "command_execution" => (
            "exec_command".into(),
            json!({"cmd": item["command"]}),
            format!("{}[exit status {}]", text("aggregated_output"), item["exit_code"]),
        ),
        "file_change" => {
            ("apply_patch".into(), json!({"changes": item["changes"]}), text("status"))
        }
        "web_search" => ("web_search".into(), json!({"query": item["query"]}), String::new()),
        "mcp_tool_call" => {
            let outcome = if item["error"].is_null() { &item["result"] } else { &item["error"] };
            (text("tool"), item["arguments"].clone(), outcome.to_string())
        }
        _ => return Vec::new(),
    };
    let call = Part::ToolCall { id: text("id"), name, arguments: arguments.to_string() };
    let result = Part::ToolResult { id: text("id"), text: result };
    vec![
        Message { speaker: Speaker::Assistant, parts: vec![call] },
        Message { speaker: Speaker::Tool, parts: vec![result] },
    ]
}

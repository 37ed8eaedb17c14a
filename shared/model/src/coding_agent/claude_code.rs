//! Claude Code, in its print mode.

use std::time::Duration;

use evolve_domain::settings::Api;
use evolve_domain::trajectory::Ending;
use evolve_sandbox::Secret;
use serde_json::{Value, json};

use super::launch::PATIENCE_MS;
use super::{Login, Program, Switch, Transcript, Work};
use crate::wire::{conversation, usage};

/// Holds the long-lived token that `claude setup-token` prints.
const TOKEN_VARIABLE: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const LOGIN_FILE: &str = ".credentials.json";

pub struct ClaudeCode;

impl Program for ClaudeCode {
    fn subcommand(&self) -> &'static [&'static str] {
        &[]
    }

    fn switches(&self, work: Work<'_>, is_confined: bool) -> Vec<Switch> {
        let mut switches = match work {
            Work::Reply { system } => vec![
                Switch::repeatable("--tools", &[""]),
                Switch::new("--safe-mode", &[]),
                Switch::new("--strict-mcp-config", &[]),
                Switch::new("--disable-slash-commands", &[]),
                Switch::new("--system-prompt", &[system]),
            ],
            Work::Task { .. } | Work::Patch => {
                let mode = if is_confined { "bypassPermissions" } else { "acceptEdits" };
                let switch = Switch::new("--permission-mode", &[mode]);
                vec![switch.unless(&["--dangerously-skip-permissions", "--restricted"])]
            }
        };
        switches.extend([
            Switch::new("--print", &[]).unless(&["-p"]),
            Switch::new("--output-format", &["stream-json"]),
            Switch::new("--verbose", &[]).unless(&["--output-format"]),
            Switch::new("--no-session-persistence", &[]),
        ]);
        switches
    }

    fn variables(&self, work: Work<'_>, _: &[String]) -> Vec<(&'static str, String)> {
        let on = |name| (name, "1".to_owned());
        let mut variables = vec![
            // Telemetry, error reports and updates.
            on("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
            on("CLAUDE_CODE_DISABLE_AUTO_MEMORY"),
        ];
        match work {
            // `@path` in a prompt would have it read that file.
            Work::Reply { .. } => variables.push(on("CLAUDE_CODE_DISABLE_ATTACHMENTS")),
            // Root, as in a container, may otherwise not turn the permission prompts off.
            Work::Task { .. } | Work::Patch => variables.push(on("IS_SANDBOX")),
        }
        if let Work::Task { gateway: Some(_) } = work {
            let limits = ["API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS"];
            variables.extend(limits.map(|name| (name, PATIENCE_MS.to_string())));
        }
        variables
    }

    fn folder(&self) -> (&'static str, &'static str) {
        ("CLAUDE_CONFIG_DIR", ".claude")
    }

    fn login(&self) -> Option<Login> {
        let token = Secret::from_environment(TOKEN_VARIABLE);
        if let Some(token) = token.filter(|token| !token.expose().is_empty()) {
            return Some(Login::in_variable(TOKEN_VARIABLE, token));
        }
        let stored = &Login::stored(self, LOGIN_FILE)?["claudeAiOauth"];
        let fields = ["accessToken", "expiresAt", "scopes", "subscriptionType", "rateLimitTier"];
        let kept = fields.iter().filter_map(|&name| Some((name, stored.get(name)?.clone())));
        let lent = json!({"claudeAiOauth": kept.collect::<Value>()});
        let expiry = stored["expiresAt"].as_u64().map(Duration::from_millis);
        Login::in_file(self, LOGIN_FILE, &lent, &[stored["accessToken"].as_str()?], expiry)
    }

    fn how_to_log_in(&self) -> &'static str {
        "log in with `claude auth login`, or export CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`"
    }

    fn read_event(&self, event: &Value, transcript: &mut Transcript) {
        let message = &event["message"];
        match event["type"].as_str().unwrap_or_default() {
            // It tells of an error in a message that no model wrote. The result repeats it.
            "assistant" if event["error"].is_string() => {}
            "assistant" => {
                transcript.model = message["model"].as_str().map(str::to_owned);
                transcript.add(conversation::of_reply(Api::Messages, message));
            }
            "user" => {
                transcript
                    .add(conversation::of_request(Api::Messages, &json!({"messages": message})));
            }
            "system" if event["subtype"] == "api_retry" => {
                transcript.fail(None, format!("its calls failed with {}", event["error"]));
            }
            "result" => {
                transcript.tokens = usage::tokens(Api::Messages, event);
                let said = event["result"].as_str();
                if event["is_error"] == true {
                    let words = said.map_or_else(|| event["errors"].to_string(), str::to_owned);
                    transcript.fail(own_fault(event), words);
                } else {
                    transcript.finish(said.unwrap_or_default());
                }
            }
            _ => {}
        }
    }
}

fn own_fault(result: &Value) -> Option<Ending> {
    let [reason, subtype, stop] = ["terminal_reason", "subtype", "stop_reason"]
        .map(|name| result[name].as_str().unwrap_or_default());
    match (reason, subtype, stop) {
        ("prompt_too_long" | "blocking_limit", ..) => Some(Ending::ContextOverflow),
        (_, "error_max_turns" | "error_max_budget_usd", _) => Some(Ending::CallLimit),
        (.., "refusal") => Some(Ending::Refused),
        (.., "max_tokens") => Some(Ending::CutOff),
        (_, "error_during_execution" | "error_max_structured_output_retries", _) => {
            Some(Ending::Crashed)
        }
        _ => None,
    }
}

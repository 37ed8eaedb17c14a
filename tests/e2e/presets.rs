//! Claude Code and Codex as agent, proposer and judge. The stand-ins print the fields that we read
//! of the events of Claude Code 2.1.358 and Codex 0.173.0.
#![cfg(target_os = "linux")]

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use crate::providers::project;
use crate::support::project::{Ended, Process, Project};
use crate::support::provider::Provider;
use crate::support::{assert_has, python, world};

const ON_LOGIN: &str =
    "[agent]\npreset = 'claude-code'\nlogin = true\n[models.agent]\nusd_per_call = 0.5";
const SHOWS_ITS_LOGIN: &str = r#"
cp ~/.claude/.credentials.json copy.json
echo '{"type":"assistant","message":{"model":"m","content":[{"type":"tool_use","id":"t","name":"Bash","input":{}}]}}'
printf '{"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":"%s"}]}}\n' \
  "$(grep -o '[a-z]*-token-[0-9]*' copy.json | tr '\n' ' ')key=$ANTHROPIC_API_KEY."
echo '{"type":"result","is_error":false,"result":"done"}'"#;

/// A throwaway home that is logged in to both, with the programs in its `bin`.
struct User(Project);

impl User {
    fn new() -> Self {
        // Its claims are `{"exp":9999999999}`.
        let jwt = "e30.eyJleHAiOjk5OTk5OTk5OTl9.signature";
        let tokens =
            json!({"access_token": jwt, "id_token": jwt, "refresh_token": "r", "account_id": "a"});
        let user = Self(Project::empty());
        let codex = json!({"tokens": tokens, "last_refresh": "2026-01-01T00:00:00Z"});
        user.0.write(".codex/auth.json", codex.to_string()).write("bin/.keep", "");
        user.logged_in_until(9_999_999_999_000)
    }

    fn logged_in_until(self, expiry: u64) -> Self {
        let login = json!({"accessToken": "access-token-1", "refreshToken": "refresh-token-1", "expiresAt": expiry, "scopes": ["user:inference"]});
        self.0.write(".claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
        self
    }

    fn with(self, program: &str, script: &str) -> Self {
        let name = format!("bin/{program}");
        self.0.write(&name, format!("#!/bin/sh\n{script}"));
        std::fs::set_permissions(self.0.path(&name), PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    fn run(&self, project: &Project, arguments: &str, base_url: &str) -> Ended {
        let path = format!("{}:/usr/bin:/bin", self.0.path("bin").display());
        let mut command = project.command(arguments);
        command.env_clear().env("HOME", self.0.path("")).env("PATH", path);
        command.env("ANTHROPIC_API_KEY", "a-fake-key").env("ANTHROPIC_BASE_URL", base_url);
        Process::start(&mut command).wait()
    }
}

#[test]
fn a_login_is_renewed_at_home_and_lent_without_its_refresh_token_or_a_trace() {
    let renews = r#"case "$*" in *--tools*) exec sed -i 's/:1000,/:9999999999000,/' "$HOME/.claude/.credentials.json";; esac"#;
    let script = format!("{renews}{SHOWS_ITS_LOGIN}");
    let (user, project) =
        (User::new().logged_in_until(1000).with("claude", &script), project(ON_LOGIN));
    assert_eq!(user.run(&project, "eval --json", "").json()["spent"]["usd"], 8.0);
    let exported = project.run("export").ok();
    assert_has(&exported, "[login] key=.");
    user.run(&project, "eval --split train", "").ok();
    crate::training_data::assert_all_left_out(&project, "own", "a coding agent's prompt is not");
    assert!(!(exported + &project.everything_in(".harness-evolve")).contains("-token-1"));
}

#[test]
fn a_usage_limit_or_a_dead_login_pauses_the_run() {
    let limits = [
        (
            "claude-code",
            "claude",
            r#"{"type":"result","is_error":true,"terminal_reason":"api_error","result":"hit your limit"}"#,
        ),
        ("codex", "codex", r#"{"type":"turn.failed","error":{"message":"hit your limit"}}"#),
    ];
    for (preset, program, event) in limits {
        let user = User::new().with(program, &format!("echo '{event}'; exit 1"));
        let project = project(&ON_LOGIN.replace("claude-code", preset));
        user.run(&project, "eval", "").fails_with(&["cannot use its model", "hit your limit"]);
    }
    let user = User::new().logged_in_until(1000).with("claude", "exit 1");
    user.run(&project(ON_LOGIN), "eval", "").fails_with(&["has expired", "claude auth login"]);
}

#[test]
fn a_proposer_is_known_by_its_programs_name() {
    let checks = "grep -q access-token ~/.claude/.credentials.json && echo \"$*\" | grep -q bypassPermissions || exit 1";
    let (user, agent) =
        (User::new().with("claude", &format!("{checks}{}", world::FIXER)), world::agent());
    let project = world::bare_project(&agent);
    project.set(
        "proposer",
        "command = ['claude', '-p', 'Read evidence/ and improve harness/']\nusd_per_call = 0.5",
    );
    assert_eq!(user.run(&project, "run --json", "").json()["verdict"], "improved");
}

#[test]
#[ignore = "installs Claude Code and Codex"]
fn the_real_programs_play_every_role() {
    let venv = python::venv("coding-agents", &["claude-agent-sdk", "openai-codex-cli-bin"]);
    // It starts itself again with no network but loopback, so that neither can reach its maker.
    if std::env::var_os("IS_OFFLINE").is_none() {
        let mut again = Command::new("unshare");
        again.args(["-rn", "sh", "-c", "ip link set lo up && exec \"$@\"", "-"]);
        again.arg(std::env::current_exe().unwrap()).args(["--ignored", "the_real_programs_play"]);
        return assert!(again.env("IS_OFFLINE", "1").status().unwrap().success());
    }
    let user = User::new();
    for file in walkdir::WalkDir::new(venv.join("lib")).into_iter().flatten() {
        if file.file_type().is_file()
            && ["claude", "codex"].iter().any(|name| file.file_name() == *name)
        {
            symlink(file.path(), user.0.path("bin").join(file.file_name())).unwrap();
        }
    }
    for preset in ["claude-code", "codex"] {
        play_every_role(&user, preset);
    }
}

fn play_every_role(user: &User, preset: &str) {
    let shell = "echo made$((6 * 7)) | tee -a harness/AGENTS.md";
    let provider = Provider::start(shell, r#"{"reason": "fine", "score": 0.25}"#);
    let (origin, host) = (&provider.origin, provider.origin.replace("http://", ""));
    let to_mock = match preset {
        "codex" => format!(
            r#"args = ['-c', 'chatgpt_base_url={origin}', '-c', 'model_provider=m', '-c', 'features.enable_request_compression=false',
            '-c', 'model_providers.m={{name="m", base_url="{origin}/v1", requires_openai_auth=true}}']"#
        ),
        _ => "env = ['ANTHROPIC_BASE_URL']".to_owned(),
    };
    let direct = format!("preset = '{preset}'\nnetwork = ['{host}']\n{to_mock}");
    let endpoint =
        format!("[models.agent]\nbase_url = '{origin}/v1'\nname = 'mock'\napi = 'responses'");
    let priced = "usd_per_million_input = 1\nusd_per_million_output = 1";
    for tables in [
        format!("{endpoint}\n{priced}\n[agent]\npreset = '{preset}'"),
        format!("[models.agent]\nname = 'mock'\n[agent]\nlogin = true\n{direct}"),
    ] {
        let project = project(&tables);
        project.write("harness/SKILL.md", "---\nname: mine\ndescription: A rare skill\n---\nHi\n");
        assert_has(&user.run(&project, "agent hello", origin).ok(), "fine");
        let last = provider.bodies().pop().unwrap();
        assert!(last.contains("A rare skill") && last.contains("made42"), "{tables}");
    }

    let judged = project(&format!(
        "{endpoint}\n[scorer]\nkind = 'judge'\n[models.judge]\nname = 'mock'\n{direct}"
    ));
    let before = provider.bodies().len();
    // Its grade is read, and caught as a wrong one for the expected answer.
    user.run(&judged, "eval", origin).fails_with(&["the judge gave 0.25"]);
    assert!(provider.bodies()[before..].iter().all(|body| !body.contains("made42")));

    let agent = world::agent();
    let proposed = world::bare_project(&agent);
    let proposer = direct.replace("args = [", "args = ['-m', 'mock', ");
    proposed.set("proposer", &proposer).set("budget", "proposals = 1");
    user.run(&proposed, "run --json", origin).json();
    assert!(agent.requests().iter().any(|request| request.system().contains("made42")));
}

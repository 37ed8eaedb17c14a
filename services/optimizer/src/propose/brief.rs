//! All that a proposer is told, and its wording for those that read.

use std::sync::Arc;

use evolve_domain::agent_files;
use evolve_domain::candidate::{Attempt, Gate};
use evolve_domain::diagnosis::{Cluster, Symptom};
use evolve_domain::harness::{Harness, is_script};
use evolve_domain::message::{Interruption, Propose};
use evolve_domain::patch;
use evolve_domain::settings::{AGENT, Settings};
use evolve_domain::task::Train;
use evolve_domain::text::{fenced, placeholders, shorten};
use evolve_worker::Prompt;
use serde_json::json;

use crate::Context;
use crate::evidence::Evidence;

/// How many of the latest attempts a proposer can read.
const REMEMBERED_ATTEMPTS: usize = 30;
const REMEMBERED_COMMENTS: usize = 10;

pub struct Brief<'a> {
    pub job: &'a Propose,
    pub settings: &'a Settings,
    pub parent: Arc<Harness>,
    pub train: Arc<Train>,
    original: Arc<Harness>,
    support: Option<Arc<Harness>>,
}

/// An earlier attempt with the diff of each file.
pub struct Past<'a> {
    attempt: &'a Attempt,
    diffs: Vec<String>,
}

impl<'a> Brief<'a> {
    pub async fn gather(job: &'a Propose, context: &Context<'a>) -> Result<Self, Interruption> {
        Ok(Self {
            job,
            support: context.store.support(context.settings).await?,
            settings: context.settings,
            parent: context.store.harness(job.parent).await?,
            original: context.store.harness(job.original).await?,
            train: context.store.train(&context.claim.run).await?,
        })
    }

    /// For each cluster, its first `most` failures.
    pub async fn evidence(
        &self,
        most: usize,
        context: &Context<'_>,
    ) -> Result<Vec<Vec<Evidence>>, Interruption> {
        let mut clusters = Vec::new();
        for cluster in &self.job.clusters {
            let mut failures = Vec::new();
            for member in cluster.members.iter().take(most) {
                failures.push(Evidence::load(member.failure, context).await?);
            }
            clusters.push(failures);
        }
        Ok(clusters)
    }

    /// The latest attempts, the oldest first, and then the one to revise.
    pub async fn history(
        &self,
        context: &Context<'_>,
    ) -> Result<(Vec<Past<'a>>, Option<Past<'a>>), Interruption> {
        let Propose { history, revise, .. } = self.job;
        let mut past = Vec::new();
        for attempt in
            history[history.len().saturating_sub(REMEMBERED_ATTEMPTS)..].iter().chain(revise)
        {
            let before = context.store.harness(attempt.candidate.parents[0]).await?;
            let after = context.store.harness(attempt.candidate.harness).await?;
            let diff = |change: &patch::Change| match context.settings.is_memory(change.path) {
                true => format!(
                    "(It added {} train tasks to the example memory.)\n",
                    change.added_text().lines().count()
                ),
                false => change.diff(),
            };
            past.push(Past {
                attempt,
                diffs: patch::changes(&before, &after).iter().map(diff).collect(),
            });
        }
        let revise = revise.as_ref().and_then(|_| past.pop());
        Ok((past, revise))
    }

    /// How the agent uses its files.
    pub fn agent(&self) -> String {
        let model = &self.settings.models[AGENT];
        if self.settings.runner.is_some() {
            return Prompt::render(
                include_str!("../../prompts/runner.md"),
                &json!({ "model": model.describe() }),
            );
        }
        let agent = &self.settings.agent;
        if let Some(command) = agent.command() {
            let is_fixed = |word: &&String| !self.parent.files().contains_key(word.as_str());
            let script = |word: &String| {
                Some(
                    json!({ "path": word, "text": shorten(self.support.as_ref()?.text(word)?, 8_000) }),
                )
            };
            let context = json!({
             "model": model.describe(),
             "command": command.to_string(),
             "preset": agent.preset.map(|it| [it.title(), it.instructions(), it.skills()]),
             "is_skill": self.parent.text("SKILL.md").is_some(),
             "seconds": agent.timeout_seconds,
             "calls": agent.max_calls,
             "scripts": command.argv.iter().filter(is_fixed).filter_map(script).collect::<Vec<_>>(),
            });
            return Prompt::render(include_str!("../../prompts/command_agent.md"), &context);
        }
        let scope = self.settings.scope.matcher().ok();
        let covers = |path: &str| scope.as_ref().is_some_and(|scope| scope.covers(path));
        let has = |is_of_kind: fn(&str) -> Option<&str>| {
            self.parent.files().keys().any(|path| is_of_kind(path.as_str()).is_some())
        };
        let context = json!({
            "model": model.describe(),
            "can_vote": !model.is_deterministic(),
            "is_local": model.local.is_some(),
            "has_tools": model.can_call_tools(),
            "seconds": agent.timeout_seconds,
            "calls": agent.max_calls,
            "may": {
                "instructions": covers(agent_files::INSTRUCTIONS),
                "examples": covers(agent_files::EXAMPLES),
                "rules": covers(agent_files::RULES),
                "servers": covers(agent_files::SERVERS),
                "hooks": covers(agent_files::HOOKS),
                "control": covers(agent_files::CONTROL),
                "tools": covers("tools/name.js") || has(agent_files::tool_name),
                "skills": covers("skills/name/SKILL.md") || has(agent_files::skill_folder),
            },
        });
        Prompt::render(include_str!("../../prompts/agent.md"), &context)
    }

    /// What the gates will ask of the patch.
    pub fn gates(&self) -> String {
        let limits = &self.settings.search;
        let prompts = self
            .parent
            .files()
            .iter()
            .filter(|(path, _)| !is_script(path.as_str()) && !self.settings.is_memory(path));
        let placeholders: Vec<_> =
            prompts.filter_map(|(_, file)| file.text()).flat_map(placeholders).take(20).collect();
        let attempts = self.job.history.iter().chain(&self.job.revise).rev();
        let comments = attempts.filter_map(|attempt| attempt.decision.comment.as_ref());
        let context = json!({
            "saves": self.settings.gauge(),
            "by_batches": limits.policy == "paper",
            "comments": comments.take(REMEMBERED_COMMENTS).collect::<Vec<_>>(),
            "examples": limits.examples,
            "placeholders": placeholders,
            "has_memory": self.settings.agent_is_built_in(),
            "scope": self.settings.scope.describe(),
            "max_new_examples": limits.max_new_examples,
            "room_to_grow": self.settings.room_to_grow(&self.original, &self.parent).min(1 << 30) as i64,
        });
        Prompt::render(include_str!("../../prompts/gates.md"), &context)
    }
}

/// A cluster with those of its failures that are given, each in about `room` bytes.
pub fn describe_cluster(cluster: &Cluster, failures: &[Evidence], room: usize) -> String {
    let (count, shown, severity) =
        (cluster.members.len(), failures.len(), json!(cluster.severity()));
    let hint =
        cluster.hint.as_ref().map(|hint| format!("\nSuggested fix: {hint}")).unwrap_or_default();
    let finding = fenced(&format!("Cause: {}{hint}", cluster.cause));
    let (heading, kind) = match cluster.members.iter().all(|it| it.symptom == Symptom::Costly) {
        true => (cluster.cause.clone(), "Run"),
        false => (
            format!("{count} of the failures ({shown} shown), severity {severity}\n{finding}"),
            "Failure",
        ),
    };
    let mut parts = vec![heading];
    for (failure, number) in failures.iter().zip(1..) {
        parts.push(format!("### {kind} {number}\n\n{}", failure.describe(room)));
    }
    parts.join("\n\n")
}

impl Past<'_> {
    pub fn describe(&self, room: usize) -> String {
        let Attempt { candidate, decision } = self.attempt;
        let fate = match (decision.accepted, decision.gate) {
            (true, _) => "Accepted",
            (false, Gate::Quality) => "Rejected, unrun",
            (false, Gate::Performance) => "Run and rejected",
            (false, Gate::Review) => "Passed the gates, and not kept",
        };
        let record = format!(
            "Summary: {}\n{fate}: {}\n\n{}",
            candidate.summary,
            decision.reason,
            self.diffs
                .iter()
                .map(|diff| shorten(diff, room / self.diffs.len()))
                .collect::<String>()
        );
        fenced(&record)
    }
}

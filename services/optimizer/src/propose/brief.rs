//! All that a proposer is told, and its wording for those that read.

use std::sync::Arc;

use evolve_domain::agent_files;
use evolve_domain::diagnosis::{Cluster, Symptom};
use evolve_domain::harness::{Harness, is_script};
use evolve_domain::message::{Interruption, Propose};
use evolve_domain::method::{Bar, Stage};
use evolve_domain::router;
use evolve_domain::settings::{AGENT, Settings};
use evolve_domain::task::Train;
use evolve_domain::text::{fenced, placeholders, shorten};
use evolve_domain::trajectory::Trajectory;
use evolve_worker::Prompt;
use serde_json::{Value, json};

use crate::Context;
use crate::evidence::Evidence;

const PASSES: usize = 2;
const EXAMPLES_SHOWN: usize = 3;
/// With less room than this, a trace says too little to be worth showing.
const LEAST_BYTES_A_TRACE: usize = 2_500;
const REMEMBERED_COMMENTS: usize = 10;

pub struct Brief<'a> {
    pub job: &'a Propose,
    pub settings: &'a Settings,
    pub parent: Arc<Harness>,
    pub train: Arc<Train>,
    original: Arc<Harness>,
    support: Option<Arc<Harness>>,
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
                failures.push(Evidence::load(member.failure, &member.peers, context).await?);
            }
            clusters.push(failures);
        }
        Ok(clusters)
    }

    /// The heaviest clusters get the traces, and the rest are named.
    pub fn clusters(&self, evidence: &[Vec<Evidence>], room: usize) -> Vec<String> {
        let mut traces = (room / 2 / LEAST_BYTES_A_TRACE).max(1);
        let each = room / 2 / traces.min(evidence.iter().map(Vec::len).sum()).max(1);
        let clusters = self.job.clusters.iter().zip(evidence).take((room / 2_000).max(1));
        let described = clusters.map(|(cluster, failures)| {
            let shown = &failures[..failures.len().min(traces)];
            traces -= shown.len();
            describe_cluster(cluster, shown, each)
        });
        described.collect()
    }

    /// The files that the agent reads, then the others as far as there is room.
    pub fn files(&self, room: usize) -> Vec<Value> {
        let mut files: Vec<_> = self
            .parent
            .files()
            .iter()
            .filter_map(|(path, file)| Some((path.as_str(), file.text()?)))
            .filter(|(path, _)| !router::is_part(path))
            .collect();
        files.sort_by_key(|(path, _)| !agent_files::is_read(path));
        let mut left = room;
        let shown = files.into_iter().map_while(|(path, text)| {
            let head = text.split_inclusive('\n').take(if path == agent_files::EXAMPLES {
                EXAMPLES_SHOWN
            } else {
                usize::MAX
            });
            let shown = shorten(&head.collect::<String>(), left / 2).into_owned();
            left = left.checked_sub(shown.len() + 100)?;
            let note = if shown != text {
                format!(" ({} lines, shortened here)", text.lines().count())
            } else {
                String::new()
            };
            Some(json!({ "path": path, "note": note, "text": shown }))
        });
        shown.collect()
    }

    pub fn may_write(&self, path: &str) -> bool {
        self.settings.scope.matcher().is_ok_and(|scope| scope.covers(path))
            && self.job.steer.remit.as_ref().is_none_or(|remit| remit.allows(path))
    }

    /// The first few runs that passed, without the instructions.
    pub async fn passes(&self, context: &Context<'_>) -> Result<Vec<Trajectory>, Interruption> {
        context.runs(&self.job.passes[..self.job.passes.len().min(PASSES)]).await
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
        let covers = |path: &str| self.may_write(path);
        let has = |is_of_kind: fn(&str) -> Option<&str>| {
            self.parent.files().keys().any(|path| is_of_kind(path.as_str()).is_some())
        };
        let context = json!({
            "remit": self.job.steer.remit,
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
                "layers": covers("layers/name.js"),
                "control": covers(agent_files::CONTROL),
                "tools": covers("tools/name.js") || has(agent_files::tool_name),
                "skills": covers("skills/name/SKILL.md") || has(agent_files::skill_folder),
            },
        });
        Prompt::render(include_str!("../../prompts/agent.md"), &context)
    }

    /// What the gates will ask of the patch, and how the stages want it made.
    pub fn gates(&self) -> String {
        format!("{}\n\n{}", self.gates_alone(), self.steer()).trim_end().to_owned()
    }

    pub fn gates_alone(&self) -> String {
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
            "bar": limits.goes_by_batches().then(|| Bar::of(limits)),
            "is_minimal": limits.uses(Stage::ParallelEdits),
            "models": limits.models,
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

    fn steer(&self) -> String {
        let steer = &self.job.steer;
        let context = json!({
            "is_minimal": self.settings.search.uses(Stage::ParallelEdits),
            "way": steer.way,
            "remit": steer.remit,
            "borrows": self.settings.search.uses(Stage::Borrow),
            "criteria": steer.criteria.join("\n"),
            "strategy": steer.strategy,
            "specification": steer.specification,
        });
        Prompt::render(include_str!("../../prompts/steer.md"), &context)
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

//! Feedback on a completion: the agent revises its answer, and a verifier decides whether the
//! revision is served and kept as a task.

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::id::RunId;
use evolve_domain::settings::JUDGE;
use evolve_domain::task::{Input, Message, Speaker};
use evolve_domain::trajectory::Ending;
use evolve_evaluator::{Checks, Verifier};
use evolve_model::Models;
use evolve_tasks::FeedbackFile;
use evolve_worker::{Prompt, model_for};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::memory::{Completion, Memory};
use super::{Served, Slots, check_answer, into_problem};
use crate::project::{Config, Project, read_checks, real_place};
use crate::terminal;

const LONGEST_FEEDBACK: usize = 8_000;

pub struct Feedback {
    pub memory: Memory,
    verifier: Verifier,
    file: FeedbackFile,
}

#[derive(Deserialize)]
pub struct Remark {
    /// The completion's.
    pub id: String,
    feedback: String,
}

impl Remark {
    pub fn read(body: &[u8]) -> Result<Self, Problem> {
        let hint = r#"send {"id": "the completion's id", "feedback": "what is wrong"}"#;
        let remark: Self = serde_json::from_slice(body)
            .map_err(|error| Problem::new(format!("cannot read the feedback: {error}"), hint))?;
        if remark.feedback.trim().is_empty() || remark.feedback.len() > LONGEST_FEEDBACK {
            let message = format!("the feedback is empty, or longer than {LONGEST_FEEDBACK} bytes");
            return Err(Problem::new(message, "say what is wrong in a few sentences"));
        }
        Ok(remark)
    }
}

impl Feedback {
    pub async fn open(
        path: &Path,
        checks: Option<&Path>,
        project: &Project,
        config: &Config,
        models: &Models,
    ) -> Result<Self, Problem> {
        let verifier = verifier(checks, config, models).await?;
        verifier.probe().await.map_err(into_problem)?;
        let own = real_place(path);
        let is_it = |named: &Path| own.is_some() && own == real_place(&project.folder.join(named));
        if config.tasks.files().into_iter().any(is_it) {
            return Err(Problem::new(
                format!("{} holds your own tasks", path.display()),
                "give `--feedback` a file of its own, so that no task from it is ever held out",
            ));
        }
        if !config.tasks.feedback().is_some_and(is_it) && project.exposes(config, path) {
            let place = own.as_deref().unwrap_or(path);
            let name = place.strip_prefix(&config.real_folder).unwrap_or(place);
            return Err(Problem::new(
                format!("agents could read your clients' conversations in {}", path.display()),
                format!(
                    "set `feedback = {name:?}` under [tasks], which hides it and trains on it, or name a file outside the project"
                ),
            ));
        }
        let file = FeedbackFile::open(path)?;
        Ok(Self { memory: Memory::default(), verifier, file })
    }

    /// The body of the reply. An error is an outage, and says nothing of either answer.
    pub async fn heed(
        &self,
        remark: Remark,
        earlier: &Completion,
        agent: &Served,
    ) -> Result<Value, Problem> {
        let request = Prompt::render(
            include_str!("../../../prompts/revise.md"),
            &json!({ "feedback": remark.feedback }),
        );
        let mut conversation = earlier.messages.clone();
        conversation.push(Message::new(Speaker::Assistant, &earlier.answer));
        conversation.push(Message::new(Speaker::User, request));
        let revised = agent.run(conversation).await?;
        check_answer(&revised)?;
        let revision = revised.output;
        let refusal = |reason: &str| Ok(json!({ "accepted": false, "reason": reason }));
        if revised.ending == Ending::CutOff {
            return refusal(revised.ending.describe());
        }
        if revision.trim() == earlier.answer.trim() {
            return refusal("the agent gave the same answer again");
        }

        let input = Input { messages: earlier.messages.clone(), files: Default::default() }.text();
        let compared = self.verifier.compare(&input, &earlier.answer, &revision).await;
        let preference = compared.map_err(into_problem)?;
        if !preference.is_for_revision {
            return refusal(&preference.reason);
        }
        // The revision is good whether or not the file can take it.
        let task = match self.keep(earlier, remark.feedback, &revision, &preference.reason).await {
            Ok(true) => "added",
            Ok(false) => "known",
            Err(problem) => {
                terminal::note(&format!("error: a revision is not kept as a task: {problem}"));
                "not_kept"
            }
        };
        let id = format!("revision-{}{}", RunId::random(), RunId::random());
        let reply = json!({
            "accepted": true, "reason": preference.reason, "id": id, "answer": revision, "task": task,
        });
        self.memory.keep(Completion { id, messages: earlier.messages.clone(), answer: revision });
        Ok(reply)
    }

    async fn keep(
        &self,
        earlier: &Completion,
        feedback: String,
        revision: &str,
        finding: &str,
    ) -> Result<bool, Problem> {
        let row =
            evolve_import::revised_task(&earlier.messages, &earlier.answer, revision, finding)?;
        let file = self.file.clone();
        let adding = tokio::task::spawn_blocking(move || file.add(row, &feedback));
        adding.await.expect("adding a task does not panic")
    }
}

/// The checks that the flag names, or else the scorer's, or else the judge.
async fn verifier(
    checks: Option<&Path>,
    config: &Config,
    models: &Models,
) -> Result<Verifier, Problem> {
    let (settings, scorer) = (&config.settings, &config.settings.scorer);
    if let Some(source) = checks.map(read_checks).transpose()?.or(scorer.checks_source.clone()) {
        return Checks::new(source, scorer, models).map(Verifier::Checks);
    }
    let judge = model_for(models, settings, JUDGE).await?.zip(settings.model(JUDGE));
    let (model, (_, limits)) = judge.ok_or_else(|| {
        Problem::new(
            "--feedback needs a verifier, to say whether a revision is better",
            "add [models.judge] to evolve.toml, or name the file from `harness-evolve checks` with --checks",
        )
    })?;
    let meter = Box::new(Slots(Semaphore::new(limits.concurrency())));
    Ok(Verifier::Judge { model: Box::new(model), rubric: scorer.rubric.clone(), meter })
}

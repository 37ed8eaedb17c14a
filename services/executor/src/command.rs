//! A command agent: the user's program, confined, in a fresh folder, with the gateway as its provider.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use evolve_domain::Problem;
use evolve_domain::harness::Harness;
use evolve_domain::id::Digest;
use evolve_domain::message::{Assignment, Interruption};
use evolve_domain::settings::{AGENT, AgentSettings};
use evolve_domain::task::{Message, Speaker};
use evolve_domain::trajectory::{Actor, Ending, Step, Trajectory};
use evolve_files::{failed, write_harness};
use evolve_gateway::{Gateway, Limits, Record};
use evolve_model::Models;
use evolve_sandbox::{Confinement, Exit, Finished, Outage};
use evolve_worker::Claim;
use serde_json::json;

use crate::reference;

/// How often a rollout that meets an outage is tried before the run pauses.
const TRIES: u32 = 3;

pub struct CommandAgent<'a> {
    pub settings: &'a AgentSettings,
    pub support: Option<Arc<Harness>>,
    pub harness: Arc<Harness>,
    pub gateway: &'a Gateway,
    pub models: &'a Models,
}

/// What the agent may do, short of the gateway's port and variables.
pub fn confinement(settings: &AgentSettings) -> Confinement {
    Confinement {
        read: [settings.read.clone(), settings.linked()].concat(),
        network: settings.network.clone(),
        gateway_port: 0,
        env: Vec::new(),
        enforced: settings.sandbox,
    }
}

impl CommandAgent<'_> {
    pub async fn run(
        &self,
        assignment: &Assignment,
        claim: &Claim,
    ) -> Result<Trajectory, Interruption> {
        let task = reference::task_messages(assignment);
        let mut tries = 1;
        loop {
            let start = Instant::now();
            let (ended, record) = self.attempt(&task, assignment, claim).await?;
            let impatient = || {
                Problem::new(
                    "the agent hung up while its call waited for a slot or a retry",
                    "raise its HTTP client's timeout, or `concurrency` under [models.agent]",
                )
            };
            let ended =
                if record.gave_up_waiting { Err(Outage::Temporary(impatient())) } else { ended };
            let finished = match ended {
                Ok(finished) => finished,
                Err(Outage::Temporary(problem)) if tries < TRIES => {
                    tracing::warn!("{}; trying again", problem.message);
                    tokio::time::sleep(std::time::Duration::from_secs(tries.into())).await;
                    tries += 1;
                    continue;
                }
                // The original starts, so a patch that names a missing program is at fault itself.
                Err(Outage::LacksProgram(problem)) if assignment.is_patched => Finished {
                    stdout: String::new(),
                    stderr: problem.message,
                    status: Exit::Failed("needs a program that is missing".to_owned()),
                    timed_out: false,
                },
                Err(
                    Outage::Temporary(problem)
                    | Outage::CannotRun(problem)
                    | Outage::LacksProgram(problem),
                ) => {
                    return Err(problem.at("[agent]").into());
                }
            };
            return Ok(trajectory(
                task,
                assignment,
                finished,
                record,
                start.elapsed().as_millis() as u64,
            ));
        }
    }

    async fn attempt(
        &self,
        task: &[Message],
        assignment: &Assignment,
        claim: &Claim,
    ) -> Result<(Result<Finished, Outage>, Record), Interruption> {
        let folder =
            tempfile::tempdir().map_err(failed("create a folder in", &std::env::temp_dir()))?;
        tokio::task::block_in_place(|| self.lay_out(folder.path()))?;
        let limits = Limits {
            default_max_tokens: assignment.model.default_reply_tokens(),
            most_calls: self.settings.max_calls,
            seed: Digest::of(&assignment.rollout).seed(),
        };
        let model = self.models.connect(AGENT, &assignment.model).await?;
        let visit = self.gateway.open(model, Arc::new(claim.clone()), limits);
        let confinement = Confinement {
            gateway_port: self.gateway.port(),
            env: visit.env(),
            ..confinement(self.settings)
        };
        let (command, stdin) = (self.settings.command(), stdin(task));
        let deadline = visit.deadline(command.timeout);
        let ended = evolve_sandbox::run_confined(
            &command,
            folder.path(),
            stdin.as_bytes(),
            &confinement,
            deadline,
        )
        .await;
        // An outage or a refusal at the gateway voids the rollout, whatever the agent made of it.
        Ok((ended, visit.close().await?))
    }

    fn lay_out(&self, folder: &Path) -> Result<(), Problem> {
        self.support.iter().try_for_each(|support| write_harness(folder, support))?;
        write_harness(folder, &self.harness)?;
        if let Some(path) = &self.settings.harness_path {
            write_harness(&folder.join(path.as_str()), &self.harness)?;
        }
        // After the files, so that no patch can write through a link.
        for (name, target) in self.settings.link.iter().zip(self.settings.linked()) {
            let link = folder.join(name.as_str());
            let parent = link.parent().unwrap_or(folder);
            std::fs::create_dir_all(parent)
                .and_then(|()| std::os::unix::fs::symlink(&target, &link))
                .map_err(failed("link", &target))?;
        }
        Ok(())
    }
}

/// One message as its text, and a conversation as JSON.
fn stdin(task: &[Message]) -> String {
    match task {
        [only] => only.text(),
        turns => json!(
            turns
                .iter()
                .map(|turn| json!({"role": turn.speaker, "content": turn.text()}))
                .collect::<Vec<_>>()
        )
        .to_string(),
    }
}

fn trajectory(
    task: Vec<Message>,
    assignment: &Assignment,
    finished: Finished,
    record: Record,
    end_ms: u64,
) -> Trajectory {
    let printed = finished.stdout.trim();
    let (ending, error) = match &finished.status {
        Exit::Success if !printed.is_empty() => (Ending::Answered, None),
        Exit::Success => (Ending::NoAnswer, Some("printed nothing")),
        Exit::Failed(how) if finished.timed_out => (Ending::TimedOut, Some(how.as_str())),
        Exit::Failed(how) if record.hit_call_limit => (Ending::CallLimit, Some(how.as_str())),
        Exit::Failed(how) => (Ending::Crashed, Some(how.as_str())),
    };
    let mut note =
        format!("The agent printed: {}", evolve_domain::text::shorten(printed, 64 << 10));
    if record.calls == 0 {
        tracing::warn!(
            "the agent made no call to the gateway, so no model use of its own is recorded or metered"
        );
        note += "\nIt made no call to the gateway.";
    }
    let asked = task.into_iter().map(|message| Step::instant(Actor::User, message, 0));
    let closing = Step::instant(Actor::Harness, Message::new(Speaker::Tool, note), end_ms);
    Trajectory {
        steps: asked.chain(record.steps).chain([closing]).collect(),
        output: if error.is_none() {
            reference::answer_in(printed, assignment).to_owned()
        } else {
            String::new()
        },
        ending,
        error: error.map(|how| format!("it {how}\n{}", finished.stderr).trim_end().to_owned()),
        changed_files: Default::default(),
    }
}

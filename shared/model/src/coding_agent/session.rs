//! One run of a coding agent that calls its provider itself, at a declared price.

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::harness::File;
use evolve_domain::message::Interruption;
use evolve_domain::money::{Usage, Usd};
use evolve_domain::settings::CodingAgent;
use evolve_domain::task::{Message, Speaker};
use evolve_domain::text::shorten;
use evolve_files::TemporaryFolder;
use evolve_sandbox::{Exit, Finished, Secret, redact};

use super::{Launch, Login, Transcript, Work, program};
use crate::chat::Completion;
use crate::command::{failed_attempt, payer};
use crate::meter::{Attempt, Failure, Meter, Retry};
use crate::price::Charge;
use crate::{Chat, chat_messages};

const QUOTED_BYTES: usize = 1_000;

pub struct Session {
    pub finished: Finished,
    pub transcript: Transcript,
    /// What it was lent or granted. They are already redacted from what it printed.
    secrets: Vec<Secret>,
}

impl Session {
    /// Whether a file that it wrote holds its login or key.
    pub fn is_exposed_by(&self, file: &File) -> bool {
        let text = String::from_utf8_lossy(&file.bytes);
        redact(&text, &self.secrets) != text
    }

    /// For a caller to whom any failure of the program is an outage.
    pub fn check(&self, agent: &CodingAgent) -> Result<(), Problem> {
        let Exit::Failed(how) = &self.finished.status else { return Ok(()) };
        let said = self.transcript.error.as_ref().unwrap_or(&self.transcript.answer);
        let words = format!("{}\n{}", shorten(said, QUOTED_BYTES), self.finished.stderr);
        Err(Problem::new(
            format!("{} {how}\n{}", agent.preset.title(), words.trim()),
            "check its arguments and `timeout_seconds`, and that it is up to date, then go on with `harness-evolve resume`",
        ))
    }
}

/// Finds what can be found wrong without running it.
pub fn probe(agent: &CodingAgent) -> Result<(), Problem> {
    evolve_sandbox::find(&agent.command)?;
    agent.uses_login.then(|| Login::find(agent)).transpose().map(drop)
}

/// Runs it in the folder that `prepare` makes, afresh for each attempt. Each is booked to `account`
/// at `price`. A usage limit, a bad login and any other failure of its provider are outages.
pub async fn call<Folder: AsRef<Path>>(
    agent: &CodingAgent,
    work: Work<'_>,
    prompt: &str,
    prepare: impl Fn() -> Result<Folder, Problem>,
    (account, price): (&str, Usd),
    meter: &dyn Meter,
) -> Result<(Session, Folder, Usage), Interruption> {
    let attempt = || attempt(agent, work, prompt, &prepare);
    let ((session, folder), usage) = payer(meter, account, price).call(attempt).await?;
    Ok((session, folder, usage))
}

/// Asks a model that is a coding agent.
pub(crate) async fn complete(agent: &CodingAgent, chat: &Chat) -> Attempt<Completion> {
    let (system, turns): (Vec<_>, Vec<_>) =
        chat.messages.iter().cloned().partition(|message| message.speaker == Speaker::System);
    let system = system.iter().map(Message::text).collect::<Vec<_>>().join("\n\n");
    let prompt = match &turns[..] {
        [only] => only.text(),
        turns => format!(
            "Write the assistant's next message in this conversation, and nothing else.\n\n{:#}",
            serde_json::Value::from(chat_messages(turns))
        ),
    };
    let work = Work::Reply { system: &system };
    let Attempt { outcome, charge } = attempt(agent, work, &prompt, TemporaryFolder::create).await;
    let outcome = outcome.and_then(|(session, _)| {
        let Transcript { answer, model, ending, error, .. } = &session.transcript;
        let model = model.as_deref().or(agent.model.as_deref()).unwrap_or(agent.preset.title());
        if let (Some(ending), Some(words)) = (ending, error) {
            return Ok(Completion::declined(model, *ending, words.clone()));
        }
        session.check(agent).map_err(|problem| Failure { problem, retry: Retry::Never })?;
        Ok(Completion::of_text(model, answer.clone(), false))
    });
    Attempt { outcome, charge }
}

async fn attempt<Folder: AsRef<Path>>(
    agent: &CodingAgent,
    work: Work<'_>,
    prompt: &str,
    prepare: impl Fn() -> Result<Folder, Problem>,
) -> Attempt<(Session, Folder)> {
    let ready = async {
        let login = if agent.uses_login { Some(Login::fresh(agent).await?) } else { None };
        Ok((login, prepare()?))
    };
    let (login, folder) = match ready.await {
        Ok(ready) => ready,
        Err(problem) => return Attempt::failed(problem, Retry::Never, Charge::Nothing),
    };
    let Launch { command, mut extras } = Launch::new(agent, work);
    extras.extend(login.as_ref().map(|login| login.extras.clone()).unwrap_or_default());
    let (path, deadline) = (folder.as_ref().to_owned(), tokio::time::sleep(command.timeout));
    let ended =
        evolve_sandbox::attempt_until(&command, &path, prompt.as_bytes(), &extras, deadline);
    let finished = match ended.await {
        Ok(finished) => finished,
        Err(outage) => return failed_attempt(outage),
    };
    let transcript = Transcript::read(agent.preset, &finished.stdout);
    let served = Charge::Call(transcript.tokens);
    if let Some(words) = transcript.outage().filter(|_| finished.status != Exit::Success) {
        let charge = if transcript.messages.is_empty() { Charge::Nothing } else { served };
        // It has retried by itself, so only a newer login can help.
        let is_outdated = login.is_some_and(|login| login.is_outdated(agent));
        let retry = if is_outdated { Retry::WithBackoff } else { Retry::Never };
        return Attempt::failed(cut_off(agent, words), retry, charge);
    }
    let granted = command.env.iter().filter_map(|name| Secret::from_environment(name));
    let secrets = extras.secrets.into_iter().chain(granted).collect();
    Attempt { outcome: Ok((Session { finished, transcript, secrets }, folder)), charge: served }
}

fn cut_off(agent: &CodingAgent, words: &str) -> Problem {
    let if_refused =
        if agent.uses_login { program(agent.preset).how_to_log_in() } else { "check its key" };
    Problem::new(
        format!("{} cannot use its model: {}", agent.preset.title(), shorten(words, QUOTED_BYTES)),
        format!("wait out a usage limit or an outage; if it was turned away, {if_refused}"),
    )
}

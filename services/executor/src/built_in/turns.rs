//! The standard loop: ask the model, carry out its calls, and go on until it answers.

use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::{Actor, Ending};

use super::Halt;
use super::answer::Outcome;
use super::fold::Folds;
use super::scripts::{AfterAnswer, AfterTool, BeforeAction};
use super::session::Session;
use super::tools::{Output, parse_arguments};

impl Session<'_> {
    pub async fn take_turns(&mut self, mut messages: Vec<Message>) -> Result<Outcome, Halt> {
        let turns = self.files.rules.max_turns;
        let mut folds = Folds::after(&messages);
        for turn in 1..=turns {
            self.fold_if_due(&mut folds, &mut messages).await?;
            let (shown, tools) = self.before_model(&messages, turn).await?;
            let reply = self.ask(shown, tools, self.choices()).await?;
            messages.push(reply.message.clone());

            if reply.message.parts.iter().any(|part| matches!(part, Part::ToolCall { .. })) {
                if let Some(answer) = self.act(&reply.message, &mut messages).await? {
                    return Ok(Outcome::answer(answer));
                }
                continue;
            }
            let outcome = Outcome { text: reply.text, ending: reply.ending, error: reply.error };
            if matches!(outcome.ending, Ending::ContextOverflow | Ending::Refused) {
                return Ok(outcome);
            }
            match self.after_answer(&outcome.text).await? {
                AfterAnswer { answer: Some(answer), .. } => return Ok(Outcome::answer(answer)),
                AfterAnswer { retry: Some(why), .. } => {
                    self.tell(Message::new(Speaker::User, why), &mut messages)
                }
                AfterAnswer { .. } => return Ok(outcome),
            }
        }
        let limit = format!("it had no answer after {turns} turns, the `max_turns` of agent.toml");
        Ok(Outcome::failure(Ending::CallLimit, limit))
    }

    /// Carries out the calls in a reply, in order. Returns the answer, if a hook ends the run.
    async fn act(
        &mut self,
        reply: &Message,
        messages: &mut Vec<Message>,
    ) -> Result<Option<String>, Halt> {
        // Providers take only text as a result, and nothing else between the results.
        let mut afterword = Vec::new();
        for part in &reply.parts {
            let Part::ToolCall { id, name, arguments } = part else { continue };
            let (mut name, start_ms) = (name.clone(), self.log.now_ms());
            let (arguments, output) = match parse_arguments(&name, arguments) {
                Err(why) => (arguments.as_str().into(), Output::error(why)),
                Ok(asked) => {
                    let BeforeAction { name: other, args, block, result } =
                        self.before_action(&name, &asked).await?;
                    let is_withheld = block.is_some() || result.is_some();
                    let has_intervened = is_withheld || args.is_some() || other.is_some();
                    name = other.unwrap_or(name);
                    let arguments = args.unwrap_or(asked);
                    let done = (!is_withheld).then(|| serde_json::json!(arguments).to_string());
                    self.log.count_call(&name, done, has_intervened);
                    let output = match (block, result) {
                        (Some(why), _) => Output::error(why),
                        (None, Some(result)) => Output::of_value(result),
                        (None, None) => self.use_offered_tool(&name, &arguments).await?,
                    };
                    (arguments.into(), output)
                }
            };
            let mut result = self.record_result(id, &output, start_ms)?;

            let AfterTool { result: changed, note, answer } =
                self.after_tool(&name, arguments, &output).await?;
            if answer.is_some() {
                return Ok(answer);
            }
            match changed {
                Some(changed) => result = self.result_message(id, &Output::of_value(changed)),
                None if output.images.is_empty() => {}
                None => {
                    afterword.push(Part::Text { text: format!("From {name}:") });
                    afterword.extend(output.images.into_iter().map(|url| Part::Image { url }));
                }
            }
            messages.push(result);
            afterword.extend(note.map(|text| Part::Text { text }));
        }
        if !afterword.is_empty() {
            self.tell(Message { speaker: Speaker::User, parts: afterword }, messages);
        }
        Ok(None)
    }

    fn tell(&mut self, message: Message, messages: &mut Vec<Message>) {
        self.log.add(Actor::Harness, message.clone(), self.log.now_ms(), None);
        messages.push(message);
    }
}

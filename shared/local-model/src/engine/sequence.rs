//! One request on its way through the engine.

use tokio::sync::oneshot;

use super::{Choices, Sampler};
use crate::network::{Feed, Memory};

pub enum Goal {
    Text { max_tokens: usize },
    Choice(Choices),
}

impl Goal {
    /// The answer, if only one is possible. Such a goal is not for the engine.
    pub fn foregone_answer(&self) -> Option<Answer> {
        match self {
            Goal::Text { max_tokens: 0 } => {
                Some(Answer::Text { tokens: Vec::new(), truncated: true })
            }
            Goal::Text { .. } => None,
            Goal::Choice(choices) => choices.decided().map(Answer::Choice),
        }
    }
}

pub enum Answer {
    /// The tokens end with a stop token unless they were cut short.
    Text { tokens: Vec<u32>, truncated: bool },
    /// An index into the request's choices.
    Choice(usize),
}

pub struct Finished {
    pub answer: Answer,
    pub cached_tokens: usize,
}

pub struct Sequence {
    /// The prompt, then the reply so far. `memory` covers those that the network has read.
    tokens: Vec<u32>,
    memory: Memory,
    prompt_length: usize,
    cached_tokens: usize,
    goal: Goal,
    sampler: Sampler,
    caller: Option<oneshot::Sender<Finished>>,
}

impl Sequence {
    pub fn new(
        prompt: Vec<u32>,
        goal: Goal,
        sampler: Sampler,
    ) -> (Sequence, oneshot::Receiver<Finished>) {
        let (caller, finished) = oneshot::channel();
        let mut sequence = Sequence {
            prompt_length: prompt.len(),
            tokens: prompt,
            memory: Memory::default(),
            cached_tokens: 0,
            goal,
            sampler,
            caller: Some(caller),
        };
        if let Goal::Choice(choices) = &mut sequence.goal {
            sequence.tokens.extend(choices.take_forced());
        }
        (sequence, finished)
    }

    /// False once it has finished or its caller has gone.
    pub(super) fn is_wanted(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| !caller.is_closed())
    }

    pub(super) fn prompt(&self) -> &[u32] {
        &self.tokens[..self.prompt_length]
    }

    /// All but the last token, which must be read again because its state is not cached.
    pub(super) fn reusable_prompt(&self) -> &[u32] {
        &self.tokens[..self.prompt_length - 1]
    }

    pub(super) fn start_from(&mut self, cached: Memory) {
        self.cached_tokens = cached.len();
        self.memory = cached;
    }

    pub(super) fn memory_of_prompt(&self) -> Memory {
        self.memory.prefix(self.prompt_length)
    }

    pub(super) fn is_reading_prompt(&self) -> bool {
        self.memory.len() < self.prompt_length
    }

    pub(super) fn is_choosing(&self) -> bool {
        matches!(self.goal, Goal::Choice(_))
    }

    pub(super) fn unread(&self) -> usize {
        self.tokens.len() - self.memory.len()
    }

    /// The length that it may reach.
    pub(super) fn most_tokens(&self) -> usize {
        self.prompt_length
            + match &self.goal {
                Goal::Text { max_tokens } => *max_tokens,
                Goal::Choice(choices) => choices.longest(),
            }
    }

    /// The tokens to read next: at least one. A prompt's are taken from `allowance`.
    pub(super) fn feed(&mut self, allowance: &mut usize) -> Feed<'_> {
        let mut count = self.unread();
        if self.is_reading_prompt() {
            count = count.min(*allowance).max(1);
            *allowance = allowance.saturating_sub(count);
        }
        Feed { tokens: &self.tokens[self.memory.len()..][..count], memory: &mut self.memory }
    }

    /// Adds a token of free text, given the logits of the whole vocabulary.
    pub(super) fn write(&mut self, logits: &[f32], stop_tokens: &[u32]) {
        let token = self.sampler.pick(logits) as u32;
        self.tokens.push(token);
        let stopped = stop_tokens.contains(&token);
        if stopped || self.tokens.len() >= self.most_tokens() {
            let tokens = self.tokens[self.prompt_length..].to_vec();
            self.finish(Answer::Text { tokens, truncated: !stopped });
        }
    }

    /// Takes one branch among the choices, and queues the tokens up to the next fork.
    pub(super) fn choose(&mut self, logit: impl Fn(u32) -> f32, stop_tokens: &[u32]) {
        let Goal::Choice(choices) = &mut self.goal else {
            return;
        };
        let stop_logit = || stop_tokens.iter().map(|&token| logit(token)).fold(f32::MIN, f32::max);
        let branches = choices.branches();
        let logits: Vec<f32> =
            branches.iter().map(|branch| branch.map_or_else(stop_logit, &logit)).collect();
        choices.follow(branches[self.sampler.pick(&logits)]);
        match choices.decided() {
            Some(index) => self.finish(Answer::Choice(index)),
            None => self.tokens.extend(choices.take_forced()),
        }
    }

    fn finish(&mut self, answer: Answer) {
        if let Some(caller) = self.caller.take() {
            // The caller may have gone during this step.
            let _ = caller.send(Finished { answer, cached_tokens: self.cached_tokens });
        }
    }
}

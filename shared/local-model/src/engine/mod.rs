//! The loop that serves all requests. Each step is one pass over the weights, which carries the
//! next token of every reply under way and as much of the waiting prompts as fits.

mod choices;
mod prefix_cache;
mod sampler;
mod sequence;

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;

pub use choices::Choices;
pub use sampler::Sampler;
pub use sequence::{Answer, Finished, Goal, Sequence};

use crate::network::{Feed, Network, PAGE_TOKENS};
use prefix_cache::{PrefixCache, shared_length};

/// More prompt tokens in a step gain no speed, and delay replies and cancellations.
const PROMPT_TOKENS_PER_STEP: usize = 128;
const MAX_RUNNING: usize = 32;
/// Requests wait while the keys and values of those that run could outgrow this.
const RUNNING_BYTES: usize = 2 << 30;
const CACHE_BYTES: usize = 1 << 30;
const CACHE_TOKENS: usize = 8192;

pub struct Engine {
    network: Network,
    stop_tokens: Vec<u32>,
    cache: PrefixCache,
    waiting: VecDeque<Sequence>,
    running: Vec<Sequence>,
}

impl Engine {
    pub fn new(network: Network, stop_tokens: Vec<u32>) -> Engine {
        let cache_tokens = CACHE_TOKENS.min(CACHE_BYTES / network.config.bytes_per_token());
        Engine {
            network,
            stop_tokens,
            cache: PrefixCache::new(cache_tokens / PAGE_TOKENS),
            waiting: VecDeque::new(),
            running: Vec::new(),
        }
    }

    /// Returns once the sender is gone and no caller waits.
    pub fn serve(mut self, arrivals: Receiver<Sequence>) {
        loop {
            self.waiting.extend(arrivals.try_iter());
            self.waiting.retain(Sequence::is_wanted);
            self.running.retain(Sequence::is_wanted);
            self.admit();
            if !self.running.is_empty() {
                self.step();
            } else if let Ok(sequence) = arrivals.recv() {
                self.waiting.push_back(sequence);
            } else {
                return;
            }
        }
    }

    /// Starts waiting sequences in order of arrival, each from the longest cached prefix.
    fn admit(&mut self) {
        while let Some(mut next) = self.waiting.pop_front() {
            if self.has_room_for(&next) {
                let cached = self.cache.longest_prefix(next.reusable_prompt());
                if !self.is_about_to_cache_more(&next, cached.len()) {
                    next.start_from(cached);
                    self.running.push(next);
                    continue;
                }
            }
            self.waiting.push_front(next);
            return;
        }
    }

    fn has_room_for(&self, next: &Sequence) -> bool {
        let unread: usize = self.reading_prompts().map(Sequence::unread).sum();
        let tokens: usize = self.running.iter().chain([next]).map(Sequence::most_tokens).sum();
        let fits = self.running.len() < MAX_RUNNING
            && unread < PROMPT_TOKENS_PER_STEP
            && tokens <= RUNNING_BYTES / self.network.config.bytes_per_token();
        fits || self.running.is_empty()
    }

    /// Without this, a burst of requests with a new system prompt would each compute it.
    fn is_about_to_cache_more(&self, next: &Sequence, cached: usize) -> bool {
        self.reading_prompts().any(|other| {
            shared_length(other.prompt(), next.reusable_prompt()) >= cached + PAGE_TOKENS
        })
    }

    fn reading_prompts(&self) -> impl Iterator<Item = &Sequence> {
        self.running.iter().filter(|sequence| sequence.is_reading_prompt())
    }

    fn step(&mut self) {
        let was_reading: Vec<bool> = self.running.iter().map(Sequence::is_reading_prompt).collect();
        let mut allowance = PROMPT_TOKENS_PER_STEP;
        let mut feeds: Vec<Feed> =
            self.running.iter_mut().map(|sequence| sequence.feed(&mut allowance)).collect();
        let states = self.network.forward(&mut feeds);

        let mut writers = Vec::new();
        let mut writers_states = Vec::new();
        for ((sequence, state), was_reading) in self.running.iter_mut().zip(states).zip(was_reading)
        {
            if was_reading && !sequence.is_reading_prompt() {
                self.cache.insert(sequence.memory_of_prompt());
            }
            if sequence.unread() > 0 {
                continue;
            }
            if sequence.is_choosing() {
                sequence.choose(|token| self.network.logit(&state, token), &self.stop_tokens);
            } else {
                writers.push(sequence);
                writers_states.extend(state);
            }
        }
        let logits = self.network.all_logits(&writers_states);
        let rows = logits.chunks(self.network.config.vocabulary);
        for (sequence, logits) in writers.into_iter().zip(rows) {
            sequence.write(logits, &self.stop_tokens);
        }
    }
}

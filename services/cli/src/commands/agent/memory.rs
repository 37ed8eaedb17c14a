//! The latest completions, which feedback may name.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use evolve_domain::task::Message;
use serde::Serialize;

const MOST_COMPLETIONS: usize = 10_000;
const MOST_BYTES: usize = 64 << 20;
/// No task may be larger, and one request must not push all others out.
const LARGEST_COMPLETION: usize = 8 << 20;

#[derive(Serialize)]
pub struct Completion {
    pub id: String,
    pub messages: Vec<Message>,
    pub answer: String,
}

#[derive(Default)]
pub struct Memory(Mutex<Latest>);

#[derive(Default)]
struct Latest {
    /// The oldest first, each with its size.
    completions: VecDeque<(Arc<Completion>, usize)>,
    bytes: usize,
}

impl Memory {
    pub fn keep(&self, completion: Completion) {
        let size = serde_json::to_vec(&completion).expect("messages serialize").len();
        if size > LARGEST_COMPLETION {
            return;
        }
        let mut latest = self.0.lock().unwrap();
        latest.completions.push_back((Arc::new(completion), size));
        latest.bytes += size;
        while latest.completions.len() > MOST_COMPLETIONS || latest.bytes > MOST_BYTES {
            let (_, size) = latest.completions.pop_front().expect("there are too many");
            latest.bytes -= size;
        }
    }

    pub fn recall(&self, id: &str) -> Option<Arc<Completion>> {
        let latest = self.0.lock().unwrap();
        latest.completions.iter().rfind(|(it, _)| it.id == id).map(|(it, _)| Arc::clone(it))
    }
}

//! What every kind of export comes down to: traces of steps, and ratings.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use evolve_domain::id::Digest;
use serde_json::Value;

/// Such as `traces.jsonl line 12`.
pub type Place = Rc<str>;

/// One trace's steps, by id.
pub type Steps = BTreeMap<String, Step>;

/// The id of the step that stands for a whole trace, where an export has a record of that.
pub const WHOLE_TRACE: &str = "";

#[derive(Default)]
pub struct Log {
    pub traces: BTreeMap<String, Steps>,
    pub ratings: Vec<Rating>,
    /// The OTLP batches so far. One that was sent twice must not repeat its messages.
    pub batches: HashSet<Digest>,
}

impl Log {
    /// Several records, in any order, may each tell part of one step.
    pub fn step(&mut self, trace: &str, id: &str, place: &Place) -> &mut Step {
        let steps = self.traces.entry(trace.to_owned()).or_default();
        steps
            .entry(id.to_owned())
            .or_insert_with(|| Step { place: place.clone(), ..Step::default() })
    }
}

#[derive(Default)]
pub struct Step {
    pub place: Place,
    pub kind: Kind,
    pub parent: Option<String>,
    /// In a form that sorts by time.
    pub start: String,
    pub session: Option<String>,
    pub response_id: Option<String>,
    pub input: Value,
    pub output: Value,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    Agent,
    ModelCall,
    /// A tool, a retriever or an evaluator. Nothing inside it speaks to the user.
    Aside,
    #[default]
    Other,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Trace(String),
    Step(String),
    Response(String),
    Session(String),
}

pub struct Rating {
    pub place: Place,
    /// What it is about, the most exact first.
    pub subjects: Vec<Subject>,
    pub remark: Remark,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Remark {
    Score {
        name: String,
        value: String,
        comment: Option<String>,
    },
    Comment(String),
    /// The reply that should have been given.
    Correction(String),
}

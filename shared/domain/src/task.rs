//! Tasks and their splits.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::harness::Files;
use crate::id::{Digest, InputId, TaskId, UnitId};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    System,
    User,
    Assistant,
    Tool,
}

impl Speaker {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text {
        text: String,
    },
    /// An `https:` or `data:` URL.
    Image {
        url: String,
    },
    /// The arguments stay raw text: a malformed call is evidence.
    ToolCall {
        id: String,
        name: String,
        arguments: String,
    },
    ToolResult {
        id: String,
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub speaker: Speaker,
    pub parts: Vec<Part>,
}

impl Message {
    pub fn new(speaker: Speaker, text: impl Into<String>) -> Self {
        Self { speaker, parts: vec![Part::Text { text: text.into() }] }
    }

    /// The message as a person would read it.
    pub fn text(&self) -> String {
        let parts = self.parts.iter().map(|part| match part {
            Part::Text { text } | Part::ToolResult { text, .. } => Cow::from(text),
            Part::Image { .. } => "[image]".into(),
            Part::ToolCall { name, arguments, .. } => format!("{name}({arguments})").into(),
        });
        parts.collect::<Vec<_>>().join("\n")
    }
}

/// The part of a task that an agent may see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    pub messages: Vec<Message>,
    #[serde(default, skip_serializing_if = "Files::is_empty")]
    pub files: Files,
}

impl Input {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { messages: vec![Message::new(Speaker::User, text)], files: Files::new() }
    }

    pub fn text(&self) -> String {
        self.messages.iter().map(Message::text).collect::<Vec<_>>().join("\n\n")
    }

    pub fn id(&self) -> InputId {
        let parts = self.messages.iter().flat_map(|message| &message.parts);
        let images: Vec<_> = parts.filter(|part| matches!(part, Part::Image { .. })).collect();
        InputId(Digest::of(&(text::fold(&self.text()), images, &self.files)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: TaskId,
    /// How to find the task in its file, such as `tasks.csv line 12`.
    pub place: String,
    pub unit: UnitId,
    pub input: Input,
    pub expected: Option<Value>,
    /// The whole row. Only scorers see it.
    pub fields: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Grading::is_empty")]
    pub grading: Grading,
}

/// What a scorer may go by, beside or in place of an expected answer. No agent sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Grading {
    pub rubric: Option<String>,
    /// Statements that hold of a good run. A judge checks each.
    pub expectations: Vec<String>,
    /// Laid over the agent's folder before a command scores it.
    pub hidden_files: Files,
}

impl Grading {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The rubric and the expectations as one text, if there are any.
    pub fn criteria(&self) -> Option<String> {
        let listed = self.expectations.iter().map(|expectation| format!("- {expectation}"));
        let lines: Vec<_> = self.rubric.iter().cloned().chain(listed).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

impl Task {
    /// A task that is a unit by itself, with any duplicates.
    pub fn new(
        place: String,
        input: Input,
        expected: Option<Value>,
        fields: Map<String, Value>,
    ) -> Self {
        let id = TaskId(Digest::of(&(&input, &expected, &fields)));
        let grading = Grading::default();
        Self { id, place, unit: UnitId(input.id().0), input, expected, fields, grading }
    }

    pub fn with_grading(self, grading: Grading) -> Self {
        let id =
            if grading.is_empty() { self.id } else { TaskId(Digest::of(&(self.id, &grading))) };
        Self { id, grading, ..self }
    }

    /// Its unit, if that is more than the task and its duplicates.
    pub fn group(&self) -> Option<UnitId> {
        (self.unit.0 != self.input.id().0).then_some(self.unit)
    }

    pub fn has_files(&self) -> bool {
        !self.input.files.is_empty() || !self.grading.hidden_files.is_empty()
    }

    /// The expected answer as an agent would write it.
    pub fn answer(&self) -> Option<Cow<'_, str>> {
        self.expected.as_ref().map(|expected| match expected {
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        })
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Validation => "validation",
            Self::Test => "test",
        }
    }
}

/// One value for each split.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Splits<T> {
    pub train: T,
    pub validation: T,
    pub test: T,
}

impl<T> Splits<T> {
    pub fn iter(&self) -> impl Iterator<Item = (Split, &T)> {
        Split::ALL.into_iter().zip([&self.train, &self.validation, &self.test])
    }

    pub fn get(&self, split: Split) -> &T {
        match split {
            Split::Train => &self.train,
            Split::Validation => &self.validation,
            Split::Test => &self.test,
        }
    }

    pub fn get_mut(&mut self, split: Split) -> &mut T {
        match split {
            Split::Train => &mut self.train,
            Split::Validation => &mut self.validation,
            Split::Test => &mut self.test,
        }
    }

    pub fn map<U>(&self, f: impl Fn(&T) -> U) -> Splits<U> {
        Splits { train: f(&self.train), validation: f(&self.validation), test: f(&self.test) }
    }
}

/// A run's train tasks.
pub struct Train {
    pub tasks: Vec<Task>,
    /// The distinct answers, if they are a closed set.
    pub labels: Option<Vec<String>>,
    /// Every check for leaks reads these.
    pub(crate) input_words: Vec<Vec<String>>,
    pub(crate) answer_words: Vec<Vec<String>>,
}

impl Train {
    pub fn new(tasks: Vec<Task>) -> Self {
        let answer_words = |task: &Task| text::words(&task.answer().unwrap_or_default());
        Self {
            labels: labels(&tasks),
            input_words: tasks.iter().map(|task| text::words(&task.input.text())).collect(),
            answer_words: tasks.iter().map(answer_words).collect(),
            tasks,
        }
    }
}

/// The distinct answers, in order, if they are a closed set of labels: short, and repeated.
pub fn labels<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Option<Vec<String>> {
    const MOST_LABELS: usize = 200;
    const LONGEST_LABEL: usize = 80;
    let answers: Vec<_> = tasks.into_iter().map(Task::answer).collect::<Option<_>>()?;
    let distinct: std::collections::BTreeSet<_> = answers.iter().map(|a| a.trim()).collect();
    let short = |label: &&str| label.len() <= LONGEST_LABEL && !label.contains(['\n', '{']);
    // Good-Turing: the share of answers seen once estimates how often a new task has a new answer.
    let once = |label: &&&str| answers.iter().filter(|a| a.trim() == **label).count() == 1;
    let closed = (2..=MOST_LABELS).contains(&distinct.len())
        && distinct.iter().all(short)
        && distinct.iter().filter(once).count() * 20 <= answers.len();
    closed.then(|| distinct.into_iter().map(str::to_owned).collect())
}

//! The columns beside input and answer: files, images, a rubric and expectations.

use evolve_domain::Problem;
use evolve_domain::task::{Grading, Input, Message, Part, Speaker};
use serde_json::Value;

use super::filled;
use crate::TaskSettings;
use crate::attachments::Attachments;
use crate::field::{self, Fields, as_text, loose};
use crate::read::Rows;
use crate::wording::{IN_SETTINGS, listed, quoted};

#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// The setting that names it.
    pub key: &'static str,
    pub name: &'a str,
    /// Whether the user named it. It must then exist.
    pub is_named: bool,
}

impl Column<'_> {
    fn read<T: Default>(
        column: Option<Self>,
        fields: &Fields,
        read: impl FnOnce(&Value) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let found = column.and_then(|column| Some((column, filled(fields, column.name)?)));
        let Some((Column { key, name, is_named }, value)) = found else { return Ok(T::default()) };
        read(value).map_err(|mut problem| {
            if !is_named {
                let name = quoted(name);
                problem.hint +=
                    &format!("; if {name} is plain data, set `{key} = \"\"` {IN_SETTINGS}");
            }
            problem.at(quoted(name))
        })
    }
}

pub struct Extras<'a> {
    files: Option<Column<'a>>,
    hidden_files: Option<Column<'a>>,
    images: Option<Column<'a>>,
    rubric: Option<Column<'a>>,
    expectations: Vec<Column<'a>>,
    is_skill_evals: bool,
}

impl<'a> Extras<'a> {
    /// A default name is used if some row has it and no other setting has claimed it.
    pub fn new(settings: &'a TaskSettings, rows: &Rows) -> Self {
        let claimed = settings.named_fields();
        let is_claimed = |name: &str| {
            claimed.iter().any(|path| path.split('.').next().map(loose) == Some(loose(name)))
        };
        let columns = |key, named: &'a Option<String>, in_skill_evals: Option<&'static str>| {
            let defaults = [key].into_iter().chain(in_skill_evals.filter(|_| rows.is_skill_evals));
            let names: Vec<&str> = match named.as_deref() {
                Some("") => Vec::new(),
                Some(name) => vec![name],
                None => defaults.filter(|name| rows.has(name) && !is_claimed(name)).collect(),
            };
            let is_named = named.is_some();
            names.into_iter().map(move |name| Column { key, name, is_named })
        };
        Self {
            files: columns("files", &settings.files, None).next(),
            hidden_files: columns("hidden_files", &settings.hidden_files, None).next(),
            images: columns("images", &settings.images, None).next(),
            rubric: columns("rubric", &settings.rubric, Some("expected_output")).next(),
            expectations: columns("expectations", &settings.expectations, Some("assertions"))
                .collect(),
            is_skill_evals: rows.is_skill_evals,
        }
    }

    /// What the agent is given.
    pub fn shown(&self) -> impl Iterator<Item = Column<'a>> {
        self.files.into_iter().chain(self.images)
    }

    /// What a judge goes by.
    pub fn criteria(&self) -> impl Iterator<Item = Column<'a>> {
        self.rubric.into_iter().chain(self.expectations.iter().copied())
    }

    pub fn all(&self) -> impl Iterator<Item = Column<'a>> {
        self.shown().chain(self.hidden_files).chain(self.criteria())
    }

    /// Gives `input` its files and images, and returns what only the scorer may see.
    pub fn apply(
        &self,
        fields: &Fields,
        input: &mut Input,
        mut attachments: Attachments,
    ) -> Result<Grading, Problem> {
        let hidden_files =
            Column::read(self.hidden_files, fields, |value| attachments.files(value))?;
        input.files = Column::read(self.files, fields, |value| attachments.files(value))?;
        for part in input.messages.iter_mut().flat_map(|message| &mut message.parts) {
            if let Part::Image { url } = part {
                *url = attachments.image_url(url)?;
            }
        }
        let mut added: Vec<_> = Column::read(self.images, fields, |value| {
            let images = attachments.items(value).into_iter();
            let urls = images.map(|image| attachments.image_url(as_text(&image).trim()));
            urls.map(|url| Ok(Part::Image { url: url? })).collect()
        })?;
        added.extend(self.is_skill_evals.then(|| unnamed_files(input)).flatten());
        add_to_last_user_message(input, added);

        let value = |column: &Column| filled(fields, column.name);
        let rubric = self.rubric.as_ref().and_then(value).map(|value| match value {
            Value::String(text) => text.trim().to_owned(),
            other => statements(other).join("\n"),
        });
        Ok(Grading {
            rubric: rubric.filter(|rubric| !rubric.is_empty()),
            expectations: self.expectations.iter().filter_map(value).flat_map(statements).collect(),
            hidden_files,
        })
    }
}

/// The prompts in a skill's evals count on the agent being told where their files are.
fn unnamed_files(input: &Input) -> Option<Part> {
    let (text, names) = (input.text(), || input.files.keys().map(|name| name.as_str()));
    let is_needed = !text.is_empty() && names().any(|name| !text.contains(name));
    is_needed.then(|| Part::Text { text: format!("Input files: {}", listed(names())) })
}

fn add_to_last_user_message(input: &mut Input, parts: Vec<Part>) {
    match input.messages.iter_mut().rfind(|message| message.speaker == Speaker::User) {
        Some(message) => message.parts.extend(parts),
        None if parts.is_empty() => {}
        None => input.messages.push(Message { speaker: Speaker::User, parts }),
    }
}

fn statements(value: &Value) -> Vec<String> {
    let statement = |item: &Value| {
        let text = item.as_str().or(item["text"].as_str()).or(item["description"].as_str());
        let text = text.map_or_else(|| as_text(item), Into::into);
        let text = text.trim();
        let bare = ["- ", "* ", "• "].iter().find_map(|bullet| text.strip_prefix(bullet));
        bare.unwrap_or(text).to_owned()
    };
    field::items(value).iter().map(statement).collect()
}

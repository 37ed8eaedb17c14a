//! Whether the settings fit a file's columns, before any row is read as a task.

use evolve_domain::Problem;

use super::{InputSource, Recipe, suggest};
use crate::field;
use crate::read::{Row, Rows};
use crate::wording::{IN_SETTINGS, quoted};

impl Recipe<'_> {
    pub fn check(&self, file: &str, rows: &Rows, wanted: &[&str]) -> Result<(), Problem> {
        let input = match &self.input {
            InputSource::Field(name) => Some(("input", *name)),
            InputSource::Template(template) if self.extras.shown().next().is_none() => {
                template.check_it_varies().map(|()| None)?
            }
            InputSource::Template(_) => None,
        };
        self.check_scorer_fits(file, rows)?;
        let (expected, group) =
            (("expected", self.expected), self.group.map(|name| ("group", name)));
        let extras = || self.extras.all().map(|column| (column.key, column.name));
        let needed = (self.needs_expected || self.expected_is_named).then_some(expected);
        let mut needed = input.into_iter().chain(needed).chain(group).chain(extras());
        if let Some((key, name)) = needed.find(|(_, name)| !rows.has(name)) {
            let taken: Vec<_> =
                wanted.iter().copied().chain(extras().map(|(_, name)| name)).collect();
            return Err(suggest::missing_field(file, rows, key, name, &taken));
        }
        let shown = self.extras.shown().map(|column| (column.key, column.name));
        let criteria = || self.extras.criteria().map(|column| (column.key, column.name));
        input.into_iter().chain(shown).try_for_each(|shown| {
            criteria()
                .chain([expected])
                .try_for_each(|secret| check_apart(file, rows, shown, secret))
        })
    }

    fn check_scorer_fits(&self, file: &str, rows: &Rows) -> Result<(), Problem> {
        let lacks_answers =
            self.needs_expected && !self.expected_is_named && !rows.has(self.expected);
        let Some(column) = self.extras.criteria().next().filter(|_| lacks_answers) else {
            return Ok(());
        };
        Err(Problem::new(
            format!(
                "{file} describes success in {}, but the scorer needs an expected answer",
                quoted(column.name)
            ),
            format!("set `kind = \"judge\"` under [scorer], or `expected` {IN_SETTINGS}"),
        ))
    }
}

/// Compares what two settings find, since one field can be spelled in several ways.
fn check_apart(
    file: &str,
    rows: &Rows,
    (shown_key, shown): (&str, &str),
    (secret_key, secret): (&str, &str),
) -> Result<(), Problem> {
    let found = rows
        .rows
        .iter()
        .find_map(|Row { fields, .. }| field::find(fields, shown).zip(field::find(fields, secret)));
    if !found.is_some_and(|(shown, secret)| std::ptr::eq(shown, secret)) {
        return Ok(());
    }
    let (noun, name) = (rows.noun, quoted(shown));
    Err(Problem::new(
        format!(
            "{file}: `{shown_key}` and `{secret_key}` both name the {noun} {name}, so the agent \
             would be given the answer"
        ),
        format!("set one of them to another {noun} {IN_SETTINGS}"),
    ))
}

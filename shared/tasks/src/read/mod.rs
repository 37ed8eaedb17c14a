//! From a file of any format to rows of named fields.

mod cell;
pub(crate) mod decode;
mod delimited;
mod document;
mod json;
mod table;
mod workbook;
mod yaml;

use std::fs;
use std::io;
use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::problem::closest;

use crate::field::{self, Fields};
use crate::wording::IN_SETTINGS;
use crate::{TaskSettings, limits};

pub struct Row {
    /// Such as `tasks.csv line 12`.
    pub place: String,
    pub fields: Fields,
}

/// One file's rows. There is at least one.
pub struct Rows {
    pub rows: Vec<Row>,
    /// What this format's users call a field.
    pub noun: &'static str,
    /// Whether the file has the form of a skill's `evals/evals.json`.
    pub is_skill_evals: bool,
}

impl Rows {
    pub fn has(&self, name: &str) -> bool {
        field::is_in_any(self.rows.iter().map(|row| &row.fields), name)
    }

    pub fn is_table(&self) -> bool {
        self.noun == "column"
    }
}

enum Format {
    Delimited { usual_separator: u8 },
    Workbook,
    Json,
    Yaml,
}

/// `wanted` names the fields that the tasks are made from, by which a table's header is found.
pub fn rows(
    folder: &Path,
    path: &Path,
    settings: &TaskSettings,
    wanted: &[&str],
    notes: &mut Vec<String>,
) -> Result<Rows, Problem> {
    let file = &path.display().to_string();
    let (path, list) = (&folder.join(path), settings.list.as_deref());
    let format = format_of(path, file)?;
    let bytes = contents(path, file)?;
    let mut is_skill_evals = false;
    let rows = match format {
        Format::Delimited { usual_separator } => {
            delimited::rows(file, &decode::text(file, bytes)?, usual_separator, wanted, notes)?
        }
        Format::Workbook => workbook::rows(file, &bytes, settings.sheet.as_deref(), wanted, notes)?,
        Format::Json => {
            let documents = json::documents(file, &decode::text(file, bytes)?)?;
            is_skill_evals = list.is_none_or(|list| list == "evals")
                && matches!(&documents[..], [only] if lists_evals(&only.value));
            document::rows(file, documents, list.or(is_skill_evals.then_some("evals")), wanted)?
        }
        Format::Yaml => {
            let documents = yaml::documents(file, &decode::text(file, bytes)?)?;
            document::rows(file, documents, list, wanted)?
        }
    };
    if rows.is_empty() {
        return Err(Problem::new(format!("{file} holds no tasks"), "add one row for each task"));
    }
    let is_table = matches!(format, Format::Delimited { .. } | Format::Workbook);
    Ok(Rows { rows, noun: if is_table { "column" } else { "field" }, is_skill_evals })
}

fn lists_evals(document: &serde_json::Value) -> bool {
    document["evals"]
        .as_array()
        .is_some_and(|evals| evals.iter().any(|eval| eval["prompt"].is_string()))
}

fn format_of(path: &Path, file: &str) -> Result<Format, Problem> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match extension.as_str() {
        "csv" => Ok(Format::Delimited { usual_separator: b',' }),
        "tsv" => Ok(Format::Delimited { usual_separator: b'\t' }),
        "xlsx" => Ok(Format::Workbook),
        "json" | "jsonl" | "ndjson" => Ok(Format::Json),
        "yaml" | "yml" => Ok(Format::Yaml),
        _ => Err(Problem::new(
            format!("{file} is not a kind of file that tasks can be read from"),
            "save the tasks as one .csv, .tsv, .xlsx, .jsonl, .ndjson, .json or .yaml file",
        )),
    }
}

fn contents(path: &Path, file: &str) -> Result<Vec<u8>, Problem> {
    let unreadable = |error: io::Error| {
        let is_missing = error.kind() == io::ErrorKind::NotFound;
        let hint = match similar_file(path).filter(|_| is_missing) {
            _ if is_missing && file.starts_with('~') => {
                format!("`~` is not expanded; write the full path {IN_SETTINGS}")
            }
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("check the path {IN_SETTINGS}; it is relative to that file"),
        };
        Problem::new(format!("cannot read {file}: {error}"), hint)
    };
    let metadata = fs::metadata(path).map_err(unreadable)?;
    // A pipe or a device has no size to check, and may never end.
    if !metadata.is_file() {
        return Err(unreadable(io::Error::other("it is not a regular file")));
    }
    let size = usize::try_from(metadata.len()).unwrap_or(usize::MAX);
    limits::FILE_BYTES.check(size).map_err(|problem| problem.at(file))?;
    fs::read(path).map_err(unreadable)
}

fn similar_file(path: &Path) -> Option<String> {
    let entries = fs::read_dir(std::path::absolute(path).ok()?.parent()?).ok()?.flatten();
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    closest(path.file_name()?.to_str()?, names.iter().map(String::as_str)).map(str::to_owned)
}

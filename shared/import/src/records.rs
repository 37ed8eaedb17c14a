//! From a file of JSON, JSON Lines or CSV to its records.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use evolve_domain::Problem;
use evolve_files::failed;
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use crate::log::Place;

const MOST_BYTES: u64 = 1 << 30;
const EXPORT_AGAIN: &str = "export it again as JSON, JSON Lines or CSV, or correct that line";

/// Hands over one record at a time, so that only what is kept of each stays in memory.
pub fn read(
    path: &Path,
    mut take: impl FnMut(Value, &Place) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let file = path.display().to_string();
    let text = evolve_tasks::decode_text(&file, contents(path)?)?;
    let place = |line: usize| Place::from(format!("{file} line {line}"));
    let mut take = |record: Result<Value, Problem>, line| {
        let place = place(line);
        record.and_then(|record| take(record, &place)).map_err(|problem| problem.at(place))
    };
    match text.trim_start().starts_with(['{', '[']) {
        true => json(&text, &mut take),
        false => table(&text, &mut take),
    }
}

fn contents(path: &Path) -> Result<Vec<u8>, Problem> {
    let refuse =
        |why: &str, hint: &str| Err(Problem::new(format!("{} {why}", path.display()), hint));
    if path.is_dir() {
        return refuse("is a folder", "name the files in it, such as `export/*/*`");
    }
    let all = |source: &mut dyn Read| {
        let mut bytes = Vec::new();
        source.take(MOST_BYTES + 1).read_to_end(&mut bytes).map_err(failed("read", path))?;
        Ok::<_, Problem>(bytes)
    };
    let mut bytes = all(&mut File::open(path).map_err(failed("read", path))?)?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        bytes = all(&mut MultiGzDecoder::new(&bytes[..]))?;
    }
    if bytes.starts_with(b"PAR1") {
        return refuse("is a Parquet file", "export it as JSON, JSON Lines or CSV");
    }
    if bytes.len() as u64 > MOST_BYTES {
        return refuse("holds more than 1 GiB", "export a shorter period, or split the file");
    }
    Ok(bytes)
}

/// Takes a record, or what is wrong with it, and its line.
type Take<'a> = &'a mut dyn FnMut(Result<Value, Problem>, usize) -> Result<(), Problem>;

/// A list is read item by item, as if each stood on a line of its own.
fn json(text: &str, take: Take) -> Result<(), Problem> {
    let invalid = |why: &str| Err(Problem::new(format!("invalid JSON ({why})"), EXPORT_AGAIN));
    let (mut rest, mut line, mut in_list) = (text, 1, false);
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        match next {
            '[' | ']' if in_list == (next == ']') => in_list = !in_list,
            ',' if in_list => {}
            _ if next.is_whitespace() || next == '\u{feff}' => {}
            _ => {
                let mut values = serde_json::Deserializer::from_str(rest).into_iter();
                match values.next().transpose() {
                    Ok(record) => take(Ok(record.unwrap_or_default()), line)?,
                    Err(error) => {
                        let why = error.to_string();
                        let why = why.split(" at line ").next().unwrap_or_default();
                        return take(invalid(why), line + error.line().saturating_sub(1));
                    }
                }
                length = values.byte_offset();
            }
        }
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    if in_list { take(invalid("the list is never closed"), line) } else { Ok(()) }
}

fn table(text: &str, take: Take) -> Result<(), Problem> {
    let header = text.trim_start().lines().next().unwrap_or_default();
    let uses = |separator: &u8| header.matches(char::from(*separator)).count();
    let separator = [b'\t', b';', b','].into_iter().max_by_key(uses).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let rows = reader.from_reader(text.as_bytes()).into_records();
    let rows = rows.map(|row| row.expect("UTF-8 in memory, with rows of any length, can be read"));
    let mut rows = rows.filter(|row| row.iter().any(|cell| !cell.is_empty()));
    let Some(names) = rows.next() else { return Ok(()) };
    let line = |row: &csv::StringRecord| row.position().map_or(1, |at| at.line() as usize);
    if !names.iter().any(|name| name.eq_ignore_ascii_case("id")) {
        return take(Err(unknown_format()), line(&names));
    }
    rows.filter(|row| *row != names).try_for_each(|row| {
        if row.len() != names.len() {
            let message =
                format!("the row has {} cells, and the header {}", row.len(), names.len());
            return take(Err(Problem::new(message, EXPORT_AGAIN)), line(&row));
        }
        // ClickHouse, behind Langfuse, writes null as `\N`.
        let cell = |text: &str| if text == r"\N" { Value::Null } else { text.into() };
        let cells = names.iter().zip(&row).map(|(name, text)| (name.to_owned(), cell(text)));
        take(Ok(Value::Object(cells.collect())), line(&row))
    })
}

pub fn unknown_format() -> Problem {
    Problem::new(
        "this is not a Langfuse trace, observation or score, or an OTLP export",
        "see docs/import.md for what can be imported; a file of tasks goes in `path` under [tasks]",
    )
}

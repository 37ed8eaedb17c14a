//! CSV and TSV.

use std::cmp::Reverse;

use csv::StringRecord;
use evolve_domain::Problem;

use super::Row;
use super::table::{self, HEADER_SEARCH, Line};
use crate::limits;

const SEPARATORS: [u8; 4] = *b",;\t|";

#[derive(Clone, Copy)]
struct Dialect {
    separator: u8,
    quoting: bool,
}

/// A line, and whether its quotes are in order.
struct Record {
    line: Line,
    well_quoted: bool,
}

pub fn rows(
    file: &str,
    text: &str,
    usual_separator: u8,
    wanted: &[&str],
    notes: &mut Vec<String>,
) -> Result<Vec<Row>, Problem> {
    // The reader keeps a whole record in memory, with a word for each cell, before it yields it.
    for (line, number) in text.lines().zip(1_usize..) {
        limits::TASK_BYTES
            .check(line.len())
            .map_err(|problem| problem.at(format!("{file} line {number}")))?;
    }
    let (declared, text) = declared_separator(text);
    let separator = declared.unwrap_or_else(|| find_separator(text, usual_separator, wanted));
    let read = |quoting| lines(file, text, Dialect { separator, quoting });

    let (mut lines, mut misquoted) = read(true)?;
    // Spreadsheets quote in tab-separated files, but many other programs never do.
    if let (Some(number), b'\t') = (misquoted, separator) {
        notes.push(format!(
            "{file} line {number} has a stray quote, so the file's quotes were read as plain text"
        ));
        (lines, misquoted) = read(false)?;
    }
    if let Some(number) = misquoted {
        return Err(faulty_quotes(file, number));
    }
    let Some(header) = table::find_header(&lines, wanted) else { return Ok(Vec::new()) };
    trim_if_padded(file, &mut lines[header..])?;
    if lines[header].matches(wanted) > 0 {
        check_widths(file, &lines[header..], separator)?;
    }
    table::rows(&format!("{file} line"), lines, header, wanted, notes)
}

/// Excel's `sep=;` line. Its line break stays in the text, so that line numbers hold.
fn declared_separator(text: &str) -> (Option<u8>, &str) {
    let first = text.lines().next().unwrap_or_default();
    match first.trim_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', separator] => (Some(*separator), &text[first.len()..]),
        _ => (None, text),
    }
}

/// The separator that reveals the most wanted columns, and then the most regular table.
fn find_separator(text: &str, usual: u8, wanted: &[&str]) -> u8 {
    let top = &text[..text.floor_char_boundary(1 << 20)];
    let fit = |separator| {
        let records = records(top, Dialect { separator, quoting: true });
        let lines: Vec<_> = records.map(|record| record.line).take(HEADER_SEARCH).collect();
        let header = &lines[table::find_header(&lines, wanted)?];
        let regular = |line: &&Line| line.width() > 1 && line.width() == header.width();
        Some((header.matches(wanted), lines.iter().filter(regular).count()))
    };
    let best = SEPARATORS.into_iter().min_by_key(|&one| Reverse((fit(one), one == usual)));
    best.unwrap_or(usual)
}

/// The lines up to the first with faulty quotes, and that line's number.
fn lines(file: &str, text: &str, dialect: Dialect) -> Result<(Vec<Line>, Option<usize>), Problem> {
    let (mut lines, mut cells) = (Vec::new(), 0);
    for Record { line, well_quoted } in records(text, dialect) {
        if !well_quoted {
            return Ok((lines, Some(line.number)));
        }
        cells += line.cells.len();
        limits::VALUES
            .check(cells)
            .and(limits::TASKS.check(lines.len().saturating_sub(HEADER_SEARCH)))
            .map_err(|problem| problem.at(file))?;
        lines.push(line);
    }
    Ok((lines, None))
}

fn records(text: &str, dialect: Dialect) -> impl Iterator<Item = Record> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(dialect.separator)
        .quoting(dialect.quoting)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let records = reader.into_records().map(move |record| {
        let record = record.expect("text split at ASCII bytes is still text");
        let start = record.position().expect("the reader sets positions");
        // A record's position lies before the blank lines that precede it.
        let from_start = &text[start.byte() as usize..];
        let source = from_start.trim_start_matches('\n');
        let number = start.line() as usize + from_start.len() - source.len();
        let filled = record.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty());
        let cells = filled.map(|(column, cell)| (column, cell.to_owned()));
        Record {
            line: Line { number, cells: cells.collect() },
            well_quoted: !dialect.quoting || is_well_quoted(source, &record),
        }
    });
    records.filter(|record| !record.line.cells.is_empty())
}

/// The csv crate accepts any quoting, and so lets an unclosed quote swallow the rows after it.
/// Quotes were in order if writing each quoted cell again gives its source.
fn is_well_quoted(mut source: &str, record: &StringRecord) -> bool {
    record.iter().all(|cell| {
        let length = if source.starts_with('"') {
            let written = format!("\"{}\"", cell.replace('"', "\"\""));
            if !source.starts_with(&written) {
                return false;
            }
            written.len()
        } else {
            cell.len()
        };
        source = source.get(length + 1..).unwrap_or_default();
        true
    })
}

/// A cell past the header's last means that a separator inside some text has shifted the row.
fn check_widths(file: &str, table: &[Line], separator: u8) -> Result<(), Problem> {
    let columns = table[0].width();
    let Some(line) = table.iter().find(|line| line.width() > columns) else { return Ok(()) };
    Err(Problem::new(
        format!(
            "{file} line {} has {} cells, but the header has {columns}",
            line.number,
            line.width()
        ),
        format!(
            "put quotes around text that holds `{}`, with no space before them, or name the extra \
             column in the header",
            separator.escape_ascii()
        ),
    ))
}

/// In a file typed as `input, expected`, the space after each separator is layout, not text.
fn trim_if_padded(file: &str, table: &mut [Line]) -> Result<(), Problem> {
    let names = &table[0].cells[1..];
    if names.is_empty() || !names.iter().all(|(_, name)| name.starts_with(' ')) {
        return Ok(());
    }
    for line in table {
        for (_, cell) in &mut line.cells {
            // After a space, a quote is text to the reader, though hardly to the writer.
            if cell.starts_with(' ') && cell.trim_start().starts_with('"') {
                return Err(faulty_quotes(file, line.number));
            }
            *cell = cell.trim_matches(' ').to_owned();
        }
    }
    Ok(())
}

fn faulty_quotes(file: &str, number: usize) -> Problem {
    Problem::new(
        format!("{file} line {number}: a quote is not closed, or does not enclose its whole cell"),
        "put quotes around the whole cell, with no space before them, and double each quote \
         inside it: \"say \"\"hi\"\"\"",
    )
}

//! XLSX workbooks.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Cursor;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use evolve_domain::Problem;
use evolve_domain::problem::closest;

use super::table::{self, Line};
use super::{Row, cell};
use crate::field::loose;
use crate::limits;
use crate::wording::{IN_SETTINGS, listed, quoted};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

struct Sheet {
    name: String,
    lines: Vec<Line>,
    /// The line number and column of each cell that shows an error such as `#N/A`.
    errors: Vec<(usize, usize)>,
}

pub fn rows(
    file: &str,
    bytes: &[u8],
    sheet: Option<&str>,
    wanted: &[&str],
    notes: &mut Vec<String>,
) -> Result<Vec<Row>, Problem> {
    let in_file = |problem: Problem| problem.at(file);
    let mut workbook = open(bytes).map_err(in_file)?;
    let mut size = Size::default();
    let mut tables = Vec::new();
    for name in sheet_names(&workbook, sheet).map_err(in_file)? {
        let sheet = read_sheet(&mut workbook, name, &mut size).map_err(in_file)?;
        tables.extend(table::find_header(&sheet.lines, wanted).map(|header| (sheet, header)));
    }

    let matches = |(sheet, header): &(Sheet, usize)| sheet.lines[*header].matches(wanted);
    let most = tables.iter().map(matches).max();
    tables.retain(|table| Some(matches(table)) == most);
    if let [(first, _), _, ..] = &tables[..] {
        let names = listed(tables.iter().map(|(sheet, _)| &sheet.name));
        return Err(Problem::new(
            format!("{file} has several sheets that could hold the tasks\nthey are {names}"),
            format!("choose one, such as `sheet = {:?}` {IN_SETTINGS}", first.name),
        ));
    }
    let Some((sheet, header)) = tables.pop() else { return Ok(Vec::new()) };
    let place = match workbook.sheets_metadata() {
        [_] => format!("{file} row"),
        _ => format!("{file} sheet {} row", quoted(&sheet.name)),
    };
    check_errors(&place, &sheet, &sheet.lines[header], wanted)?;
    table::rows(&place, sheet.lines, header, wanted, notes)
}

fn unreadable(error: impl Display) -> Problem {
    Problem::new(
        format!("not a readable workbook ({error})"),
        "open it in a spreadsheet program and save it again as .xlsx or .csv, with no password",
    )
}

fn open(bytes: &[u8]) -> Result<Workbook<'_>, Problem> {
    // Opening a workbook unpacks all its text, so the size is checked first.
    let archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let unpacked = archive.decompressed_size().unwrap_or_default();
    limits::FILE_BYTES.check(usize::try_from(unpacked).unwrap_or(usize::MAX))?;
    Xlsx::new(Cursor::new(bytes)).map_err(unreadable)
}

/// The chosen sheet, or else every visible one.
fn sheet_names(workbook: &Workbook, chosen: Option<&str>) -> Result<Vec<String>, Problem> {
    let sheets = workbook.sheets_metadata().iter().filter(|s| s.typ == SheetType::WorkSheet);
    let Some(chosen) = chosen else {
        let visible = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible);
        return Ok(visible.map(|sheet| sheet.name.clone()).collect());
    };
    let names: Vec<_> = sheets.map(|sheet| sheet.name.as_str()).collect();
    let alike = names.iter().filter(|name| loose(name) == loose(chosen));
    if let Some(&name) = alike.max_by_key(|name| **name == chosen) {
        return Ok(vec![name.to_owned()]);
    }
    let likely = closest(chosen, names.iter().copied()).or(names.first().copied());
    Err(Problem::new(
        format!("there is no sheet {}\nits sheets are {}", quoted(chosen), listed(&names)),
        format!("set `sheet = {:?}` {IN_SETTINGS}", likely.unwrap_or_default()),
    ))
}

/// What the cells read so far hold. Shared and merged text counts each time that it is used.
#[derive(Default)]
struct Size {
    cells: usize,
    bytes: usize,
}

impl Size {
    fn add(&mut self, text: &str) -> Result<(), Problem> {
        self.cells += 1;
        self.bytes += text.len();
        limits::VALUES.check(self.cells).and(limits::FILE_BYTES.check(self.bytes))
    }
}

/// Reads cell by cell: calamine's ranges are dense, so one far-off cell would fill the memory.
fn read_sheet(workbook: &mut Workbook, name: String, size: &mut Size) -> Result<Sheet, Problem> {
    let merges = workbook.merge_cells_by_sheet_name(&name).map_err(unreadable)?;
    let mut reader = workbook.worksheet_cells_reader(&name).map_err(unreadable)?;
    let mut grid: BTreeMap<u32, BTreeMap<u32, String>> = BTreeMap::new();
    let mut errors = Vec::new();
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(unreadable)? {
        let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
        let text = cell::text(cell.get_value(), format.map_or("", |format| &format.format_code));
        let (row, column) = cell.get_position();
        if matches!(cell.get_value(), DataRef::Error(_)) {
            errors.push((row as usize + 1, column as usize));
        }
        if !text.trim().is_empty() {
            size.add(&text)?;
            grid.entry(row).or_default().insert(column, text);
        }
    }

    // A cell that is merged down over several rows speaks for each of them.
    for merge in merges.iter().filter(|merge| merge.start.0 < merge.end.0) {
        let (top, column) = merge.start;
        let Some(text) = grid.get(&top).and_then(|row| row.get(&column)).cloned() else { continue };
        for (_, row) in grid.range_mut(top + 1..=merge.end.0) {
            size.add(&text)?;
            row.insert(column, text.clone());
        }
    }

    let lines = grid.into_iter().map(|(row, cells)| Line {
        number: row as usize + 1,
        cells: cells.into_iter().map(|(column, text)| (column as usize, text)).collect(),
    });
    Ok(Sheet { name, lines: lines.collect(), errors })
}

/// A failed formula must not pass for an input or an answer.
fn check_errors(place: &str, sheet: &Sheet, header: &Line, wanted: &[&str]) -> Result<(), Problem> {
    for &(number, column) in sheet.errors.iter().filter(|(number, _)| *number > header.number) {
        if let Some(name) = header.cell(column).filter(|name| table::is_wanted(name, wanted)) {
            return Err(Problem::new(
                format!("{place} {number}: the formula under {} gives an error", quoted(name)),
                "correct the formula, or type the value in its place",
            ));
        }
    }
    Ok(())
}

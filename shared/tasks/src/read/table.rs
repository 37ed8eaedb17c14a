//! What CSV files and spreadsheets share: finding the header, and naming the cells under it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use evolve_domain::Problem;

use super::Row;
use crate::field::{Fields, loose};
use crate::limits;
use crate::wording::quoted;

/// How many lines from the top are searched for the header.
pub const HEADER_SEARCH: usize = 50;

/// A line or spreadsheet row that is not blank.
pub struct Line {
    pub number: usize,
    /// The cells that are not blank, in order, by column. A far-off cell thus costs nothing.
    pub cells: Vec<(usize, String)>,
}

impl Line {
    /// The number of columns up to the last that is filled.
    pub fn width(&self) -> usize {
        self.cells.last().map_or(0, |(column, _)| column + 1)
    }

    pub fn cell(&self, column: usize) -> Option<&str> {
        let at = self.cells.binary_search_by_key(&column, |(column, _)| *column).ok()?;
        Some(&self.cells[at].1)
    }

    /// How many of the `wanted` names stand in this line.
    pub fn matches(&self, wanted: &[&str]) -> usize {
        let names: HashSet<_> = self.cells.iter().map(|(_, text)| loose(text)).collect();
        wanted.iter().filter(|name| names.contains(&loose(name))).count()
    }
}

pub fn is_wanted(name: &str, wanted: &[&str]) -> bool {
    wanted.iter().any(|wanted| loose(wanted) == loose(name))
}

/// The index of the first line that names the most wanted columns. If none names any, it is the
/// first that is as full as most, so that the error lists columns and not a title.
pub fn find_header(lines: &[Line], wanted: &[&str]) -> Option<usize> {
    let top = &lines[..lines.len().min(HEADER_SEARCH)];
    let mut sizes: Vec<_> = top.iter().map(|line| line.cells.len()).collect();
    sizes.sort_unstable();
    let usual = *sizes.get(sizes.len() / 2)?;
    (0..top.len())
        .min_by_key(|&at| Reverse((top[at].matches(wanted), top[at].cells.len() >= usual)))
}

/// Names the cells of the lines under `lines[header]`. Columns without a name are left out.
/// `place` is what comes before a line's number, such as `tasks.csv line`.
pub fn rows(
    place: &str,
    mut lines: Vec<Line>,
    header: usize,
    wanted: &[&str],
    notes: &mut Vec<String>,
) -> Result<Vec<Row>, Problem> {
    let body = lines.split_off(header + 1);
    let header_place = format!("{place} {}", lines[header].number);
    let at_header = |problem: Problem| problem.at(&header_place);
    if header > 0 {
        notes.push(format!("{header_place} is the header; what stands above it was skipped"));
    }
    let header = &lines[header];
    let names = column_names(header, wanted).map_err(at_header)?;
    // Every row holds every name, however few of its cells are filled.
    let name_bytes: usize = names.values().map(String::len).sum();
    limits::TASKS.check(body.len()).map_err(at_header)?;
    limits::VALUES.check(body.len() * names.len()).map_err(at_header)?;
    limits::FILE_BYTES.check(body.len() * name_bytes).map_err(at_header)?;

    // Exports that were joined end to end repeat their header.
    let is_task = |line: &Line| {
        line.cells != header.cells && line.cells.iter().any(|(at, _)| names.contains_key(at))
    };
    let row = |line: Line| {
        let named =
            names.iter().map(|(&at, name)| (name.clone(), line.cell(at).unwrap_or("").into()));
        Row { place: format!("{place} {}", line.number), fields: named.collect::<Fields>() }
    };
    Ok(body.into_iter().filter(is_task).map(row).collect())
}

fn column_names(header: &Line, wanted: &[&str]) -> Result<BTreeMap<usize, String>, Problem> {
    let (mut names, mut seen) = (BTreeMap::new(), HashSet::new());
    for (column, text) in &header.cells {
        let name = text.trim();
        if seen.insert(loose(name)) {
            names.insert(*column, name.to_owned());
        } else if is_wanted(name, wanted) {
            return Err(Problem::new(
                format!("two columns are named {}", quoted(name)),
                "rename or remove the one that the tasks should not use",
            ));
        } else {
            names.insert(*column, format!("{name} (column {})", column + 1));
        }
    }
    Ok(names)
}

//! A harness that holds several, with a table of how each did, so that a task can go to the one
//! that did best on tasks like it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::harness::{File, FilePath, Harness};
use crate::id::UnitId;
use crate::merge::merge;
use crate::patch;
use crate::score::Fraction;

const FOLDER: &str = ".router/";
pub const ROUTES: &str = ".router/routes.jsonl";

/// A train task, and each sibling's score on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub input: String,
    /// As in the example memory, no task is routed by its own group's results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<UnitId>,
    pub scores: Vec<Fraction>,
}

/// The first sibling is the harness's own files. The next is those with the changes from
/// `.router/1/` to `.router/2/`, and so on, so that a later edit reaches them all. Each such folder
/// has the files in which any differ, and `.router/N.deleted` lists those that it lacks.
pub struct Router {
    pub siblings: Vec<Harness>,
    pub routes: Vec<Route>,
}

pub fn is_part(path: &str) -> bool {
    path.starts_with(FOLDER)
}

impl Router {
    /// `None` if the harness is a single one.
    pub fn read(harness: &Harness) -> Result<Option<Self>, Problem> {
        let Some(table) = harness.text(ROUTES) else { return Ok(None) };
        let hint = format!("restore the file, or delete {FOLDER} to use the harness's own files");
        let mut routes: Vec<Route> = Vec::new();
        for (line, number) in table.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let fault = |why: &str| Problem::new(format!("{ROUTES} line {number}: {why}"), &hint);
            let route: Route = serde_json::from_str(line.trim_start_matches('\u{feff}'))
                .map_err(|error| fault(&error.to_string()))?;
            if route.scores.is_empty()
                || routes.first().is_some_and(|first| first.scores.len() != route.scores.len())
            {
                return Err(fault("it must have one score for each sibling"));
            }
            routes.push(route);
        }
        let count = routes.first().map_or(1, |route| route.scores.len());
        let (own, base) = (bare(harness)?, as_stored(harness, 1)?);
        let siblings = (1..=count).map(|number| {
            merge(&base, &own, &as_stored(harness, number)?).ok_or_else(|| {
                let message = format!("an edit rewrites a line that {FOLDER}{number}/ changes too");
                Problem::new(message, format!("make it in {FOLDER} as well, or delete that folder"))
            })
        });
        Ok(Some(Self { siblings: siblings.collect::<Result<_, _>>()?, routes }))
    }

    pub fn write(&self) -> Result<Harness, Problem> {
        let path = |path: String| {
            FilePath::try_from(path).map_err(|why| Problem::new(why, "shorten the file's path"))
        };
        let first = &self.siblings[0];
        let changes = self.siblings.iter().flat_map(|other| patch::changes(first, other));
        let differing: BTreeSet<_> = changes.map(|change| change.path).collect();
        let mut files = first.files().clone();
        for (sibling, number) in self.siblings.iter().zip(1..) {
            let mut deleted = String::new();
            for &own in &differing {
                match sibling.files().get(own) {
                    Some(file) => {
                        _ = files.insert(path(format!("{FOLDER}{number}/{own}"))?, file.clone())
                    }
                    None => deleted += &format!("{own}\n"),
                }
            }
            if !deleted.is_empty() {
                files.insert(path(format!("{FOLDER}{number}.deleted"))?, File::from_text(deleted));
            }
        }
        let line = |route| serde_json::to_string(route).expect("a route serializes") + "\n";
        let table: String = self.routes.iter().map(line).collect();
        files.insert(path(ROUTES.to_owned())?, File::from_text(table));
        Harness::new(files)
    }
}

fn bare(harness: &Harness) -> Result<Harness, Problem> {
    let own = harness.files().iter().filter(|(path, _)| !is_part(path.as_str()));
    Harness::new(own.map(|(path, file)| (path.clone(), file.clone())).collect())
}

/// A sibling as it was when the router was made, in the files in which any differ.
fn as_stored(harness: &Harness, number: usize) -> Result<Harness, Problem> {
    let deleted = harness.text(&format!("{FOLDER}{number}.deleted")).unwrap_or_default();
    let mut files = bare(harness)?.files().clone();
    files.retain(|path, _| !deleted.lines().any(|line| line == path.as_str()));
    let folder = format!("{FOLDER}{number}/");
    files.extend(harness.files().iter().filter_map(|(path, file)| {
        let own = path.as_str().strip_prefix(&folder)?.to_owned();
        Some((own.try_into().ok()?, file.clone()))
    }));
    Harness::new(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn siblings_are_read_back_as_they_were_written() {
        let harness = |files: &[(&str, &str)]| {
            let file = |(path, text): &(&str, &str)| {
                (path.to_string().try_into().unwrap(), File::from_text(*text))
            };
            Harness::new(files.iter().map(file).collect()).unwrap()
        };
        let siblings = vec![
            harness(&[("AGENTS.md", "a"), ("hooks.js", "b")]),
            harness(&[("AGENTS.md", "c"), ("skills/d/SKILL.md", "d")]),
            harness(&[("AGENTS.md", "a"), ("hooks.js", "e")]),
        ];
        let routes = vec![Route { input: "x".into(), unit: None, scores: vec![true.into(); 3] }];
        let routed = Router { siblings: siblings.clone(), routes }.write().unwrap();
        assert_eq!(Router::read(&routed).unwrap().unwrap().siblings, siblings);
    }
}

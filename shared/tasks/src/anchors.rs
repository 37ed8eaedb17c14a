//! Anchors: outputs that the user has labelled, in a file of any format that tasks come in.

use std::collections::HashMap;
use std::path::Path;

use evolve_domain::checks::{Anchor, Anchors, Case};
use evolve_domain::task::Task;
use evolve_domain::{Problem, text};

use crate::attachments::{Disk, Origin};
use crate::rows::{self, Recipe, Unsplit};
use crate::wording::{IN_SETTINGS, listed, quoted};
use crate::{TaskSettings, field, read};

const SHAPE: &str =
    "--anchors names a file with an `input`, an `output` and a `label` (good or bad) in each row";
const GOOD: [&str; 5] = ["good", "pass", "yes", "true", "1"];
const BAD: [&str; 5] = ["bad", "fail", "no", "false", "0"];

/// A file with no `input` has its inputs made as `tasks` makes them. `folder` holds evolve.toml.
pub fn read_anchors(
    path: &Path,
    tasks: &TaskSettings,
    folder: &Path,
    notes: &mut Vec<String>,
) -> Result<Anchors, Problem> {
    // Nothing under [tasks] would mend this file.
    let rows = labelled_rows(path, tasks, folder, notes).map_err(|problem| {
        let is_misleading =
            problem.hint.contains(IN_SETTINGS) || problem.hint.contains("each task");
        if is_misleading { Problem::new(problem.message, SHAPE) } else { problem }
    })?;
    let (mut anchors, mut known) = (Vec::<Anchor>::new(), HashMap::new());
    for Unsplit { task, .. } in rows {
        let anchor = anchor(&task).map_err(|problem| problem.at(&task.place))?;
        let first = *known.entry(anchor.case.clone()).or_insert(anchors.len());
        match anchors.get(first) {
            None => anchors.push(anchor),
            Some(first) if first.is_good == anchor.is_good => {}
            Some(first) => {
                return Err(Problem::new(
                    format!("{} and {} give one output both labels", first.place, anchor.place),
                    "remove one of them",
                ));
            }
        }
    }
    Anchors::new(anchors).map_err(|problem| problem.at(path.display()))
}

fn labelled_rows(
    path: &Path,
    tasks: &TaskSettings,
    folder: &Path,
    notes: &mut Vec<String>,
) -> Result<Vec<Unsplit>, Problem> {
    let (file, mut settings) = (path.display().to_string(), TaskSettings::without_attachments());
    let rows = read::rows(Path::new(""), path, &settings, &["input", "output", "label"], notes)?;
    if let Some(name) = ["output", "label"].into_iter().find(|name| !rows.has(name)) {
        let (noun, known) = (rows.noun, listed(rows.rows[0].fields.keys()));
        return Err(Problem::new(
            format!("{file} has no {noun} `{name}`\nits {noun}s are {known}"),
            SHAPE,
        ));
    }
    if !rows.has("input") {
        (settings.input, settings.template) = (tasks.input.clone(), tasks.template.clone());
    }
    let wanted = rows::wanted_fields(&settings)?;
    let recipe = Recipe::new(&settings, &rows, false)?;
    recipe.check(&file, &rows, &wanted.iter().map(String::as_str).collect::<Vec<_>>())?;
    recipe.tasks(rows, &mut Disk::new(folder, &tasks.files()), &Origin::of(path, false)?, notes)
}

fn anchor(task: &Task) -> Result<Anchor, Problem> {
    let cell = |name| field::find(&task.fields, name).filter(|value| !field::is_blank(value));
    let [label, output] = ["label", "output"].map(|name| cell(name).map(field::as_text));
    let label = text::fold(&label.unwrap_or_default());
    let is_good = GOOD.contains(&label.as_str());
    if !is_good && !BAD.contains(&label.as_str()) {
        let message = format!("the label {} is neither good nor bad", quoted(&label));
        return Err(Problem::new(message, "write `good` or `bad`, or remove the row"));
    }
    let output = output
        .ok_or_else(|| Problem::new("the output is empty", "fill it in, or remove the row"))?;
    let case = Case { input: task.input.text(), output: output.into_owned() };
    Ok(Anchor { place: task.place.clone(), case, is_good })
}

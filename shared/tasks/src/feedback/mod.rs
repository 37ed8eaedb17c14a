//! Tasks from feedback on a served agent. They join train, and never another split.

mod file;

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use evolve_domain::task::{Speaker, Split, Task};
use evolve_domain::{Problem, text};

pub use self::file::FeedbackFile;
use crate::attachments::{Disk, Origin};
use crate::lock::{Key, Lock};
use crate::read::{self, Rows};
use crate::rows::Recipe;
use crate::wording::count;
use crate::{Loaded, TaskSettings};

/// Adds the tasks in the `feedback` file to those that [`crate::load`] gave. Strangers wrote them,
/// so one that is held out, or that the scorer cannot take, is left out and is no error.
pub fn add_feedback(
    settings: &TaskSettings,
    folder: &Path,
    can_be_scored: impl Fn(&Task) -> bool,
    loaded: &mut Loaded,
    lock: &mut Lock,
) -> Result<(), Problem> {
    let Some(path) = settings.feedback() else { return Ok(()) };
    let (file, Loaded { splits, notes, .. }) = (folder.join(path), loaded);
    let is_blank = file.is_file() && fs::read(&file).is_ok_and(|it| it.trim_ascii().is_empty());
    if is_blank || !file.exists() {
        notes.push(format!("{} has no tasks yet", path.display()));
        return Ok(());
    }
    let rows = read::rows(folder, path, &TaskSettings::default(), &["input", "expected"], notes)?;
    let mut tasks = tasks_of(rows, &file, Disk::new(folder, &settings.files()))?;

    // Feedback on a revision builds on it, so the last row of an input stands.
    tasks.reverse();
    let mut leave_out = |why: &str, applies: &mut dyn FnMut(&Task) -> bool| {
        let left_out: Vec<_> = tasks.extract_if(.., |task| applies(task)).collect();
        notes.extend(left_out.last().map(|first| {
            let tasks = count(left_out.len(), "feedback task");
            format!("left out {tasks} {why} (first: {})", first.place)
        }));
    };
    let held_out = || splits.validation.iter().chain(&splits.test);
    let held_inputs: HashSet<_> = held_out().map(|task| task.input.id()).collect();
    // A client may wrap a held-out question in a system message or a conversation of its own.
    let questions: HashSet<_> =
        held_out().filter_map(|task| asked(task).max_by_key(String::len)).collect();
    let known = lock.splits();
    leave_out("whose question is held out", &mut |task| {
        held_inputs.contains(&task.input.id())
            || known.own(Key::of(task)).is_some_and(|split| split != Split::Train)
            || asked(task).any(|question| questions.contains(&question))
    });
    leave_out("that the scorer cannot take", &mut |task| !can_be_scored(task));
    let mut inputs: HashSet<_> = splits.train.iter().map(|task| task.input.id()).collect();
    leave_out("with the input of another train task", &mut |task| !inputs.insert(task.input.id()));

    notes.push(format!("train has {} from {}", count(tasks.len(), "task"), path.display()));
    // If one is later copied among the user's own, it is not dealt to test.
    lock.remember(tasks.iter().map(|task| (Key::of(task), Split::Train)));
    tasks.sort_by_cached_key(|task| task.input.id());
    splits.train.extend(tasks);
    Ok(())
}

/// The fields have their usual names, whatever the user's own tasks call theirs.
fn tasks_of(rows: Rows, file: &Path, mut disk: Disk) -> Result<Vec<Task>, Problem> {
    let settings = TaskSettings::without_attachments();
    let (recipe, origin) = (Recipe::new(&settings, &rows, false)?, Origin::of(file, false)?);
    let tasks = recipe.tasks(rows, &mut disk, &origin, &mut Vec::new())?;
    Ok(tasks.into_iter().map(|unsplit| unsplit.task).collect())
}

fn asked(task: &Task) -> impl Iterator<Item = String> {
    let messages = task.input.messages.iter().filter(|message| message.speaker == Speaker::User);
    messages.map(|message| text::fold(&message.text()))
}

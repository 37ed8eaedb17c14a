//! Logged conversations as tasks to review.
//!
//! `records` reads files, `langfuse` and `otlp` put their records in one `Log`, `turns` finds what
//! was asked and answered in each trace, `threads` joins turns into conversations, `feedback` gives
//! them their ratings, and `output` writes the tasks.

mod feedback;
mod langfuse;
mod log;
mod otlp;
mod output;
mod payload;
mod records;
mod report;
mod revision;
mod threads;
mod turns;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;

use log::Log;
pub use report::Report;
use report::{PassedOver, Reason};
pub use revision::revised_task;

pub struct Options<'a> {
    pub out: &'a Path,
    pub keeps_unrated: bool,
    pub overwrites: bool,
}

pub fn import(files: &[PathBuf], options: &Options) -> Result<Report, Problem> {
    output::check_target(files, options)?;
    let mut log = Log::default();
    for file in files {
        records::read(file, |record, place| match otlp::is_export(&record) {
            true => otlp::add(&mut log, &record, place),
            false => langfuse::add(&mut log, record, place),
        })?;
    }
    let mut passed_over = PassedOver::default();
    let traces = log.traces.into_iter();
    let mut turns: Vec<_> =
        traces.flat_map(|(id, steps)| turns::of(&id, &steps, &mut passed_over)).collect();
    threads::join(&mut turns);
    feedback::attach(&mut turns, log.ratings, &mut passed_over);

    let mut draft = output::Draft::new(options.out)?;
    let (mut report, mut groups) = (Report::new(options.out), HashSet::new());
    for turn in &turns {
        let written = match turn.ratings.is_empty() && !options.keeps_unrated {
            true => Err(Reason::Unrated),
            false => output::line(turn),
        };
        match written {
            Err(reason) => passed_over.add(reason, &turn.place),
            Ok(line) => {
                draft.add(&line)?;
                groups.insert(&turn.group);
                report.tasks += 1;
                report.unrated += usize::from(turn.ratings.is_empty());
                report.corrected += usize::from(feedback::correction(turn).is_some());
            }
        }
    }
    if report.tasks == 0 {
        return Err(passed_over.nothing_left());
    }
    let has_test = draft.finish(options)?;
    Ok(Report { conversations: groups.len(), has_test, passed_over, ..report })
}

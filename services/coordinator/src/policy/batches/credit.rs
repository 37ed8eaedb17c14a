//! The stage `credit`: each file gets one turn, and then the one that has earned most gets many.

use std::collections::VecDeque;
use std::iter::repeat_n;

use evolve_domain::harness::FilePath;
use evolve_domain::id::HarnessId;
use evolve_domain::message::FilePart;
use evolve_domain::method::Stage;
use evolve_domain::run::Stop;
use evolve_domain::steer::Remit;

use crate::search::Run;

/// For each turn that went to trying the files.
const TURNS_TO_THE_BEST: usize = 2;

#[derive(Default)]
pub struct Turns {
    coming: VecDeque<FilePath>,
    has_tried_all: bool,
}

impl Turns {
    /// `None` without the stage.
    pub async fn next(&mut self, run: &Run, harness: HarnessId) -> Result<Option<Remit>, Stop> {
        if self.coming.is_empty() && run.settings().uses(Stage::Credit) {
            let parts = run.dissect(harness).await?;
            let best = match self.has_tried_all {
                true => most_credited(run, harness, &parts).await,
                false => None,
            };
            self.has_tried_all = best.is_none();
            self.coming = match best {
                Some(path) => repeat_n(path, TURNS_TO_THE_BEST * parts.len()).collect(),
                None => parts.into_iter().map(|part| part.path).collect(),
            };
        }
        Ok(self.coming.pop_front().map(Remit::File))
    }
}

/// By the mean of what validation loses without a file's changes, and gains with them alone.
/// `None` if no file has any credit, or the budget cannot pay to find out.
async fn most_credited(run: &Run, harness: HarnessId, parts: &[FilePart]) -> Option<FilePath> {
    let mut best = (0.0, None);
    for FilePart { path, variants } in parts {
        let Some([without, alone]) = *variants else { continue };
        let scores = run.validate(&[harness, without, alone, run.original()]).await.ok()?;
        let (left_out, left_in) = (scores[0] - scores[1], scores[2] - scores[3]);
        run.log(format!(
            "The changes to {path} add {:+.1} points to the others, and {:+.1} by themselves",
            100.0 * left_out,
            100.0 * left_in
        ));
        if left_out + left_in > best.0 {
            best = (left_out + left_in, Some(path.clone()));
        }
    }
    best.1
}

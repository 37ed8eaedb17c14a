//! The other views, as much of each as a report has room for.

use evolve_store::Result;
use evolve_views::{Change, Fate, Overview, Report};

use super::patches::Detail;
use super::{RunView, all};

const DIFF_BYTES: usize = 100_000;
const KEPT: (usize, Detail) = (100, Detail { diff_bytes: 20_000, causes: 5, cases: 3 });
const OTHERS: (usize, Detail) = (200, Detail { diff_bytes: 4_000, causes: 3, cases: 0 });
const TASKS: [(Change, u32); 3] =
    [(Change::Broken, 100), (Change::Fixed, 100), (Change::Failing, 20)];
const CLUSTERS: usize = 50;

impl RunView {
    pub async fn report(&self) -> Result<Report> {
        let grounds = self.store.grounds(&self.status.run).await?;
        let details = |are_kept: bool, (most, detail): (usize, Detail)| {
            let patches = self.patches.iter().filter(|it| (it.fate == Fate::Kept) == are_kept);
            all(patches.take(most).map(|patch| self.detail(patch, &grounds, detail)).collect())
        };
        let mut comparisons = Vec::new();
        if let Some(sorted) = self.sorted().await? {
            for (change, most) in TASKS {
                comparisons.push(self.page_of(&sorted, change, 0, most).await?);
            }
        }
        let histories = self.histories(&grounds);
        Ok(Report {
            overview: Overview::of(&self.status),
            diff: self.diff(self.status.original, self.best(), DIFF_BYTES).await?,
            kept: details(true, KEPT).await?,
            others: details(false, OTHERS).await?,
            comparisons,
            clusters: self.illustrate(&histories[..histories.len().min(CLUSTERS)]).await?,
            clusters_in_all: histories.len(),
        })
    }
}

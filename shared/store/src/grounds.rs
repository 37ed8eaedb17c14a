//! Why each of a run's patches was asked for.

use evolve_domain::grounds::Grounds;
use evolve_domain::id::{JobKey, RunId};

use crate::statement::sql;
use crate::{Lease, Result, Store};

impl Store {
    /// `job` is the proposal's.
    pub async fn put_grounds(&self, lease: &Lease, job: JobKey, grounds: &Grounds) -> Result<()> {
        let insert = sql("INSERT INTO grounds VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
        let insert = insert.text(&lease.run).text(job).integer(grounds.number).json(grounds);
        self.writer.write_as(lease, vec![insert]).await
    }

    /// The oldest first.
    pub async fn grounds(&self, run: &RunId) -> Result<Vec<Grounds>> {
        self.values(sql("SELECT body FROM grounds WHERE run = $1 ORDER BY number, id").text(run))
            .await
    }
}

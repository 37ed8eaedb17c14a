//! Final tests, and how often each input has been opened.

use evolve_domain::id::RunId;
use evolve_domain::run::{Openings, TestPlan, TestResult};

use crate::runs::now_ms;
use crate::statement::{Statement, count, id, json, sql};
use crate::{Lease, Result, Store};

pub struct FinalTest {
    pub plan: TestPlan,
    pub result: Option<TestResult>,
}

pub(crate) fn raise_openings(openings: &Openings) -> impl Iterator<Item = Statement> {
    openings.iter().map(|(input, &times)| {
        // Two runs' rows may be sent as one, and Postgres updates a row but once in a statement.
        sql("INSERT INTO openings SELECT column1, MAX(column2) FROM (VALUES {rows}) AS given \
             GROUP BY column1 ON CONFLICT (input) \
             DO UPDATE SET times = excluded.times WHERE openings.times < excluded.times")
        .text(input)
        .integer(times)
    })
}

impl Store {
    pub async fn openings(&self) -> Result<Openings> {
        let rows = self.rows(sql("SELECT input, times FROM openings")).await?;
        rows.iter().map(|row| Ok((id(row, 0)?, count(row, 1)? as u32))).collect()
    }

    pub async fn raise_openings(&self, openings: &Openings) -> Result<()> {
        self.writer.write(raise_openings(openings).collect()).await
    }

    /// One run at a time, over all coordinators, goes from counting openings to storing its own, so
    /// that two never share one.
    pub async fn while_opening<T>(&self, run: &RunId, work: impl Future<Output = T>) -> Result<T> {
        const LONGEST_TURN_MS: u128 = 30_000;
        let take = || {
            sql("UPDATE opening_lock SET run = $1, until_ms = $2 WHERE run = $1 OR until_ms < $3 RETURNING run").text(run).integer(now_ms() + LONGEST_TURN_MS).integer(now_ms())
        };
        while self.row(take()).await?.is_none() {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        let result = work.await;
        self.writer
            .write(vec![sql("UPDATE opening_lock SET until_ms = 0 WHERE run = $1").text(run)])
            .await?;
        Ok(result)
    }

    /// A run's final tests, the oldest first.
    pub async fn final_tests(&self, run: &RunId) -> Result<Vec<FinalTest>> {
        let select = sql("SELECT plan, result FROM final_tests WHERE run = $1 ORDER BY number");
        let rows = self.rows(select.text(run)).await?;
        rows.iter()
            .map(|row| Ok(FinalTest { plan: json(row, 0)?, result: json(row, 1)? }))
            .collect()
    }

    /// Freezes a plan and counts its opening, in one commit.
    pub async fn open_test(&self, lease: &Lease, number: usize, plan: &TestPlan) -> Result<()> {
        let insert = sql(
            "INSERT INTO final_tests (run, number, plan) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        );
        let mut statements = vec![insert.text(&lease.run).integer(number).json(plan).flushed()];
        statements.extend(raise_openings(&plan.openings()));
        self.writer.write_as(lease, statements).await
    }

    pub async fn conclude_test(
        &self,
        lease: &Lease,
        number: usize,
        result: &TestResult,
    ) -> Result<()> {
        let update = sql("UPDATE final_tests SET result = $3 WHERE run = $1 AND number = $2");
        self.writer
            .write_as(lease, vec![update.text(&lease.run).integer(number).json(result)])
            .await
    }
}

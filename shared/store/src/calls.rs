//! The books: each call's reservation and its cost.

use std::collections::BTreeMap;

use evolve_domain::id::{JobKey, RolloutKey, RunId};
use evolve_domain::message::Reserve;
use evolve_domain::money::{Usage, Usd};
use evolve_domain::run::AccountSpend;
use sqlx::Row;

use crate::statement::{count, id, sql};
use crate::{Error, Lease, Result, Store};

/// All that a run has paid for.
#[derive(Default)]
pub struct Books {
    /// Unsettled calls are included at their reservations.
    pub accounts: BTreeMap<String, AccountSpend>,
    pub unsettled: Vec<Reserve>,
    pub rollouts: Vec<RolloutKey>,
    pub proposals: Vec<JobKey>,
}

impl Store {
    /// Records a reservation. The call may be sent once this returns.
    pub async fn reserve(&self, lease: &Lease, call: &Reserve) -> Result<()> {
        if self.ballast.as_ref().is_some_and(|ballast| !ballast.is_held()) {
            return Err(Error::DiskFull);
        }
        let insert = sql("INSERT INTO calls (run, ticket, account, nanodollars) \
                          VALUES {rows} ON CONFLICT DO NOTHING")
        .text(&lease.run)
        .text(call.ticket.0)
        .text(&call.account)
        .integer(call.worst.nanos());
        self.writer.write_as(lease, vec![insert.flushed()]).await
    }

    pub async fn settle(&self, lease: &Lease, call: &Reserve, usage: Usage) -> Result<()> {
        // Unlike an update from a list, this goes by the key whatever the planner thinks.
        let update = sql(
            "INSERT INTO calls (run, ticket, account, nanodollars, input_tokens, output_tokens, settled) \
             SELECT DISTINCT *, 1 FROM (VALUES {rows}) AS given WHERE TRUE \
             ON CONFLICT (run, ticket) DO UPDATE SET nanodollars = excluded.nanodollars, \
             input_tokens = excluded.input_tokens, output_tokens = excluded.output_tokens, settled = 1",
        )
        .text(&lease.run)
        .text(call.ticket.0)
        .text(&call.account)
        .integer(usage.usd.nanos())
        .integer(usage.input_tokens)
        .integer(usage.output_tokens);
        self.writer.write_as(lease, vec![update]).await
    }

    pub async fn books(&self, run: &RunId) -> Result<Books> {
        let mut books = Books::default();
        let totals = sql("SELECT account, COUNT(*), CAST(SUM(input_tokens) AS BIGINT), \
                          CAST(SUM(output_tokens) AS BIGINT), CAST(SUM(nanodollars) AS BIGINT) \
                          FROM calls WHERE run = $1 GROUP BY account");
        for row in self.rows(totals.text(run)).await? {
            let spend = AccountSpend {
                calls: count(&row, 1)?,
                input_tokens: count(&row, 2)?,
                output_tokens: count(&row, 3)?,
                usd: Usd::from_nanos(row.try_get(4)?),
            };
            books.accounts.insert(row.try_get(0)?, spend);
        }
        let unsettled =
            sql("SELECT ticket, account, nanodollars FROM calls WHERE run = $1 AND settled = 0");
        for row in self.rows(unsettled.text(run)).await? {
            let worst = Usd::from_nanos(row.try_get(2)?);
            books.unsettled.push(Reserve { ticket: id(&row, 0)?, account: row.try_get(1)?, worst });
        }
        for row in self.rows(sql("SELECT id FROM trajectories WHERE payer = $1").text(run)).await? {
            books.rollouts.push(id(&row, 0)?);
        }
        for row in self
            .rows(sql("SELECT id FROM results WHERE run = $1 AND proposal = 1").text(run))
            .await?
        {
            books.proposals.push(id(&row, 0)?);
        }
        Ok(books)
    }
}

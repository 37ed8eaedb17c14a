//! Questions to a run's reviewer, who may answer through any process.

use evolve_domain::id::{Digest, RunId};
use evolve_domain::review::{Answer, Question};

use crate::statement::sql;
use crate::{Error, Lease, Result, Store};

impl Store {
    /// A run has one open question at most, so this withdraws any other.
    pub async fn put_question(&self, lease: &Lease, question: &Question) -> Result<()> {
        let withdraw = sql("DELETE FROM reviews WHERE run = $1 AND id <> $2 AND answer IS NULL");
        let insert = sql("INSERT INTO reviews VALUES ($1, $2, $3, NULL) ON CONFLICT DO NOTHING");
        let [withdraw, insert] =
            [withdraw, insert].map(|statement| statement.text(&lease.run).text(question.id()));
        self.writer.write_as(lease, vec![withdraw, insert.json(question)]).await
    }

    pub async fn withdraw_question(&self, lease: &Lease) -> Result<()> {
        let withdraw = sql("DELETE FROM reviews WHERE run = $1 AND answer IS NULL");
        self.writer.write_as(lease, vec![withdraw.text(&lease.run)]).await
    }

    pub async fn open_question(&self, run: &RunId) -> Result<Option<Question>> {
        self.value(sql("SELECT question FROM reviews WHERE run = $1 AND answer IS NULL").text(run))
            .await
    }

    /// Returns the answer that stands, which is the first.
    pub async fn put_answer(&self, run: &RunId, id: Digest, answer: &Answer) -> Result<Answer> {
        let update =
            sql("UPDATE reviews SET answer = $3 WHERE run = $1 AND id = $2 AND answer IS NULL");
        self.writer.write(vec![update.text(run).text(id).json(answer).flushed()]).await?;
        Ok(self.answer(run, id).await?.unwrap_or_else(|| answer.clone()))
    }

    /// It is an error if that question was never asked.
    pub async fn answer(&self, run: &RunId, id: Digest) -> Result<Option<Answer>> {
        let select = sql("SELECT answer FROM reviews WHERE run = $1 AND id = $2");
        let missing = || Error::Missing(format!("patch {id} to review in run `{run}`"));
        self.value(select.text(run).text(id)).await?.ok_or_else(missing)
    }
}

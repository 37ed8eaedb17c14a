//! Who is at work on a cluster, and what has been set aside.

use evolve_domain::cluster::{Notice, ROLL_CALL, Roster};

use crate::runs::now_ms;
use crate::statement::sql;
use crate::{Result, Store};

const MISSED_ROLL_CALLS: u128 = 4;
const SET_ASIDE_KEPT: u32 = 200;

impl Store {
    pub async fn take_notice(&self, notice: &Notice) -> Result<()> {
        let statements = match notice {
            Notice::Present(member) => vec![
                sql("INSERT INTO members VALUES ($1, $2, $3, $4) \
                     ON CONFLICT (name, role) DO UPDATE SET seen_ms = excluded.seen_ms, body = excluded.body")
                    .text(member.name.escape_debug()).text(member.role.escape_debug()).integer(now_ms()).json(member),
                sql("DELETE FROM members WHERE seen_ms < $1").integer(lately()),
            ],
            Notice::Left(member) => {
                vec![sql("DELETE FROM members WHERE name = $1 AND role = $2").text(member.name.escape_debug()).text(member.role.escape_debug())]
            }
            Notice::SetAside(what) => vec![
                sql("INSERT INTO set_aside VALUES ($1, $2)").integer(now_ms()).json(what),
                sql("DELETE FROM set_aside WHERE seen_ms < (SELECT seen_ms FROM set_aside ORDER BY seen_ms DESC LIMIT 1 OFFSET $1)")
                    .integer(SET_ASIDE_KEPT),
            ],
        };
        self.writer.write(statements).await
    }

    pub async fn roster(&self) -> Result<Roster> {
        let members = sql("SELECT body FROM members WHERE seen_ms >= $1 ORDER BY role, name")
            .integer(lately());
        let set_aside = sql("SELECT body FROM set_aside ORDER BY seen_ms DESC LIMIT $1")
            .integer(SET_ASIDE_KEPT);
        Ok(Roster {
            members: self.values(members).await?,
            set_aside: self.values(set_aside).await?,
        })
    }
}

fn lately() -> u128 {
    now_ms().saturating_sub(MISSED_ROLL_CALLS * ROLL_CALL.as_millis())
}

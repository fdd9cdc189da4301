//! Noticing that the clock has been set back.

use std::time::Duration;

use flowstate_engine::{CLOCK_TOLERANCE, Event};
use rusqlite::{Connection, params};

use super::inbox::{self, Posted};
use super::{Cached, Moment, first};
use crate::clock_watch::Correction;
use crate::error::Result;

/// The latest time is written no more often than this, since that adds a page to a commit.
const STEP: Duration = Duration::from_secs(1);

fn latest(db: &Connection) -> Result<Moment> {
    db.one("SELECT latest FROM clock", [], first)
}

pub(crate) fn was_set_back(db: &Connection, now: Moment) -> Result<bool> {
    Ok(latest(db)?.timestamp().since(now.timestamp()) > CLOCK_TOLERANCE)
}

/// Records `now`. If the clock was set back, it wakes each schedule, and each run whose timers were set at a later time.
pub(crate) fn note(db: &Connection, now: Moment) -> Result<()> {
    let latest = latest(db)?.timestamp();
    if latest.since(now.timestamp()) > CLOCK_TOLERANCE {
        let sql = "UPDATE runs SET wake_at = 0
                   WHERE (id IN (SELECT id FROM runs INDEXED BY runs_parked WHERE owner = 0 AND wake_at IS NOT NULL)
                          OR id IN (SELECT id FROM runs INDEXED BY runs_owned WHERE owner != 0))
                   AND wake_at > ?1 AND (SELECT at FROM journal WHERE id = head) > ?1";
        db.change(sql, [now])?;
        db.change("UPDATE schedules SET wake_at = 0", [])?;
    } else if now.timestamp().since(latest) < STEP {
        return Ok(());
    }
    db.change("UPDATE clock SET latest = ?", [now]).map(drop)
}

/// Tells the runs that have moved while the clock was wrong. A run that was told by another process has mail, or has moved
/// since, and so is passed over.
pub(crate) fn correct(db: &Connection, Correction { since, from, to, last_entry }: Correction) -> Result<()> {
    let sql = "SELECT id FROM runs
        WHERE (id IN (SELECT id FROM runs INDEXED BY runs_parked WHERE owner = 0 AND wake_at IS NOT NULL)
            OR id IN (SELECT id FROM runs INDEXED BY runs_owned WHERE owner != 0))
          AND wake_at > 0 AND head <= ? AND (SELECT at FROM journal WHERE id = head) >= ?";
    for run in db.all(sql, params![last_entry, Moment::from(since)], first)? {
        // At the earlier time, so that it comes before the timers that a jump ahead has made due.
        inbox::post(db, run, Posted::new(from.min(to).into(), Event::ClockSet { since, from, to }))?;
    }
    Ok(())
}

//! The notifications that are to be sent, and how far each channel has got with them.

use std::time::Duration;

use flowstate_api::pb::{self, Message};
use flowstate_backend::{Subscription, Topic};
use flowstate_cel::Timestamp;
use rusqlite::{Connection, params};

use super::{Cached, Moment, Stored, first};
use crate::error::Result;

/// How long a row that cannot be sent is kept.
const OUTBOX_LIFE: Duration = Duration::from_hours(30 * 24);

/// Old notifications are looked for once in this many, and up to `MAX_DELETED` go at a time.
const EXPIRY_STRIDE: i64 = 256;
const MAX_DELETED: usize = 1024;

pub(crate) fn add(db: &Connection, topic: Topic, now: Moment, notification: pb::Notification) -> Result<()> {
    let id = uuid::Uuid::now_v7().to_string();
    let body = pb::Notification { id, time: now.message().into(), ..notification }.encode_to_vec();
    insert(db, topic.as_str(), now, &body).map(drop)
}

/// Gives the row's id.
pub(super) fn insert(db: &Connection, event: &str, at: Moment, body: &[u8]) -> Result<i64> {
    db.change("INSERT INTO outbox (event, at, body) VALUES (?, ?, ?)", params![event, at, body])?;
    let id = db.last_insert_rowid();
    if id % EXPIRY_STRIDE == 0 {
        let sql = "DELETE FROM outbox WHERE id IN (SELECT id FROM outbox ORDER BY id LIMIT ?) AND at < ?";
        db.change(sql, params![MAX_DELETED as i64, at.minus(OUTBOX_LIFE)])?;
    }
    Ok(id)
}

pub(crate) fn is_wanted(db: &Connection, event: &str) -> Result<bool> {
    db.one("SELECT EXISTS (SELECT 1 FROM subscriptions WHERE event = ?)", [event], first)
}

/// Deletes some of those from before `moment` that no channel waits for, and says whether there may be more.
pub(crate) fn prune(db: &Connection, moment: Moment) -> Result<bool> {
    let sql = "DELETE FROM outbox WHERE id IN (SELECT id FROM outbox WHERE at <= ? AND NOT EXISTS
                   (SELECT 1 FROM subscriptions WHERE subscriptions.event = outbox.event AND sent < outbox.id) LIMIT ?)";
    Ok(db.change(sql, params![moment, MAX_DELETED as i64])? == MAX_DELETED)
}

/// Makes `wanted` the only subscriptions. A new one begins with the notifications of its time.
pub(crate) fn subscribe(db: &Connection, wanted: &[(String, Topic, Timestamp)]) -> Result<()> {
    for old in subscriptions(db)? {
        if !wanted.iter().any(|(channel, topic, _)| (channel, *topic) == (&old.channel, old.topic)) {
            db.change("DELETE FROM subscriptions WHERE event = ? AND channel = ?", [old.topic.as_str(), &old.channel])?;
        }
    }
    for (channel, topic, since) in wanted {
        let sql = "INSERT OR IGNORE INTO subscriptions (event, channel, sent) VALUES (?1, ?2, coalesce(
                       (SELECT min(id) - 1 FROM outbox WHERE event = ?1 AND at >= ?3), (SELECT max(id) FROM outbox), 0))";
        db.change(sql, params![topic.as_str(), channel, Moment::from(*since)])?;
    }
    Ok(())
}

pub(crate) fn subscriptions(db: &Connection) -> Result<Vec<Subscription>> {
    let sql = "SELECT event, channel, sent, sending, level, sent_at, error,
                      EXISTS (SELECT 1 FROM outbox WHERE outbox.event = subscriptions.event AND id > sent)
               FROM subscriptions";
    let rows = db.all(sql, [], |row| {
        let Ok(topic) = row.get::<_, String>(0)?.parse() else { return Ok(None) };
        Ok(Some(Subscription {
            topic,
            channel: row.get(1)?,
            sent: row.get(2)?,
            sending: row.get(3)?,
            level: row.get(4)?,
            sent_at: row.get::<_, Moment>(5)?.timestamp(),
            error: row.get(6)?,
            has_more: row.get(7)?,
        }))
    })?;
    Ok(rows.into_iter().flatten().collect())
}

/// Also deletes what every channel of its topic has now been sent.
pub(crate) fn update(db: &Connection, subscription: &Subscription) -> Result<()> {
    let Subscription { channel, topic, sent, sending, level, sent_at, error, .. } = subscription;
    db.change(
        "UPDATE subscriptions SET sent = ?, sending = ?, level = ?, sent_at = ?, error = ? WHERE event = ? AND channel = ?",
        params![sent, sending, level, Moment::from(*sent_at), error, topic.as_str(), channel],
    )?;
    let sql = "DELETE FROM outbox WHERE event = ?1 AND id <= (SELECT min(sent) FROM subscriptions WHERE event = ?1)";
    db.change(sql, [topic.as_str()]).map(drop)
}

/// The next notifications of `topic` with ids above `after` and up to `until`. A damaged one has only its id.
pub(crate) fn page(db: &Connection, topic: Topic, after: i64, until: i64) -> Result<Vec<(i64, pb::Notification)>> {
    let sql = "SELECT id, body FROM outbox WHERE event = ? AND id > ? AND id <= ? ORDER BY id LIMIT 256";
    db.all(sql, params![topic.as_str(), after, until], |row| {
        Ok((row.get(0)?, row.get::<_, Stored<_>>(1).map(|stored| stored.0).unwrap_or_default()))
    })
}

/// Each channel that has notifications waiting, with its latest error if it has one.
pub(crate) fn backlogs(db: &Connection) -> Result<Vec<pb::StuckChannel>> {
    let sql = "SELECT channel, count(*), min(at), ifnull(max(error), '')
               FROM subscriptions JOIN outbox ON outbox.event = subscriptions.event AND id > sent WHERE outbox.event != ? GROUP BY channel";
    db.all(sql, [super::audit::EVENT], |row| {
        let since = row.get::<_, Moment>(2)?.message().into();
        Ok(pb::StuckChannel { name: row.get(0)?, waiting: row.get(1)?, since, error: row.get(3)? })
    })
}

//! All the SQL, one file for each table or pair of them, and the types that cross into it.

pub(crate) mod audit;
pub(crate) mod clock;
pub(crate) mod executors;
pub(crate) mod inbox;
pub(crate) mod journal;
pub(crate) mod large;
pub(crate) mod outbox;
pub(crate) mod pruned;
pub(crate) mod queued;
pub(crate) mod requests;
pub(crate) mod runs;
pub(crate) mod saved;
pub(crate) mod schedules;
pub(crate) mod slots;
pub(crate) mod state;
pub(crate) mod summaries;
pub(crate) mod timeline;
pub(crate) mod workflows;

use flowstate_api::{pb, wire};
use flowstate_cel::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql};

use crate::error::Result;

macro_rules! key {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub(crate) i64);

        impl ToSql for $name {
            fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
                self.0.to_sql(assign)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map(Self)
            }
        }
    )*};
}

key! {
    /// A row of `runs`.
    RunKey;
    /// A row of `journal`.
    EntryId;
    /// A row of `executors`.
    ExecutorId;
    /// A row of `saved_workflows`.
    SavedKey;
    /// A row of `schedules`.
    ScheduleKey;
    /// Nanoseconds since the Unix epoch. A moment outside 1678 to 2261 is stored as the nearer of those ends.
    Moment;
}

impl ExecutorId {
    /// The owner of a parked run.
    pub(crate) const NOBODY: Self = Self(0);
}

impl Moment {
    /// A time to wake that is due whatever the clock says.
    pub(crate) const AT_ONCE: Self = Self(0);

    pub(crate) fn timestamp(self) -> Timestamp {
        Timestamp::from_unix_nanos(self.0.into()).unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn minus(self, length: std::time::Duration) -> Self {
        Self(self.0.saturating_sub(length.as_nanos().try_into().unwrap_or(i64::MAX)))
    }

    pub(crate) fn message(self) -> pb::Timestamp {
        flowstate_api::time::timestamp(self.timestamp())
    }
}

impl From<Timestamp> for Moment {
    fn from(moment: Timestamp) -> Self {
        Self(moment.unix_nanos().clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}

/// A column that holds a message. Null reads as an empty one.
pub(crate) struct Stored<M>(pub(crate) M);

impl<M: pb::Message + pb::MessageName> FromSql for Stored<M> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        wire::decode(value.as_blob_or_null()?.unwrap_or_default()).map(Self).map_err(FromSqlError::other)
    }
}

/// The bytes of `message`, or null for an empty one.
pub(crate) fn unless_empty(message: &impl pb::Message) -> Option<Vec<u8>> {
    Some(message.encode_to_vec()).filter(|bytes| !bytes.is_empty())
}

/// Statements that are prepared once for each connection.
trait Cached {
    fn change(&self, sql: &str, params: impl Params) -> Result<usize>;
    fn one<T>(&self, sql: &str, params: impl Params, read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>) -> Result<T>;
    fn maybe<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>>;
    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>>;
}

impl Cached for Connection {
    fn change(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn one<T>(&self, sql: &str, params: impl Params, read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>) -> Result<T> {
        Ok(self.prepare_cached(sql)?.query_row(params, read)?)
    }

    fn maybe<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }
}

fn first<T: FromSql>(row: &Row<'_>) -> rusqlite::Result<T> {
    row.get(0)
}

/// A count as SQLite takes it.
fn limit(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

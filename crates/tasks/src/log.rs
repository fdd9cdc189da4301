//! The `log` task.

use std::collections::BTreeMap;
use std::fmt;

use flowstate_api::{pb, time};
use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::{Address, TaskError, TaskRequest, TaskSchema};

use crate::task::builtin_schema;
use crate::{Attempt, Task};

/// How much a record matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Ordinary progress.
    Info,
    /// Something to look at.
    Warn,
    /// Something went wrong. It does not fail the step.
    Error,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Info => "INFO",
            Self::Warn => "WARN",
            Self::Error => "ERROR",
        })
    }
}

/// One thing that a task logged. Its text is the workflow's, control characters included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRecord {
    /// How much it matters.
    pub level: Level,
    /// What it says.
    pub message: String,
    /// Named details.
    pub fields: BTreeMap<String, String>,
}

impl LogRecord {
    /// The record as a durable run keeps it, with when and where it was written.
    pub fn stamped(self, at: Timestamp, address: &Address) -> pb::LogRecord {
        let Self { level, message, fields } = self;
        let time = time::timestamp(at).into();
        pb::LogRecord { level: level.to_string(), message, fields, time, address: address.to_string() }
    }
}

pub(crate) struct Log;

impl Task for Log {
    fn schema(&self) -> TaskSchema {
        builtin_schema("log")
    }

    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        true
    }

    fn is_read_only(&self, _: &TaskRequest) -> bool {
        true
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        let text = |name| attempt.value(name).and_then(Value::as_str).unwrap_or_default();
        let level = match text("level").to_ascii_lowercase().as_str() {
            "warn" => Level::Warn,
            "error" => Level::Error,
            _ => Level::Info,
        };
        let fields = (attempt.value("fields").and_then(Value::as_map).into_iter())
            .flat_map(Map::iter)
            .filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value.as_str()?.to_owned())))
            .collect();
        let message = attempt.value("message").and_then(|message| message.to_text().ok()).unwrap_or_default();
        attempt.log(LogRecord { level, message, fields });
        Ok(Map::default())
    }
}

//! The `state` task: values that last from one run of a workflow to the next.
//!
//! An attempt reads its key, and then proposes a write that holds only if the key is still as it was read. A durable
//! run's store makes that write in the commit that records the step's result.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, TaskError, TaskRequest, TaskSchema};
use futures_util::future::BoxFuture;

use crate::task::{builtin_schema, invalid_input};
use crate::{Attempt, Progress, Task, Unavailable};

/// The most that one key holds.
pub const MAX_VALUE_BYTES: u64 = 1 << 20;

/// What one key holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// None if it was never set, or was deleted.
    pub value: Option<Value>,
    /// How often it has been set or deleted.
    pub writes: i64,
}

impl Entry {
    /// The version that steps see.
    pub fn version(&self) -> i64 {
        if self.value.is_some() { self.writes } else { 0 }
    }
}

/// The keys of one workflow, under one tenant and profile.
pub trait Keys: Send + Sync {
    /// What `key` holds now.
    fn read<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Entry, Unavailable>>;

    /// Gives `key` its next `entry`. False means that another write came first.
    fn write(&self, key: &str, entry: Entry) -> bool;
}

/// Reads a key as the store has it, given a tenant, a workflow's name and the key. It may block.
pub type ReadStored = Arc<dyn Fn(&str, &str, &str) -> Result<Entry, Unavailable> + Send + Sync>;

/// The keys of a local run: those of the store, with its own writes in memory.
pub struct Scratch {
    stored: Option<ReadStored>,
    tenant: String,
    workflow: String,
    written: Mutex<BTreeMap<String, Entry>>,
}

impl Scratch {
    /// With no `stored`, every key starts empty.
    pub fn new(stored: Option<ReadStored>, tenant: &str, workflow: &str) -> Self {
        Self { stored, tenant: tenant.into(), workflow: workflow.into(), written: Mutex::default() }
    }
}

impl Keys for Scratch {
    fn read<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Entry, Unavailable>> {
        Box::pin(async move {
            let written = self.written.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned();
            let (None, Some(stored)) = (&written, self.stored.clone()) else { return Ok(written.unwrap_or_default()) };
            let [tenant, workflow, key] = [&self.tenant, &self.workflow, key].map(String::from);
            tokio::task::spawn_blocking(move || stored(&tenant, &workflow, &key))
                .await
                .map_err(|panic| panic.to_string())?
        })
    }

    fn write(&self, key: &str, entry: Entry) -> bool {
        let mut written = self.written.lock().unwrap_or_else(PoisonError::into_inner);
        let is_next = written.get(key).is_none_or(|old| old.writes + 1 == entry.writes);
        written.extend(is_next.then(|| (key.into(), entry)));
        is_next
    }
}

pub(crate) struct State;

impl Task for State {
    fn schema(&self) -> TaskSchema {
        builtin_schema("state")
    }

    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        true
    }

    /// An attempt that fails has written nothing.
    fn is_read_only(&self, _: &TaskRequest) -> bool {
        true
    }

    fn has_effect(&self, request: &TaskRequest) -> bool {
        !request.inputs.contains_key("get")
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        attempt.set_progress(Progress::NotApplied);
        let keys = attempt
            .context()
            .state
            .as_deref()
            .ok_or_else(|| invalid_input("`state` has nowhere to keep values here; run the workflow durably"))?;
        let outputs = |entry: &Entry| {
            let value = entry.value.as_ref().or(attempt.value("default")).cloned().unwrap_or(Value::Null);
            Map::from_iter([("value", value), ("version", entry.version().into())])
        };
        let read = async |key| keys.read(key).await.map_err(|why| TaskError::new(ErrorKind::Upstream, why.0));
        let (key, value) = match (
            ["get", "set", "delete"].map(|name| attempt.value(name).and_then(Value::as_str)),
            attempt.value("value"),
        ) {
            ([Some(key), None, None], None) => return Ok(outputs(&read(key).await?)),
            ([None, Some(key), None], value @ Some(_)) | ([None, None, Some(key)], value @ None) => (key, value),
            _ => return Err(invalid_input("give `get`, or `delete`, or `set` with a `value`")),
        };
        if let Some(size) = value.map(|value| value.measure().bytes).filter(|size| *size > MAX_VALUE_BYTES) {
            let cause =
                format!("the value has {size} bytes, over the limit of {MAX_VALUE_BYTES}; keep less, or use more keys");
            return Err(TaskError::new(ErrorKind::LimitExceeded, cause));
        }
        loop {
            let old = read(key).await?;
            if let Some(wanted) =
                attempt.value("if_version").and_then(Value::as_int).filter(|wanted| *wanted != old.version())
            {
                let cause = format!("the key {key:?} has version {}, and not {wanted}; read it again", old.version());
                return Err(TaskError::new("VersionConflict".into(), cause));
            }
            let new = Entry { value: value.cloned(), writes: old.writes + 1 };
            if keys.write(key, new.clone()) {
                return Ok(outputs(&new));
            }
        }
    }
}

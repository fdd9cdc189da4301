//! Records: small maps that are kept in Temporal, and changed by compare-and-set.
//!
//! A record is an open workflow, so no retention removes it. Its input is its contents, and each signal is a change.
//! Temporal puts the signals in one order, so everybody who reads the history computes the same contents, and a writer
//! learns there whether its change won. None of that needs a worker.

mod contents;
mod keeper;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use flowstate_api::{Code, Status};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

pub(crate) use self::contents::{Change, Contents, MAX_RECORD_BYTES, numbered};
use self::contents::{Log, Verdict};
use crate::payloads::{one, pack};
use crate::protos::common::WorkflowType;
use crate::protos::rpc::{GetWorkflowExecutionHistoryRequest, SignalWithStartWorkflowExecutionRequest};
use crate::rpc::{self, call, execution, found};
use crate::{Connection, time};

const WORKFLOW_TYPE: &str = "FlowstateRecord";
const TASK_QUEUE: &str = "flowstate-records";
const SIGNAL: &str = "flowstate.change";
/// While a process has a record's workflow task, new changes do not show. This is how long one that died can hide them.
const WORKFLOW_TASK_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// Writers wait while a history is this long, so that it never reaches Temporal's limits.
const MAX_LOG_BYTES: usize = 12 << 20;
const MAX_LOG_CHANGES: usize = 4000;
/// How often one edit may lose to others, or wait for a history to be shortened.
const MAX_TRIES: u32 = 200;
const MAX_RESTARTS: u32 = 3;
const LOCKS: usize = 256;

/// Names a record.
#[derive(Clone, Debug, Hash)]
pub(crate) struct RecordId {
    namespace: String,
    workflow_id: String,
}

/// The records of every namespace. Clones share everything.
#[derive(Clone)]
pub(crate) struct Records {
    connection: Connection,
    shared: Arc<Shared>,
}

struct Shared {
    /// One process makes one edit of a record at a time, so that its own edits do not lose to each other.
    locks: Vec<Arc<tokio::sync::Mutex<()>>>,
    hasher: RandomState,
    /// The namespaces whose histories this process helps to keep short.
    kept: Mutex<HashSet<String>>,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

/// An edit of one record: read it, work out a change, try to write that, and if it lost, begin again.
///
/// Do not begin an edit while holding another.
pub(crate) struct Edit {
    records: Records,
    id: RecordId,
    log: Log,
    tries: u32,
    _lock: OwnedMutexGuard<()>,
}

impl RecordId {
    /// `path` is its kind, and then whatever tells it from the others of that kind.
    pub(crate) fn new(namespace: String, path: &[&str]) -> Self {
        Self { namespace, workflow_id: format!("flowstate-record/{}", path.join("/")) }
    }
}

impl Records {
    pub(crate) fn new(connection: Connection) -> Self {
        let stop = CancellationToken::new();
        let shared = Shared {
            locks: (0..LOCKS).map(|_| Arc::default()).collect(),
            hasher: RandomState::new(),
            kept: Mutex::default(),
            _stop_on_drop: stop.clone().drop_guard(),
            stop,
        };
        Self { connection, shared: shared.into() }
    }

    /// The contents, with every conditional change that has been acknowledged. An absent record is empty.
    pub(crate) async fn read(&self, id: &RecordId) -> Result<Contents, Status> {
        Ok(read_log(&self.connection, id, "", None).await?.contents)
    }

    pub(crate) async fn edit(&self, id: RecordId) -> Edit {
        let lock = self.shared.locks[self.shared.hasher.hash_one(&id) as usize % LOCKS].clone();
        Edit { records: self.clone(), id, log: Log::default(), tries: 0, _lock: lock.lock_owned().await }
    }

    /// Has this process shorten the histories of a namespace's records, from now on.
    fn keep(&self, namespace: &str) {
        if self.shared.kept.lock().unwrap_or_else(PoisonError::into_inner).insert(namespace.into()) {
            let keeper = keeper::Keeper { connection: self.connection.clone(), namespace: namespace.into() };
            tokio::spawn(self.shared.stop.clone().run_until_cancelled_owned(keeper.run()));
        }
    }
}

impl Edit {
    pub(crate) async fn read(&mut self) -> Result<&Contents, Status> {
        loop {
            self.log = read_log(&self.records.connection, &self.id, "", None).await?;
            let is_long = self.log.bytes > MAX_LOG_BYTES || self.log.verdicts.len() > MAX_LOG_CHANGES;
            if !is_long || self.log.was_stopped {
                return Ok(&self.log.contents);
            }
            self.records.keep(&self.id.namespace);
            self.pause().await?;
        }
    }

    /// The contents as they were last read.
    pub(crate) fn contents(&self) -> &Contents {
        &self.log.contents
    }

    /// Makes `change` if no other conditional change has come since the last read, and says whether it did.
    pub(crate) async fn try_write(&mut self, change: Change) -> Result<bool, Status> {
        let expected = Some(self.log.contents.version.clone());
        let (change_id, execution_id) = self.send(Change { expected, ..change }).await?;
        let log = read_log(&self.records.connection, &self.id, &execution_id, Some(&change_id)).await?;
        match log.verdict(&change_id) {
            Some(Verdict::Applied) => Ok(true),
            Some(Verdict::Stale) => self.pause().await.map(|()| false),
            Some(Verdict::TooLarge) => Err(too_large()),
            None => Err(Status::new(Code::Unavailable, "Temporal did not show a change that it had taken; try again")),
        }
    }

    /// Makes `change`, whatever has come since the last read.
    pub(crate) async fn write(self, change: Change) -> Result<(), Status> {
        self.send(change).await.map(drop)
    }

    /// Gives the ids of the change, and of the execution that took it.
    async fn send(&self, mut change: Change) -> Result<(Vec<u8>, String), Status> {
        if !self.log.contents.has_room_for(&change) {
            return Err(too_large());
        }
        if change.id.is_empty() {
            change.id = Uuid::new_v4().as_bytes().into();
        }
        self.records.keep(&self.id.namespace);
        let empty = Contents::default();
        let request = SignalWithStartWorkflowExecutionRequest {
            namespace: self.id.namespace.clone(),
            workflow_id: self.id.workflow_id.clone(),
            workflow_type: Some(WorkflowType { name: WORKFLOW_TYPE.into() }),
            task_queue: rpc::task_queue(TASK_QUEUE),
            workflow_task_timeout: time::length(WORKFLOW_TASK_TIMEOUT),
            input: one(pack(if self.log.was_stopped { &self.log.contents } else { &empty })),
            signal_name: SIGNAL.into(),
            signal_input: one(pack(&change)),
            identity: self.records.connection.grpc.identity().into(),
            request_id: rpc::request_id(),
            ..Default::default()
        };
        Ok((change.id, call!(self.records.connection, signal_with_start_workflow_execution, request)?.run_id))
    }

    /// Waits for a random time, which grows with each try.
    async fn pause(&mut self) -> Result<(), Status> {
        self.tries += 1;
        if self.tries > MAX_TRIES {
            return Err(Status::new(Code::Unavailable, "too many others are changing the same thing; try again"));
        }
        let longest_ms = u128::from(10 * self.tries.min(20));
        tokio::time::sleep(Duration::from_millis((Uuid::new_v4().as_u128() % longest_ms) as u64)).await;
        Ok(())
    }
}

fn too_large() -> Status {
    let message = format!("Temporal keeps at most {MAX_RECORD_BYTES} bytes in one place, and this is more; keep less");
    Status::new(Code::ResourceExhausted, message)
}

/// Reads one execution, or with no `execution_id`, the latest. It waits for the change with the id `until` to show.
async fn read_log(
    connection: &Connection,
    id: &RecordId,
    execution_id: &str,
    until: Option<&[u8]>,
) -> Result<Log, Status> {
    let mut request = GetWorkflowExecutionHistoryRequest {
        namespace: id.namespace.clone(),
        execution: execution(&id.workflow_id, execution_id),
        wait_new_event: until.is_some(),
        ..Default::default()
    };
    let reading = async {
        let mut log = Log::default();
        let mut restarts = 0;
        loop {
            let page = match found(call!(connection, get_workflow_execution_history, request.clone())) {
                // As for a segment, Temporal sometimes refuses a page token of its own.
                Err(status) if status.code == Code::InvalidArgument && restarts < MAX_RESTARTS => {
                    restarts += 1;
                    request.next_page_token.clear();
                    log = Log::default();
                    continue;
                }
                Ok(None) if request.next_page_token.is_empty() => return Ok(log),
                page => page?.ok_or_else(|| Status::new(Code::Unavailable, "a history went away; try again"))?,
            };
            log.take(page.history.unwrap_or_default().events).map_err(|cause| {
                Status::new(Code::FailedPrecondition, format!("{} cannot be read: {cause}", id.workflow_id))
            })?;
            if page.next_page_token.is_empty() || until.is_some_and(|change| log.verdict(change).is_some()) {
                return Ok(log);
            }
            request.next_page_token = page.next_page_token;
        }
    };
    let slow = |_| Status::new(Code::Unavailable, "Temporal is unavailable or overloaded; try again shortly");
    tokio::time::timeout(READ_TIMEOUT, reading).await.map_err(slow)?
}

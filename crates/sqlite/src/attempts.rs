//! The attempts that this process has in flight.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use flowstate_backend::{Attempt, Ended, Requester, handed_back, lost};
use flowstate_engine::{Address, Event, Run, TaskRequest};
use flowstate_tasks::Tasks;
use tokio_util::sync::CancellationToken;

use crate::host::Host;
use crate::queue::Queue;
use crate::tables::RunKey;
use crate::tables::inbox::Posted;
use crate::writer::Command;

/// This task starts on the writer's thread, because running it is much faster than handing it to another thread and back.
const INSTANT_TASK: &str = "log";

/// An attempt that a run has asked for, to begin once that is on disk.
pub(crate) struct Launch {
    run: RunKey,
    attempt: Attempt,
    /// Whether the run has already told it to stop, in which case it fails without beginning.
    pub(crate) stopped: bool,
}

/// An address and the attempt's number. The number is needed because a commit can be reported as failed and still be on
/// disk. The run may then ask for a retry while the previous attempt is still tracked here.
type AttemptKey = (Address, u32);

/// The end of an attempt, not yet on disk.
#[derive(Clone)]
pub(crate) struct Finished {
    pub(crate) run: RunKey,
    attempt: AttemptKey,
    pub(crate) posted: Posted,
    /// Whether it had to wait for room, and so may still be noted as queued.
    pub(crate) was_queued: bool,
}

/// The attempts of this process, each from its launch until its result is on disk. If a run waits for an attempt that
/// is not here, the process that ran it has died.
pub(crate) struct Attempts {
    host: Arc<dyn Host>,
    results: mpsc::Sender<Command>,
    by_run: HashMap<RunKey, HashMap<AttemptKey, CancellationToken>>,
    count: usize,
    /// Cancelled when the store begins to close.
    pub(crate) closing: CancellationToken,
}

impl Finished {
    pub(crate) fn address(&self) -> &Address {
        &self.attempt.0
    }
}

impl Launch {
    pub(crate) fn new(key: RunKey, tasks: Tasks, run: &Run, request: TaskRequest) -> Self {
        let attempt = Attempt { tasks, request, requester: Requester::of(run), is_lost: false };
        Self { run: key, attempt, stopped: false }
    }

    /// For an attempt that another process lost. All that is left is to learn whether it may be made again.
    pub(crate) fn lost(key: RunKey, tasks: Tasks, run: &Run, request: TaskRequest) -> Self {
        let mut launch = Self::new(key, tasks, run, request);
        launch.attempt.is_lost = true;
        launch
    }

    pub(crate) fn is_for(&self, run: RunKey, address: Option<&Address>) -> bool {
        self.run == run && address.is_none_or(|address| *address == self.attempt.request.address)
    }
}

impl Attempts {
    pub(crate) fn new(host: Arc<dyn Host>, results: mpsc::Sender<Command>) -> Self {
        Self { host, results, by_run: HashMap::new(), count: 0, closing: CancellationToken::new() }
    }

    pub(crate) fn launch(&mut self, Launch { run, attempt, stopped }: Launch) {
        let closing = self.closing.clone();
        let results = self.results.clone();
        let stop = CancellationToken::new();
        if stopped {
            stop.cancel();
        }
        let key = key_of(&attempt.request);
        let earlier = self.by_run.entry(run).or_default().insert(key.clone(), stop.clone());
        self.count += usize::from(earlier.is_none());
        let host = self.host.clone();
        let start = if *attempt.request.task == *INSTANT_TASK { Host::begin } else { Host::spawn };
        let attempt = async move {
            let clock = host.clone();
            let queue = Queue { run, writer: &results, stop: &stop, closing: &closing };
            let (admitted, was_queued) = queue.wait_for_room(&attempt).await;
            let Ended { event, logs } = match admitted {
                Ok(_place) => attempt.make(&stop, move || clock.now().timestamp(), || host.instant()).await,
                Err(delay) => Ended { event: handed_back(&attempt.request, delay), logs: Vec::new() },
            };
            let finished = Finished { run, attempt: key, posted: Posted { at: host.now(), event, logs }, was_queued };
            let _store_closed = results.send(Command::Finished(finished.into()));
        };
        start(&*self.host, Box::pin(attempt));
    }

    /// Tells one attempt of a run to stop, or all.
    pub(crate) fn stop(&self, run: RunKey, address: Option<&Address>) {
        let Some(attempts) = self.by_run.get(&run) else { return };
        let named = attempts.iter().filter(|((at, _), _)| address.is_none_or(|address| address == at));
        named.for_each(|(_, stop)| stop.cancel());
    }

    pub(crate) fn stop_all(&self) {
        self.by_run.keys().for_each(|&run| self.stop(run, None));
    }

    /// Forgets an attempt whose result is on disk.
    pub(crate) fn forget(&mut self, finished: &Finished) {
        let Some(attempts) = self.by_run.get_mut(&finished.run) else { return };
        self.count -= usize::from(attempts.remove(&finished.attempt).is_some());
        if attempts.is_empty() {
            self.by_run.remove(&finished.run);
        }
    }

    pub(crate) fn has(&self, run: RunKey, request: &TaskRequest) -> bool {
        self.by_run.get(&run).is_some_and(|attempts| attempts.contains_key(&key_of(request)))
    }

    pub(crate) fn runs(&self) -> Vec<RunKey> {
        self.by_run.keys().copied().collect()
    }

    pub(crate) fn count_of(&self, run: RunKey) -> usize {
        self.by_run.get(&run).map_or(0, HashMap::len)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0
    }
}

/// The `TaskLost` event for an attempt. It is `None` if the task is not known yet, as while its MCP server is starting.
pub(crate) fn lost_if_known(tasks: &Tasks, request: &TaskRequest) -> Option<Event> {
    tasks.catalog().task(&request.task).map(|_| lost(tasks, request))
}

fn key_of(request: &TaskRequest) -> AttemptKey {
    (request.address.clone(), request.attempt)
}

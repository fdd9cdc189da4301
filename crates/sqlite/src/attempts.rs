//! The attempts that this process has in flight.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use flowstate_backend::{Attempt, Ended, NO_ROOM, RUN_METRICS, Requester, Tenant, handed_back, lost};
use flowstate_engine::{Address, Event, Run, TaskRequest};
use flowstate_tasks::Tasks;
use tokio_util::sync::CancellationToken;

use crate::Rights;
use crate::host::Host;
use crate::large::store_result;
use crate::queue::Queue;
use crate::state::{Staging, StateKey, StateScope};
use crate::store::{self, IfMissing, Shared};
use crate::tables::RunKey;
use crate::tables::inbox::Posted;
use crate::tables::requests::{self, Decisions};
use crate::tables::runs::Header;
use crate::writer::Command;

/// This task starts on the writer's thread, because running it is much faster than handing it to another thread and back.
const INSTANT_TASK: &str = "log";
/// How long an attempt waits if its profile names a file that has a fault.
const UNLOADED_PAUSE: Duration = Duration::from_secs(5);

/// An attempt that a run has asked for, to begin once that is on disk.
pub(crate) struct Launch {
    run: RunKey,
    request: TaskRequest,
    requester: Requester,
    rights: Rights,
    /// The owner of the run's large values, if it has one yet.
    large: Option<String>,
    decisions: Decisions,
    /// Whether another process lost it. All that is left is then to learn whether it may be made again.
    pub(crate) is_lost: bool,
    /// Whether the run has already told it to stop, in which case it fails without beginning.
    pub(crate) stopped: bool,
}

/// An address and the attempt's number. The number is needed because a commit can be reported as failed and still be on
/// disk. The run may then ask for a retry while the previous attempt is still tracked here.
pub(crate) type AttemptKey = (Address, u32);

/// The end of an attempt, not yet on disk.
#[derive(Clone)]
pub(crate) struct Finished {
    pub(crate) run: RunKey,
    attempt: AttemptKey,
    pub(crate) posted: Posted,
    /// Stands for the event of a large result, which `posted` then lacks.
    pub(crate) stored: Option<Vec<u8>>,
    /// Whether it had to wait for room, and so may still be noted as queued.
    pub(crate) was_queued: bool,
    /// The write of a `state` step that succeeded.
    pub(crate) staged: Option<Box<StateKey>>,
}

/// The attempts of this process, each from its launch until its result is on disk. If a run waits for an attempt that
/// is not here, the process that ran it has died.
pub(crate) struct Attempts {
    shared: Arc<Shared>,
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

    pub(crate) fn is_of(&self, request: &TaskRequest) -> bool {
        self.attempt == key_of(request)
    }
}

impl Launch {
    pub(crate) fn new(header: &Header, decisions: Decisions, run: &Run, request: TaskRequest) -> Self {
        let rights = header.rights.clone();
        Self {
            run: header.key,
            request,
            requester: Requester::of(run),
            rights,
            large: header.large.clone(),
            decisions,
            is_lost: false,
            stopped: false,
        }
    }

    pub(crate) fn is_for(&self, run: RunKey, address: Option<&Address>) -> bool {
        self.run == run && address.is_none_or(|address| *address == self.request.address)
    }

    /// Waits for room, and makes the attempt. Also says whether it had to wait.
    async fn make(self, shared: &Shared, queue: Queue<'_>, state: Arc<Staging>) -> (Ended, bool) {
        let Self { request, requester, rights, mut decisions, is_lost, run, .. } = self;
        let unmade = |event| Ended { event, logs: Vec::new() };
        let mut tasks = match shared.config.tasks_for(&rights).await {
            Ok(tasks) => tasks,
            Err(_) if is_lost => {
                return (
                    unmade(Event::TaskLost { address: request.address, attempt: request.attempt, repeatable: false }),
                    false,
                );
            }
            Err(why) => {
                return (
                    unmade(handed_back(&request, &format!("its profile cannot be loaded: {why}"), UNLOADED_PAUSE)),
                    false,
                );
            }
        };
        let Queue { stop, writer, .. } = queue;
        let asked = shared.host.instant();
        let (admitted, was_queued) = if is_lost {
            (Ok(None), false)
        } else {
            queue
                .wait_for_room(&tasks, &requester.identity.namespace, &request, rate_edited(shared, &rights, &tasks))
                .await
        };
        let _place = match admitted {
            Ok(place) => place,
            Err(delay) => return (unmade(handed_back(&request, NO_ROOM, delay)), was_queued),
        };
        RUN_METRICS.note_queue_wait(shared.host.instant() - asked);
        if was_queued {
            // What was revoked meanwhile counts.
            tasks = shared.config.tasks_for(&rights).await.unwrap_or(tasks);
            if !decisions.granted.is_empty() {
                let reread = store::request(writer, IfMissing::Skip, move |batch| requests::decisions(batch.db, run));
                decisions = reread.await.ok().flatten().unwrap_or_default();
            }
        }
        let Decisions { granted, denied } = decisions;
        let attempt =
            Attempt { tasks: tasks.with_run_grants(&granted), request, requester, is_lost, denied, state: Some(state) };
        let clock = shared.host.clone();
        (attempt.make(stop, move || clock.now().timestamp(), || shared.host.instant()).await, was_queued)
    }
}

/// Ends once `tasks`, which have a rate, are no longer those of `rights`. A wait for a turn can take days, so it must
/// follow an edit.
async fn rate_edited(shared: &Shared, rights: &Rights, tasks: &Tasks) {
    const POLL: Duration = Duration::from_secs(1);
    if !tasks.has_rates() {
        return std::future::pending().await;
    }
    while shared.config.tasks_for(rights).await.is_ok_and(|now| now.is_clone_of(tasks)) {
        tokio::time::sleep(POLL).await;
    }
}

impl Attempts {
    pub(crate) fn new(shared: Arc<Shared>, results: mpsc::Sender<Command>) -> Self {
        Self { shared, results, by_run: HashMap::new(), count: 0, closing: CancellationToken::new() }
    }

    pub(crate) fn launch(&mut self, launch: Launch) {
        let run = launch.run;
        let closing = self.closing.clone();
        let results = self.results.clone();
        let stop = CancellationToken::new();
        if launch.stopped {
            stop.cancel();
        }
        let key = key_of(&launch.request);
        let earlier = self.by_run.entry(run).or_default().insert(key.clone(), stop.clone());
        self.count += usize::from(earlier.is_none());
        let shared = self.shared.clone();
        let start = if *launch.request.task == *INSTANT_TASK { Host::begin } else { Host::spawn };
        let attempt = async move {
            let queue = Queue { run, writer: &results, stop: &stop, closing: &closing };
            let Requester { identity, workflow, .. } = &launch.requester;
            let scope = StateScope {
                tenant: Tenant::of(identity),
                workflow: workflow.clone(),
                profile: launch.rights.profile.clone(),
            };
            let state = Staging::new(scope, results.clone());
            let owner = launch.large.clone().unwrap_or_else(|| launch.requester.run_id.clone());
            let (Ended { mut event, logs }, was_queued) = launch.make(&shared, queue, state.clone()).await;
            let staged =
                state.take().filter(|_| matches!(event, Event::TaskFinished { result: Ok(_), .. })).map(Box::new);

            // If its values cannot be stored now, the result waits whole, as any other does.
            let stored = match staged {
                None => store_result(&shared, &results, run, &owner, &event).await.ok().flatten(),
                Some(_) => None,
            };
            if stored.is_some() {
                event = Event::Continue;
            }
            let finished = Finished {
                run,
                attempt: key,
                posted: Posted { at: shared.host.now(), event, logs },
                stored,
                was_queued,
                staged,
            };
            let _store_closed = results.send(Command::Finished(finished.into()));
        };
        start(&*self.shared.host, Box::pin(attempt));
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

    pub(crate) fn keys_of(&self, run: RunKey) -> HashSet<AttemptKey> {
        self.by_run.get(&run).into_iter().flat_map(HashMap::keys).cloned().collect()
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
    tasks.catalog().task(&request.resolved().task).map(|_| lost(tasks, request))
}

pub(crate) fn key_of(request: &TaskRequest) -> AttemptKey {
    (request.address.clone(), request.attempt)
}

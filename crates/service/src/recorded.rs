//! DebugRun and ExportTest, and the replay behind them. A journal is not redacted, so it never leaves the process. Only
//! the redacted results do.

use std::time::Duration;

use flowstate_api::{Code, Status, pb};
use flowstate_engine::{Journal, Review, Unloadable};
use flowstate_rehearse::debug::{DebuggedRun, Played, Transcript, play};
use flowstate_rehearse::testing::{Export, Exported};
use flowstate_tasks::Tasks;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::durable::Durable;
use flowstate_backend::{Recorded, RunRef};

const DEFAULT_SESSION_BYTES: usize = 128 << 10;

/// How long one request may work on a journal, and may wait for its turn.
const TIME_LIMIT: Duration = Duration::from_secs(50);

/// Each replay takes a thread, and memory in proportion to its journal.
static REPLAYS: Semaphore = Semaphore::const_new(4);

/// A journal that has been read, with its permit from `REPLAYS`.
pub(crate) struct Reading {
    /// The run, with its run id.
    pub(crate) run: RunRef,
    pub(crate) workflow: pb::Workflow,
    pub(crate) journal: Journal,
    pub(crate) tasks: Tasks,
    pub(crate) is_own: bool,
    _place: Option<SemaphorePermit<'static>>,
}

impl Durable {
    pub(crate) async fn read_journal(&self, workflow_id: &str, run_id: &str) -> Result<Reading, Status> {
        let named = self.run_ref(workflow_id, run_id);
        let place = tokio::time::timeout(TIME_LIMIT, REPLAYS.acquire()).await.map_err(|_elapsed| {
            Status::new(Code::ResourceExhausted, "too many other runs are being replayed; try again later")
        })?;
        let Recorded { run_id, workflow, journal, tasks, is_own } = self.backend.journal(&named).await?;
        Ok(Reading {
            run: RunRef { run_id: Some(run_id), ..named },
            workflow,
            journal,
            tasks,
            is_own,
            _place: place.ok(),
        })
    }

    /// The same, for a caller who is to look inside the run.
    pub(crate) async fn read_for_debugging(&self, workflow_id: &str, run_id: &str) -> Result<Reading, Status> {
        let reading = self.read_journal(workflow_id, run_id).await?;
        match reading.journal.start.check_debugger(&self.sender(false)) {
            Ok(()) => Ok(reading),
            Err(why) => Err(Status::new(
                Code::PermissionDenied,
                format!("the `debug:` policy of run {workflow_id:?} refuses the caller: {why}"),
            )),
        }
    }

    pub(crate) async fn replay(&self, workflow_id: &str, run_id: &str) -> Result<DebuggedRun, Status> {
        self.read_for_debugging(workflow_id, run_id)
            .await?
            .review(|review, _, _| Some(DebuggedRun::start(&review)))
            .await
    }

    pub(crate) async fn debug_run(&self, request: pb::DebugRunRequest) -> Result<pb::DebugRunResponse, Status> {
        let most = usize::try_from(request.max_session_bytes).ok().filter(|&most| most > 0);
        let transcript = Transcript::new(most.unwrap_or(DEFAULT_SESSION_BYTES));
        let reading = self.read_for_debugging(&request.workflow_id, &request.run_id).await?;
        let played = reading.review(move |review, reading, cancel| {
            let Played { transcript, script, .. } =
                play(DebuggedRun::start(&review), &request.commands, transcript, || cancel.is_cancelled())?;
            Some(pb::DebugRunResponse { run_id: reading.run_id().into(), ..transcript.into_message(script) })
        });
        played.await
    }

    pub(crate) async fn export_test(&self, request: pb::ExportTestRequest) -> Result<pb::ExportTestResponse, Status> {
        let pb::ExportTestRequest { workflow_id, run_id, workflow_path } = request;
        let exported = self.read_for_debugging(&workflow_id, &run_id).await?.review(move |review, reading, cancel| {
            let workflow_path = Some(workflow_path.trim()).filter(|path| !path.is_empty()).unwrap_or("workflow.yaml");
            let export =
                Export { review: &review, workflow: &reading.workflow, run_id: reading.run_id(), workflow_path };
            export.write(|| cancel.is_cancelled())
        });
        let Exported { text, caveats } = exported.await?.map_err(|limit| {
            let remedy = "debug it, or export a smaller run";
            Status::new(
                Code::FailedPrecondition,
                format!("run {workflow_id:?} does not fit a test file ({limit}); {remedy}"),
            )
        })?;
        Ok(pb::ExportTestResponse { tests: text, caveats })
    }
}

impl Reading {
    pub(crate) fn run_id(&self) -> &str {
        self.run.run_id.as_deref().unwrap_or_default()
    }

    /// Replays the journal, then does `work`, which gives up with nothing once its token is cancelled.
    ///
    /// Both are done off the runtime's workers, and stop if this future is dropped.
    pub(crate) async fn review<T: Send + 'static>(
        self,
        work: impl FnOnce(Review, &Self, &CancellationToken) -> Option<T> + Send + 'static,
    ) -> Result<T, Status> {
        let run = self.run.clone();
        let cancel = CancellationToken::new();
        let _stop = cancel.clone().drop_guard();
        let working = tokio::task::spawn_blocking(move || {
            Unloadable::catch(|| {
                let review = Review::of(self.journal.clone(), || cancel.is_cancelled())?;
                review.map(|review| work(review, &self, &cancel)).transpose()
            })
        });
        match tokio::time::timeout(TIME_LIMIT, working).await {
            Ok(Ok(Err(cause))) => Err(run.unreadable(&cause)),
            Ok(Ok(Ok(Some(done)))) => done.map_err(|fault| run.unreplayable(fault)),
            Ok(Err(_panic)) => Err(run.unreplayable("the engine hit an internal error; please report it")),
            Ok(Ok(Ok(None))) | Err(_) => {
                let id = &run.workflow_id;
                let limit = TIME_LIMIT.as_secs();
                let message =
                    format!("run {id:?} was still being replayed after {limit}s, and is unchanged; try again");
                Err(Status::new(Code::DeadlineExceeded, message))
            }
        }
    }
}

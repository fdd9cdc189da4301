//! Finding a run's latest segment, and fetching histories.

use std::time::Duration;

use flowstate_api::{Code, Status, pb};
use flowstate_backend::{RunRef, Tenant};

use super::{Cluster, Reading};
use crate::protos::enums::{HistoryEventFilterType, WorkflowExecutionStatus};
use crate::protos::history::history_event::Attributes;
use crate::protos::rpc::{DescribeWorkflowExecutionRequest, GetWorkflowExecutionHistoryRequest};
use crate::protos::workflow::{PendingWorkflowTaskInfo, WorkflowExecutionInfo};
use crate::rpc::{call, execution, found};
use crate::{layout, memo};

/// How long a reader waits for a workflow task in progress to end. Signals accepted meanwhile are not in the history
/// until then.
const SETTLING: Duration = Duration::from_secs(2);
const MAX_RESTARTS: u32 = 3;

/// A segment as Temporal describes it.
pub(super) struct Described {
    pub(super) info: WorkflowExecutionInfo,
    pub(super) summary: pb::RunSummary,
    /// The segment's own run id.
    pub(super) segment_id: String,
    pub(super) task: Option<PendingWorkflowTaskInfo>,
}

/// A segment's history, a page at a time.
pub(super) struct Pages {
    request: GetWorkflowExecutionHistoryRequest,
    /// How many events it had when it was described.
    pub(super) length: i64,
    pub(super) reading: Reading,
    pub(super) is_over: bool,
    restarts: u32,
}

impl Described {
    pub(super) fn new(info: WorkflowExecutionInfo, task: Option<PendingWorkflowTaskInfo>) -> Self {
        let segment_id = info.execution.as_ref().map(|it| it.run_id.clone()).unwrap_or_default();
        Self { summary: memo::summary(&info), info, segment_id, task }
    }

    pub(super) fn is_open(&self) -> bool {
        self.summary.status == pb::run_response::Status::STATUS_RUNNING
    }

    pub(super) fn belongs_to(&self, tenant: &Tenant) -> bool {
        self.info.r#type.as_ref().is_some_and(|it| it.name == layout::workflow_type(tenant))
    }
}

impl Pages {
    /// From now on, fetches only the event that closes the segment. The reading then says only how the run goes on.
    pub(super) fn skip_to_close(&mut self) {
        if self.request.history_event_filter_type() != HistoryEventFilterType::CloseEvent {
            self.request.set_history_event_filter_type(HistoryEventFilterType::CloseEvent);
            self.request.next_page_token.clear();
        }
    }

    /// Whether we have read every event that had been accepted when the segment was described.
    pub(super) fn is_current(&self) -> bool {
        self.is_over
            || (self.reading.last_event >= self.length && self.reading.started.is_none_or(|it| it.event > self.length))
    }
}

impl Cluster {
    /// Describes the execution with these ids, without checking which tenant it belongs to.
    pub(super) async fn describe(
        &self,
        tenant: &Tenant,
        workflow_id: &str,
        segment_id: &str,
    ) -> Result<Option<Described>, Status> {
        let request = DescribeWorkflowExecutionRequest {
            namespace: self.namespace(tenant),
            execution: execution(workflow_id, segment_id),
        };
        let answer = match call!(self.connection, describe_workflow_execution, request) {
            // An id that Temporal would not take names no run.
            Err(status) if status.code == Code::InvalidArgument => None,
            answer => found(answer)?,
        };
        Ok(answer.and_then(|it| Some(Described::new(it.workflow_execution_info?, it.pending_workflow_task))))
    }

    /// The latest segment of `run`. Its run id is its first segment's, but any other segment's names it too.
    pub(super) async fn locate(&self, run: &RunRef) -> Result<Described, Status> {
        let describe = async |segment_id: &str| {
            self.describe(&run.tenant, &run.workflow_id, segment_id).await?.ok_or_else(|| run.missing())
        };
        let mut found = describe("").await?;
        if let Some(wanted) = run.run_id.as_ref().filter(|&id| *id != found.summary.run_id && *id != found.segment_id) {
            let named = describe(wanted).await?;
            if named.summary.run_id != found.summary.run_id {
                found = named;
            }
        }
        while found.belongs_to(&run.tenant)
            && found.is_open()
            && found.info.status() == WorkflowExecutionStatus::ContinuedAsNew
        {
            found = describe(&self.next_segment(run, &found.segment_id).await?).await?;
        }
        if !found.belongs_to(&run.tenant) {
            return Err(run.missing());
        }
        self.memory.recent_runs.note(&run.tenant, &run.workflow_id);
        Ok(found)
    }

    async fn next_segment(&self, run: &RunRef, segment_id: &str) -> Result<String, Status> {
        let history_event_filter_type = HistoryEventFilterType::CloseEvent.into();
        let request =
            GetWorkflowExecutionHistoryRequest { history_event_filter_type, ..self.pages(run, segment_id, 0).request };
        let history =
            found(call!(self.connection, get_workflow_execution_history, request))?.and_then(|answer| answer.history);
        match history.and_then(|mut history| history.events.pop()?.attributes) {
            Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(it)) => Ok(it.new_execution_run_id),
            _ => Err(run.missing()),
        }
    }

    pub(super) fn pages(&self, run: &RunRef, segment_id: &str, length: i64) -> Pages {
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.namespace(&run.tenant),
            execution: execution(&run.workflow_id, segment_id),
            wait_new_event: true,
            ..Default::default()
        };
        Pages { request, length, reading: Reading::default(), is_over: false, restarts: 0 }
    }

    /// Fetches the next page, waiting for it if the segment is open. Dropping the future before its end loses nothing.
    async fn fetch(&self, pages: &mut Pages) -> Result<Vec<crate::protos::history::HistoryEvent>, Status> {
        let mut answer = call!(self.connection, get_workflow_execution_history, pages.request.clone())?;
        for event in answer.history.iter_mut().flat_map(|history| &mut history.events) {
            // A reader computes these inputs itself.
            if !matches!(
                event.attributes,
                Some(
                    Attributes::ActivityTaskScheduledEventAttributes(_)
                        | Attributes::WorkflowExecutionContinuedAsNewEventAttributes(_)
                )
            ) {
                self.connection.objects.fetch_all(event).await?;
            }
        }
        pages.is_over = answer.next_page_token.is_empty();
        pages.request.next_page_token = answer.next_page_token;
        Ok(answer.history.unwrap_or_default().events)
    }

    /// Reads one more page. It gives up, and says so, if none has come by `deadline`.
    pub(super) async fn turn_page(
        &self,
        pages: &mut Pages,
        deadline: Option<tokio::time::Instant>,
    ) -> Result<bool, Status> {
        let fetched = match deadline {
            None => self.fetch(pages).await,
            Some(deadline) => match tokio::time::timeout_at(deadline, self.fetch(pages)).await {
                Ok(fetched) => fetched,
                Err(_) => return Ok(false),
            },
        };
        let events = match fetched {
            // Temporal sometimes refuses a page token of its own ("current branch changed"). The history is then read again.
            Err(status) if status.code == Code::InvalidArgument && pages.restarts < MAX_RESTARTS => {
                pages.restarts += 1;
                pages.request.next_page_token.clear();
                pages.reading = Reading::default();
                return Ok(true);
            }
            fetched => fetched?,
        };
        let mut reading = std::mem::take(&mut pages.reading);
        pages.reading = computed(move || {
            reading.take(events);
            reading
        })
        .await?;
        Ok(true)
    }

    /// The run's latest segment, and all that it has accepted.
    pub(super) async fn examine(&self, run: &RunRef) -> Result<(Described, Reading), Status> {
        let described = self.locate(run).await?;
        let mut pages = self.pages(run, &described.segment_id, described.info.history_length);
        while !pages.is_over && pages.reading.last_event < pages.length {
            found(self.turn_page(&mut pages, None).await)?.ok_or_else(|| run.missing())?;
        }
        let deadline = Some(tokio::time::Instant::now() + SETTLING);
        while !pages.is_current() && self.turn_page(&mut pages, deadline).await? {}
        Ok((described, pages.reading))
    }
}

/// Runs the engine off the threads that serve requests. A panic in it fails this request and no other.
pub(super) async fn computed<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Status> {
    let failed = |_| Status::new(Code::Internal, "the engine hit an internal error while reading the run");
    tokio::task::spawn_blocking(work).await.map_err(failed)
}

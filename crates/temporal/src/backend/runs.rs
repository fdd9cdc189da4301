//! Starting, reading, signalling and stopping a run.

use std::time::Duration;

use flowstate_api::{Code, Status, pb};
use flowstate_backend::{Definition, How, NewRun, RunRef, Started, StoredRun, Tenant, Until};
use flowstate_engine::{Address, Delivery, Disclosure, Event, Rejection, Run};

use super::history::{Described, computed};
use super::rpc::{self, call, execution, found};
use super::{Cluster, Reading};
use crate::layout::SIGNAL;
use crate::memo::About;
use crate::payloads::{MAX_PAYLOAD_BYTES, SegmentInput, SignalInput, one};
use crate::protos::common::Payload;
use crate::protos::enums::WorkflowIdReusePolicy;
use crate::protos::rpc::{
    RequestCancelWorkflowExecutionRequest, SignalWorkflowExecutionRequest, StartWorkflowExecutionRequest,
    TerminateWorkflowExecutionRequest,
};
use crate::segment::Input;
use crate::time;

/// A longer Flowfile is not kept, since every segment would repeat it.
const MAX_SOURCE_BYTES: usize = 256 << 10;
/// How often a start is tried while runs under its id open and close.
const MAX_START_TRIES: usize = 8;
/// How long a workflow task may wait for a worker before a notice says so.
const PATIENCE: Duration = Duration::from_secs(5);

impl Cluster {
    /// The input of a run's first segment.
    pub(super) fn first_input(
        &self,
        definition: &Definition,
        run: &Run,
        signal: Option<Delivery>,
    ) -> Result<Payload, Status> {
        if definition.workflow.concurrency.is_set() {
            return Err(Status::new(
                Code::Unimplemented,
                "`concurrency` needs the embedded store; on Temporal, use an entity key or a schedule's `overlap`",
            ));
        }
        if definition.plan.tasks().any(|task| task == "state") {
            return Err(Status::new(
                Code::Unimplemented,
                "`state` needs the embedded store; on Temporal, keep the value in a service of your own",
            ));
        }
        let carry = SegmentInput {
            workflow: definition.encoded.clone(),
            snapshot: run.snapshot(),
            max_steps: self.layout.max_steps,
            signal: signal.map(|delivery| Event::Accepted { delivery: accepted(delivery), gate: None }.encode()),
            source: Some(&definition.source)
                .filter(|source| source.len() <= MAX_SOURCE_BYTES)
                .cloned()
                .unwrap_or_default(),
            ..Default::default()
        };
        carry.fitted().map_err(|size| {
            let message = format!(
                "the workflow and its inputs are {size} bytes as stored, over Temporal's limit of {MAX_PAYLOAD_BYTES}; \
                 pass large data by reference, such as a URL"
            );
            Status::new(Code::InvalidArgument, message)
        })
    }

    pub(super) async fn start_run(&self, new: NewRun) -> Result<Started, Status> {
        let tenant = Tenant::of(&new.run.origin().identity);
        let workflow_id = new.run.origin().workflow_id.clone();
        let about = About::new(&new.definition, &new.run, &new.reason, new.request);
        let mut request = StartWorkflowExecutionRequest {
            namespace: self.namespace(&tenant),
            workflow_id: workflow_id.clone(),
            workflow_type: rpc::workflow_type(&tenant),
            task_queue: self.queue(&tenant),
            input: one(self.first_input(&new.definition, &new.run, new.signal.clone())?),
            identity: self.identity(),
            request_id: rpc::request_id(),
            // Even a run that has closed may be the one that answers this request.
            workflow_id_reuse_policy: WorkflowIdReusePolicy::RejectDuplicate.into(),
            memo: Some(about.memo()),
            priority: rpc::priority(&tenant),
            ..Default::default()
        };
        self.recent_runs.note(&tenant, &workflow_id);
        for _ in 0..MAX_START_TRIES {
            match call!(self, start_workflow_execution, request.clone()) {
                Err(status) if status.code == Code::AlreadyExists => {}
                answer => {
                    let status = pb::run_response::Status::STATUS_RUNNING;
                    return Ok(Started { holder: None, run_id: answer?.run_id, status, how: How::Created });
                }
            }
            let Some(latest) = self.describe(&tenant, &workflow_id, "").await? else { continue };
            match self.join(&tenant, &latest, &about, new.signal.clone()).await? {
                Some(started) => return Ok(started),
                None => request.set_workflow_id_reuse_policy(WorkflowIdReusePolicy::AllowDuplicate),
            }
        }
        Err(Status::new(
            Code::Unavailable,
            format!("runs keep opening and closing under the id {workflow_id:?}; try again"),
        ))
    }

    /// Returns `latest` as the answer to a start request, if it is still open or came from the same request.
    async fn join(
        &self,
        tenant: &Tenant,
        latest: &Described,
        about: &About,
        signal: Option<Delivery>,
    ) -> Result<Option<Started>, Status> {
        let pb::RunSummary { workflow_id, run_id, status, .. } = latest.summary.clone();
        if latest.is_open() && !latest.belongs_to(tenant) {
            let message =
                format!("another program's open workflow has the id {workflow_id:?}; let it end, or use another key");
            return Err(Status::new(Code::FailedPrecondition, message));
        }
        let mut how = match (About::of(&latest.info).request, &about.request) {
            (Some(first), Some(second)) if first == *second => How::Reused,
            (Some([first, _]), Some([second, _])) if first == *second => How::Conflicts,
            _ if latest.is_open() => How::Joined,
            _ => return Ok(None),
        };
        if let Some(delivery) = signal {
            let run = RunRef { tenant: tenant.clone(), workflow_id, run_id: Some(run_id.clone()) };
            match self.try_signal(&run, Delivery { starts_run: true, ..delivery }, None).await? {
                Ok(_notice) => {}
                Err(Rejection::Ended) => how = How::Ending,
                Err(rejection) => return Err(run.rejected(&rejection)),
            }
        }
        Ok(Some(Started { holder: None, run_id, status: status.as_known().unwrap_or_default(), how }))
    }

    pub(super) async fn read_run(&self, named: &RunRef) -> Result<StoredRun, Status> {
        let (mut described, reading) = self.examine(named).await?;
        if reading.is_closed && described.is_open() {
            let run_id = Some(described.summary.run_id);
            described = self.locate(&RunRef { run_id, ..named.clone() }).await?;
        }
        computed(move || {
            let notice = notice(&described, &reading);
            let mut summary = described.summary;
            summary.pending_waits = still_open(&reading);
            StoredRun { summary, run: reading.run().ok().cloned(), notice }
        })
        .await
    }

    pub(super) async fn wait_for(&self, run: &RunRef, until: Until, limit: Duration) -> Result<(), Status> {
        let deadline = Some(tokio::time::Instant::now() + limit);
        let described = self.locate(run).await?;
        let mut pages = self.pages(run, &described.segment_id, described.info.history_length);
        while described.is_open() && self.turn_page(&mut pages, deadline).await? {
            let reading = &pages.reading;
            let is_gated = reading.segment().is_ok_and(|segment| !segment.gates().is_empty())
                && !reading.pending.iter().any(|input| matches!(input, Input::Signal(_) | Input::Cancel));
            match reading.next.clone() {
                Some(next) => {
                    // Signals that were sent during continue-as-new are at the start of the next segment's history.
                    let length = self
                        .describe(&run.tenant, &run.workflow_id, &next)
                        .await?
                        .map_or(0, |it| it.info.history_length);
                    pages = self.pages(run, &next, length);
                }
                None if pages.is_over || (until == Until::EndedOrGated && is_gated && pages.is_current()) => break,
                None => {}
            }
        }
        Ok(())
    }

    pub(super) async fn send_signal(
        &self,
        run: &RunRef,
        delivery: Delivery,
        gate: Option<Address>,
    ) -> Result<String, Status> {
        self.try_signal(run, delivery, gate).await?.map_err(|rejection| run.rejected(&rejection))
    }

    /// Gives a notice or nothing, unless the run does not take the signal.
    async fn try_signal(
        &self,
        run: &RunRef,
        delivery: Delivery,
        gate: Option<Address>,
    ) -> Result<Result<String, Rejection>, Status> {
        let (described, reading) = self.examine(run).await?;
        if !described.is_open() {
            return Ok(Err(Rejection::Ended));
        }
        let notice = notice(&described, &reading);
        let is_format_1 = reading.so_far().is_some_and(|segment| segment.is_format_1);
        let caught_up = computed(move || reading.caught_up()).await?;
        let caught_up = caught_up.map_err(|cause| Status::new(Code::FailedPrecondition, unreadable(&cause)))?;
        if let Err(rejection) = caught_up.admit(&delivery, gate.as_ref()) {
            return Ok(Err(rejection));
        }
        let letter = SignalInput::pack(caught_up.origin().run_id.clone(), accepted(delivery), gate, is_format_1);
        let request = SignalWorkflowExecutionRequest {
            namespace: self.namespace(&run.tenant),
            // Give no run id, since the segment may have continued as new after it was read.
            workflow_execution: execution(&run.workflow_id, ""),
            signal_name: SIGNAL.into(),
            input: one(letter),
            identity: self.identity(),
            request_id: rpc::request_id(),
            ..Default::default()
        };
        Ok(found(call!(self, signal_workflow_execution, request))?.map(|_| notice).ok_or(Rejection::Ended))
    }

    pub(super) async fn cancel_run(&self, run: &RunRef) -> Result<(), Status> {
        let request = RequestCancelWorkflowExecutionRequest {
            namespace: self.namespace(&run.tenant),
            workflow_execution: execution(&run.workflow_id, ""),
            first_execution_run_id: self.chain_id(run).await?,
            identity: self.identity(),
            request_id: rpc::request_id(),
            ..Default::default()
        };
        found(call!(self, request_cancel_workflow_execution, request))?
            .map(drop)
            .ok_or_else(|| run.rejected(&Rejection::Ended))
    }

    pub(super) async fn terminate_run(&self, run: &RunRef, reason: &str) -> Result<(), Status> {
        let request = TerminateWorkflowExecutionRequest {
            namespace: self.namespace(&run.tenant),
            workflow_execution: execution(&run.workflow_id, ""),
            first_execution_run_id: self.chain_id(run).await?,
            reason: reason.into(),
            identity: self.identity(),
            ..Default::default()
        };
        found(call!(self, terminate_workflow_execution, request))?
            .map(drop)
            .ok_or_else(|| run.rejected(&Rejection::Ended))
    }

    /// The first execution of the chain that an open run is in. That is an earlier run's, if its signals started this one.
    async fn chain_id(&self, run: &RunRef) -> Result<String, Status> {
        match self.locate(run).await? {
            described if !described.is_open() => Err(run.rejected(&Rejection::Ended)),
            described if described.info.first_run_id.is_empty() => Ok(described.summary.run_id),
            described => Ok(described.info.first_run_id),
        }
    }
}

fn accepted(mut delivery: Delivery) -> Delivery {
    delivery.sender.accepted_at = Some(time::now());
    delivery
}

/// The open gates, without those that the pending inputs will close.
fn still_open(reading: &Reading) -> Vec<pb::PendingWait> {
    let open = reading.segment().ok().filter(|_| !reading.is_closed);
    let mut gates = open.map(|segment| segment.gates().to_vec()).unwrap_or_default();
    if !gates.is_empty()
        && let Ok(caught_up) = reading.caught_up()
    {
        gates.retain(|gate| caught_up.pending_wait(&gate.address.as_str().into(), Disclosure::Revealed).is_some());
    }
    gates
}

fn unreadable(cause: &crate::payloads::Unreadable) -> String {
    format!("the run's state cannot be read: {cause}")
}

fn notice(described: &Described, reading: &Reading) -> String {
    let queue = &described.info.task_queue;
    let waited = |since| time::read(since).is_some_and(|since| time::now().since(since) > PATIENCE);
    let unattended = match described.task.as_ref().filter(|_| !reading.is_closed) {
        Some(task) if task.attempt > 2 => Some("its workers keep failing to execute this run; see their logs".into()),
        Some(task) if task.started_time.is_none() && waited(task.scheduled_time) => {
            Some(format!("nothing is executing this run. Start `flow worker` on the Temporal task queue {queue:?}"))
        }
        _ => None,
    };
    let dropped = reading.so_far().and_then(|segment| segment.notes.notice());
    let fault = reading.run().err().map(|cause| unreadable(&cause));
    Vec::from_iter([fault, unattended, dropped].into_iter().flatten()).join("; ")
}

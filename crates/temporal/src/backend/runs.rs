//! Reading, signalling and stopping a run.

use std::time::Duration;

use flowstate_api::{Code, Status, pb};
use flowstate_backend::{RUN_METRICS, RunRef, StoredRun, Until, traces};
use flowstate_engine::{Address, Delivery, Disclosure, Rejection};

use super::history::{Described, computed};
use super::{Cluster, Reading};
use crate::layout::SIGNAL;
use crate::memo::About;
use crate::payloads::{SignalInput, one};
use crate::protos::common::Payload;
use crate::protos::rpc::{
    RequestCancelWorkflowExecutionRequest, SignalWorkflowExecutionRequest, TerminateWorkflowExecutionRequest,
};
use crate::rpc::{self, call, execution, found};
use crate::segment::Input;
use crate::time;

/// How long to wait for a run that has ended to finish its errands and close.
pub(super) const CLOSING: Duration = Duration::from_secs(3);
/// How long a workflow task may wait for a worker before a notice says so.
const PATIENCE: Duration = Duration::from_secs(5);

impl Cluster {
    pub(super) async fn read_run(&self, named: &RunRef) -> Result<StoredRun, Status> {
        let (mut described, reading) = self.examine_unless_closing(named).await?;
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

    /// As [`examine`](Self::examine), but if the run has ended and is still open in Temporal, it gives that a moment.
    pub(super) async fn examine_unless_closing(&self, run: &RunRef) -> Result<(Described, Reading), Status> {
        let (described, reading) = self.examine(run).await?;
        if reading.is_closed || !reading.run().is_ok_and(|run| run.has_ended()) {
            return Ok((described, reading));
        }
        let run = RunRef { run_id: Some(described.summary.run_id), ..run.clone() };
        self.wait_for(&run, Until::Ended, CLOSING).await?;
        self.examine(&run).await
    }

    pub(super) async fn wait_for(&self, run: &RunRef, until: Until, limit: Duration) -> Result<(), Status> {
        let deadline = Some(tokio::time::Instant::now() + limit);
        let described = self.locate(run).await?;
        let mut pages = self.pages(run, &described.segment_id, described.info.history_length);
        while described.is_open() && self.turn_page(&mut pages, deadline).await? {
            let reading = &pages.reading;
            let is_gated =
                reading.segment().is_ok_and(|segment| !segment.gates().is_empty() || segment.run().held().is_some())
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
                // Following each event would cost Temporal two calls for each step.
                None if reading.segment().is_ok_and(|segment| !segment.run().plan().may_wait_for_people()) => {
                    pages.skip_to_close()
                }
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
    pub(super) async fn try_signal(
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
        let run_id = reading.so_far().map(|segment| segment.carry.run_id.clone()).unwrap_or_default();
        let caught_up = computed(move || reading.caught_up()).await?;
        let caught_up = caught_up.map_err(|cause| Status::new(Code::FailedPrecondition, unreadable(&cause)))?;
        if let Err(rejection) = caught_up.admit(&delivery, gate.as_ref()) {
            return Ok(Err(rejection));
        }
        let letter = SignalInput::pack(run_id, accepted(delivery), gate, is_format_1);
        Ok(self.post(run, letter).await?.then_some(notice).ok_or(Rejection::Ended))
    }

    /// Signals whichever run is open under the workflow id, and says whether there is one.
    pub(super) async fn post(&self, run: &RunRef, letter: Payload) -> Result<bool, Status> {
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
        Ok(found(call!(self.connection, signal_workflow_execution, request))?.is_some())
    }

    pub(super) async fn cancel_run(&self, run: &RunRef) -> Result<(), Status> {
        let request = RequestCancelWorkflowExecutionRequest {
            namespace: self.namespace(&run.tenant),
            workflow_execution: execution(&run.workflow_id, ""),
            first_execution_run_id: chain_id(&self.locate_open(run).await?),
            identity: self.identity(),
            request_id: rpc::request_id(),
            ..Default::default()
        };
        found(call!(self.connection, request_cancel_workflow_execution, request))?
            .map(drop)
            .ok_or_else(|| run.rejected(&Rejection::Ended))
    }

    /// Terminates a run, and lets the next one with its concurrency key start.
    pub(super) async fn terminate_and_pass_on(&self, run: &RunRef, reason: &str) -> Result<(), Status> {
        if let Some(slot) = About::of(&self.terminate_run(run, reason).await?.info).slot {
            let _else_it_finds_out_by_asking = self.leave(&self.slot_line(&run.tenant, &slot), None).await;
        }
        Ok(())
    }

    /// Gives the run as it was before.
    pub(super) async fn terminate_run(&self, run: &RunRef, reason: &str) -> Result<Described, Status> {
        let described = self.locate_open(run).await?;
        let request = TerminateWorkflowExecutionRequest {
            namespace: self.namespace(&run.tenant),
            workflow_execution: execution(&run.workflow_id, ""),
            first_execution_run_id: chain_id(&described),
            reason: reason.into(),
            identity: self.identity(),
            ..Default::default()
        };
        found(call!(self.connection, terminate_workflow_execution, request))?
            .ok_or_else(|| run.rejected(&Rejection::Ended))?;
        // No worker hears of it.
        RUN_METRICS.count_end(flowstate_engine::Status::Terminated);
        let ended = RunRef { run_id: Some(described.summary.run_id.clone()), ..run.clone() };
        if traces::is_enabled()
            && let Ok((_, reading)) = self.examine(&ended).await
            && let Ok(segment) = reading.segment()
        {
            traces::end_run(segment.run(), segment.carry.resumption.is_some());
        }
        Ok(described)
    }

    async fn locate_open(&self, run: &RunRef) -> Result<Described, Status> {
        Some(self.locate(run).await?).filter(Described::is_open).ok_or_else(|| run.rejected(&Rejection::Ended))
    }
}

/// The first execution of the chain that a run is in. That is an earlier run's, if that one started this one.
fn chain_id(described: &Described) -> String {
    let first = &described.info.first_run_id;
    if first.is_empty() { described.summary.run_id.clone() } else { first.clone() }
}

pub(super) fn accepted(mut delivery: Delivery) -> Delivery {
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

pub(super) fn start_a_worker(queue: &str) -> String {
    format!("Start `flow worker` on the Temporal task queue {queue:?}")
}

fn notice(described: &Described, reading: &Reading) -> String {
    let queue = &described.info.task_queue;
    let waited = |since| time::read(since).is_some_and(|since| time::now().since(since) > PATIENCE);
    let unattended = match described.task.as_ref().filter(|_| !reading.is_closed) {
        Some(task) if task.attempt > 2 => Some("its workers keep failing to execute this run; see their logs".into()),
        Some(task) if task.started_time.is_none() && waited(task.scheduled_time) => {
            Some(format!("nothing is executing this run. {}", start_a_worker(queue)))
        }
        _ => None,
    };
    let dropped = reading.so_far().and_then(|segment| segment.notes.notice());
    let fault = reading.run().err().map(|cause| unreadable(&cause));
    let held = described.summary.held.then(|| StoredRun::HELD.into());
    let turn = reading.so_far().map(|segment| segment.turn_notice().to_owned()).filter(|notice| !notice.is_empty());
    Vec::from_iter([fault, held, turn, unattended, dropped].into_iter().flatten()).join("; ")
}

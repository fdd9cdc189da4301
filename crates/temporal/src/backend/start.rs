//! Starting a run, or finding the one that answers the request.

use std::sync::atomic::Ordering;
use std::time::Duration;

use flowstate_api::pb::concurrency::OnConflict;
use flowstate_api::{Code, Status, pb};
use flowstate_backend::{How, NewRun, RunRef, Slot, Started, Tenant, Until};
use flowstate_engine::{Delivery, Event, Rejection, Run};

use super::Cluster;
use super::history::Described;
use super::lines::{Entry, LineRef, Place, Standing};
use super::runs::{CLOSING, accepted};
use crate::memo::About;
use crate::payloads::{MAX_INLINE_BYTES, SegmentInput, one, pack};
use crate::protos::enums::WorkflowIdReusePolicy;
use crate::protos::rpc::StartWorkflowExecutionRequest;
use crate::rpc::{self, call};
use crate::time;

/// A longer Flowfile is not kept, since every segment would repeat it.
const MAX_SOURCE_BYTES: usize = 256 << 10;
/// How often a start is tried while runs under its id open and close.
const MAX_START_TRIES: usize = 8;
const LARGE_TASK_TIMEOUT: Duration = Duration::from_secs(30);
/// How often, and how many times, to look whether the run for which another server reserved a place has started.
const RESERVATION_POLL: Duration = Duration::from_millis(100);
const MAX_RESERVATION_POLLS: usize = 350;

/// Makes `input` fit a payload, or says why it cannot.
pub(super) fn fitted(input: SegmentInput) -> Result<SegmentInput, Status> {
    let limit = input.limit();
    input.shrunk().map_err(|size| { let message = format!("the workflow and its inputs are {size} bytes as stored, over {limit}; pass large data by reference, such as a URL");
Status::new(Code::InvalidArgument, message)
    })
}

impl Cluster {
    /// The input of a run's first segment. `workflow` is a `Workflow` message.
    pub(super) fn first_input(&self, workflow: &[u8], source: &str, run: &Run) -> SegmentInput {
        SegmentInput {
            workflow: workflow.into(),
            snapshot: run.snapshot(),
            max_steps: self.layout.max_steps,
            has_objects: self.connection.objects.is_set(),
            source: if source.len() <= MAX_SOURCE_BYTES { source.into() } else { String::new() },
            tells_completion: self.memory.wants_completions.load(Ordering::Relaxed),
            ..Default::default()
        }
    }

    /// How long a worker has for a workflow task, unless that is Temporal's default. Fetching large values takes time.
    pub(super) fn workflow_task_timeout(&self) -> Option<prost_types::Duration> {
        time::length(LARGE_TASK_TIMEOUT).filter(|_| self.connection.objects.is_set())
    }

    pub(super) async fn start_request(
        &self,
        run: &RunRef,
        input: &SegmentInput,
        about: &About,
    ) -> Result<StartWorkflowExecutionRequest, Status> {
        self.memory.recent_runs.note(&run.tenant, &run.workflow_id);
        let mut input = pack(input);
        self.connection.objects.put(&mut input, MAX_INLINE_BYTES).await?;
        Ok(StartWorkflowExecutionRequest {
            workflow_task_timeout: self.workflow_task_timeout(),
            namespace: self.namespace(&run.tenant),
            workflow_id: run.workflow_id.clone(),
            workflow_type: rpc::workflow_type(&run.tenant),
            task_queue: self.queue(&run.tenant),
            input: one(input),
            identity: self.identity(),
            request_id: rpc::request_id(),
            memo: Some(about.memo()),
            priority: rpc::priority(&run.tenant),
            ..Default::default()
        })
    }

    pub(super) async fn start_run(&self, new: &NewRun) -> Result<Started, Status> {
        let origin = new.run.origin();
        let named =
            RunRef { tenant: Tenant::of(&origin.identity), workflow_id: origin.workflow_id.clone(), run_id: None };
        let slot = Slot::of(&new.run);
        let input = fitted(SegmentInput {
            signal: new
                .signal
                .clone()
                .map(|delivery| Event::Accepted { delivery: accepted(delivery), gate: None }.encode()),
            ticket: slot.map(|_| rpc::request_id()).unwrap_or_default(),
            ..self.first_input(&new.definition.encoded, &new.definition.source, &new.run)
        })?;
        let about = About::new(&new.definition.workflow, &new.run, &new.reason, new.request);
        let start = Start { cluster: self, new, named, input, about };
        let room = self.check_room(&start.named.tenant).await;
        // A request that an existing run answers must not be refused for lack of room, or supersede anything.
        if (slot.is_some() || room.is_err())
            && let Some(started) = start.join_latest(slot).await?
        {
            return Ok(started);
        }
        match slot {
            Some(slot) => start.in_line(slot, room).await,
            None => match room {
                Ok(()) => start.or_join().await,
                Err(status) => Err(status),
            },
        }
    }
}

/// A request to start a run.
struct Start<'a> {
    cluster: &'a Cluster,
    new: &'a NewRun,
    named: RunRef,
    input: SegmentInput,
    about: About,
}

impl Start<'_> {
    async fn or_join(&self) -> Result<Started, Status> {
        let mut request = self.cluster.start_request(&self.named, &self.input, &self.about).await?;
        // Even a run that has closed may be the one that answers this request.
        request.set_workflow_id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate);
        for _ in 0..MAX_START_TRIES {
            match call!(self.cluster.connection, start_workflow_execution, request.clone()) {
                Err(status) if status.code == Code::AlreadyExists => {}
                answer => return Ok(Started::created(answer?.run_id)),
            }
            match self.join_latest(None).await? {
                Some(started) => return Ok(started),
                None => request.set_workflow_id_reuse_policy(WorkflowIdReusePolicy::AllowDuplicate),
            }
        }
        let message = format!("runs keep opening and closing under the id {:?}; try again", self.named.workflow_id);
        Err(Status::new(Code::Unavailable, message))
    }

    /// Reserves a place in the line for `slot`, and starts the run.
    async fn in_line(&self, slot: Slot, room: Result<(), Status>) -> Result<Started, Status> {
        let line = self.cluster.slot_line(&self.named.tenant, &hex::encode(slot.digest));
        let place = Place::new(&self.input.ticket, &self.named.workflow_id, "");
        if let Err(status) = room {
            // A run that is refused, or that takes the place of another, adds none.
            let adds_one = slot.on_conflict == OnConflict::ON_CONFLICT_QUEUE;
            if adds_one || self.cluster.leave(&line, None).await?.is_none() {
                return Err(status);
            }
        }
        if let Some(holder) = self.reserve(&line, &place, slot).await? {
            // The holder may be this very request's run, which another server was starting.
            let answer =
                Started { holder: Some(holder.workflow_id), how: conflict(slot), ..Started::created(holder.run_id) };
            return Ok(self.join_latest(Some(slot)).await?.unwrap_or(answer));
        }
        let started = self.under_reservation(slot).await;
        // If either fails, the reservation runs out, and a run that did start claims a place itself.
        let _settled = match &started {
            Ok(Started { how: How::Created, run_id, .. }) => self.cluster.confirm(&line, &place, run_id).await,
            Err(status) if status.code == Code::Unavailable => Ok(()),
            _ => self.cluster.leave(&line, Some(&place)).await.map(drop),
        };
        started
    }

    /// Gives the run that has the key, if this one is refused for it.
    async fn reserve(&self, line: &LineRef, place: &Place, slot: Slot) -> Result<Option<Place>, Status> {
        for _ in 0..MAX_RESERVATION_POLLS {
            let place = Place::new(&place.ticket, &place.workflow_id, "");
            match self.cluster.enter(line, &place, Entry::under(slot.on_conflict)).await? {
                Standing::Refused(holder) if holder.run_id.is_empty() => tokio::time::sleep(RESERVATION_POLL).await,
                Standing::Refused(holder) => return Ok(Some(holder)),
                _ => return Ok(None),
            }
        }
        Err(Status::new(Code::Unavailable, "other runs with this concurrency key keep starting; try again"))
    }

    /// Under the workflow id that a key gives, an open run is one that has left the line and is about to close, or one
    /// that lost its reservation.
    async fn under_reservation(&self, slot: Slot) -> Result<Started, Status> {
        let mut started = self.or_join().await?;
        if started.how == How::Joined && self.has_id_of(slot) {
            let open = RunRef { run_id: Some(started.run_id), ..self.named.clone() };
            if slot.on_conflict == OnConflict::ON_CONFLICT_TERMINATE_OTHER {
                let _may_have_closed = self.cluster.terminate_run(&open, Slot::SUPERSEDED).await;
            }
            self.cluster.wait_for(&open, Until::Ended, CLOSING).await?;
            started = self.or_join().await?;
            if started.how == How::Joined {
                started.how = conflict(slot);
            }
        }
        Ok(started)
    }

    fn has_id_of(&self, slot: Slot) -> bool {
        slot.workflow_id().as_ref() == Some(&self.named.workflow_id)
    }

    /// The latest run under the workflow id, if it is still open or came from the same request. Under the id that `slot`
    /// gives, only the request counts.
    async fn join_latest(&self, slot: Option<Slot>) -> Result<Option<Started>, Status> {
        let Some(latest) = self.cluster.describe(&self.named.tenant, &self.named.workflow_id, "").await? else {
            return Ok(None);
        };
        let started = self.join(&latest).await?;
        Ok(started.filter(|started| started.how != How::Joined || !slot.is_some_and(|slot| self.has_id_of(slot))))
    }

    async fn join(&self, latest: &Described) -> Result<Option<Started>, Status> {
        let pb::RunSummary { workflow_id, run_id, status, .. } = latest.summary.clone();
        if latest.is_open() && !latest.belongs_to(&self.named.tenant) {
            let message =
                format!("another program's open workflow has the id {workflow_id:?}; let it end, or use another key");
            return Err(Status::new(Code::FailedPrecondition, message));
        }
        let mut how = match (About::of(&latest.info).request, &self.about.request) {
            (Some(first), Some(second)) if first == *second => How::Reused,
            (Some([first, _]), Some([second, _])) if first == *second => How::Conflicts,
            _ if latest.is_open() => How::Joined,
            _ => return Ok(None),
        };
        if let Some(delivery) = self.new.signal.clone() {
            let run = RunRef { run_id: Some(run_id.clone()), ..self.named.clone() };
            match self.cluster.try_signal(&run, Delivery { starts_run: true, ..delivery }, None).await? {
                Ok(_notice) => {}
                Err(Rejection::Ended) => how = How::Ending,
                Err(rejection) => return Err(run.rejected(&rejection)),
            }
        }
        Ok(Some(Started { holder: None, run_id, status: status.as_known().unwrap_or_default(), how }))
    }
}

/// The answer to a request that another run's key stands in the way of.
fn conflict(slot: Slot) -> How {
    if slot.on_conflict == OnConflict::ON_CONFLICT_JOIN { How::Joined } else { How::Busy }
}

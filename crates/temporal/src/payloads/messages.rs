//! The messages that histories hold. They must open in every later release: add fields, and change none.

use std::collections::BTreeMap;

use flowstate_api::{pb, wire};
use flowstate_engine::{Address, Catalog, Delivery, Event, Identity, Plan, Run, SnapshotError, format1};
use prost::Message;

use super::{FORMAT_1, Limit, Stored, Unreadable, pack, pack_as};
use crate::protos::common::Payload;

/// The input of a segment.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct SegmentInput {
    /// A `Workflow` message.
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) workflow: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) snapshot: Vec<u8>,
    /// Whether an earlier segment started the run.
    #[prost(bool, tag = "3")]
    pub(crate) continued: bool,
    #[prost(uint32, tag = "4")]
    pub(crate) max_steps: u32,
    /// The event of a signal that the run starts with.
    #[prost(bytes = "vec", optional, tag = "5")]
    pub(crate) signal: Option<Vec<u8>>,
    #[prost(string, tag = "6")]
    pub(crate) source: String,
    /// The latest `LogRecord` messages.
    #[prost(bytes = "vec", repeated, tag = "7")]
    pub(crate) logs: Vec<Vec<u8>>,
    /// How many timeline entries the earlier segments have.
    #[prost(int64, tag = "8")]
    pub(crate) earlier_entries: i64,
    #[prost(message, optional, tag = "9")]
    pub(crate) dropped: Option<Dropped>,
    /// The size of the largest report so far.
    #[prost(uint64, tag = "10")]
    pub(crate) largest_report: u64,
    /// The run id that callers know, unless the run is yet to get one. A resumed run has another in its origin.
    #[prost(string, tag = "11")]
    pub(crate) run_id: String,
    /// If the run goes on from another, the `TimelineEntry` that says so.
    #[prost(bytes = "vec", optional, tag = "12")]
    pub(crate) resumption: Option<Vec<u8>>,
    /// Names the place that a server reserved for the run in the line for its concurrency key.
    #[prost(string, tag = "13")]
    pub(crate) ticket: String,
    /// Whether an earlier segment left the run waiting for its turn.
    #[prost(bool, tag = "14")]
    pub(crate) awaits_turn: bool,
    /// Whether some channel may want `run.completed`. That costs an activity, so most runs do not tell of it.
    #[prost(bool, tag = "15")]
    pub(crate) tells_completion: bool,
    /// The results that the run has yet to fetch.
    #[prost(message, repeated, tag = "16")]
    pub(crate) parked: Vec<Parked>,
    /// For a firing, the `ScheduleTrigger.Overlap` of its schedule.
    #[prost(int32, optional, tag = "17")]
    pub(crate) overlap: Option<i32>,
    /// Whether the server that started the run has an object store.
    #[prost(bool, tag = "18")]
    pub(crate) has_objects: bool,
}

/// A report that is too large for the room that its history had, and is kept in a workflow of its own.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Parked {
    #[prost(string, tag = "1")]
    pub(crate) workflow_id: String,
    #[prost(uint64, tag = "2")]
    pub(crate) size: u64,
    #[prost(string, tag = "3")]
    pub(crate) address: String,
    #[prost(uint32, tag = "4")]
    pub(crate) attempt: u32,
}

/// The signals that Temporal accepted and the run could not take.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Dropped {
    #[prost(uint64, tag = "1")]
    pub(crate) count: u64,
    #[prost(string, tag = "2")]
    pub(crate) latest_cause: String,
}

/// The input of an activity.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Call {
    /// A `TaskRequest`.
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) request: Vec<u8>,
    #[prost(string, tag = "2")]
    pub(crate) workflow: String,
    #[prost(string, tag = "3")]
    pub(crate) run_id: String,
    #[prost(string, tag = "4")]
    subject: String,
    #[prost(string, tag = "5")]
    issuer: String,
    #[prost(string, tag = "6")]
    tenant: String,
    #[prost(string, tag = "7")]
    deployment: String,
    #[prost(btree_map = "string, string", tag = "8")]
    claims: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "9")]
    json_claims: BTreeMap<String, String>,
    /// A larger report must be [`Parked`], or go to the object store.
    #[prost(uint64, optional, tag = "10")]
    pub(crate) room: Option<u64>,
    /// As in its `SegmentInput`.
    #[prost(bool, tag = "11")]
    pub(crate) has_objects: bool,
}

/// How an attempt ended: an activity's result, or the details of its failure.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Report {
    /// An `Event`.
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) event: Vec<u8>,
    #[prost(message, optional, tag = "2")]
    pub(crate) at: Option<prost_types::Timestamp>,
    /// `LogRecord` messages.
    #[prost(bytes = "vec", repeated, tag = "3")]
    pub(crate) logs: Vec<Vec<u8>>,
    /// If set, it has nothing else.
    #[prost(message, optional, tag = "4")]
    pub(crate) parked: Option<Parked>,
}

/// The input of a signal.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct SignalInput {
    /// An `Event`.
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) event: Vec<u8>,
    /// The run that it was judged against.
    #[prost(string, tag = "2")]
    pub(crate) run_id: String,
    /// With `Event::Resumed`, the run that goes on from this one.
    #[prost(message, optional, tag = "3")]
    pub(crate) successor: Option<Successor>,
}

/// The run that takes the place of a held one.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Successor {
    #[prost(message, required, tag = "1")]
    pub(crate) input: SegmentInput,
    /// Its memo's `About`, as JSON.
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) about: Vec<u8>,
}

/// The result of a run's last segment, or the details of its failure.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Ending {
    /// Empty if it is too large. The history then gives it.
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) snapshot: Vec<u8>,
}

impl Stored for SegmentInput {
    fn upgrade(&mut self) -> Result<(), SnapshotError> {
        self.signal = self.signal.as_deref().map(format1::upgrade_event).transpose()?;
        format1::upgrade_snapshot(&self.snapshot).map(|snapshot| self.snapshot = snapshot)
    }
}

impl Stored for Call {
    fn upgrade(&mut self) -> Result<(), SnapshotError> {
        format1::upgrade_request(&self.request).map(|request| self.request = request)
    }
}

impl Stored for Report {
    fn upgrade(&mut self) -> Result<(), SnapshotError> {
        format1::upgrade_event(&self.event).map(|event| self.event = event)
    }
}

impl Stored for SignalInput {
    fn upgrade(&mut self) -> Result<(), SnapshotError> {
        format1::upgrade_event(&self.event).map(|event| self.event = event)
    }
}

impl Stored for Parked {}

impl Stored for Ending {
    fn upgrade(&mut self) -> Result<(), SnapshotError> {
        if !self.snapshot.is_empty() {
            self.snapshot = format1::upgrade_snapshot(&self.snapshot)?;
        }
        Ok(())
    }
}

impl SignalInput {
    /// Encodes an accepted signal for the run `run_id`. A segment stays with the workers that began it, and workers of
    /// format 1 would drop a signal in a newer format. `is_for_format_1` is for those.
    pub(crate) fn pack(run_id: String, delivery: Delivery, gate: Option<Address>, is_for_format_1: bool) -> Payload {
        if is_for_format_1 {
            pack_as(FORMAT_1, &Self { event: format1::accepted_signal(&delivery, gate), run_id, successor: None })
        } else {
            pack(&Self { event: Event::Accepted { delivery, gate }.encode(), run_id, successor: None })
        }
    }
}

impl SegmentInput {
    /// Decodes the workflow, and the run as it is at the start of the segment. The plan does not depend on which tasks
    /// this worker has.
    pub(crate) fn open(&self) -> Result<(pb::Workflow, Run), Unreadable> {
        let workflow: pb::Workflow = wire::decode(&self.workflow).map_err(Unreadable::damaged)?;
        let plan = Plan::new(&workflow, &Catalog::builtin()).map_err(Unreadable::damaged)?;
        Ok((workflow, Run::restore(plan, &self.snapshot)?))
    }

    pub(crate) fn limit(&self) -> Limit {
        Limit { has_objects: self.has_objects }
    }

    /// Encodes it as a payload. If that is too large, drops the source, and then the logs. If it still does not fit,
    /// `Err` holds its size.
    pub(crate) fn fitted(self) -> Result<Payload, usize> {
        self.shrunk().map(|input| pack(&input))
    }

    /// The same, not yet encoded.
    pub(crate) fn shrunk(mut self) -> Result<Self, usize> {
        if self.encoded_len() > self.limit().bytes() {
            self.source.clear();
        }
        if self.encoded_len() > self.limit().bytes() {
            self.logs.clear();
        }
        let size = self.encoded_len();
        if size > self.limit().bytes() { Err(size) } else { Ok(self) }
    }
}

impl Call {
    pub(crate) fn new(run: &Run, request: Vec<u8>, room: u64, Limit { has_objects }: Limit) -> Self {
        let Identity { subject, issuer, namespace: tenant, deployment, claims, json_claims } =
            run.origin().identity.clone();
        let workflow = run.plan().name().into();
        let run_id = run.origin().run_id.clone();
        Self {
            request,
            workflow,
            run_id,
            subject,
            issuer,
            tenant,
            deployment,
            claims,
            json_claims,
            room: Some(room),
            has_objects,
        }
    }

    pub(crate) fn identity(&self) -> Identity {
        Identity {
            subject: self.subject.clone(),
            issuer: self.issuer.clone(),
            namespace: self.tenant.clone(),
            deployment: self.deployment.clone(),
            claims: self.claims.clone(),
            json_claims: self.json_claims.clone(),
        }
    }
}

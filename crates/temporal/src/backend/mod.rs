//! Temporal as a back end of the service, and what a worker's errands ask of it.

mod cadence;
mod dropped;
mod errands;
mod history;
mod lines;
mod list;
mod outbox;
mod overview;
mod parked;
mod past;
mod reading;
mod recent;
mod resume;
mod runs;
mod saved;
mod schedules;
mod start;
mod state;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Status, pb};
use flowstate_backend::audit::{LogMark, Outcome};
use flowstate_backend::{
    AuditLine, Backend, Census, Listed, NewRun, NewSchedule, NewVersion, Outbox, Recorded, ResumedRun, RunRef,
    ScheduleChange, ScheduleRef, Selection, Started, StoredRun, Tenant, TimelinePage, Until, Version, WorkflowRef,
};
use flowstate_engine::{Address, Delivery, Identity};
use flowstate_tasks::{Live, Tasks};

pub use self::dropped::DroppedFirings;
use self::outbox::NamespaceOutbox;
use self::past::Pieces;
pub(crate) use self::reading::Reading;
use self::recent::Recent;
use self::saved::Versions;
pub(crate) use self::state::StateKeys;
use crate::objects::Objects;
use crate::protos::rpc::DescribeNamespaceRequest;
use crate::protos::taskqueue::TaskQueue;
use crate::records::{RecordId, Records};
use crate::rpc::{self, call};
use crate::{Connection, Layout, task_queue};

/// How many calls to Temporal one request has open at a time.
const CALLS_AT_ONCE: usize = 16;

/// Runs and schedules in a Temporal cluster. It executes nothing: [workers](crate::Worker) do. Clones share everything.
#[derive(Clone)]
pub struct Cluster {
    connection: Connection,
    layout: Arc<Layout>,
    tasks: Live<Tasks>,
    records: Records,
    memory: Arc<Memory>,
    /// Whom its audit lines name. With none, it writes no lines.
    caller: Option<Identity>,
}

/// What a process remembers, to spare or to correct calls to Temporal.
#[derive(Default)]
struct Memory {
    recent_runs: Recent,
    recent_schedules: Recent,
    pieces: Pieces,
    versions: Versions,
    /// Whether one of this server's channels takes `run.completed`.
    wants_completions: AtomicBool,
}

impl Cluster {
    /// The back end that places work as `layout` says. `tasks` give the tenants' limits, and tell a resume what each
    /// request did.
    pub fn new(connection: Connection, layout: Layout, tasks: Live<Tasks>) -> Self {
        let records = Records::new(connection.clone());
        Self { connection, layout: layout.into(), tasks, records, memory: Arc::default(), caller: None }
    }

    pub(crate) fn objects(&self) -> &Objects {
        &self.connection.objects
    }

    fn namespace(&self, tenant: &Tenant) -> String {
        let own = self.layout.namespaces.get(tenant).or(self.layout.default_namespace.as_ref());
        own.unwrap_or(&self.connection.namespace).clone()
    }

    /// Every namespace that some tenant has.
    fn namespaces(&self) -> BTreeSet<String> {
        let has_default = self.layout.namespaces.is_empty() || self.layout.default_namespace.is_some();
        let default = has_default.then(Tenant::default);
        self.layout.namespaces.keys().chain(&default).map(|tenant| self.namespace(tenant)).collect()
    }

    fn queue(&self, tenant: &Tenant) -> Option<TaskQueue> {
        rpc::task_queue(task_queue(self.layout.task_queue_prefix.as_deref(), tenant))
    }

    fn identity(&self) -> String {
        self.connection.grpc.identity().into()
    }

    /// One of the tenant's records of this kind.
    fn record(&self, kind: &str, tenant: &Tenant, names: &[&str]) -> RecordId {
        RecordId::new(self.namespace(tenant), &[&[kind, &tenant.0], names].concat())
    }

    /// The line that `make` gives, if this handle has a caller.
    fn line(&self, make: impl FnOnce() -> AuditLine) -> Option<AuditLine> {
        self.caller.as_ref().map(|caller| make().by(caller))
    }
}

/// Makes a change with its audit lines. Temporal cannot commit a line with the change, so an `intent` line leaves the
/// process first.
async fn audited<T: Outcome>(
    asked: Option<AuditLine>,
    change: impl Future<Output = Result<T, Status>>,
) -> Result<T, Status> {
    let Some(asked) = asked else { return change.await };
    let mark = LogMark::now();
    AuditLine { action: "intent".into(), method: asked.action.clone(), ..asked.clone() }.write();
    let _an_unread_log_stops_no_change = mark.written().await;
    change.await.inspect(|outcome| outcome.lines(asked).iter().for_each(AuditLine::write))
}

#[async_trait]
impl Backend for Cluster {
    async fn ready(&self) -> Result<(), Status> {
        // With `tenancy:`, the connection's own namespace need not exist.
        let tenant = self.layout.namespaces.keys().next().cloned().unwrap_or_default();
        let request = DescribeNamespaceRequest { namespace: self.namespace(&tenant), ..Default::default() };
        call!(self.connection, describe_namespace, request).map(drop)
    }

    fn audited(&self, caller: Identity) -> Arc<dyn Backend> {
        Arc::new(Self { caller: Some(caller), ..self.clone() })
    }

    fn outboxes(&self) -> Vec<Arc<dyn Outbox>> {
        self.namespaces()
            .into_iter()
            .map(|namespace| Arc::new(NamespaceOutbox::new(self.clone(), namespace)) as _)
            .collect()
    }

    async fn census(&self) -> Result<Census, Status> {
        self.count_open().await
    }

    async fn start(&self, run: NewRun) -> Result<Started, Status> {
        audited(self.line(|| AuditLine::of_start(&run)), self.start_run(&run)).await
    }

    async fn read(&self, run: &RunRef) -> Result<StoredRun, Status> {
        self.read_run(run).await
    }

    async fn wait(&self, run: &RunRef, until: Until, limit: Duration) -> Result<Option<StoredRun>, Status> {
        self.wait_for(run, until, limit).await.map(|()| None)
    }

    async fn source(&self, run: &RunRef) -> Result<String, Status> {
        Ok(self.examine(run).await?.1.so_far().map(|segment| segment.carry.source.clone()).unwrap_or_default())
    }

    async fn logs(&self, run: &RunRef, count: usize) -> Result<Vec<pb::LogRecord>, Status> {
        let mut logs = self.examine(run).await?.1.so_far().map(|segment| segment.notes.logs()).unwrap_or_default();
        Ok(logs.split_off(logs.len().saturating_sub(count)))
    }

    async fn timeline(&self, run: &RunRef, page: TimelinePage) -> Result<TimelinePage, Status> {
        self.fill_timeline(run, page).await
    }

    async fn signal(&self, run: &RunRef, delivery: Delivery, gate: Option<Address>) -> Result<String, Status> {
        let line = self.line(|| AuditLine::of_signal(run, &delivery, gate.as_ref()));
        audited(line, self.send_signal(run, delivery, gate)).await
    }

    async fn cancel(&self, run: &RunRef) -> Result<(), Status> {
        audited(self.line(|| AuditLine::of_run("cancel", run)), self.cancel_run(run)).await
    }

    async fn terminate(&self, run: &RunRef, reason: &str) -> Result<(), Status> {
        audited(self.line(|| AuditLine::of_terminate(run, reason)), self.terminate_and_pass_on(run, reason)).await
    }

    async fn journal(&self, run: &RunRef) -> Result<Recorded, Status> {
        self.recorded(run).await
    }

    async fn resume(&self, run: ResumedRun) -> Result<Started, Status> {
        audited(self.line(|| AuditLine::of_resume(&run)).filter(|_| !run.is_dry_run), self.resume_run(&run)).await
    }

    async fn list(
        &self,
        tenant: &Tenant,
        selection: &Selection,
        after: Option<&str>,
        count: usize,
    ) -> Result<Vec<Listed>, Status> {
        self.list_runs(tenant, selection, after, count).await
    }

    async fn create_schedule(&self, schedule: NewSchedule) -> Result<(), Status> {
        let creating = async { self.create(&schedule, self.schedule_request(&schedule, false)?).await };
        audited(self.line(|| AuditLine::of_new_schedule(&schedule)), creating).await
    }

    async fn list_schedules(&self, tenant: &Tenant, count: usize) -> Result<Vec<pb::ScheduleSummary>, Status> {
        self.summaries(tenant, count).await
    }

    async fn describe_schedule(&self, schedule: &ScheduleRef) -> Result<pb::ScheduleDescription, Status> {
        self.description(schedule).await
    }

    async fn change_schedule(&self, schedule: &ScheduleRef, change: ScheduleChange) -> Result<(), Status> {
        audited(self.line(|| AuditLine::of_schedule(schedule, &change)), self.change(schedule, change)).await
    }

    async fn save_workflow(&self, version: NewVersion) -> Result<bool, Status> {
        audited(self.line(|| AuditLine::of_workflow("save_workflow", &version.id)), self.save(&version)).await
    }

    async fn saved_version(&self, workflow: &WorkflowRef, version: Option<i32>) -> Result<Version, Status> {
        self.version(workflow, version).await
    }

    async fn list_workflows(&self, tenant: &Tenant, only: Option<&str>) -> Result<Vec<pb::SavedWorkflow>, Status> {
        self.saved_workflows(tenant, only).await
    }

    async fn delete_workflow(&self, workflow: &WorkflowRef) -> Result<(), Status> {
        audited(self.line(|| AuditLine::of_workflow("delete_workflow", workflow)), self.unsave(workflow)).await
    }

    async fn overview(&self, tenant: &Tenant) -> Result<pb::GetStatusResponse, Status> {
        self.status(tenant).await
    }
}

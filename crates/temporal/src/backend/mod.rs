//! Temporal as a back end of the service.

mod cadence;
mod dropped;
mod history;
mod list;
mod reading;
mod recent;
mod rpc;
mod runs;
mod schedules;
mod timeline;

use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Status, pb};
use flowstate_backend::{
    Backend, Listed, NewRun, NewSchedule, RunRef, ScheduleChange, ScheduleRef, Started, StoredRun, Tenant,
    TimelinePage, Until,
};
use flowstate_engine::{Address, Delivery};

pub use self::dropped::DroppedFirings;
pub(crate) use self::reading::Reading;
use self::recent::Recent;
use self::rpc::call;
use self::timeline::Pieces;
use crate::protos::rpc::DescribeNamespaceRequest;
use crate::{Connection, Layout};

/// Runs and schedules in a Temporal cluster. It executes nothing: [workers](crate::Worker) do.
pub struct Cluster {
    connection: Connection,
    layout: Layout,
    recent_runs: Recent,
    recent_schedules: Recent,
    pieces: Pieces,
}

impl Cluster {
    /// The back end that places work as `layout` says.
    pub fn new(connection: Connection, layout: Layout) -> Self {
        let (recent_runs, recent_schedules, pieces) = Default::default();
        Self { connection, layout, recent_runs, recent_schedules, pieces }
    }
}

#[async_trait]
impl Backend for Cluster {
    async fn ready(&self) -> Result<(), Status> {
        // With `tenancy:`, the connection's own namespace need not exist.
        let tenant = self.layout.namespaces.keys().next().cloned().unwrap_or_default();
        let request = DescribeNamespaceRequest { namespace: self.namespace(&tenant), ..Default::default() };
        call!(self, describe_namespace, request).map(drop)
    }

    async fn start(&self, run: NewRun) -> Result<Started, Status> {
        self.start_run(run).await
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

    async fn timeline(&self, run: &RunRef, mut page: TimelinePage) -> Result<TimelinePage, Status> {
        page.fill(self.entries(run).await?);
        Ok(page)
    }

    async fn signal(&self, run: &RunRef, delivery: Delivery, gate: Option<Address>) -> Result<String, Status> {
        self.send_signal(run, delivery, gate).await
    }

    async fn cancel(&self, run: &RunRef) -> Result<(), Status> {
        self.cancel_run(run).await
    }

    async fn terminate(&self, run: &RunRef, reason: &str) -> Result<(), Status> {
        self.terminate_run(run, reason).await
    }

    async fn list(&self, tenant: &Tenant, after: Option<&str>, count: usize) -> Result<Vec<Listed>, Status> {
        self.list_runs(tenant, after, count).await
    }

    async fn create_schedule(&self, schedule: NewSchedule) -> Result<(), Status> {
        self.create(schedule).await
    }

    async fn list_schedules(&self, tenant: &Tenant, count: usize) -> Result<Vec<pb::ScheduleSummary>, Status> {
        self.summaries(tenant, count).await
    }

    async fn describe_schedule(&self, schedule: &ScheduleRef) -> Result<pb::ScheduleDescription, Status> {
        self.description(schedule).await
    }

    async fn change_schedule(&self, schedule: &ScheduleRef, change: ScheduleChange) -> Result<(), Status> {
        self.change(schedule, change).await
    }
}

//! What needs attention, and how much is open. It comes from Temporal's index, which lags a little.

use flowstate_api::{Status, pb};
use flowstate_backend::{Census, Group, MAX_IN_STATUS, Selection, Tenant, trim_status};
use futures_util::future::try_join_all;

use super::Cluster;
use super::runs::start_a_worker;
use crate::layout::{self, WORKFLOW_TYPE};
use crate::protos::enums::TaskQueueType;
use crate::protos::rpc::{CountWorkflowExecutionsRequest, DescribeTaskQueueRequest, ListWorkflowExecutionsRequest};
use crate::rpc::{call, quoted};
use crate::{memo, time};

/// How many failures are looked at, to find those that nobody has resumed.
const FAILURES_EXAMINED: usize = 5 * MAX_IN_STATUS;
const PAGE_SIZE: i32 = 1000;
/// Open runs past this many pages are not counted.
const MAX_CENSUS_PAGES: usize = 100;

impl Cluster {
    pub(super) async fn status(&self, tenant: &Tenant) -> Result<pb::GetStatusResponse, Status> {
        let troubled = Selection { group: Some(Group::Troubled), ..Selection::default() };
        let (waiting, failed, schedules) = tokio::try_join!(
            self.open_runs(tenant, &|run| !run.pending_waits.is_empty(), MAX_IN_STATUS + 1),
            self.list_runs(tenant, &troubled, None, FAILURES_EXAMINED),
            self.summaries(tenant, usize::MAX),
        )?;
        let mut failed = Vec::from_iter(failed.into_iter().map(|it| it.summary).filter(|run| !run.resumed));
        failed.sort_by_key(|run| !run.held);
        let live = schedules.iter().filter(|schedule| !schedule.paused).count();
        let unattended = self.unattended(tenant, live).await?.into_iter().collect();
        let mut status = pb::GetStatusResponse { waiting, failed, schedules, unattended, ..Default::default() };
        trim_status(&mut status, time::now());
        Ok(status)
    }

    /// The tenant's work, if no worker has polled its queue in the last few minutes.
    async fn unattended(&self, tenant: &Tenant, schedules: usize) -> Result<Option<pb::Unattended>, Status> {
        let request = DescribeTaskQueueRequest {
            namespace: self.namespace(tenant),
            task_queue: self.queue(tenant),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..Default::default()
        };
        if !call!(self.connection, describe_task_queue, request)?.pollers.is_empty() {
            return Ok(None);
        }
        let runs = self.count_indexed(tenant, &[]).await?;
        let remedy = start_a_worker(&self.queue(tenant).unwrap_or_default().name);
        let unattended = pb::Unattended { runs, schedules: schedules as i64, remedy, ..Default::default() };
        Ok((runs > 0 || schedules > 0).then_some(unattended))
    }

    /// Refuses one more run if the tenant has as many open as it may.
    pub(super) async fn check_room(&self, tenant: &Tenant) -> Result<(), Status> {
        self.exceeded_limit(tenant, None).await?.map_or(Ok(()), |most| Err(Tenant::too_many_runs(most)))
    }

    /// The tenant's limit, if it has that many open runs beside the one with the workflow id `own`.
    pub(super) async fn exceeded_limit(&self, tenant: &Tenant, own: Option<&String>) -> Result<Option<u32>, Status> {
        let Some(most) = self.tasks.get().limit_of(&tenant.0).open_runs else { return Ok(None) };
        let mut recent = self.memory.recent_runs.of(tenant);
        recent.retain(|id| Some(id) != own);
        let mut open = self.count_indexed(tenant, &Vec::from_iter(recent.iter().chain(own).cloned())).await?;
        if open + recent.len() as i64 >= most.into() {
            let fresh = try_join_all(recent.iter().map(|id| self.describe(tenant, id, ""))).await?;
            open += fresh.iter().flatten().filter(|run| run.belongs_to(tenant) && run.is_open()).count() as i64;
        }
        Ok((open >= most.into()).then_some(most))
    }

    /// How many open runs of the tenant the index has, apart from those with these workflow ids.
    async fn count_indexed(&self, tenant: &Tenant, except: &[String]) -> Result<i64, Status> {
        let mut query =
            format!("WorkflowType = {} AND ExecutionStatus = 'Running'", quoted(&layout::workflow_type(tenant)));
        if !except.is_empty() {
            query +=
                &format!(" AND WorkflowId NOT IN ({})", Vec::from_iter(except.iter().map(|id| quoted(id))).join(", "));
        }
        let request = CountWorkflowExecutionsRequest { namespace: self.namespace(tenant), query };
        Ok(call!(self.connection, count_workflow_executions, request)?.count)
    }

    pub(super) async fn count_open(&self) -> Result<Census, Status> {
        let mut census = Census::default();
        for namespace in self.namespaces() {
            let query = format!("WorkflowType STARTS_WITH '{WORKFLOW_TYPE}' AND ExecutionStatus = 'Running'");
            let mut request =
                ListWorkflowExecutionsRequest { namespace, page_size: PAGE_SIZE, query, ..Default::default() };
            for _ in 0..MAX_CENSUS_PAGES {
                let page = call!(self.connection, list_workflow_executions, request.clone())?;
                census.open_runs += page.executions.len() as i64;
                census.open_gates +=
                    page.executions.iter().map(|run| memo::summary(run).pending_waits.len() as i64).sum::<i64>();
                request.next_page_token = page.next_page_token;
                if request.next_page_token.is_empty() {
                    break;
                }
            }
        }
        Ok(census)
    }
}

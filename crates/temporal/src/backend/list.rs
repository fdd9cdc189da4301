//! Lists runs by start time. Temporal's index sorts open runs by start time, but closed runs by end time.

use std::collections::{HashMap, HashSet};

use flowstate_api::pb::run_response::Status::{STATUS_RUNNING, STATUS_TERMINATED};
use flowstate_api::{Code, Status, pb};
use flowstate_backend::{Group, Listed, RECENT, Selection, Tenant, has_failed};
use flowstate_cel::Timestamp;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::history::Described;
use super::{CALLS_AT_ONCE, Cluster};
use crate::memo::About;
use crate::protos::rpc::ListWorkflowExecutionsRequest;
use crate::rpc::{call, quoted};
use crate::{layout, time};

type Filter<'a> = &'a (dyn Fn(&pb::RunSummary) -> bool + Sync);

const MIN_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;
/// How many of Temporal's rows one listing may pass over.
const MAX_ROWS: usize = 100_000;
/// Some of Temporal's indexes keep a time no more finely than this.
const NANOS_PER_TICK: i128 = 1000;

/// Where a segment stands in a listing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    tick: i128,
    segment_id: String,
}

impl Place {
    fn of(row: &Described) -> Self {
        Self { tick: tick(row.info.start_time), segment_id: row.segment_id.clone() }
    }

    fn parse(cursor: &str) -> Option<Self> {
        let (tick, segment_id) = cursor.split_once('/')?;
        let place = Self { tick: tick.parse::<i64>().ok()?.into(), segment_id: segment_id.into() };
        place.end().map(|_| place)
    }

    fn end(&self) -> Option<Timestamp> {
        Timestamp::from_unix_nanos((self.tick + 1) * NANOS_PER_TICK)
    }
}

fn tick(moment: Option<prost_types::Timestamp>) -> i128 {
    time::read(moment).map_or(0, |moment| moment.unix_nanos().div_euclid(NANOS_PER_TICK))
}

impl Cluster {
    pub(super) async fn list_runs(
        &self,
        tenant: &Tenant,
        selection: &Selection,
        after: Option<&str>,
        count: usize,
    ) -> Result<Vec<Listed>, Status> {
        let bad_token =
            || Status::new(Code::InvalidArgument, "the page token is not one that a listing gave; start without it");
        let after = after.map(|cursor| Place::parse(cursor).ok_or_else(bad_token)).transpose()?;
        let now = time::now();
        let closed = match selection.group {
            Some(Group::Open | Group::Asking) => None,
            Some(Group::Troubled) => {
                Some(format!("IN ('Failed', 'TimedOut') AND CloseTime > '{}'", time::before(now, RECENT)))
            }
            Some(Group::Failed) => Some("IN ('Failed', 'TimedOut')".into()),
            Some(Group::Completed) => Some("= 'Completed'".into()),
            Some(Group::Stopped) => Some("IN ('Canceled', 'Terminated')".into()),
            None => Some("NOT IN ('Running', 'ContinuedAsNew')".into()),
        };
        let mut listed = self.select(tenant, closed, &|run| selection.matches(run, now), after, count).await?;
        let failed = listed
            .iter_mut()
            .map(|it| &mut it.summary)
            .filter(|run| has_failed(run) || run.status == STATUS_TERMINATED);
        let marks = Vec::from_iter(failed.map(|run| self.mark_if_resumed(tenant, run)));
        stream::iter(marks).buffer_unordered(CALLS_AT_ONCE).try_collect::<()>().await?;
        Ok(listed)
    }

    /// The newest open runs that `is_wanted` picks.
    pub(super) async fn open_runs(
        &self,
        tenant: &Tenant,
        is_wanted: Filter<'_>,
        count: usize,
    ) -> Result<Vec<pb::RunSummary>, Status> {
        let listed =
            self.select(tenant, None, &|run| run.status == STATUS_RUNNING && is_wanted(run), None, count).await?;
        Ok(listed.into_iter().map(|it| it.summary).collect())
    }

    /// A closed run's memo cannot change, so the run that goes on from it says so.
    pub(super) async fn mark_if_resumed(&self, tenant: &Tenant, run: &mut pb::RunSummary) -> Result<(), Status> {
        let latest = self.describe(tenant, &run.workflow_id, "").await?;
        run.resumed = latest.is_some_and(|latest| About::of(&latest.info).resumes.contains(&run.run_id));
        Ok(())
    }

    /// The newest runs that `is_wanted` picks, of the open ones and of those whose status meets the condition `closed`.
    pub(super) async fn select(
        &self,
        tenant: &Tenant,
        closed: Option<String>,
        is_wanted: Filter<'_>,
        after: Option<Place>,
        count: usize,
    ) -> Result<Vec<Listed>, Status> {
        let after = after.as_ref();
        let recent = self.memory.recent_runs.of(tenant);
        // The index may have rows that are wanted, and that a fresh look shows not to be.
        let scanned = count + recent.len();
        let mut rows = self.scan(tenant, "= 'Running'", is_wanted, after, scanned).await?;
        if let Some(closed) = closed {
            rows.extend(self.scan(tenant, &closed, is_wanted, after, scanned).await?);
            // A run that started the next one, by its unread signals or by a resume, is among these.
            let continued = self.scan(tenant, "= 'ContinuedAsNew'", &|_| true, after, count.max(MAX_PAGE)).await?;
            rows.extend(continued.into_iter().filter(|row| !row.is_open()));
        }
        let fresh = try_join_all(recent.iter().map(|id| self.describe(tenant, id, ""))).await?;
        let fresh = Vec::from_iter(fresh.into_iter().flatten().filter(|row| row.belongs_to(tenant)));
        // The index may still show a held run as open, after it was resumed.
        let resumed = HashSet::<_>::from_iter(fresh.iter().flat_map(|row| About::of(&row.info).resumes));
        rows.retain(|row| !row.is_open() || !resumed.contains(&row.summary.run_id));
        rows.extend(fresh);
        // If one run has two rows, keep the one that was read later, which is more recent.
        let by_run: HashMap<_, _> =
            rows.into_iter().map(|row| (row.summary.run_id.clone(), (Place::of(&row), row.summary))).collect();
        let mut rows = Vec::from_iter(by_run.into_values());
        rows.retain(|(place, run)| is_wanted(run) && after.is_none_or(|after| place < after));
        rows.sort_by(|(left, _), (right, _)| right.cmp(left));
        let listed = |(Place { tick, segment_id }, summary)| Listed { summary, cursor: format!("{tick}/{segment_id}") };
        Ok(rows.into_iter().take(count).map(listed).collect())
    }

    /// The `count` latest to start before `after`, of the segments with such a status.
    async fn scan(
        &self,
        tenant: &Tenant,
        status: &str,
        is_wanted: Filter<'_>,
        after: Option<&Place>,
        count: usize,
    ) -> Result<Vec<Described>, Status> {
        let kind = quoted(&layout::workflow_type(tenant));
        let bound = after.and_then(Place::end).map(|end| format!(" AND StartTime < '{end}'")).unwrap_or_default();
        let mut request = ListWorkflowExecutionsRequest {
            namespace: self.namespace(tenant),
            page_size: (2 * count).clamp(MIN_PAGE, MAX_PAGE) as i32,
            query: format!("WorkflowType = {kind} AND ExecutionStatus {status}{bound}"),
            ..Default::default()
        };
        let mut best = Vec::<Described>::new();
        let mut passed = 0;
        while passed < MAX_ROWS {
            let page = call!(self.connection, list_workflow_executions, request.clone())?;
            // Closed rows come by end time, so no later row can have started after this one ended.
            let horizon = page.executions.last().map(|row| tick(row.close_time).max(tick(row.start_time)));
            passed += page.executions.len().max(MIN_PAGE);
            let rows = page.executions.into_iter().map(|info| Described::new(info, None));
            best.extend(rows.filter(|row| {
                row.belongs_to(tenant) && is_wanted(&row.summary) && after.is_none_or(|after| Place::of(row) < *after)
            }));
            best.sort_by_cached_key(|row| std::cmp::Reverse(Place::of(row)));
            best.truncate(count);
            let is_settled = best.len() == count
                && best.last().zip(horizon).is_some_and(|(last, horizon)| horizon < Place::of(last).tick);
            if is_settled || page.next_page_token.is_empty() {
                return Ok(best);
            }
            request.next_page_token = page.next_page_token;
            request.page_size = MAX_PAGE as i32;
        }
        let message = format!(
            "this page is not settled after looking at {MAX_ROWS} runs; choose a state, or use `temporal workflow list`"
        );
        Err(Status::new(Code::ResourceExhausted, message))
    }
}

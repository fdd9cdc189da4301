//! Lists runs by start time. Temporal's index sorts open runs by start time, but closed runs by end time.

use std::collections::HashMap;

use flowstate_api::{Code, Status};
use flowstate_backend::{Listed, Tenant};
use flowstate_cel::Timestamp;
use futures_util::future::try_join_all;

use super::Cluster;
use super::history::Described;
use super::rpc::call;
use crate::protos::rpc::ListWorkflowExecutionsRequest;
use crate::{layout, time};

const MIN_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;
/// How many of Temporal's rows one listing may pass over.
const MAX_ROWS: usize = 100_000;
/// Some of Temporal's indexes keep a time no more finely than this.
const NANOS_PER_TICK: i128 = 1000;

/// Where a segment stands in a listing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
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
        after: Option<&str>,
        count: usize,
    ) -> Result<Vec<Listed>, Status> {
        let bad_token =
            || Status::new(Code::InvalidArgument, "the page token is not one that a listing gave; start without it");
        let after = after.map(|cursor| Place::parse(cursor).ok_or_else(bad_token)).transpose()?;
        let mut rows = self.scan(tenant, "= 'Running'", after.as_ref(), count).await?;
        rows.extend(self.scan(tenant, "NOT IN ('Running', 'ContinuedAsNew')", after.as_ref(), count).await?);
        // A run that started the next one with its unread signals is among these.
        let continued = self.scan(tenant, "= 'ContinuedAsNew'", after.as_ref(), count.max(MAX_PAGE)).await?;
        rows.extend(continued.into_iter().filter(|row| !row.is_open()));
        let recent = self.recent_runs.of(tenant);
        let fresh = try_join_all(recent.iter().map(|id| self.describe(tenant, id, ""))).await?;
        rows.extend(fresh.into_iter().flatten().filter(|row| row.belongs_to(tenant)));
        // If one run has two rows, keep the one that was read later, which is more recent.
        let by_run: HashMap<_, _> =
            rows.into_iter().map(|row| (row.summary.run_id.clone(), (Place::of(&row), row.summary))).collect();
        let mut rows =
            Vec::from_iter(by_run.into_values().filter(|(place, _)| after.as_ref().is_none_or(|after| place < after)));
        rows.sort_by(|(left, _), (right, _)| right.cmp(left));
        let listed = |(Place { tick, segment_id }, summary)| Listed { summary, cursor: format!("{tick}/{segment_id}") };
        Ok(rows.into_iter().take(count).map(listed).collect())
    }

    /// The `count` latest to start before `after`, of the segments with such a status.
    async fn scan(
        &self,
        tenant: &Tenant,
        status: &str,
        after: Option<&Place>,
        count: usize,
    ) -> Result<Vec<Described>, Status> {
        let kind = layout::workflow_type(tenant).replace('\\', "\\\\").replace('\'', "\\'");
        let bound = after.and_then(Place::end).map(|end| format!(" AND StartTime < '{end}'")).unwrap_or_default();
        let mut request = ListWorkflowExecutionsRequest {
            namespace: self.namespace(tenant),
            page_size: (2 * count).clamp(MIN_PAGE, MAX_PAGE) as i32,
            query: format!("WorkflowType = '{kind}' AND ExecutionStatus {status}{bound}"),
            ..Default::default()
        };
        let mut best = Vec::<Described>::new();
        let mut passed = 0;
        while passed < MAX_ROWS {
            let page = call!(self, list_workflow_executions, request.clone())?;
            // Closed rows come by end time, so no later row can have started after this one ended.
            let horizon = page.executions.last().map(|row| tick(row.close_time).max(tick(row.start_time)));
            passed += page.executions.len().max(MIN_PAGE);
            let rows = page.executions.into_iter().map(|info| Described::new(info, None));
            best.extend(rows.filter(|row| row.belongs_to(tenant) && after.is_none_or(|after| Place::of(row) < *after)));
            best.sort_by_cached_key(|row| std::cmp::Reverse(Place::of(row)));
            best.truncate(count);
            let is_settled = best.len() == count
                && best.last().zip(horizon).is_some_and(|(last, horizon)| horizon < Place::of(last).tick);
            if is_settled || page.next_page_token.is_empty() {
                return Ok(best);
            }
            request.next_page_token = page.next_page_token;
        }
        let message = format!("more than {MAX_ROWS} runs overlap this page; find them with `temporal workflow list`");
        Err(Status::new(Code::ResourceExhausted, message))
    }
}

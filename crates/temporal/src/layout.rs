//! Where a tenant's work goes in Temporal, and under which names.

use std::collections::BTreeMap;

use flowstate_backend::{ScheduleRef, Tenant};

/// The task queue of all tenants, unless they are given one each.
pub const DEFAULT_TASK_QUEUE: &str = "flowstate-engine";
/// How many steps a segment completes before the run continues as new.
pub const DEFAULT_MAX_STEPS: u32 = 200;
/// The signal that carries a workflow's signals. The workflow's name for each is in its payload.
pub(crate) const SIGNAL: &str = "flowstate.signal";
/// The signal that has a run which waits for its turn ask again.
pub(crate) const NUDGE: &str = "flowstate.nudge";
pub(crate) const WORKFLOW_TYPE: &str = "FlowstateRun";

/// How a server places the runs that it accepts.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Gives each tenant a [queue](task_queue) of its own.
    pub task_queue_prefix: Option<String>,
    /// The Temporal namespace of each tenant that has its own.
    pub namespaces: BTreeMap<Tenant, String>,
    /// That of the others, in place of the connection's.
    pub default_namespace: Option<String>,
    /// How many steps a segment completes before the run continues as new.
    pub max_steps: u32,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            task_queue_prefix: None,
            namespaces: BTreeMap::new(),
            default_namespace: None,
            max_steps: DEFAULT_MAX_STEPS,
        }
    }
}

/// The queue that a tenant's work goes to.
pub fn task_queue(prefix: Option<&str>, tenant: &Tenant) -> String {
    match (prefix, tenant.0.as_str()) {
        (None, _) => DEFAULT_TASK_QUEUE.into(),
        (Some(prefix), "") => format!("{prefix}__default"),
        (Some(prefix), tenant) => format!("{prefix}_{tenant}"),
    }
}

/// The workflow type includes the tenant, because Temporal can filter by type in any namespace without a custom search
/// attribute.
pub(crate) fn workflow_type(tenant: &Tenant) -> String {
    if tenant.0.is_empty() { WORKFLOW_TYPE.into() } else { format!("{WORKFLOW_TYPE}.{}", tenant.0) }
}

/// What the ids of a tenant's schedules start with. Their names follow.
pub(crate) fn schedule_prefix(tenant: &Tenant) -> String {
    format!("flowstate/{}/", tenant.0)
}

pub(crate) fn schedule_id(schedule: &ScheduleRef) -> String {
    schedule_prefix(&schedule.tenant) + &schedule.name
}

/// The schedule that has this id, if it is one of ours.
pub(crate) fn schedule_of(id: &str) -> Option<ScheduleRef> {
    let (tenant, name) = id.strip_prefix("flowstate/")?.rsplit_once('/')?;
    Some(ScheduleRef { tenant: Tenant(tenant.into()), name: name.into() })
}

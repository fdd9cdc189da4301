//! Which runs a listing is to show.

use std::time::Duration;

use flowstate_api::pb::run_response::Status::{
    STATUS_CANCELED, STATUS_COMPLETED, STATUS_FAILED, STATUS_RUNNING, STATUS_TERMINATED, STATUS_TIMED_OUT,
};
use flowstate_api::{pb, time};
use flowstate_cel::Timestamp;

use crate::asks_a_person;

/// For how long a failure that nobody has resumed needs attention.
pub const RECENT: Duration = Duration::from_hours(7 * 24);

/// The most that each list of the status holds.
pub const MAX_IN_STATUS: usize = 20;

/// Leaves in `status` only the schedules that need attention, and cuts each list to [`MAX_IN_STATUS`].
pub fn trim_status(status: &mut pb::GetStatusResponse, now: Timestamp) {
    status.schedules.retain(|schedule| {
        let missed = schedule.last_missed_time.as_option().and_then(time::from_timestamp);
        missed.is_some_and(|time| now.since(time) < RECENT) || has_failed(&schedule.last_run)
    });
    let lengths = [status.waiting.len(), status.failed.len(), status.schedules.len()];
    status.truncated = lengths.iter().any(|&count| count > MAX_IN_STATUS);
    status.waiting.truncate(MAX_IN_STATUS);
    status.failed.truncate(MAX_IN_STATUS);
    status.schedules.truncate(MAX_IN_STATUS);
}

/// Whether `run` has ended as failed or timed out.
pub fn has_failed(run: &pb::RunSummary) -> bool {
    run.status == STATUS_FAILED || run.status == STATUS_TIMED_OUT
}

/// What a run must have. The default selects every run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Text in its ids, name, starter, failure or labels. Its ASCII letters are in lower case.
    pub text: String,
    /// How it stands.
    pub group: Option<Group>,
    /// Its workflow's name.
    pub workflow: String,
}

/// The values of `state` in a ListRequest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// It has not ended.
    Open,
    /// It waits for a person's answer or permission.
    Asking,
    /// It is held or stalled, or failed lately and was not resumed.
    Troubled,
    /// It failed or is held.
    Failed,
    /// It ran to its end.
    Completed,
    /// It was cancelled or terminated.
    Stopped,
}

impl Selection {
    /// That of a request whose field rules hold.
    pub fn of(request: &pb::ListRequest) -> Self {
        let group = match request.state.as_str() {
            "open" => Some(Group::Open),
            "asking" => Some(Group::Asking),
            "troubled" => Some(Group::Troubled),
            "failed" => Some(Group::Failed),
            "completed" => Some(Group::Completed),
            "stopped" => Some(Group::Stopped),
            _ => None,
        };
        Self { text: request.search.trim().to_ascii_lowercase(), group, workflow: request.workflow_name.clone() }
    }

    /// Whether it selects `run`.
    pub fn matches(&self, run: &pb::RunSummary, now: Timestamp) -> bool {
        let labels = run.labels.iter().flat_map(|(name, value)| [name, value]);
        let mut texts =
            [&run.workflow_id, &run.run_id, &run.name, &run.starter, &run.failure].into_iter().chain(labels);
        (self.workflow.is_empty() || self.workflow == run.name)
            && self.group.is_none_or(|group| group.holds(run, now))
            && texts.any(|text| text.to_ascii_lowercase().contains(&self.text))
    }
}

impl Group {
    fn holds(self, run: &pb::RunSummary, now: Timestamp) -> bool {
        let has_failed = has_failed(run);
        let closed = run.close_time.as_option().and_then(time::from_timestamp);
        match self {
            Self::Open => run.status == STATUS_RUNNING,
            Self::Asking => {
                !run.pending_permissions.is_empty()
                    || run.pending_waits.iter().any(|gate| asks_a_person(&run.workflow_id, gate))
            }
            Self::Troubled => {
                run.held || run.stalled || has_failed && !run.resumed && closed.is_some_and(|at| now.since(at) < RECENT)
            }
            Self::Failed => has_failed || run.held,
            Self::Completed => run.status == STATUS_COMPLETED,
            Self::Stopped => run.status == STATUS_CANCELED || run.status == STATUS_TERMINATED,
        }
    }
}

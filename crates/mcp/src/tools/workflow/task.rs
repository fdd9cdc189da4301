//! A durable run as a task of the MCP tasks extension. The task's id is the run's, and nothing else is kept, so a
//! task outlives the server that began it.

use std::time::{Duration, SystemTime};

use flowstate_api::pb::run_response::Status as RunStatus;
use flowstate_api::{Code, Status, pb, time};
use rmcp::ErrorData;
use rmcp::model::{DetailedTask, Task, TaskPayload, TaskStatus};
use serde_json::json;

use super::report::Report;
use super::{doing, read};
use crate::settings::ToolSettings;
use crate::size::bound::Bound;
use crate::tool::link::Link;

const POLL_INTERVAL_MS: u64 = 1000;

/// Describes a run as an MCP task. A failed run is a `completed` task, whose result is a tool error.
pub(super) fn describe(run: &pb::GetResponse, settings: &ToolSettings) -> Task {
    let (status, message) = match run.status.as_known() {
        Some(RunStatus::STATUS_RUNNING) => {
            let pointer = (!run.progress.pending_waits.is_empty()).then(|| settings.gate_advice(run));
            let notice = Some(run.notice.clone()).filter(|notice| !notice.is_empty());
            let sentences =
                [format!("Run {} {}.", run.workflow_id, doing(run))].into_iter().chain(pointer).chain(notice);
            (TaskStatus::Working, Vec::from_iter(sentences).join(" "))
        }
        Some(RunStatus::STATUS_CANCELED | RunStatus::STATUS_TERMINATED) => {
            (TaskStatus::Cancelled, run.status.to_string())
        }
        _ => (TaskStatus::Completed, run.status.to_string()),
    };
    let moment =
        |at: Option<&pb::Timestamp>| at.and_then(time::from_timestamp).unwrap_or_else(|| SystemTime::now().into());
    let created = moment(run.start_time.as_option());
    let updated = moment(run.close_time.as_option());
    Task::new(&run.workflow_id, status, created.to_string(), updated.to_string())
        .with_status_message(message)
        .with_poll_interval_ms(POLL_INTERVAL_MS)
}

pub(crate) async fn get(
    id: &str,
    link: &Link,
    settings: &ToolSettings,
    bound: Bound,
) -> Result<DetailedTask, ErrorData> {
    let run = read(link, settings, id, Duration::ZERO).await.map_err(protocol_error)?;
    let task = describe(&run, settings);
    let payload = match task.status {
        TaskStatus::Working => TaskPayload::Working,
        TaskStatus::Cancelled => TaskPayload::Cancelled,
        _ => {
            let result = json!(bound.enforce(bound.fit(Report::new(run, settings, bound))).into_result());
            TaskPayload::Completed { result: rmcp::model::object(result) }
        }
    };
    Ok(DetailedTask::new(task, payload))
}

/// The run undoes its steps, and the task is `working` until it has. A task that has ended stays as it is.
pub(crate) async fn cancel(id: &str, link: &Link, settings: &ToolSettings) -> Result<(), ErrorData> {
    let request = pb::CancelRequest { workflow_id: id.into(), ..Default::default() };
    let Err(refusal) = async { link.service()?.cancel(request).await }.await else { return Ok(()) };
    match read(link, settings, id, Duration::ZERO).await {
        Ok(run) if run.status != RunStatus::STATUS_RUNNING => Ok(()),
        _ => Err(protocol_error(refusal)),
    }
}

fn protocol_error(status: Status) -> ErrorData {
    match status.code {
        Code::NotFound | Code::InvalidArgument => ErrorData::invalid_params(status.message, None),
        _ => ErrorData::internal_error(status.to_string(), None),
    }
}

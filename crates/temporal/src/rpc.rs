//! Calls to Temporal, and what their failures mean to a caller.

use flowstate_api::{Code, Status};
use flowstate_backend::Tenant;
use temporalio_client::tonic;

use crate::layout;
use crate::protos::common::{Priority, WorkflowExecution, WorkflowType};
use crate::protos::taskqueue::TaskQueue;

/// Calls a method of Temporal's workflow service. `NotFound` and `AlreadyExists` are left for the caller to word.
macro_rules! call {
    ($connection:expr, $method:ident, $request:expr) => {{
        use temporalio_client::grpc::WorkflowService;
        let mut connection = $connection.grpc.clone();
        let answer = WorkflowService::$method(&mut connection, temporalio_client::tonic::Request::new($request)).await;
        answer.map(|answer| answer.into_inner()).map_err($crate::rpc::status)
    }};
}

pub(crate) use call;

/// What Temporal says of an outage can name its hosts, so that goes to the log and not to the caller.
pub(crate) fn status(error: tonic::Status) -> Status {
    let message = error.message();
    match error.code() {
        tonic::Code::NotFound if message.starts_with("Namespace ") => {
            Status::new(Code::FailedPrecondition, format!("{message} The operator must create it in Temporal"))
        }
        tonic::Code::NotFound => Status::new(Code::NotFound, message),
        tonic::Code::AlreadyExists => Status::new(Code::AlreadyExists, message),
        tonic::Code::InvalidArgument => Status::new(Code::InvalidArgument, format!("Temporal refused it: {message}")),
        tonic::Code::FailedPrecondition => {
            Status::new(Code::FailedPrecondition, format!("Temporal refused it: {message}"))
        }
        tonic::Code::Unauthenticated | tonic::Code::PermissionDenied => {
            tracing::error!(cause = message, "Temporal refused this server's credentials");
            Status::new(Code::Internal, "Temporal refused this server's credentials; the operator must renew them")
        }
        _ => {
            tracing::warn!(cause = message, "a call to Temporal failed");
            Status::new(Code::Unavailable, "Temporal is unavailable or overloaded; try again shortly")
        }
    }
}

/// Nothing in place of `NotFound`.
pub(crate) fn found<T>(answer: Result<T, Status>) -> Result<Option<T>, Status> {
    match answer {
        Err(status) if status.code == Code::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// One segment, or with no `run_id` the latest under the id.
pub(crate) fn execution(workflow_id: &str, run_id: &str) -> Option<WorkflowExecution> {
    Some(WorkflowExecution { workflow_id: workflow_id.into(), run_id: run_id.into() })
}

pub(crate) fn request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub(crate) fn workflow_type(tenant: &Tenant) -> Option<WorkflowType> {
    Some(WorkflowType { name: layout::workflow_type(tenant) })
}

/// Tenants that share a queue take turns on it, where Temporal has fairness switched on.
pub(crate) fn priority(tenant: &Tenant) -> Option<Priority> {
    Some(Priority { fairness_key: tenant.0.clone(), ..Default::default() })
}

pub(crate) fn task_queue(name: impl Into<String>) -> Option<TaskQueue> {
    Some(TaskQueue { name: name.into(), ..Default::default() })
}

/// `text` as a string in a query of Temporal's index.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

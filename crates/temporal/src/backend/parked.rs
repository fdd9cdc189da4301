//! Reports that are too large for the room in their run's history. Each waits as the input of a workflow that nothing
//! executes, until the run has room.

use std::time::Duration;

use flowstate_api::{Code, Status};

use super::Cluster;
use crate::payloads::{Parked, first, one};
use crate::protos::common::{Payload, WorkflowType};
use crate::protos::history::history_event::Attributes;
use crate::protos::rpc::{
    GetWorkflowExecutionHistoryRequest, StartWorkflowExecutionRequest, TerminateWorkflowExecutionRequest,
};
use crate::rpc::{self, call, execution, found};
use crate::time;

const WORKFLOW_TYPE: &str = "FlowstateResult";
const TASK_QUEUE: &str = "flowstate-results";
/// For one that is never fetched, as when its run is terminated.
const LIFE: Duration = Duration::from_hours(90 * 24);

impl Cluster {
    /// `activity` names the activity that made the report.
    pub(crate) async fn park(&self, activity: &[u8], report: Payload) -> Result<Parked, Status> {
        let workflow_id = format!("flowstate-result/{}", hex::encode(activity));
        let size = report.data.len() as u64;
        let request = StartWorkflowExecutionRequest {
            namespace: self.connection.namespace.clone(),
            workflow_id: workflow_id.clone(),
            workflow_type: Some(WorkflowType { name: WORKFLOW_TYPE.into() }),
            task_queue: rpc::task_queue(TASK_QUEUE),
            input: one(report),
            workflow_execution_timeout: time::length(LIFE),
            identity: self.identity(),
            request_id: rpc::request_id(),
            ..Default::default()
        };
        match call!(self.connection, start_workflow_execution, request) {
            Err(status) if status.code != Code::AlreadyExists => Err(status),
            _ => Ok(Parked { workflow_id, size, ..Default::default() }),
        }
    }

    /// Gives the report, and ends its workflow. It can be read again for as long as the namespace keeps histories.
    pub(crate) async fn unpark(&self, parked: &Parked) -> Result<Option<Payload>, Status> {
        let namespace = self.connection.namespace.clone();
        let execution = execution(&parked.workflow_id, "");
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: namespace.clone(),
            execution: execution.clone(),
            ..Default::default()
        };
        let history = found(call!(self.connection, get_workflow_execution_history, request))?.and_then(|it| it.history);
        let request = TerminateWorkflowExecutionRequest {
            namespace,
            workflow_execution: execution,
            reason: "its run has fetched it".into(),
            identity: self.identity(),
            ..Default::default()
        };
        found(call!(self.connection, terminate_workflow_execution, request))?;
        Ok(match history.and_then(|history| history.events.into_iter().next()?.attributes) {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) => first(started.input),
            _ => None,
        })
    }
}

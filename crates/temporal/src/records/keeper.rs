//! Answering the workflow tasks of records: one with a long history continues as new, and an empty one ends.
//!
//! Every process that writes records does this, servers too. So it needs no worker, and no worker's version.

use std::time::Duration;

use flowstate_api::Status;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic;

use super::contents::Log;
use super::{RecordId, TASK_QUEUE, read_log};
use crate::Connection;
use crate::payloads::{one, pack};
use crate::protos::command::command::Attributes;
use crate::protos::command::{Command, ContinueAsNewWorkflowExecutionCommandAttributes};
use crate::protos::enums::CommandType;
use crate::protos::rpc::{
    PollWorkflowTaskQueueRequest, PollWorkflowTaskQueueResponse, RespondWorkflowTaskCompletedRequest,
};
use crate::rpc::{self, call};

/// Temporal ends an idle poll after a minute.
const POLL_TIMEOUT: Duration = Duration::from_secs(70);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(2);
/// A record continues as new after this many changes, or once they are larger than both this and its contents.
const MAX_CHANGES: usize = 32;
const MAX_CHANGE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(super) struct Keeper {
    pub(super) connection: Connection,
    pub(super) namespace: String,
}

impl Keeper {
    pub(super) async fn run(self) {
        loop {
            let mut request = tonic::Request::new(PollWorkflowTaskQueueRequest {
                namespace: self.namespace.clone(),
                task_queue: rpc::task_queue(TASK_QUEUE),
                identity: self.connection.grpc.identity().into(),
                ..Default::default()
            });
            request.set_timeout(POLL_TIMEOUT);
            match self.connection.grpc.clone().poll_workflow_task_queue(request).await.map(tonic::Response::into_inner)
            {
                Ok(task) if task.task_token.is_empty() => {}
                // If the answer is refused because a change came meanwhile, Temporal gives the task out again.
                Ok(task) => drop(tokio::spawn(self.clone().answer(task))),
                Err(_reported_by_other_calls) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
            }
        }
    }

    async fn answer(self, task: PollWorkflowTaskQueueResponse) -> Result<(), Status> {
        let log = if task.next_page_token.is_empty() {
            let mut log = Log::default();
            log.take(task.history.unwrap_or_default().events).ok().map(|()| log)
        } else {
            let execution = task.workflow_execution.unwrap_or_default();
            let id = RecordId { namespace: self.namespace.clone(), workflow_id: execution.workflow_id };
            // A history that could not be found must not pass for an empty record.
            read_log(&self.connection, &id, &execution.run_id, None).await.ok().filter(|log| !log.verdicts.is_empty())
        };
        let request = RespondWorkflowTaskCompletedRequest {
            task_token: task.task_token,
            commands: log.as_ref().and_then(command).into_iter().collect(),
            identity: self.connection.grpc.identity().into(),
            namespace: self.namespace.clone(),
            ..Default::default()
        };
        call!(self.connection, respond_workflow_task_completed, request).map(drop)
    }
}

fn command(log: &Log) -> Option<Command> {
    let is_long = log.verdicts.len() >= MAX_CHANGES
        || (log.verdicts.len() > 1 && log.bytes > MAX_CHANGE_BYTES.max(log.contents.size()));
    let (kind, attributes) = if log.contents.items.is_empty() {
        (
            CommandType::CompleteWorkflowExecution,
            Attributes::CompleteWorkflowExecutionCommandAttributes(Default::default()),
        )
    } else if is_long {
        let next =
            ContinueAsNewWorkflowExecutionCommandAttributes { input: one(pack(&log.contents)), ..Default::default() };
        (CommandType::ContinueAsNewWorkflowExecution, Attributes::ContinueAsNewWorkflowExecutionCommandAttributes(next))
    } else {
        return None;
    };
    Some(Command { command_type: kind.into(), attributes: Some(attributes), ..Default::default() })
}

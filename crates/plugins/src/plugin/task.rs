//! One attempt at a plugin's task.

use std::sync::Arc;

use flowstate_api::pb::plugin::execute_stream_response::Message;
use flowstate_api::pb::plugin::{ExecuteRequest, ExecuteResponse, ExecuteStreamResponse};
use flowstate_cel::Map;
use flowstate_engine::{ErrorKind, Input, TaskError, TaskRequest, TaskSchema};
use flowstate_tasks::{Attempt, Progress, Task};

use super::connect::{Answers, CallError};
use super::supervise::Plugin;
use super::{request, response};

const MAX_PROGRESS_BYTES: usize = 32;

pub(super) struct PluginTask {
    plugin: Arc<Plugin>,
    /// Which of the plugin's tasks it is.
    index: usize,
}

impl PluginTask {
    pub(super) fn all_of(plugin: &Arc<Plugin>) -> impl Iterator<Item = Self> {
        (0..plugin.schemas.len()).map(|index| Self { plugin: plugin.clone(), index })
    }

    /// There is no response if a stream ends without one.
    async fn call(
        &self,
        attempt: &Attempt<'_>,
        request: &ExecuteRequest,
    ) -> Result<Option<ExecuteResponse>, CallError> {
        let (endpoint, _lease) = self.plugin.endpoint(&attempt.context().identity.namespace).await?;
        let connection = endpoint.connect().await?;
        if attempt.request().inputs.values().any(|input| matches!(input, Input::Secret(_))) {
            endpoint.relay.mute();
        }
        attempt.set_progress(Progress::Unknown(format!(
            "plugin {:?} was called, and whether the task took effect is unknown",
            self.plugin.name()
        )));
        if self.plugin.offer.streams {
            // ExecuteStreamRequest is the same on the wire.
            first_response(connection.stream("TaskService/ExecuteStream", request).await?).await
        } else {
            connection.unary("TaskService/Execute", request).await.map(Some)
        }
    }
}

impl Task for PluginTask {
    fn schema(&self) -> TaskSchema {
        self.plugin.schemas[self.index].clone()
    }

    /// The protocol has no way to say that a task is safe to repeat.
    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        false
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        attempt.set_progress(Progress::NotApplied);
        let request =
            request::execute(&self.plugin.offer.tasks[self.index], &self.plugin.schemas[self.index], attempt).await?;
        let answer = match self.call(attempt, &request).await {
            Ok(Some(answer)) => response::outputs(&answer, &self.plugin.schemas[self.index], &attempt.scrubber()),
            Ok(None) => return Err(attempt.interrupted(ErrorKind::Internal, "its stream ended without a response")),
            Err(CallError::Broken(cause)) => return Err(attempt.interrupted(ErrorKind::Upstream, &cause)),
            Err(error) => Err(response::failure(&error)),
        };
        answer
            .map_err(|error| TaskError { cause: format!("plugin {:?}: {}", self.plugin.name(), error.cause), ..error })
    }
}

async fn first_response(mut answers: Answers) -> Result<Option<ExecuteResponse>, CallError> {
    while let Some((ExecuteStreamResponse { message }, size)) = answers.next().await? {
        match message {
            Some(Message::Response(response)) => return Ok(Some(*response)),
            _ if size > MAX_PROGRESS_BYTES => {
                return Err(CallError::Broken(format!(
                    "it sent {size} bytes of progress, over the limit of {MAX_PROGRESS_BYTES}"
                )));
            }
            // Yield to other tasks, so that a flood of progress messages cannot keep the step's timeout from firing.
            _ => tokio::task::coop::consume_budget().await,
        }
    }
    Ok(None)
}

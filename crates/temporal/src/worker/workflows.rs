//! Answering workflow tasks, each with the segment that it is for.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flowstate_api::{Code, Status};
use flowstate_backend::Tenant;
use flowstate_cel::Timestamp;

use temporalio_sdk_core::PollError;
use tokio_util::task::TaskTracker;

use super::commands::{self, Execution};
use super::progress::{Before, report};
use super::{Core, OnLog, until_shutdown};

use crate::objects::Objects;
use crate::payloads::{self, Unreadable};
use crate::protos::activity_result::activity_resolution::Status as Resolution;
use crate::protos::workflow_activation::workflow_activation_job::Variant as Job;
use crate::protos::workflow_activation::{InitializeWorkflow, WorkflowActivation};
use crate::protos::workflow_commands::WorkflowCommand;
use crate::protos::workflow_completion::{Success, WorkflowActivationCompletion, workflow_activation_completion};
use crate::segment::{Input, Segment, WorkflowTask};
use crate::{memo, time};

pub(super) struct Workflows {
    task_queue: String,
    tenant: Option<Tenant>,
    on_log: OnLog,
    objects: Objects,
    /// By the segment's own run id. Temporal's client says when to forget one.
    cached: Mutex<HashMap<String, Execution>>,
}

impl Workflows {
    pub(super) fn new(task_queue: String, tenant: Option<Tenant>, on_log: OnLog, objects: Objects) -> Self {
        Self { task_queue, tenant, on_log, objects, cached: Mutex::default() }
    }

    pub(super) async fn serve(self: Arc<Self>, core: &Arc<Core>) -> Result<(), PollError> {
        let answers = TaskTracker::new();
        while let Some(activation) = until_shutdown(core.poll_workflow_activation().await)? {
            let workflows = self.clone();
            let core = core.clone();
            answers.spawn(async move {
                let run_id = activation.run_id.clone();
                let answer = workflows.answer_with_objects(activation).await.unwrap_or_else(|status| {
                    tracing::warn!(run_id, cause = status.message, "a workflow task failed, and will be tried again");
                    WorkflowActivationCompletion::fail(
                        run_id,
                        payloads::failure("Unavailable", &status.message, None),
                        None,
                    )
                });
                if let Err(error) = core.complete_workflow_activation(answer).await {
                    tracing::error!(%error, "a workflow task could not be answered");
                }
            });
        }
        answers.close();
        answers.wait().await;
        Ok(())
    }

    async fn answer_with_objects(
        self: Arc<Self>,
        mut activation: WorkflowActivation,
    ) -> Result<WorkflowActivationCompletion, Status> {
        let objects = self.objects.clone();
        objects.fetch_all(&mut activation).await?;
        // A busy run must hold up neither the others nor the heartbeats.
        let answering = tokio::task::spawn_blocking(move || self.answer(activation));
        let (mut answer, has_objects) =
            answering.await.map_err(|error| Status::new(Code::Internal, error.to_string()))?;
        if has_objects {
            objects.put_all(&mut answer).await?;
        }
        Ok(answer)
    }

    /// Answers a workflow task. If a later release wrote the run, it fails the workflow task, so that a newer worker
    /// can take it. So it does if it lacks the run's object store. Any other fault ends the run.
    ///
    /// Also says whether the run has an object store.
    pub(super) fn answer(&self, activation: WorkflowActivation) -> (WorkflowActivationCompletion, bool) {
        let run_id = activation.run_id.clone();
        let outcome = catch_unwind(AssertUnwindSafe(|| self.activate(activation)));
        let commands = match outcome.unwrap_or_else(|_| Err(Unreadable::damaged("the engine hit an internal error"))) {
            Ok(commands) => commands,
            Err(Unreadable::Damaged(cause)) => vec![commands::refuse(&format!("the run cannot be executed: {cause}"))],
            Err(cause) => {
                tracing::warn!(run_id, %cause, "this worker cannot execute a run");
                let failure = payloads::failure("Refused", &format!("the run cannot be executed: {cause}"), None);
                return (WorkflowActivationCompletion::fail(run_id, failure, None), false);
            }
        };
        let status = workflow_activation_completion::Status::Successful(Success { commands, ..Default::default() });
        let has_objects = self.cached().get(&run_id).is_some_and(|execution| execution.segment.carry.has_objects);
        (WorkflowActivationCompletion { run_id, status: Some(status), ..Default::default() }, has_objects)
    }

    fn activate(&self, activation: WorkflowActivation) -> Result<Vec<WorkflowCommand>, Unreadable> {
        let mut execution = self.cached().remove(&activation.run_id);
        let mut inputs = Vec::new();
        let mut answers = Vec::new();
        for job in activation.jobs.into_iter().filter_map(|job| job.variant) {
            match job {
                Job::RemoveFromCache(_) => return Ok(Vec::new()),
                Job::InitializeWorkflow(start) => {
                    execution = Some(self.open(start, &activation.run_id)?);
                    inputs.push(Input::Began);
                }
                Job::QueryWorkflow(query) => answers.push(commands::refuse_query(query.query_id)),
                Job::DoUpdate(update) => answers.push(commands::refuse_update(update.protocol_instance_id)),
                other => inputs.extend(input(other)),
            }
        }
        let Some(mut execution) = execution else { return Ok(answers) };
        let now = time::read(activation.timestamp).unwrap_or(Timestamp::UNIX_EPOCH);
        let task = WorkflowTask { now, is_crowded: activation.continue_as_new_suggested, inputs };
        let before = Before::of(execution.segment.run());
        for command in execution.segment.advance(&task)? {
            answers.extend(execution.before(&command));
            answers.push(execution.translate(command, &self.task_queue));
        }
        if !activation.is_replaying && !task.inputs.is_empty() {
            report(&execution.segment, &task, &before, &self.on_log);
        }
        self.cached().insert(activation.run_id, execution);
        Ok(answers)
    }

    fn open(&self, start: InitializeWorkflow, execution_id: &str) -> Result<Execution, Unreadable> {
        let segment = Segment::open(start.arguments.first(), &start.workflow_id, execution_id)?;
        if self.tenant.as_ref().is_some_and(|own| *own != Tenant::of(&segment.run().origin().identity)) {
            return Err(Unreadable::damaged(
                "it reached another tenant's worker; give the server and the workers the same task queue prefix",
            ));
        }
        if segment.carry.has_objects && !self.objects.is_set() {
            return Err(Unreadable::NoObjects);
        }
        let mut memo = start.memo.unwrap_or_default().fields;
        memo::note_first(&mut memo, &segment.carry.run_id, start.start_time);
        Ok(Execution { segment, memo })
    }

    fn cached(&self) -> MutexGuard<'_, HashMap<String, Execution>> {
        self.cached.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn input(job: Job) -> Option<Input> {
    Some(match job {
        Job::FireTimer(_) => Input::Timer,
        Job::CancelWorkflow(_) => Input::Cancel,
        Job::SignalWorkflow(signal) => Input::of_signal(&signal.signal_name, signal.input.into_iter().next()),
        Job::ResolveActivity(resolved) => Input::Activity(
            resolved.seq,
            match resolved.result.and_then(|result| result.status) {
                Some(Resolution::Completed(success)) => success.result,
                Some(Resolution::Failed(failed)) => payloads::details(failed.failure),
                _ => None,
            },
        ),
        _ => return None,
    })
}

//! A segment's commands in Temporal's words.

use std::time::Duration;

use flowstate_backend::timeline;
use flowstate_engine::{Run, Status, TimerKind};

use crate::payloads::{cut, failure, one};
use crate::protos::common::{Memo, Payload, RetryPolicy};
use crate::protos::enums::ContinueAsNewVersioningBehavior;
use crate::protos::sdk::UserMetadata;
use crate::protos::workflow_commands::workflow_command::Variant;
use crate::protos::workflow_commands::{self as to, WorkflowCommand, query_result, update_response};
use crate::segment::{Activity, Command, Purpose, Segment};
use crate::{memo, time};

/// An attempt that has been silent for this long is lost.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(30);
/// An attempt keeps its own deadline. Temporal's is later by this much, for the report to get through.
const REPORT_MARGIN: Duration = Duration::from_mins(2);
const REDELIVERY_DELAY: Duration = Duration::from_secs(1);

/// A segment, and the memo that the next one inherits.
pub(super) struct Execution {
    pub(super) segment: Segment,
    pub(super) memo: memo::Fields,
}

impl Execution {
    /// To Temporal, a run that starts the next one has only continued as new. So its memo has to say how it ended.
    pub(super) fn before(&self, command: &Command) -> Option<WorkflowCommand> {
        let Command::StartNextRun { .. } = command else { return None };
        let upserted_memo = Some(Memo { fields: memo::Fields::from([memo::ended(self.segment.run().status())]) });
        Some(Variant::ModifyWorkflowProperties(to::ModifyWorkflowProperties { upserted_memo }).into())
    }

    pub(super) fn translate(&mut self, command: Command, task_queue: &str) -> WorkflowCommand {
        let run = self.segment.run();
        match command {
            Command::Schedule(activity) => schedule(*activity, task_queue),
            Command::CancelActivity(seq) => Variant::RequestCancelActivity(to::RequestCancelActivity { seq }).into(),
            Command::StartTimer(seq, length) => {
                let timer = to::StartTimer { seq, start_to_fire_timeout: time::length(length) };
                labelled(Variant::StartTimer(timer), &timer_label(run))
            }
            Command::CancelTimer(seq) => Variant::CancelTimer(to::CancelTimer { seq }).into(),
            Command::ShowGates(open) => self.show(memo::gates(&open)),
            Command::ShowFailure(text) => self.show(memo::failure(&text)),
            Command::Continue(input) => continue_as_new(input, self.memo.clone()),
            Command::StartNextRun { input, about } => {
                continue_as_new(input, memo::of_next_run(&self.memo, about.as_deref()))
            }
            Command::End(ending) => end(run, ending).into(),
        }
    }

    fn show(&mut self, field: (String, Payload)) -> WorkflowCommand {
        let fields = memo::Fields::from([field]);
        self.memo.extend(fields.clone());
        Variant::ModifyWorkflowProperties(to::ModifyWorkflowProperties { upserted_memo: Some(Memo { fields }) }).into()
    }
}

fn continue_as_new(input: Payload, memo: memo::Fields) -> WorkflowCommand {
    let next = to::ContinueAsNewWorkflowExecution {
        arguments: vec![input],
        memo,
        initial_versioning_behavior: ContinueAsNewVersioningBehavior::AutoUpgrade.into(),
        ..Default::default()
    };
    Variant::ContinueAsNewWorkflowExecution(next).into()
}

/// The engine does the retries. Temporal's retry policy only redelivers a lost activity, so that a worker can report
/// the loss, and repeats an errand.
fn schedule(activity: Activity, task_queue: &str) -> WorkflowCommand {
    let activity_id = activity.id();
    let Activity { number, purpose, input } = activity;
    let (kind, timeout, label) = match &purpose {
        Purpose::Attempt(request) => (cut(&request.task), request.timeout, timeline::label(&request.address, None)),
        Purpose::Errand(kind) => (*kind, Duration::ZERO, (*kind).into()),
    };
    let schedule = to::ScheduleActivity {
        seq: number,
        activity_id,
        activity_type: kind.into(),
        task_queue: task_queue.into(),
        arguments: vec![input],
        start_to_close_timeout: time::length(timeout.saturating_add(REPORT_MARGIN)),
        heartbeat_timeout: time::length(HEARTBEAT_TIMEOUT),
        retry_policy: Some(RetryPolicy { initial_interval: time::length(REDELIVERY_DELAY), ..Default::default() }),
        cancellation_type: to::ActivityCancellationType::WaitCancellationCompleted.into(),
        ..Default::default()
    };
    labelled(Variant::ScheduleActivity(schedule), &label)
}

fn timer_label(run: &Run) -> String {
    let Some(timer) = run.timers().min_by_key(|timer| timer.due) else { return "go on".into() };
    let suffix = match timer.kind {
        TimerKind::Sleep => "sleep",
        TimerKind::Gate => "wait timeout",
        TimerKind::Retry => "retry",
    };
    timeline::label(&timer.address, Some(suffix))
}

fn labelled(variant: Variant, label: &str) -> WorkflowCommand {
    const MAX_LABEL_BYTES: usize = 300;
    let summary = Some(memo::json_payload(&&label[..label.floor_char_boundary(MAX_LABEL_BYTES)]));
    WorkflowCommand { user_metadata: Some(UserMetadata { summary, details: None }), ..variant.into() }
}

fn end(run: &Run, ending: Payload) -> Variant {
    match run.verdict() {
        None => Variant::CompleteWorkflowExecution(to::CompleteWorkflowExecution { result: Some(ending) }),
        Some(verdict) if verdict.status == Status::Canceled => {
            Variant::CancelWorkflowExecution(to::CancelWorkflowExecution { details: one(ending) })
        }
        Some(verdict) => {
            let kind = verdict.kind.as_ref().map_or("", |kind| kind.as_str());
            let failure = failure(kind, &run.redactor().text(&verdict.message), Some(ending));
            Variant::FailWorkflowExecution(to::FailWorkflowExecution { failure: Some(failure) })
        }
    }
}

/// Fails a run that cannot be executed at all.
pub(super) fn refuse(message: &str) -> WorkflowCommand {
    Variant::FailWorkflowExecution(to::FailWorkflowExecution { failure: Some(failure("Refused", message, None)) })
        .into()
}

pub(super) fn refuse_query(query_id: String) -> WorkflowCommand {
    let refusal = failure("Refused", "a Flowstate run answers no queries; read it with `flow get`", None);
    Variant::RespondToQuery(to::QueryResult { query_id, variant: Some(query_result::Variant::Failed(refusal)) }).into()
}

pub(super) fn refuse_update(protocol_instance_id: String) -> WorkflowCommand {
    let refusal = failure("Refused", "a Flowstate run takes no updates; use `flow signal`", None);
    let response = Some(update_response::Response::Rejected(refusal));
    Variant::UpdateResponse(to::UpdateResponse { protocol_instance_id, response }).into()
}

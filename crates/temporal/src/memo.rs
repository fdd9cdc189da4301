//! What a listing knows of a run. It is JSON, so that Temporal's own tools show it too.

use std::collections::{BTreeMap, HashMap};

use flowstate_api::pb::run_response::Status;
use flowstate_api::{json, pb};
use flowstate_backend::{RequestKey, Slot};
use flowstate_engine::{Identity, Run};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::payloads::cut;
use crate::protos::common::{Memo, Payload};
use crate::protos::enums::WorkflowExecutionStatus;
use crate::protos::workflow::WorkflowExecutionInfo;
use crate::time;

const ABOUT: &str = "flowstate.run";
const FIRST: &str = "flowstate.first";
/// Marks a run that unread signals started: whichever segment has this and no `FIRST` is its first.
const FOLLOWS: &str = "flowstate.follows";
/// Whether a run that started the next one had completed.
const COMPLETED: &str = "flowstate.completed";
const GATES: &str = "flowstate.gates";
/// The start of the redacted message of a run that has failed. On an open run, it means that the run is held.
const FAILURE: &str = "flowstate.failure";

pub(crate) type Fields = HashMap<String, Payload>;

/// What is settled when a run is submitted.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct About {
    name: String,
    starter: String,
    labels: BTreeMap<String, String>,
    reason: String,
    /// The digests of the request id and of the submission.
    pub(crate) request: Option<[String; 2]>,
    /// The digest of its slot in hexadecimal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) slot: Option<String>,
    /// The latest of the runs that it goes on from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) resumes: Vec<String>,
    /// Tells the resume that made it from any other that was asked for at the same time.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) resume_id: String,
    /// Whether it is of the schedule that saving its workflow made.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_trigger: bool,
}

/// A run's first segment, as the later ones remember it.
#[derive(Serialize, Deserialize)]
struct First {
    run_id: String,
    start_time: String,
}

impl About {
    pub(crate) fn new(workflow: &pb::Workflow, run: &Run, reason: &str, request: Option<RequestKey>) -> Self {
        Self {
            name: workflow.name.clone(),
            starter: run.origin().starter.as_ref().map(Identity::principal).unwrap_or_default(),
            labels: workflow.labels.clone().into_iter().chain(run.computed_labels().unwrap_or_default()).collect(),
            reason: cut(reason).into(),
            request: request.map(|key| [key.id, key.submission].map(hex::encode)),
            slot: Slot::of(run).map(|slot| hex::encode(slot.digest)),
            ..Self::default()
        }
    }

    pub(crate) fn in_fields(fields: &Fields) -> Self {
        fields.get(ABOUT).and_then(|payload| serde_json::from_slice(&payload.data).ok()).unwrap_or_default()
    }

    pub(crate) fn of(info: &WorkflowExecutionInfo) -> Self {
        read(info, ABOUT).unwrap_or_default()
    }

    pub(crate) fn memo(&self) -> Memo {
        Memo { fields: Fields::from([(ABOUT.into(), json_payload(self))]) }
    }
}

/// The field that lists the open gates.
pub(crate) fn gates(open: &[pb::PendingWait]) -> (String, Payload) {
    // The whole field is written to the history each time that a gate opens, so it holds only the start of a prompt.
    const MAX_PROMPT_BYTES: usize = 2048;
    let brief = |gate: &pb::PendingWait| {
        let mut gate = pb::PendingWait { payload: Vec::new(), ..gate.clone() };
        if gate.prompt.len() > MAX_PROMPT_BYTES {
            gate.prompt.replace_range(
                gate.prompt.floor_char_boundary(MAX_PROMPT_BYTES)..,
                "… [cut: read the run for all of it]",
            );
            gate.prompt_truncated = true;
        }
        json::to_json(&gate)
    };
    (GATES.into(), json_payload(&Vec::from_iter(open.iter().map(brief))))
}

/// The field that says how a run ended that then started the next one.
pub(crate) fn ended(status: flowstate_engine::Status) -> (String, Payload) {
    (COMPLETED.into(), json_payload(&(status == flowstate_engine::Status::Completed)))
}

/// The field that says why a run failed, or with no text, that it is no longer held.
pub(crate) fn failure(text: &str) -> (String, Payload) {
    (FAILURE.into(), json_payload(&text))
}

/// The memo of the run that follows the one with these `fields`. `about` is that of a resumed run, as JSON. With none,
/// the new run takes the other's unread signals.
pub(crate) fn of_next_run(fields: &Fields, about: Option<&[u8]>) -> Fields {
    let about = match about {
        Some(about) => serde_json::from_slice(about).unwrap_or_default(),
        None => About { reason: String::new(), request: None, ..About::in_fields(fields) },
    };
    let mut fields = about.memo().fields;
    fields.insert(FOLLOWS.into(), json_payload(&true));
    fields
}

/// Records the first segment, unless `fields` already has it.
pub(crate) fn note_first(fields: &mut Fields, run_id: &str, start_time: Option<prost_types::Timestamp>) {
    let start_time = time::read(start_time).map(|moment| moment.to_string()).unwrap_or_default();
    fields.entry(FIRST.into()).or_insert_with(|| json_payload(&First { run_id: run_id.into(), start_time }));
}

/// The run whose latest segment this is.
pub(crate) fn summary(info: &WorkflowExecutionInfo) -> pb::RunSummary {
    let about = About::of(info);
    let first = read::<First>(info, FIRST);
    let status = match read(info, COMPLETED) {
        Some(true) => Status::STATUS_COMPLETED,
        Some(false) => Status::STATUS_FAILED,
        None => status(info.status()),
    };
    let execution = info.execution.clone().unwrap_or_default();
    let began = first.as_ref().and_then(|first| first.start_time.parse().ok()).or(time::read(info.start_time));
    let gates = read::<Vec<serde_json::Value>>(info, GATES).filter(|_| status == Status::STATUS_RUNNING);
    let version = info.versioning_info.as_ref().and_then(|versioning| versioning.deployment_version.as_ref());
    let failure =
        read::<String>(info, FAILURE).filter(|_| matches!(status, Status::STATUS_RUNNING | Status::STATUS_FAILED));
    let failure = failure.unwrap_or_default();
    pb::RunSummary {
        held: status == Status::STATUS_RUNNING && !failure.is_empty(),
        failure,
        workflow_id: execution.workflow_id,
        run_id: match first {
            Some(first) => first.run_id,
            None if info.first_run_id.is_empty() || read(info, FOLLOWS) == Some(true) => execution.run_id,
            None => info.first_run_id.clone(),
        },
        status: status.into(),
        start_time: began.map(flowstate_api::time::timestamp).into(),
        close_time: time::shown(info.close_time).filter(|_| status != Status::STATUS_RUNNING).into(),
        name: about.name,
        labels: about.labels,
        starter: about.starter,
        worker_version: version.map(|it| format!("{}.{}", it.deployment_name, it.build_id)).unwrap_or_default(),
        pending_waits: gates.iter().flatten().filter_map(|gate| json::from_json(gate).ok()).collect(),
        ..Default::default()
    }
}

pub(crate) fn status(status: WorkflowExecutionStatus) -> Status {
    match status {
        WorkflowExecutionStatus::Completed => Status::STATUS_COMPLETED,
        WorkflowExecutionStatus::Failed => Status::STATUS_FAILED,
        WorkflowExecutionStatus::Canceled => Status::STATUS_CANCELED,
        WorkflowExecutionStatus::Terminated => Status::STATUS_TERMINATED,
        WorkflowExecutionStatus::TimedOut => Status::STATUS_TIMED_OUT,
        _ => Status::STATUS_RUNNING,
    }
}

pub(crate) fn json_payload(value: &impl Serialize) -> Payload {
    Payload {
        metadata: HashMap::from([("encoding".into(), b"json/plain".into())]),
        data: serde_json::to_vec(value).unwrap_or_default(),
        ..Default::default()
    }
}

fn read<T: DeserializeOwned>(info: &WorkflowExecutionInfo, key: &str) -> Option<T> {
    serde_json::from_slice(&info.memo.as_ref()?.fields.get(key)?.data).ok()
}

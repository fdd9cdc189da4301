//! The answer of a workflow's tool, and its ladder.

use flowstate_api::pb::run_response::Status;
use flowstate_api::{json, pb};
use serde_json::{Value, json};

use crate::settings::ToolSettings;
use crate::size::bound::{Bound, Document, Rung};
use crate::size::shrink_values;

pub(super) struct Report {
    run: pb::GetResponse,
    /// What to do about a run that is still open.
    advice: Option<String>,
    /// The size as plain JSON, and the name, of each output that is left, smallest first.
    outputs: Vec<(usize, String)>,
    dropped_outputs: usize,
    limit: usize,
}

impl Report {
    pub(super) fn new(mut run: pb::GetResponse, settings: &ToolSettings, bound: Bound) -> Self {
        let advice = (run.status == Status::STATUS_RUNNING).then(|| {
            let next = match run.progress.pending_waits.is_empty() {
                true if run.held.is_set() => "It has failed and is held; see flowstate_get.".to_owned(),
                true if !run.pending_permissions.is_empty() => {
                    "It waits for a permission: pass each `command` on to the user.".to_owned()
                }
                true => "Follow it with flowstate_get, giving its `workflowId` and a `wait`.".to_owned(),
                false => settings.gate_advice(&run),
            };
            format!("The run goes on; calling this tool again would start another. {next}")
        });
        shrink_values::keep_outputs_once(&mut run);
        let measured =
            |(name, value): (&String, _)| (json::Document::of(value).plain().to_string().len(), name.clone());
        let mut outputs = Vec::from_iter(run.run_outputs.values.iter().map(measured));
        outputs.sort();
        Self { run, advice, outputs, dropped_outputs: 0, limit: bound.bytes() }
    }

    fn document(&self) -> Value {
        let mut run = json::run_document(&self.run);
        let outputs = match run["runOutputs"].take() {
            Value::Null if self.run.status == Status::STATUS_COMPLETED => json!({}),
            outputs => outputs,
        };
        let dropped = (self.dropped_outputs > 0).then(|| {
            format!(
                "To fit {} bytes, the largest outputs were left out ({}); `flow get` in a terminal shows them.",
                self.limit, self.dropped_outputs
            )
        });
        let members = [
            ("workflowId", run["workflowId"].take()),
            ("status", run["status"].take()),
            ("outputs", outputs),
            ("error", run["error"].take()),
            ("pendingWaits", run["progress"]["pendingWaits"].take()),
            ("pendingWaitsTruncated", self.run.progress.pending_waits_truncated.then_some(true).into()),
            ("pendingPermissions", run["pendingPermissions"].take()),
            ("notice", run["notice"].take()),
            ("note", self.advice.clone().or(dropped).into()),
        ];
        let says_something = |(_, value): &(_, Value)| !value.is_null() && *value != "" && *value != json!([]);
        members.into_iter().filter(says_something).collect()
    }

    fn cap_error(&mut self, bound: Bound) {
        shrink_values::cap_error(&mut self.run, bound.message_bytes());
    }

    fn drop_largest_outputs(&mut self, bound: Bound) {
        while !bound.admits(self)
            && let Some((_, largest)) = self.outputs.pop()
        {
            self.run.run_outputs.get_or_insert_default().values.remove(&largest);
            self.dropped_outputs += 1;
        }
    }

    fn thin_gates(&mut self, bound: Bound) {
        while !bound.admits(self) && shrink_values::halve_gates(&mut self.run) {}
    }
}

impl Document for Report {
    const LADDER: &[Rung<Self>] = &[Self::cap_error, Self::drop_largest_outputs, Self::thin_gates];

    fn least_bytes(&self) -> usize {
        self.outputs.iter().map(|(size, _)| size).sum()
    }

    fn text(&self) -> String {
        self.document().to_string()
    }

    fn structured(&self) -> Option<Value> {
        Some(self.document())
    }

    fn is_error(&self) -> bool {
        self.run.status != Status::STATUS_RUNNING && self.run.status != Status::STATUS_COMPLETED
    }

    fn remedy(&self) -> String {
        format!("run {:?} is {}, and flowstate_get shows it", self.run.workflow_id, self.run.status)
    }
}

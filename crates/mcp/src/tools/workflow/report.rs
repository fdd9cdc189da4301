//! The answer of a workflow's tool, and its ladder.

use flowstate_api::pb::run_response::Status;
use flowstate_api::{json, pb};
use serde_json::{Value, json};

use crate::bound::{Bound, Document, Rung};
use crate::reduce;
use crate::settings::Settings;

pub(super) struct Report {
    run: pb::GetResponse,
    /// What to do about a run that is still open.
    advice: Option<String>,
    dropped_outputs: usize,
    limit: usize,
}

impl Report {
    pub(super) fn new(run: pb::GetResponse, settings: &Settings, bound: Bound) -> Self {
        let advice = (run.status == Status::STATUS_RUNNING).then(|| {
            let next = match run.progress.pending_waits.is_empty() {
                true => "Follow it with flowstate_get, giving its `workflowId` and a `wait`.".to_owned(),
                false => settings.signals_from().pointer(),
            };
            format!("The run goes on; calling this tool again would start another. {next}")
        });
        Self { run, advice, dropped_outputs: 0, limit: bound.bytes() }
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
            ("notice", run["notice"].take()),
            ("note", self.advice.clone().or(dropped).into()),
        ];
        let says_something = |(_, value): &(_, Value)| !value.is_null() && *value != "" && *value != json!([]);
        members.into_iter().filter(says_something).collect()
    }

    fn cap_error(&mut self, bound: Bound) {
        reduce::cap_error(&mut self.run, bound.message_bytes());
    }

    fn drop_largest_outputs(&mut self, bound: Bound) {
        self.run.run_outputs = reduce::replace_outputs(&mut self.run, None).into();
        while !bound.admits(self)
            && let Some(outputs) = self.run.run_outputs.as_option_mut()
            && let Some((largest, _)) = outputs.values.iter().max_by_key(|(_, value)| reduce::size(*value))
        {
            outputs.values.remove(&largest.clone());
            self.dropped_outputs += 1;
        }
    }

    fn thin_gates(&mut self, bound: Bound) {
        while !bound.admits(self) && reduce::halve_gates(&mut self.run) {}
    }
}

impl Document for Report {
    const LADDER: &[Rung<Self>] = &[Self::cap_error, Self::drop_largest_outputs, Self::thin_gates];

    fn least_bytes(&self) -> usize {
        // A plain value can be shorter than its binary form, but not by this much.
        reduce::size(&*self.run.run_outputs) / 16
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

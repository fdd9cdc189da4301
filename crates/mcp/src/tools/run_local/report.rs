//! The answer about a local run, and its ladder.

use flowstate_api::pb::run_response::Status;

use serde_json::{Value, json};

use crate::size::bound::{Bound, Document, Rung};
use crate::size::shrink_run::{AboutRun, Reduction};
use crate::size::shrink_values;

pub(super) struct Report {
    reduction: Reduction,
    logs: Vec<Value>,
    advice: Option<String>,
    warnings: Vec<String>,
    limit: usize,
}

impl Report {
    pub(super) fn new(
        reduction: Reduction,
        logs: Vec<Value>,
        advice: Option<String>,
        warnings: Vec<String>,
        bound: Bound,
    ) -> Self {
        let mut report = Self { reduction, logs, advice, warnings, limit: bound.bytes() };
        report.preflight(bound);
        report
    }

    /// First removes what is far too large. Otherwise each later step would encode megabytes, and the
    /// logs would be dropped for no gain.
    fn preflight(&mut self, bound: Bound) {
        for rung in [Self::reduce_transcript, Self::drop_outputs, Self::cap_error, Self::truncate] {
            if self.least_bytes() > bound.bytes() || self.reduction.document().to_string().len() > bound.bytes() {
                rung(self, bound);
            }
        }
    }

    fn drop_logs(&mut self, _: Bound) {
        self.reduction.note(!std::mem::take(&mut self.logs).is_empty(), "the logs were dropped");
    }

    fn losses(&self) -> Option<String> {
        Some(format!(
            "To fit {} bytes, {}. Declare just what you need under `outputs:`, or see everything with `flow run local`.",
            self.limit,
            self.reduction.account()?
        ))
    }

    fn document(&self) -> Value {
        let mut document = json!({});
        document["run"] = self.reduction.document();
        if !self.logs.is_empty() {
            document["logs"] = self.logs.as_slice().into();
        }
        if !self.warnings.is_empty() {
            document["warnings"] = self.warnings.as_slice().into();
        }
        let omission =
            self.reduction.omission("`steps` shows those that it names, but another call runs the workflow again.");
        let notes: Vec<_> = self.advice.clone().into_iter().chain(omission).chain(self.losses()).collect();
        if !notes.is_empty() {
            document["note"] = notes.join(" ").into();
        }
        document
    }
}

impl AboutRun for Report {
    fn reduction(&mut self) -> &mut Reduction {
        &mut self.reduction
    }
}

impl Document for Report {
    const LADDER: &[Rung<Self>] =
        &[Self::drop_logs, Self::reduce_transcript, Self::drop_outputs, Self::cap_error, Self::truncate, Self::thin];

    fn least_bytes(&self) -> usize {
        shrink_values::least_json_size(&self.reduction.run)
    }

    fn text(&self) -> String {
        self.document().to_string()
    }

    fn structured(&self) -> Option<Value> {
        Some(self.document())
    }

    fn is_error(&self) -> bool {
        self.reduction.run.status != Status::STATUS_COMPLETED
    }

    fn remedy(&self) -> String {
        let ending = if self.is_error() { "did not complete" } else { "completed" };
        format!("the run {ending}, so its effects have happened. `flow run local` can show such a run in full")
    }
}

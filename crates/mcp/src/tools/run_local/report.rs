//! The answer about a local run, and its ladder.

use flowstate_api::pb::run_response::Status;
use flowstate_api::{json, pb};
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
        run: pb::GetResponse,
        logs: Vec<Value>,
        advice: Option<String>,
        warnings: Vec<String>,
        bound: Bound,
    ) -> Self {
        let mut report = Self { reduction: Reduction::new(run), logs, advice, warnings, limit: bound.bytes() };
        report.preflight(bound);
        report
    }

    /// First removes what would not fit even in binary form. Otherwise each later step would encode megabytes, and the
    /// logs would be dropped for no gain.
    fn preflight(&mut self, bound: Bound) {
        for rung in [Self::reduce_transcript, Self::drop_outputs, Self::cap_error, Self::truncate] {
            if shrink_values::size(&self.reduction.run) > bound.bytes() {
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

    fn around(&self, run: Value) -> Value {
        let mut document = json!({});
        document["run"] = run;
        if !self.logs.is_empty() {
            document["logs"] = self.logs.as_slice().into();
        }
        if !self.warnings.is_empty() {
            document["warnings"] = self.warnings.as_slice().into();
        }
        let notes: Vec<_> = self.advice.clone().into_iter().chain(self.losses()).collect();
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
        shrink_values::size(&self.reduction.run)
    }

    fn text(&self) -> String {
        self.around(json::to_json(&self.reduction.run)).to_string()
    }

    fn structured(&self) -> Option<Value> {
        self.losses().is_none().then(|| self.around(json::run_document(&self.reduction.run)))
    }

    fn is_error(&self) -> bool {
        self.reduction.run.status != Status::STATUS_COMPLETED
    }

    fn remedy(&self) -> String {
        let ending = if self.is_error() { "did not complete" } else { "completed" };
        format!("the run {ending}, so its effects have happened. `flow run local` can show such a run in full")
    }
}

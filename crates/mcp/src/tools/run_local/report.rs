//! The answer about a local run, and its ladder.

use flowstate_api::pb::run_response::Status;
use flowstate_api::{json, pb};
use serde_json::{Value, json};

use crate::bound::{Bound, Document, Rung};
use crate::reduce;

pub(super) struct Report {
    run: pb::GetResponse,
    logs: Vec<Value>,
    advice: Option<String>,
    limit: usize,
    recorded_steps: usize,
    lost: Losses,
}

#[derive(Default)]
struct Losses {
    logs: bool,
    /// Steps are missing from the transcript: how many are left.
    steps_kept: Option<usize>,
    /// The declared outputs, set aside in case hollowing the steps makes room for them.
    outputs: Option<pb::RunOutputs>,
    end_of_error: bool,
    step_values: bool,
}

impl Report {
    /// `run` must be redacted already, as a sensitive value that was cut short could no longer be found.
    pub(super) fn new(
        mut run: pb::GetResponse,
        logs: Vec<Value>,
        advice: Option<String>,
        bound: Bound,
    ) -> Self {
        let recorded_steps = reduce::step_count(&mut run);
        let mut report = Self {
            run,
            logs,
            advice,
            limit: bound.bytes(),
            recorded_steps,
            lost: Losses::default(),
        };
        report.preflight(bound);
        report
    }

    /// Takes what cannot fit even in binary form, so that megabytes are not encoded for each rung, and the logs are
    /// not dropped in vain.
    fn preflight(&mut self, bound: Bound) {
        for rung in [Self::reduce_transcript, Self::drop_outputs, Self::cap_error, Self::hollow] {
            if reduce::size(&self.run) > bound.bytes() {
                rung(self, bound);
            }
        }
    }

    fn drop_logs(&mut self, _: Bound) {
        self.lost.logs = !std::mem::take(&mut self.logs).is_empty();
    }

    fn reduce_transcript(&mut self, bound: Bound) {
        reduce::transcript(&mut self.run, bound.transcript_bytes());
        self.count_steps();
    }

    fn drop_outputs(&mut self, _: Bound) {
        if let Some(outputs) = reduce::replace_outputs(&mut self.run, None) {
            self.lost.outputs = Some(outputs);
        }
    }

    fn cap_error(&mut self, bound: Bound) {
        self.lost.end_of_error =
            self.lost.end_of_error || reduce::cap_error(&mut self.run, bound.message_bytes());
    }

    fn hollow(&mut self, bound: Bound) {
        self.lost.step_values = self.lost.step_values || reduce::hollow(&mut self.run);
        self.restore_outputs(bound);
    }

    /// For a run with so many steps that their names alone are too much.
    fn thin(&mut self, bound: Bound) {
        while !bound.admits(self) && reduce::halve(&mut self.run) {
            self.count_steps();
        }
        self.restore_outputs(bound);
    }

    /// The declared outputs are what the caller came for, so they return if there is now room.
    fn restore_outputs(&mut self, bound: Bound) {
        if let Some(outputs) =
            self.lost.outputs.take_if(|outputs| reduce::size(outputs) <= bound.bytes())
        {
            reduce::replace_outputs(&mut self.run, Some(outputs));
            if !bound.admits(self) {
                self.drop_outputs(bound);
            }
        }
    }

    fn count_steps(&mut self) {
        self.lost.steps_kept =
            Some(reduce::step_count(&mut self.run)).filter(|&kept| kept < self.recorded_steps);
    }

    fn losses(&self) -> Option<String> {
        let lost = &self.lost;
        let phrases = [
            lost.logs.then(|| "the logs were dropped".to_owned()),
            lost.steps_kept
                .map(|kept| format!("{kept} of {} steps were kept", self.recorded_steps)),
            lost.outputs.is_some().then(|| "the declared outputs were dropped".to_owned()),
            lost.end_of_error.then(|| "the error message was cut".to_owned()),
            lost.step_values.then(|| "step values were replaced by their sizes".to_owned()),
        ];
        let phrases: Vec<_> = phrases.into_iter().flatten().collect();
        (!phrases.is_empty()).then(|| {
            format!(
                "To fit {} bytes, {}. Declare just what you need under `outputs:`, or see everything with \
                 `flow run local`.",
                self.limit,
                phrases.join("; ")
            )
        })
    }

    fn around(&self, run: Value) -> Value {
        let mut document = json!({});
        document["run"] = run;
        if !self.logs.is_empty() {
            document["logs"] = self.logs.as_slice().into();
        }
        let notes: Vec<_> = self.advice.clone().into_iter().chain(self.losses()).collect();
        if !notes.is_empty() {
            document["note"] = notes.join(" ").into();
        }
        document
    }
}

impl Document for Report {
    const LADDER: &[Rung<Self>] = &[
        Self::drop_logs,
        Self::reduce_transcript,
        Self::drop_outputs,
        Self::cap_error,
        Self::hollow,
        Self::thin,
    ];

    fn text(&self) -> String {
        self.around(json::to_json(&self.run)).to_string()
    }

    fn structured(&self) -> Option<Value> {
        self.losses().is_none().then(|| self.around(json::run_document(&self.run)))
    }

    fn is_error(&self) -> bool {
        self.run.status != Status::STATUS_COMPLETED
    }

    fn remedy(&self) -> String {
        let ending = if self.is_error() { "did not complete" } else { "completed" };
        format!(
            "the run {ending}, so its effects have happened. `flow run local` can show such a run in full"
        )
    }
}

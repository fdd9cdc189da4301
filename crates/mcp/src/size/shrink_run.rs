//! The shrinking steps that all answers about a run share, and the note that says what they removed.

use flowstate_api::{json, pb};
use serde_json::Value;

use crate::size::bound::{Bound, Document};
use crate::size::shrink_values;

/// How much of its steps' values an answer shows, unless the caller names the steps.
const UNASKED_STEP_BYTES: usize = 2 << 10;
/// How many of the other steps it names.
const MAX_OMITTED_NAMES: usize = 20;

/// A run, and a record of what has been removed from it.
pub(crate) struct Reduction {
    pub(crate) run: pb::GetResponse,
    /// The size and id of the largest steps that were not asked for, and how many there were in all.
    omitted: (Vec<(usize, String)>, usize),
    recorded_steps: usize,
    /// Steps are missing from the transcript: how many are left.
    steps_kept: Option<usize>,
    /// The declared outputs, set aside in case truncating the steps makes room for them.
    outputs: Option<pb::RunOutputs>,
    /// What else was taken, in words.
    losses: Vec<&'static str>,
}

impl Reduction {
    /// `run` must be redacted already, as a sensitive value that was cut short could no longer be found.
    /// It shows the steps that are `named`, or else the smallest.
    pub(crate) fn new(mut run: pb::GetResponse, named: &[String]) -> Self {
        shrink_values::keep_outputs_once(&mut run);
        let mut omitted =
            Vec::from_iter(std::mem::take(&mut run.omitted_steps).into_iter().map(|(id, size)| (size as usize, id)));
        omitted.sort_by(|one, other| other.cmp(one));
        match named {
            [] => omitted.extend(shrink_values::keep_small(&mut run, UNASKED_STEP_BYTES)),
            _ => shrink_values::keep_named(&mut run, named),
        }
        let count = omitted.len();
        omitted.truncate(MAX_OMITTED_NAMES);
        Self {
            omitted: (omitted, count),
            recorded_steps: shrink_values::step_count(&mut run),
            run,
            steps_kept: None,
            outputs: None,
            losses: Vec::new(),
        }
    }

    /// The run as plain JSON, with the sizes of the steps that were not asked for as `omittedSteps`.
    pub(crate) fn document(&self) -> Value {
        let mut run = json::Document::of(&self.run).brief().to_value();
        if let Some(fields) = run.as_object_mut() {
            fields.retain(|name, field| {
                name == "runOutputs" || field.as_object().is_none_or(|members| !members.is_empty())
            });
        }
        if !self.omitted.0.is_empty() {
            run["omittedSteps"] = self.omitted.0.iter().map(|(size, id)| (id.as_str(), *size)).collect();
        }
        run
    }

    /// If some steps were not asked for, a sentence that says so and ends with `how` to get them.
    pub(crate) fn omission(&self, how: &str) -> Option<String> {
        let count = self.omitted.1;
        (count > 0).then(|| {
            format!("The values of {count} step(s) are left out, and `omittedSteps` has the largest, in bytes. {how}")
        })
    }

    /// Notes `loss`, once, if it `happened`.
    pub(crate) fn note(&mut self, happened: bool, loss: &'static str) {
        if happened && !self.losses.contains(&loss) {
            self.losses.push(loss);
        }
    }

    /// A description of all that was removed, if anything was.
    pub(crate) fn account(&self) -> Option<String> {
        let steps = self.steps_kept.map(|kept| format!("{kept} of {} steps were kept", self.recorded_steps));
        let outputs = self.outputs.is_some().then_some("the declared outputs were dropped");
        let phrases = Vec::from_iter(steps.as_deref().into_iter().chain(outputs).chain(self.losses.iter().copied()));
        (!phrases.is_empty()).then(|| phrases.join("; "))
    }

    fn count_steps(&mut self) {
        self.steps_kept = Some(shrink_values::step_count(&mut self.run)).filter(|&kept| kept < self.recorded_steps);
    }
}

/// A document that holds a run. The provided methods are rungs for its ladder.
pub(crate) trait AboutRun: Document {
    fn reduction(&mut self) -> &mut Reduction;

    fn reduce_transcript(&mut self, bound: Bound) {
        shrink_values::transcript(&mut self.reduction().run, bound.transcript_bytes());
        self.reduction().count_steps();
    }

    fn drop_outputs(&mut self, _: Bound) {
        let reduction = self.reduction();
        reduction.outputs = reduction.run.run_outputs.take().or(reduction.outputs.take());
    }

    fn cap_error(&mut self, bound: Bound) {
        const LOSS: &str = "the error message was cut";
        let reduction = self.reduction();
        let was_cut =
            !reduction.losses.contains(&LOSS) && shrink_values::cap_error(&mut reduction.run, bound.message_bytes());
        reduction.note(was_cut, LOSS);
    }

    fn truncate(&mut self, bound: Bound) {
        const LOSS: &str = "step values were replaced by their sizes";
        let reduction = self.reduction();
        let had_values = !reduction.losses.contains(&LOSS) && shrink_values::truncate(&mut reduction.run);
        reduction.note(had_values, LOSS);
        self.restore_outputs(bound);
    }

    /// Halves the list of steps until the answer fits. This is for a run whose step names alone are too large.
    fn thin(&mut self, bound: Bound) {
        self.reduction().omitted.0.clear();
        while !bound.admits(self) && shrink_values::halve(&mut self.reduction().run) {
            self.reduction().count_steps();
        }
        self.restore_outputs(bound);
    }

    /// Puts the declared outputs back if there is now room, since they matter most to the caller.
    fn restore_outputs(&mut self, bound: Bound) {
        let reduction = self.reduction();
        if let Some(outputs) =
            reduction.outputs.take_if(|outputs| shrink_values::least_json_size(outputs) <= bound.bytes())
        {
            reduction.run.run_outputs = outputs.into();
            if !bound.admits(self) {
                self.drop_outputs(bound);
            }
        }
    }
}

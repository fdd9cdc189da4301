//! The answer of an RPC that is a GetResponse or holds one, and its ladder.

use flowstate_api::descriptor::{Field, Kind, Message, Shape};
use flowstate_api::pb::run_response::Status;
use flowstate_api::{json, pb};
use serde_json::Value;

use super::rpc::with_note;
use crate::settings::ToolSettings;
use crate::size::bound::{Bound, Document, Rung};
use crate::size::shrink_run::{AboutRun, Reduction};
use crate::size::shrink_values;
use crate::tool::arguments::{Form, Parameter};

/// The argument by which a tool that starts a run is asked for steps, as Get is by its field of this name.
pub(super) fn steps_parameter() -> Parameter {
    Parameter::optional("steps", Form::List(Box::new(Form::Text)), "Show these steps in full.")
}

/// The field of `response` that holds a run.
pub(super) fn run_field(response: &'static Message) -> Option<&'static Field> {
    response.fields.iter().find(|field| match (field.shape, field.kind()) {
        (Shape::Single, Kind::Message(message)) => message.is::<pb::GetResponse>(),
        _ => false,
    })
}

pub(super) struct DurableRun {
    /// The response around the run, and the field that holds it; none if the run is the whole response.
    wrapper: Option<(Value, &'static str)>,
    reduction: Reduction,
    pub(super) bound: Bound,
    /// A note on how the user can answer an open gate.
    pointer: Option<String>,
}

impl DurableRun {
    /// Finds the run in `answer`, which is a `response`. An answer with no run is given back.
    pub(super) fn find(
        response: &'static Message,
        mut answer: json::Document,
        steps: &[String],
        settings: &ToolSettings,
        bound: Bound,
    ) -> Result<Self, json::Document> {
        let field = run_field(response);
        let run = field.map_or(answer.message(), |field| answer.take(field)?.message());
        let Some(run) = run else { return Err(answer) };
        let wrapper = field.map(|field| (answer.brief().to_value(), field.json_name.as_str()));
        let reduction = Reduction::new(settings.redact(run), steps);
        Ok(Self { wrapper, bound: bound.aimed_for(&reduction.run, steps), reduction, pointer: None })
    }

    /// Adds the note that `pointer` gives. It is called only if a gate is open.
    pub(super) fn pointing(self, pointer: impl FnOnce(&pb::GetResponse) -> Option<String>) -> Self {
        let run = &self.reduction.run;
        Self { pointer: if run.progress.pending_waits.is_empty() { None } else { pointer(run) }, ..self }
    }

    /// Puts `note` before any other.
    pub(super) fn noting(self, note: Option<String>) -> Self {
        Self {
            pointer: note.into_iter().chain(self.pointer.clone()).reduce(|first, second| format!("{first} {second}")),
            ..self
        }
    }

    fn document(&self) -> Value {
        let mut document = self.reduction.document();
        if let Some((mut wrapper, field)) = self.wrapper.clone() {
            if let Some(run) = document.as_object_mut() {
                run.retain(|name, id| !matches!(name.as_str(), "workflowId" | "runId") || wrapper[name] != *id);
            }
            wrapper[field] = document;
            document = wrapper;
        }
        let omission = self.reduction.omission("flowstate_get with `steps` gives them.");
        let losses = self.reduction.account().map(|account| {
            format!(
                "To fit {} bytes, {account}. Name fewer `steps`, or see everything with `flow get` in a terminal.",
                self.bound.bytes()
            )
        });
        let notes = Vec::from_iter(self.pointer.clone().into_iter().chain(omission).chain(losses));
        with_note(document, (!notes.is_empty()).then(|| notes.join(" ")).as_deref())
    }

    fn drop_entity_state(&mut self, _: Bound) {
        let had_state = self.reduction.run.entity_state.take().is_some();
        self.reduction.note(had_state, "`entityState` was dropped");
    }

    /// Drops the oldest log records until the answer fits.
    fn thin_logs(&mut self, bound: Bound) {
        self.halve(bound, "older log records were dropped", |run| {
            let kept = run.logs.len() / 2;
            run.logs.drain(..run.logs.len() - kept).count() > 0
        });
    }

    fn drop_source_and_inputs(&mut self, _: Bound) {
        let run = &mut self.reduction.run;
        let source = std::mem::take(&mut run.source);
        let inputs = std::mem::take(&mut run.inputs);
        self.reduction.note(!source.is_empty(), "`source` was dropped");
        self.reduction.note(!inputs.is_empty(), "`inputs` were dropped");
    }

    fn thin_activities(&mut self, bound: Bound) {
        self.halve(bound, "some pending activities were dropped", |run| {
            run.pending_activities.drain(run.pending_activities.len() / 2..).count() > 0
        });
    }

    /// Drops open gates until the answer fits. This is the last resort, since the caller must act on them.
    fn thin_gates(&mut self, bound: Bound) {
        self.halve(bound, "some open gates were dropped", shrink_values::halve_gates);
    }

    /// Repeats `take` while the answer is too large and there is something to take.
    fn halve(&mut self, bound: Bound, loss: &'static str, take: fn(&mut pb::GetResponse) -> bool) {
        while !bound.admits(self) && take(&mut self.reduction.run) {
            self.reduction.note(true, loss);
        }
    }
}

impl AboutRun for DurableRun {
    fn reduction(&mut self) -> &mut Reduction {
        &mut self.reduction
    }
}

impl Document for DurableRun {
    const LADDER: &[Rung<Self>] = &[
        Self::reduce_transcript,
        Self::cap_error,
        Self::drop_entity_state,
        Self::thin_activities,
        Self::thin_logs,
        Self::drop_source_and_inputs,
        Self::drop_outputs,
        Self::truncate,
        Self::thin,
        Self::thin_gates,
    ];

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
        let run = &self.reduction.run;
        run.held.is_set() || matches!(run.status.as_known(), Some(Status::STATUS_FAILED | Status::STATUS_TIMED_OUT))
    }

    fn remedy(&self) -> String {
        format!(
            "run {:?} is {}, and `flow get` in a terminal shows it",
            self.reduction.run.workflow_id, self.reduction.run.status
        )
    }
}

//! One occurrence of a step: its attempts, and what it saw.

use std::collections::VecDeque;

use flowstate_api::pb::get_step_response::{Answer, Attempt, Turn};
use flowstate_api::{pb, time};
use flowstate_cel::{Map, Reference, Scope, Value, json};
use flowstate_engine::catalog::{AGENT, LLM};
use flowstate_engine::{
    Address, Effect, Event, Frame, Input, Redactor, Review, Run, Seen, StepIndex, StepKind, TaskRequest, Trace,
    TraceKind, Usage,
};

use super::{cut, watch};
use crate::Redaction;
use crate::debug::{add_under, expression, names_at};

const MAX_ATTEMPTS: usize = 20;
const MAX_VALUE_BYTES: usize = 256 << 10;
/// For each text in an agent's turn, of which there may be a thousand.
const MAX_TURN_BYTES: usize = 4 << 10;

/// The step at `address`, redacted and without its source and logs. It is `Some(None)` if the run never came to that.
/// Gives nothing if `is_cancelled` turns true first.
pub fn step(
    review: &Review,
    address: &Address,
    source: &str,
    is_cancelled: &dyn Fn() -> bool,
) -> Option<Option<pb::GetStepResponse>> {
    let mut inspection = Inspection {
        address,
        redaction: Redaction::of(review.end()),
        is_sensitive: review.end().is_sensitive(),
        step: None,
        names: None,
        attempts: VecDeque::new(),
        shown: pb::GetStepResponse::default(),
    };
    watch(review, is_cancelled, |run, seen| inspection.see(run, seen))?;
    let Inspection { redaction, names, attempts, mut shown, .. } = inspection;
    let Some(names) = names else { return Some(None) };

    shown.attempts = attempts.into();
    for (_, delivery) in review.answers().iter().filter(|(gate, _)| gate == address) {
        shown.answers.push(Answer {
            sender: delivery.sender.identity.principal(),
            time: delivery.sender.accepted_at.map(time::timestamp).into(),
            payload: indented(&redaction.values(&delivery.payload).into()),
        });
    }
    if !source.trim().is_empty() {
        match expression(source.trim()).map(|expression| expression.eval(&names)) {
            Ok(Ok(value)) => shown.value = indented(&value),
            Ok(Err(error)) => shown.expression_error = error.to_string(),
            Err(refusal) => shown.expression_error = refusal.to_string(),
        }
    }
    Some(Some(shown))
}

struct Inspection<'a> {
    address: &'a Address,
    redaction: Redaction,
    is_sensitive: bool,
    step: Option<StepIndex>,
    /// What expressions see, redacted. It is set once the run has come to the step.
    names: Option<Map>,
    attempts: VecDeque<Attempt>,
    shown: pb::GetStepResponse,
}

impl Inspection<'_> {
    fn see(&mut self, run: &Run, seen: Seen<'_>) {
        match seen {
            Seen::Trace(trace) if trace.address == *self.address => self.trace(run, trace),
            Seen::Trace(trace) => self.turn(run, trace),
            Seen::Effect(Effect::StartTask(request)) if request.address == *self.address => self.begin(run, request),
            Seen::Event(Event::TaskFinished { address, result, .. }) if address == self.address => {
                let Some(attempt) = self.attempts.back_mut() else { return };
                attempt.end_time = time::timestamp(run.now()).into();
                match result {
                    Ok(outputs) => attempt.outputs = indented(&self.redaction.values(outputs).into()),
                    Err(error) => {
                        attempt.error = cut(self.redaction.text(&error.to_string()), MAX_VALUE_BYTES);
                        let Some(response) = &error.response else { return };
                        let response = Value::from(self.redaction.values(&response.fields));
                        attempt.response = indented(&response);
                        self.names.get_or_insert_default().insert("response", response);
                    }
                }
            }
            Seen::Event(Event::TaskLost { address, .. }) if address == self.address => {
                let Some(attempt) = self.attempts.back_mut() else { return };
                attempt.end_time = time::timestamp(run.now()).into();
                attempt.error = "the attempt was lost with the process that ran it".into();
            }
            Seen::Effect(_) | Seen::Event(_) => {}
        }
    }

    fn trace(&mut self, run: &Run, Trace { address, step, kind }: &Trace) {
        self.step = Some(*step);
        let frame = Frame { address: address.clone(), step: *step };
        let names = self.names.get_or_insert_with(|| names_at(run, &frame, Some(&self.redaction)));
        let record = match self.redaction.trace(kind) {
            TraceKind::Completed(outputs) => {
                self.shown.outputs = indented(&outputs.clone().into());
                outputs
            }
            TraceKind::Failed { error, .. } | TraceKind::Undone(Some(error)) => {
                self.shown.error = cut(error.clone(), MAX_VALUE_BYTES);
                Map::from_iter([("error", error.into())])
            }
            _ => return,
        };
        add_under(names, "steps", &Map::from_iter([(run.plan()[*step].id(), record.into())]));
    }

    /// Notes an answer of the model, if the inspected step is an agent and `trace` has one.
    fn turn(&mut self, run: &Run, Trace { address, step, kind }: &Trace) {
        let TraceKind::Completed(outputs) = kind else { return };
        let is_turn = run.plan().kind(*step) == StepKind::Task(LLM)
            && self.step.is_some_and(|step| run.plan().kind(step) == StepKind::Call(AGENT))
            && address.as_str().strip_prefix(self.address.as_str()).is_some_and(|rest| rest.starts_with('('));
        if !is_turn {
            return;
        }
        let shown = self.redaction.values(outputs);
        let text = |map: &Map, name| map.field(name).and_then(Value::as_str).unwrap_or_default().to_owned();
        let calls = shown.field("tool_calls").and_then(Value::as_list).into_iter().flat_map(|calls| calls.iter());
        let calls = calls.filter_map(Value::as_map).map(|call| {
            let arguments = call.field("arguments").and_then(json::to_text).unwrap_or_default();
            cut(format!("{} {arguments}", text(call, "name")), MAX_TURN_BYTES)
        });
        self.shown.turns.push(Turn {
            address: address.to_string(),
            text: cut(text(&shown, "text"), MAX_TURN_BYTES),
            tool_calls: calls.collect(),
            usage: Usage::among(outputs).map(Into::into).into(),
        });
    }

    fn begin(&mut self, run: &Run, request: &TaskRequest) {
        let inputs = request.inputs.iter().map(|(name, input)| {
            let shown = match self.is_sensitive && !self.is_safe_to_show(run, name) {
                true => Redactor::marker("it may be computed from a sensitive value").into(),
                false => self.input(input),
            };
            (name.as_str(), shown)
        });
        let attempt = Attempt {
            number: request.attempt.try_into().unwrap_or(i32::MAX),
            start_time: time::timestamp(run.now()).into(),
            inputs: indented(&Map::from_iter(inputs).into()),
            ..Default::default()
        };
        // An attempt that waited for a permission or for room comes again under the same number.
        self.attempts.retain(|earlier| earlier.number != attempt.number);
        self.attempts.push_back(attempt);
        if self.attempts.len() > MAX_ATTEMPTS {
            self.attempts.pop_front();
        }
        self.names.get_or_insert_default();
    }

    /// Redaction finds a sensitive value, but not what is computed from it, such as a signature. So an input is shown
    /// only if redaction changes nothing that it reads.
    fn is_safe_to_show(&self, run: &Run, input: &str) -> bool {
        // A compensation's inputs were evaluated long before, in a scope that is gone.
        let Some(step) = self.step.filter(|_| !self.address.is_undo()) else { return false };
        let scope = run.scope(self.address);
        run.plan().input_reads(step, input).iter().all(|Reference { name, path, .. }| {
            // A name that the scope lacks is a namespace, such as `base64`, or is bound by the task.
            let Some(whole) = scope.get(name) else { return true };
            let member =
                |value: Value, field: &String| value.as_map().and_then(|it| it.field(field)).cloned().unwrap_or(value);
            let read = path.iter().fold(whole, member);
            self.redaction.value(&read) == read
        })
    }

    fn input(&self, input: &Input) -> Value {
        match input {
            Input::Value(value) => self.redaction.derived(value),
            Input::Secret(secret) => format!("${{secret('{secret}')}}").into(),
            Input::Deferred(expression) => self.redaction.text(&format!("${{{expression}}}")).into(),
            Input::List(items) => Value::List(items.iter().map(|item| self.input(item)).collect()),
            Input::Map(entries) => {
                Value::Map(entries.iter().map(|(name, entry)| (name.as_str(), self.input(entry))).collect())
            }
        }
    }
}

/// As JSON, or as CEL if JSON cannot hold it.
fn indented(value: &Value) -> String {
    cut(json::to_json(value).map_or_else(|| value.to_string(), |json| format!("{json:#}")), MAX_VALUE_BYTES)
}

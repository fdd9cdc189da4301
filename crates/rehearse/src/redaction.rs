//! Redacts a recorded run. Its values pass through here before a debugger expression or an exported test sees them.

use flowstate_cel::{Map, Scope, Value};
use flowstate_engine::{Frame, Redactor, Run, StepScope, TraceKind};

/// How every marker begins.
pub(crate) const MARKER_START: &str = "[redacted";

/// Withholds what a run's workflow declares sensitive, as Get does.
#[derive(Clone, Debug)]
pub struct Redaction {
    redactor: Redactor,
    /// Whether every step's value is hidden, as when a sensitive output could be computed from it.
    hides_steps: bool,
}

impl Redaction {
    /// For a run as it stands at the end of its journal, when every callee's sensitive input is known.
    pub(crate) fn of(run: &Run) -> Self {
        let mut withheld = Vec::new();
        for (name, value) in run.sensitive_inputs() {
            let mut parts = Vec::from_iter(value.as_str().is_none().then(|| value.clone()));
            gather_strings(value, &mut parts);
            withheld.extend(parts.into_iter().map(|part| (Redactor::marker(name), part)));
        }
        Self { redactor: Redactor::new(withheld), hides_steps: run.why_steps_are_hidden().is_some() }
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.redactor.text(text)
    }

    pub(crate) fn value(&self, value: &Value) -> Value {
        self.redactor.value(value)
    }

    /// A step's outputs, a signal's payload, or vars.
    pub(crate) fn values(&self, values: &Map) -> Map {
        values.iter().map(|(name, value)| (self.key(name), self.derived(value))).collect()
    }

    pub(crate) fn trace(&self, kind: &TraceKind) -> TraceKind {
        match kind {
            TraceKind::Answered(payload) => TraceKind::Answered(self.values(payload)),
            TraceKind::Completed(outputs) => TraceKind::Completed(self.values(outputs)),
            TraceKind::Failed { error, tolerated } => {
                TraceKind::Failed { error: self.text(error), tolerated: *tolerated }
            }
            TraceKind::Undone(error) => TraceKind::Undone(error.as_deref().map(|error| self.text(error))),
            TraceKind::Entering | TraceKind::Skipped | TraceKind::Waiting(_) | TraceKind::Chose(_) => kind.clone(),
        }
    }

    /// What the step at `frame` sees.
    pub(crate) fn scope<'a>(&'a self, run: &'a Run, frame: &Frame) -> impl Scope + 'a {
        RedactedScope {
            redaction: self,
            scope: run.scope(&frame.address),
            in_callee: run.plan()[frame.step].in_callee(),
        }
    }

    /// Redacts `value`, which a scope has under `name`. A callee's inputs count as step values, since they are computed
    /// from its caller's.
    pub(crate) fn named(&self, name: &str, value: &Value, in_callee: bool) -> Value {
        match (name, value) {
            ("steps", Value::Map(steps)) => {
                Value::Map(steps.iter().map(|(id, step)| (id.clone(), self.step(step))).collect())
            }
            ("inputs", Value::Map(inputs)) if in_callee => self.values(inputs).into(),
            ("inputs" | "run" | "trigger", Value::Map(fields)) => self.redactor.fields(fields).into(),
            ("vars", Value::Map(vars)) => self.values(vars).into(),
            _ => self.derived(value),
        }
    }

    fn step(&self, record: &Value) -> Value {
        record.as_map().map_or_else(|| self.derived(record), |outputs| self.values(outputs).into())
    }

    pub(crate) fn derived(&self, value: &Value) -> Value {
        if self.hides_steps { Redactor::marker("an output is sensitive").into() } else { self.value(value) }
    }

    fn key(&self, key: &flowstate_cel::Key) -> flowstate_cel::Key {
        key.as_str().map_or_else(|| key.clone(), |text| self.text(text).into())
    }
}

/// Adds each string in `value` that is not empty, at any depth.
pub(crate) fn gather_strings(value: &Value, strings: &mut Vec<Value>) {
    match value {
        Value::String(text) if !text.is_empty() => strings.push(value.clone()),
        Value::List(items) => items.iter().for_each(|item| gather_strings(item, strings)),
        Value::Map(map) => map.iter().for_each(|(_, value)| gather_strings(value, strings)),
        _ => {}
    }
}

struct RedactedScope<'a> {
    redaction: &'a Redaction,
    scope: StepScope<'a>,
    in_callee: bool,
}

impl Scope for RedactedScope<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        Some(self.redaction.named(name, &self.scope.get(name)?, self.in_callee))
    }

    fn select(&self, name: &str, field: &str) -> Option<Option<Value>> {
        Some(self.scope.select(name, field)?.map(|record| self.redaction.step(&record)))
    }
}

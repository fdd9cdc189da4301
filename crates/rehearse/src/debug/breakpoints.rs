//! The breakpoints of a session, and whether one holds the run at a boundary.

use std::collections::BTreeMap;
use std::fmt;

use flowstate_api::Refusal;
use flowstate_cel::{Scope, Value};
use flowstate_engine::{Expression, Frame, Run};

use super::target::Target;
use super::voice::{SessionOutput, Tone};

const MAX_BREAKPOINTS: usize = 1024;

/// Where to stop, and when. It displays as it was typed.
pub(super) struct Breakpoint {
    pub(super) target: Target,
    pub(super) condition: Option<Condition>,
}

impl fmt::Display for Breakpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.condition {
            Some(condition) => write!(f, "{} if {}", self.target, condition.source),
            None => self.target.fmt(f),
        }
    }
}

pub(super) struct Condition {
    source: String,
    expression: Expression,
    has_failed: bool,
}

impl Condition {
    pub(super) fn new(source: &str, expression: Expression) -> Self {
        Self { source: source.to_owned(), expression, has_failed: false }
    }

    fn holds(&self, scope: &dyn Scope) -> Result<bool, Refusal> {
        match self.expression.eval(scope) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(other) => Err(format!("its type is {}, not bool", other.type_name()).into()),
            Err(error) => Err(error.to_string().into()),
        }
    }
}

/// Breakpoints by their target's text.
#[derive(Default)]
pub(super) struct Breakpoints(BTreeMap<String, Breakpoint>);

impl Breakpoints {
    pub(super) fn set(&mut self, breakpoint: Breakpoint, voice: &mut SessionOutput) -> Result<(), Refusal> {
        let name = breakpoint.target.as_str();
        if self.0.len() >= MAX_BREAKPOINTS && !self.0.contains_key(name) {
            return Err(
                format!("there are {MAX_BREAKPOINTS} breakpoints, which is the limit; `delete` one first").into()
            );
        }
        voice.say(Tone::Info, format_args!("breakpoint at {breakpoint}"));
        self.0.insert(name.to_owned(), breakpoint);
        Ok(())
    }

    pub(super) fn delete(&mut self, name: &str, voice: &mut SessionOutput) {
        match self.0.remove(name) {
            Some(_) => voice.say(Tone::Info, format_args!("deleted the breakpoint at {name}")),
            None => voice.say(Tone::Info, format_args!("no breakpoint at {name}")),
        }
    }

    pub(super) fn list(&self, voice: &mut SessionOutput) {
        if self.0.is_empty() {
            voice.say(Tone::Info, "no breakpoints");
        }
        for breakpoint in self.0.values() {
            voice.say(Tone::Info, format_args!("  {breakpoint}"));
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Whether a breakpoint stops `run` at the step boundary `frame`. A condition that fails to evaluate does not stop
    /// it, and is reported once.
    pub(super) fn hit(&mut self, run: &Run, frame: &Frame, voice: &mut SessionOutput) -> bool {
        let address = &frame.address;
        self.0.values_mut().filter(|breakpoint| breakpoint.target.matches(address)).any(|breakpoint| {
            let Some(condition) = &mut breakpoint.condition else { return true };
            let holds = match &voice.redaction {
                Some(redaction) => condition.holds(&redaction.scope(run, frame)),
                None => condition.holds(&run.scope(address)),
            };
            holds.unwrap_or_else(|error| {
                if !std::mem::replace(&mut condition.has_failed, true) {
                    let failed =
                        format!("the condition of the breakpoint at {} failed at {address}", breakpoint.target);
                    voice.say(Tone::Warning, format_args!("{failed}, so the run goes on (reported once): {error}"));
                }
                false
            })
        })
    }
}

//! The trace of a case, for people: what happened, and when on the virtual clock.

use std::collections::VecDeque;
use std::time::Duration;

use flowstate_cel::{Map, Value, format_duration};
use flowstate_engine::{Choice, Plan, Redactor, StepKind, Trace, TraceKind};

use super::case_run::{Advance, CaseRun, Move};
use super::script::Stub;
use super::secrecy::{REDACTED, cut, shown};

/// How many lines are kept from the start of a case, and again from its end.
const KEPT_LINES: usize = 100;
const MAX_LINE_BYTES: usize = 2048;
/// The most of one step's outputs that is kept until the end. A value cannot be cut before it is redacted.
const MAX_KEPT_BYTES: u64 = 16 << 10;

/// The first and last moves of a run. They are worded only at the end, when every sensitive value is known.
#[derive(Default)]
pub(super) struct Story {
    moves: VecDeque<(Duration, Move)>,
    dropped: u64,
}

impl Story {
    pub(super) fn note(&mut self, at: Duration, mut happened: Move) {
        match &mut happened {
            Move::Engine(Advance::Trace(Trace { kind, .. })) => match kind {
                TraceKind::Entering | TraceKind::Answered(_) => return,
                TraceKind::Completed(outputs) => *outputs = without_large(outputs),
                _ => {}
            },
            Move::Engine(_) => return,
            Move::Answered { .. } | Move::Sent { .. } => {}
        }
        if self.moves.len() == 2 * KEPT_LINES {
            self.moves.remove(KEPT_LINES);
            self.dropped += 1;
        }
        self.moves.push_back((at, happened));
    }

    pub(super) fn lines(&self, run: &CaseRun) -> Vec<String> {
        let plan = run.run().plan();
        let redactor = run.redactor();
        let lines = self.moves.iter().filter_map(|(at, happened)| {
            let line = redactor.text(&word(happened, plan, &redactor)?);
            Some(format!("+{:<8} {}", format_duration(*at), cut(line, MAX_LINE_BYTES)))
        });
        let mut lines: Vec<_> = lines.collect();
        if self.dropped > 0 {
            lines.insert(KEPT_LINES, format!("… {} lines left out", self.dropped));
        }
        lines
    }
}

fn without_large(outputs: &Map) -> Map {
    if outputs.measure().bytes <= MAX_KEPT_BYTES {
        return outputs.clone();
    }
    let mut room = MAX_KEPT_BYTES;
    let kept = outputs.iter().map(|(name, value)| {
        let size = value.measure().bytes;
        let left = room.checked_sub(size).inspect(|left| room = *left);
        (name.clone(), left.map_or_else(|| format!("[omitted: {size} bytes]").into(), |_| value.clone()))
    });
    kept.collect()
}

fn word(happened: &Move, plan: &Plan, redactor: &Redactor) -> Option<String> {
    Some(match happened {
        Move::Engine(Advance::Trace(trace)) => {
            format!("{} {}", trace.address, word_step(trace, plan, redactor)?)
        }
        Move::Engine(_) => return None,
        Move::Answered { address, attempt, fault: Some(fault), error, .. } => {
            let outcome = error.as_ref().map_or("an answer".into(), ToString::to_string);
            format!(
                "{address} attempt {attempt}: the fault at line {} gives {outcome} after {}",
                fault.place.line,
                format_duration(fault.delay)
            )
        }
        Move::Answered { address, attempt, stub, error, .. } => {
            let by = stub.as_deref().map_or_else(|| "no stub".to_owned(), name);
            match error {
                None => format!("{address} attempt {attempt}: {by} answered"),
                Some(error) if stub.is_some() => {
                    format!("{address} attempt {attempt}: {by} answered with {error}")
                }
                Some(_) => format!("{address} attempt {attempt}: {by} answered"),
            }
        }
        Move::Sent { rejection: Some(rejection), signal } => {
            format!("signal {:?} not delivered: {rejection}", signal.name)
        }
        Move::Sent { rejection: None, signal } => {
            format!("signal {:?} sent: {}", signal.name, values(&signal.payload, plan, redactor))
        }
    })
}

fn name(stub: &Stub) -> String {
    match stub.place.line {
        0 => format!("the default stub for {}", stub.target),
        line => format!("the stub at line {line}"),
    }
}

fn word_step(trace: &Trace, plan: &Plan, redactor: &Redactor) -> Option<String> {
    Some(match &trace.kind {
        TraceKind::Entering | TraceKind::Answered(_) => return None,
        TraceKind::Skipped => {
            format!("skipped: `{}` was false", plan[trace.step].condition().unwrap_or_default())
        }
        TraceKind::Waiting(limit) => match (plan.kind(trace.step), limit.map(format_duration)) {
            (StepKind::WaitForSignal(name), Some(limit)) => {
                format!("waits for signal {name:?}, at most {limit}")
            }
            (StepKind::WaitForSignal(name), None) => format!("waits for signal {name:?}"),
            (_, limit) => format!("waits {}", limit.unwrap_or_default()),
        },
        TraceKind::Chose(Choice::Case { case, .. }) => format!("takes case[{case}]"),
        TraceKind::Chose(Choice::Default) => "takes its default".into(),
        TraceKind::Chose(Choice::Nothing) => "matches no case".into(),
        TraceKind::Completed(outputs) if outputs.is_empty() => "completed".into(),
        TraceKind::Completed(outputs) => format!("-> {}", values(outputs, plan, redactor)),
        TraceKind::Failed { error, tolerated: true } => {
            format!("failed, which `continue_on_error` tolerates: {error}")
        }
        TraceKind::Failed { error, tolerated: false } => format!("failed: {error}"),
        TraceKind::Undone(None) => "completed".into(),
        TraceKind::Undone(Some(error)) => format!("failed: {error}"),
    })
}

/// Any step's values could be what a sensitive output is made from.
pub(super) fn values(values: &Map, plan: &Plan, redactor: &Redactor) -> String {
    if plan.has_sensitive_output() { REDACTED.to_owned() } else { shown(redactor, &Value::Map(values.clone())) }
}

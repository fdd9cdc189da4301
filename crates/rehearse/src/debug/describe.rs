//! The words for what a run does and where it stands.

use flowstate_cel::{Map, Scope, Value, format_duration};
use flowstate_engine::{Frame, Plan, Run, Status, StepKind, Trace, TraceKind};

use super::verb::{Entry, Verb};
use super::voice::{SessionOutput, Tone, withholds};
use crate::Redaction;

/// The most names that one line lists.
const MAX_LISTED_NAMES: usize = 20;
/// The names in a step's scope that are not bare bindings.
const ROOTS: [&str; 5] = ["steps", "vars", "inputs", "run", "trigger"];

/// Everything that the `if` of the step at `frame` sees.
pub(crate) fn names_at(run: &Run, frame: &Frame, redaction: Option<&Redaction>) -> Map {
    let scope = run.scope(&frame.address);
    let mut names = scope.bindings();
    for (root, value) in ROOTS.into_iter().filter_map(|root| Some((root, scope.get(root)?))) {
        names.insert(root, value);
    }
    let Some(redaction) = redaction else { return names };
    let in_callee = run.plan()[frame.step].in_callee();
    names
        .iter()
        .filter_map(|(name, value)| Some((name.clone(), redaction.named(name.as_str()?, value, in_callee))))
        .collect()
}

pub(super) fn ending(status: Status) -> String {
    let how = match status {
        Status::Completed => "completed",
        Status::Failed => "failed",
        Status::Canceled => "was cancelled",
        Status::Terminated => "was terminated",
        Status::TimedOut => "timed out",
        Status::Running => "was left unfinished",
    };
    format!("the run {how}")
}

impl SessionOutput {
    pub(super) fn stop(&mut self, plan: &Plan, frame: &Frame) {
        self.say(Tone::Break, format_args!("break at {}", place(plan, frame)));
    }

    /// Tells what a step did.
    pub(super) fn trace(&mut self, plan: &Plan, Trace { step, kind, .. }: &Trace) {
        let redacted = self.redaction.as_ref().map(|redaction| redaction.trace(kind));
        let (tone, what) = match redacted.as_ref().unwrap_or(kind) {
            TraceKind::Entering | TraceKind::Chose(_) => return,
            TraceKind::Skipped => {
                let condition = self.source(plan[*step].condition().unwrap_or_default());
                (Tone::Info, format!("skipped (`if:` was false): {condition}"))
            }
            TraceKind::Waiting(limit) => (Tone::Info, waiting(plan.kind(*step), limit.map(format_duration))),
            TraceKind::Answered(payload) => {
                (Tone::Info, format!("took its signal: {}", self.value(&payload.clone().into())))
            }
            TraceKind::Completed(outputs) if outputs.is_empty() => (Tone::Info, "completed".to_owned()),
            TraceKind::Completed(outputs) => (Tone::Info, format!("-> {}", self.outputs(outputs))),
            TraceKind::Failed { error, tolerated: true } => {
                (Tone::Warning, format!("failed (tolerated by continue_on_error): {error}"))
            }
            TraceKind::Failed { error, tolerated: false } => (Tone::Danger, format!("FAILED: {error}")),
            TraceKind::Undone(None) => (Tone::Info, "undone".to_owned()),
            TraceKind::Undone(Some(error)) => (Tone::Danger, format!("could not be undone: {error}")),
        };
        self.say(tone, format_args!("  {} {what}", plan[*step].id()));
    }

    pub(super) fn info(&mut self, plan: &Plan, frame: &Frame) {
        let step = &plan[frame.step];
        self.say(Tone::Info, place(plan, frame));
        let description = Some(step.description().trim_end().to_owned()).filter(|text| !text.is_empty());
        let is_async = step.is_async().then(|| "true".to_owned());
        for (key, value) in [("description", description), ("if", step.condition()), ("async", is_async)] {
            if let Some(value) = value {
                self.say(Tone::Info, format_args!("  {key}: {}", self.source(value)));
            }
        }
    }

    pub(super) fn backtrace(&mut self, run: &Run, frame: &Frame) {
        for (depth, frame) in run.backtrace(&frame.address).iter().rev().enumerate() {
            self.say(Tone::Info, format_args!("#{depth} {}", place(run.plan(), frame)));
        }
    }

    /// Lists `names` by group, with what is under `vars` called `vars_label`.
    pub(super) fn scope(&mut self, names: &Map, vars_label: &str) {
        let under = |root| {
            let members = names.field(root).and_then(Value::as_map).filter(|map| !withholds(&self.redactor, map));
            members.into_iter().flat_map(keys).collect()
        };
        let groups: [(&str, Vec<&str>); 6] = [
            ("steps", under("steps")),
            ("vars", keys(names).filter(|name| !ROOTS.contains(name)).collect()),
            (vars_label, under("vars")),
            ("inputs", under("inputs")),
            ("run", under("run")),
            ("trigger", under("trigger")),
        ];
        for (label, members) in groups.iter().filter(|(_, members)| !members.is_empty()) {
            self.say(Tone::Info, format_args!("{label}: {}", listed(members)));
        }
    }

    pub(super) fn completions(&mut self, candidates: &[String]) {
        match candidates {
            [] => self.say(Tone::Info, "no completions"),
            _ => candidates.chunks(MAX_LISTED_NAMES).for_each(|line| self.say(Tone::Info, line.join("  "))),
        }
    }

    pub(super) fn help(&mut self, verbs: &[Verb]) {
        for verb in verbs {
            let Entry { aliases, effect, .. } = verb.entry();
            self.say(Tone::Info, format_args!("  {:<25} {:<10} {effect}", verb.usage(), aliases.join(", ")));
        }
    }
}

pub(super) fn keys(map: &Map) -> impl Iterator<Item = &str> {
    map.iter().filter_map(|(key, _)| key.as_str())
}

/// A step's id and kind, and its address if that says more.
fn place(plan: &Plan, Frame { address, step }: &Frame) -> String {
    let id = plan[*step].id();
    let kind = plan.kind(*step);
    if address.as_str() == id { format!("{id} ({kind})") } else { format!("{id} ({kind}), address {address}") }
}

fn waiting(kind: StepKind<'_>, limit: Option<String>) -> String {
    match (kind, limit) {
        (StepKind::WaitForSignal(name), Some(limit)) => {
            format!("waiting for signal {name:?} (timeout {limit})")
        }
        (StepKind::WaitForSignal(name), None) => {
            format!("waiting for signal {name:?} (no timeout)")
        }
        (_, limit) => format!("waiting {}", limit.unwrap_or_default()),
    }
}

fn listed(names: &[&str]) -> String {
    match names.split_at_checked(MAX_LISTED_NAMES) {
        Some((shown, rest @ [_, ..])) => format!("{}, … ({} more)", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

//! Reads a step: finds its kind among its keys, and reads its properties.

use flowstate_cel::nearest;
use flowstate_yaml::{Node, Pair, Span, quote};

use super::mappings::{Mapping, Shape};
use super::{Reader, hints};
use crate::finding::{Finding, listed};
use crate::names;
use crate::syntax::{RESPONSE, Spanned, Step, Work};

pub(super) const CONTROLS: [&str; 12] = [
    "value",
    "switch",
    "for_each",
    "loop",
    "parallel",
    "call",
    "sleep",
    "wait_until",
    "wait_for_signal",
    "wait_for_signals",
    "fail",
    "agent",
];

/// Reserved and retired keys, which no task can be named.
const REFUSED_KEYS: [&str; 6] = ["needs", "assert", "task", "echo", "printf", "cel"];

pub(super) const STEP: Shape = Shape {
    what: "a step",
    keys: &[
        "id",
        "description",
        "if",
        "vars",
        "continue_on_error",
        "timeout",
        "total_timeout",
        "retry",
        "undo",
        "async",
        "with",
        "digest",
    ],
    synonyms: &[("name", "description"), ("env", "vars"), ("when", "if"), ("condition", "if")],
    hint: hints::step,
};

fn grammar() -> impl Iterator<Item = &'static str> {
    STEP.keys.iter().copied().chain(CONTROLS).chain(REFUSED_KEYS)
}

/// Whether a step's key means something other than a task.
pub(crate) fn is_step_grammar(key: &str) -> bool {
    grammar().any(|word| word == key)
}

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn steps(&mut self, node: &'a Node) -> Option<Vec<Step<'a>>> {
        let node = self.filled(node, "step")?;
        self.steps_or_none(node)
    }

    pub(super) fn steps_or_none(&mut self, node: &'a Node) -> Option<Vec<Step<'a>>> {
        let steps = node.as_list().or_else(|| self.mismatch(node, "a list, each item after a `-`"))?;
        let read = steps.iter().filter_map(|node| {
            let (step, is_damaged) = self.region(node.span, |r| r.nested(node.span, |r| r.step_with_its_names(node)));
            step.map(|step| Step { is_damaged: is_damaged || step.is_damaged, ..step })
        });
        Some(read.collect())
    }

    fn step_with_its_names(&mut self, node: &'a Node) -> Option<Step<'a>> {
        let mut bindings = ["for_each", "loop"].into_iter().filter_map(|kind| node.get(kind)?.get("as")?.as_str());
        let outside = self.binds_response;
        self.binds_response |=
            node.get("vars").is_some_and(|vars| vars.get(RESPONSE).is_some()) || bindings.any(|name| name == RESPONSE);
        let step = self.step(node);
        self.binds_response = outside;
        step
    }

    fn step(&mut self, node: &'a Node) -> Option<Step<'a>> {
        let pairs = node.as_map().or_else(|| self.mismatch(node, "a step: a mapping with an `id` and a kind"))?;
        let span = Span { start: pairs.first().map_or(node.span, |first| first.key_span).start, end: node.span.end };
        let step = Mapping::new(node, &STEP);
        let kind = self.kind(node, pairs, span);
        let work = kind.and_then(|kind| {
            self.place_properties(step, kind);
            Some(Spanned { span: kind.value.span, value: self.work(step, kind)? })
        });
        let asynchronous = self.spanned(step, "async", Self::bool);
        Some(Step {
            span,
            id: self.optional(step, "id", Self::text).filter(|id| !id.value.is_empty()),
            description: self.optional(step, "description", Self::string),
            condition: self.optional(step, "if", Self::expression),
            vars: self.optional(step, "vars", Self::slots).unwrap_or_default(),
            tolerates: self.optional(step, "continue_on_error", Self::tolerance),
            attempts: self.attempts(step, kind.is_some_and(|kind| !CONTROLS.contains(&kind.key.as_str()))),
            undo: step.pair("undo").and_then(|undo| self.undo(undo)),
            asynchronous: asynchronous.filter(|flag| flag.value).map(|flag| flag.span),
            is_damaged: work.is_none(),
            work: work.unwrap_or(Spanned { span, value: Work::Unreadable }),
        })
    }

    /// Finds the entry that says what the step does, and reports the keys that mean nothing.
    fn kind(&mut self, node: &'a Node, pairs: &'a [Pair], span: Span) -> Option<&'a Pair> {
        let catalog = self.session.catalog;
        let is_kind = |key: &str| CONTROLS.contains(&key) || (catalog.task(key).is_some() && !is_step_grammar(key));
        let could_be_task = |key: &str| names::is_task(key) && (key.contains('.') || nearest(key, grammar()).is_none());
        let kind =
            pairs.iter().find(|pair| is_kind(&pair.key)).or_else(|| pairs.iter().find(|pair| could_be_task(&pair.key)));
        let kinds = || catalog.tasks().map(|task| task.name.as_str()).chain(CONTROLS);
        let mut is_explained = false;
        for pair in pairs.iter().filter(|pair| !STEP.keys.contains(&pair.key.as_str())) {
            match kind {
                Some(kind) if kind.key == pair.key => {}
                _ if self.findings.is_cut => {}
                Some(kind) if is_kind(&pair.key) => {
                    let first = quote(&kind.key);
                    let second = quote(&pair.key);
                    let message = format!(
                        "a step does one thing, but this has both {first} and {second}; make \
                         two steps"
                    );
                    self.report(Finding::new(pair.key_span, message).value(&pair.key));
                }
                Some(kind) if is_kind(&kind.key) => self.report(STEP.unknown_key(node, pair, STEP.keys)),
                _ => {
                    let keys: Vec<_> = kinds().chain(STEP.keys.iter().copied()).collect();
                    let finding = STEP.unknown_key(node, pair, &keys);
                    is_explained |=
                        hints::step(pair).is_some() || finding.edit.as_ref().is_some_and(|edit| is_kind(&edit.text));
                    self.report(finding);
                }
            }
        }
        if kind.is_none() && !is_explained {
            let message = format!("this step does nothing; add one of {}", listed(kinds()));
            self.report(Finding::new(span, message));
        }
        kind
    }

    fn place_properties(&mut self, step: Mapping<'a>, kind: &Pair) {
        let is_task = !CONTROLS.contains(&kind.key.as_str());
        for key in ["timeout", "total_timeout", "retry", "with", "digest"] {
            let Some(pair) = step.pair(key) else { continue };
            let (owner, remedy) = match (key, kind.key.as_str()) {
                ("timeout" | "total_timeout" | "retry", _) if is_task => continue,
                ("with" | "digest", "call") => continue,
                ("timeout", "wait_for_signals") => ("a task", "write `wait_for_signals: {name: ..., timeout: ...}`"),
                ("timeout", "wait_for_signal") => ("a task", "write `wait_for_signal: {name: ..., timeout: ...}`"),
                ("timeout" | "total_timeout" | "retry", _) => ("a task", "move it to a task step, or remove it"),
                ("with", _) if is_task => ("`call`", "write a task's inputs under the task's own key"),
                _ => ("`call`", "remove it"),
            };
            let message = format!("`{key}` belongs beside {owner}, not {}; {remedy}", quote(&kind.key));
            self.report(Finding::new(pair.key_span, message));
        }
    }

    fn work(&mut self, step: Mapping<'a>, kind: &'a Pair) -> Option<Work<'a>> {
        let node = &kind.value;
        match kind.key.as_str() {
            "value" => self.expression(node).map(Work::Value),
            "fail" => self.fail(node).map(Work::Fail),
            "switch" => self.switch(node).map(Work::Switch),
            "for_each" => self.for_each(node).map(Work::ForEach),
            "loop" => self.repeat(node).map(|repeat| Work::Loop(repeat.into())),
            "parallel" => self.parallel(node).map(Work::Parallel),
            "call" => self.call(step, node).map(Work::Call),
            "agent" => self.agent(node).map(Work::Call),
            "sleep" => self.delay(node).map(Work::Sleep),
            "wait_until" => self.expression(node).map(Work::WaitUntil),
            "wait_for_signal" => self.gate(node).map(|gate| Work::Gate(gate.into())),
            "wait_for_signals" => self.batch(node).map(|gate| Work::Gate(gate.into())),
            _ => self.task(kind).map(Work::Task),
        }
    }
}

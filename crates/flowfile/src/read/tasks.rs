//! Reads a task and its inputs, in a step or under `undo`.

use flowstate_engine::TaskSchema;
use flowstate_engine::catalog::LLM;
use flowstate_yaml::{Kind, Node, Pair, quote};

use super::mappings::all;
use super::secrets::Secrets;
use super::steps::{CONTROLS, is_step_grammar};
use super::{Reader, hints};
use crate::finding::{Advice, Finding};
use crate::names;
use crate::syntax::{Named, RESPONSE, SHAPING_INPUT, Slots, Task};

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn task(&mut self, kind: &'a Pair) -> Option<Task<'a>> {
        let schema = self.session.catalog.task(&kind.key);
        let pairs = match &kind.value.kind {
            Kind::Map(pairs) => &pairs[..],
            Kind::Omitted | Kind::Null => &[],
            _ if schema.is_some() => {
                return self.mismatch(&kind.value, "a mapping of the task's inputs");
            }
            _ => return self.refuse(self.no_task(kind)),
        };
        let outputs = pairs.iter().find(|pair| pair.key == SHAPING_INPUT);
        let is_shaped = schema.zip(outputs).is_some_and(|(schema, outputs)| self.is_shaping(schema, &outputs.value));
        let shapes = is_shaped || schema.is_some_and(|schema| schema.shapes_outputs);
        let is_shape = |pair: &&Pair| shapes && pair.key == SHAPING_INPUT && pair.value.as_map().is_some();
        let shape = pairs.iter().find(is_shape).map(|pair| self.shape(&pair.value));
        let others: Vec<_> = pairs.iter().filter(|pair| !is_shape(pair)).collect();
        let mut inputs = all(others.into_iter().map(|Pair { key, key_span, value, .. }| {
            let secrets = if is_shaped && key == SHAPING_INPUT { Secrets::Refused } else { secrets_in(schema, key) };
            Some(Named { name: key, key: *key_span, value: self.slot(value, secrets)? })
        }))?;
        if kind.key == LLM {
            self.record_schema(&mut inputs)?;
        }
        Some(Task {
            name: &kind.key,
            key: kind.key_span,
            inputs,
            is_shaped,
            shape: shape.map_or(Some(None), |shape| shape.map(Some))?,
        })
    }

    /// Whether `outputs` shapes the result of a task that does not do so itself. Where the task could take an input of
    /// that name, it is that input unless it reads `response`.
    fn is_shaping(&mut self, schema: &TaskSchema, outputs: &'a Node) -> bool {
        let field = schema.input(SHAPING_INPUT);
        if schema.shapes_outputs || field.is_some_and(|field| field.deferred) {
            return false;
        }
        if schema.inputs.is_some() && field.is_none() {
            return true;
        }
        // Its faults are reported when it is read again, as what it turns out to be.
        let findings = std::mem::take(&mut self.findings);
        let slot = self.slot(outputs, Secrets::AsWholeOrLeaf);
        self.findings = findings;
        let mut reads_response = false;
        if let Some(slot) = &slot {
            slot.term.each_fence(&mut |fence, _| {
                reads_response |= fence.ast.root.references().iter().any(|reference| reference.name == RESPONSE);
            });
        }
        reads_response && !self.binds_response
    }

    /// The fault of a key that is spelled like a task, but is not registered and has no mapping
    /// under it.
    fn no_task(&self, kind: &Pair) -> Finding {
        let kinds: Vec<_> = self.session.catalog.tasks().map(|task| task.name.as_str()).chain(CONTROLS).collect();
        let advice = Advice::new(&kind.key, "tasks and kinds of step", kinds.iter().copied());
        let (remedy, edit) = match hints::step(kind) {
            Some(hint) => (hint, None),
            None => (advice.to_string(), advice.edit(kind.key_span)),
        };
        let message = format!("{} is not a task or a kind of step; {remedy}", quote(&kind.key));
        Finding::new(kind.key_span, message).reported_at(kind.value.span).value(&kind.key).edit(edit)
    }

    /// The mapping by which a task or a gate replaces its outputs.
    pub(super) fn shape(&mut self, node: &'a Node) -> Option<Slots<'a>> {
        for pair in node.as_map().unwrap_or_default().iter().filter(|pair| pair.key.contains("${")) {
            let message = "an output's name cannot be computed; write a fixed name";
            self.report(Finding::new(pair.key_span, message).value(&pair.key));
        }
        let node = self.filled(node, "output")?;
        self.slots(node)
    }

    pub(super) fn undo(&mut self, undo: &'a Pair) -> Option<Named<'a, Task<'a>>> {
        let node = self.filled(&undo.value, "task")?;
        let kind = match node.as_map() {
            Some([kind]) => kind,
            Some([first, second, ..]) => {
                let one = quote(&first.key);
                let two = quote(&second.key);
                let message = format!(
                    "`undo` takes one task and nothing else, but has {one} and {two}; keep only \
                     the task"
                );
                return self.refuse(Finding::new(second.key_span, message));
            }
            _ => {
                return self.mismatch(node, "one task with its inputs, as in `undo: {http: {...}}`");
            }
        };
        if is_step_grammar(&kind.key) || !names::is_task(&kind.key) {
            let message =
                format!("`undo` takes a task, and {} is not one; use a task such as `http` or `log`", quote(&kind.key));
            return self.refuse(Finding::new(kind.key_span, message).value(&kind.key));
        }
        Some(Named { name: &undo.key, key: undo.key_span, value: self.task(kind)? })
    }
}

/// Where an input may hold a secret. An unknown task or input is allowed one, so that pass 2 reports the unknown name
/// instead.
fn secrets_in(schema: Option<&TaskSchema>, input: &str) -> Secrets {
    match schema.map(|schema| (schema.inputs.is_some(), schema.input(input))) {
        Some((_, Some(field))) if field.expression_only => Secrets::Refused,
        Some((_, Some(field))) if !field.nests_secrets => Secrets::AsWhole,
        Some((false, _)) => Secrets::AsWhole,
        _ => Secrets::AsWholeOrLeaf,
    }
}

//! Reads `wait_for_signal` and `wait_for_signals`.

use flowstate_engine::MAX_BATCH;
use flowstate_yaml::{Node, Span, quote};

use super::Reader;
use super::mappings::{Mapping, Shape};
use super::secrets::Secrets;
use crate::finding::{Edit, Finding};
use crate::names::{self, MAX_SIGNAL_BYTES};
use crate::syntax::{Gate, Quorum, Spanned};

pub(super) const GATE: Shape = Shape::new("`wait_for_signal`", &["name", "timeout", "prompt", "outputs", "payload"])
    .synonyms(&[("signal", "name"), ("message", "prompt")]);
pub(super) const BATCH: Shape =
    Shape::new("`wait_for_signals`", &["name", "timeout", "prompt", "outputs", "payload", "max_batch", "quorum"])
        .synonyms(GATE.synonyms);
pub(super) const QUORUM: Shape = Shape::new("`quorum`", &["approve", "distinct", "exclude", "veto"])
    .synonyms(&[("approvals", "approve"), ("count", "approve")]);
const MAX_EXCLUDED: usize = 16;

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn gate(&mut self, node: &'a Node) -> Option<Gate<'a>> {
        if node.as_map().is_none() {
            return Some(Gate { signal: self.signal(node)?, ..Gate::default() });
        }
        let gate = self.mapping(node, &GATE)?;
        self.gate_keys(gate)
    }

    pub(super) fn batch(&mut self, node: &'a Node) -> Option<Gate<'a>> {
        let batch = self.mapping(node, &BATCH)?;
        let max_batch = self.optional(batch, "max_batch", |r, node| r.count(node, MAX_BATCH as i32)).unwrap_or(0);
        let most = if max_batch == 0 { MAX_BATCH as u32 } else { max_batch.unsigned_abs() };
        let quorum = self.optional(batch, "quorum", |r, node| r.quorum(node, most));
        Some(Gate { max_batch: Some(max_batch), quorum, ..self.gate_keys(batch)? })
    }

    fn gate_keys(&mut self, gate: Mapping<'a>) -> Option<Gate<'a>> {
        let fields = |r: &mut Self, node| r.filled(node, "field").and_then(|node| r.entries(node, Self::input));
        Some(Gate {
            timeout: self.optional(gate, "timeout", Self::delay),
            prompt: self.optional(gate, "prompt", |r, node| r.slot(node, Secrets::AsWhole)),
            outputs: self.optional(gate, "outputs", Self::shape).unwrap_or_default(),
            payload: self.optional(gate, "payload", fields).unwrap_or_default(),
            signal: self.required(gate, "name", Self::signal)?,
            ..Gate::default()
        })
    }

    fn quorum(&mut self, node: &'a Node, most: u32) -> Option<Quorum<'a>> {
        let quorum = self.mapping(node, &QUORUM)?;
        let approve = self.required(quorum, "approve", |r, node| match r.count(node, u32::MAX)? {
            value if (1..=most).contains(&value) => Some(Spanned { span: node.span, value }),
            _ => r.refuse(Finding::new(
                node.span,
                format!("`approve` must be from 1 to {most}, the most signals that this gate takes"),
            )),
        });
        let exclude = self.optional(quorum, "exclude", |r, node| match r.one_or_list(node, Self::value)? {
            many if many.len() > MAX_EXCLUDED => r.refuse(Finding::new(
                node.span,
                format!("`exclude` has over {MAX_EXCLUDED} entries; give one list, as in `${{vars.excluded}}`"),
            )),
            excluded => Some(excluded),
        });
        Some(Quorum {
            distinct: self.optional(quorum, "distinct", Self::bool),
            veto: self.optional(quorum, "veto", Self::expression),
            exclude: exclude.unwrap_or_default(),
            approve: approve?,
        })
    }

    fn signal(&mut self, node: &Node) -> Option<String> {
        let name = self.string(node)?;
        self.check_signal_name(&name, node.span, node.span);
        Some(name)
    }

    pub(super) fn check_signal_name(&mut self, name: &str, span: Span, reported_at: Span) {
        if !names::is_signal(name) {
            let message = format!(
                "{} is not a signal name; use up to {MAX_SIGNAL_BYTES} letters, digits, `_` and \
                 `-`, starting with a letter or a digit",
                quote(name)
            );
            let edit = Some(names::joined_by(name, "-")).filter(|name| names::is_signal(name));
            let edit = edit.map(|name| Edit::string(span, &name));
            self.report(Finding::new(span, message).reported_at(reported_at).value(name).edit(edit));
        }
    }
}

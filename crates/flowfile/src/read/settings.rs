//! Reads `concurrency` and `on_failure`.

use flowstate_api::pb::concurrency::OnConflict;
use flowstate_yaml::{Node, quote};

use super::Reader;
use super::mappings::Shape;
use crate::finding::Finding;
use crate::syntax::Concurrency;

pub(super) const CONCURRENCY: Shape =
    Shape::new("`concurrency`", &["key", "on_conflict"]).synonyms(&[("group", "key")]);
pub(super) const CONFLICTS: [(&str, OnConflict); 5] = [
    ("reject", OnConflict::ON_CONFLICT_REJECT),
    ("join", OnConflict::ON_CONFLICT_JOIN),
    ("terminate_other", OnConflict::ON_CONFLICT_TERMINATE_OTHER),
    ("queue", OnConflict::ON_CONFLICT_QUEUE),
    ("latest", OnConflict::ON_CONFLICT_LATEST),
];

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn concurrency(&mut self, node: &'a Node) -> Option<Concurrency<'a>> {
        let concurrency = self.mapping(node, &CONCURRENCY)?;
        let on_conflict = self.optional(concurrency, "on_conflict", Self::on_conflict).unwrap_or_default();
        Some(Concurrency { key: self.required(concurrency, "key", Self::text_or_fence)?, on_conflict })
    }

    fn on_conflict(&mut self, node: &Node) -> Option<OnConflict> {
        let word = self.string(node)?;
        if let ours @ ("buffer_one" | "buffer_all") = word.as_str() {
            let meant = if ours == "buffer_one" { "latest" } else { "queue" };
            let message = format!("{} belongs to a schedule's `overlap`; here, write `{meant}`", quote(ours));
            return self.refuse(Finding::new(node.span, message).value(ours));
        }
        let known = CONFLICTS.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice);
        known.or_else(|| self.unknown_word(node, "`on_conflict`", &CONFLICTS.map(|(name, _)| name), None))
    }

    pub(super) fn holds_on_failure(&mut self, node: &'a Node) -> Option<bool> {
        match self.string(node)?.as_str() {
            "hold" => Some(true),
            "undo" => Some(false),
            _ => self.unknown_word(node, "`on_failure`", &["undo", "hold"], None),
        }
    }
}

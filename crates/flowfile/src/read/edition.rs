//! Reads `edition`, which says whether the rest of the file can be judged at all.

use flowstate_yaml::{Kind, Node, quote};

use super::Reader;
use crate::finding::{Edit, Finding};
use crate::{EDITION, names};

const OLDER_EDITIONS: [&str; 2] = ["2026.1", "v2026.2"];
/// It selects nothing: a file of either edition is read the same way.
const PREVIOUS_EDITION: &str = "v2026.3";

impl Reader<'_, '_, '_> {
    /// `None` if the file is in a grammar that we do not know, where other findings would mislead.
    pub(super) fn edition(&mut self, node: Option<&Node>) -> Option<()> {
        let Some(node) = node else {
            let message = format!("the file has no `edition`; start it with `edition: {EDITION}`");
            self.report(Finding::of_file(message).field("edition"));
            return Some(());
        };
        let edition = match &node.kind {
            Kind::String(edition) if edition == EDITION || edition == PREVIOUS_EDITION => return Some(()),
            Kind::String(edition) => edition,
            Kind::Int(_) | Kind::Double(_) => self.written(node.span),
            _ => return self.mismatch(node, &format!("the edition `{EDITION}`")),
        };
        let number = |edition: &str| names::version::<2>(edition.strip_prefix('v').unwrap_or(edition));
        let found =
            |fault: &str| Finding::new(node.span, format!("the edition {} {fault}", quote(edition))).value(edition);
        let edit = Edit::scalar(node.span, EDITION);
        if OLDER_EDITIONS.contains(&edition) {
            self.report(
                found(&format!("is older than `{EDITION}`; write that, and fix what it then refuses")).edit(edit),
            );
            Some(())
        } else if number(edition) > number(EDITION) {
            self.refuse(found(&format!(
                "is newer than `{EDITION}`, the last that this `flow` reads; upgrade `flow`, or \
                 write the file for `{EDITION}`"
            )))
        } else {
            self.refuse(found(&format!("is unknown; write `{EDITION}`")).edit(edit).guess_if(true))
        }
    }
}

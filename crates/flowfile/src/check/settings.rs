//! Checks the labels and the concurrency key, which are computed from the inputs before a run starts.

use flowstate_cel::Type;
use flowstate_yaml::quote;

use super::Checker;
use crate::finding::{Code, Finding};
use crate::slot::Slot;

const MAX_KEY_BYTES: usize = 1024;

impl Checker<'_> {
    pub(super) fn settings(&mut self) {
        for label in &self.file.labels {
            self.text_from_inputs(&label.value, "a label");
            self.sensitive_prompt(&label.value, "a label");
        }
        let Some(key) = self.file.concurrency.as_ref().map(|concurrency| &concurrency.key) else { return };
        self.text_from_inputs(key, "a concurrency key");
        if key.literal().is_some_and(|key| key.as_str().is_some_and(|key| !(1..=MAX_KEY_BYTES).contains(&key.len()))) {
            self.report(Finding::new(key.span(), format!("a concurrency key must have 1 to {MAX_KEY_BYTES} bytes")));
        }
    }

    fn text_from_inputs(&mut self, slot: &Slot, what: &str) {
        let ty = self.slot_over(slot, &["inputs"], |site, reference| {
            let message = format!(
                "{what} is computed before the run starts, and can read only `inputs`, not {}",
                quote(&reference.name)
            );
            site.about(reference, 0, Code::UnresolvedReference, message, None)
        });
        self.expect(
            slot,
            &ty,
            &[Type::String, Type::Int, Type::Bool, Type::Timestamp, Type::Duration],
            &format!("{what} must be text"),
        );
    }
}

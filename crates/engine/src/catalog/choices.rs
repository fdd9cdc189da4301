//! Limits the total size of the enums in one schema. Each field gets its own copy of an enum, so the copies could be
//! many times larger than the schema.

use std::cell::Cell;

const MAX_BYTES: usize = 256 << 10;
/// What a choice counts for, beside its text.
const CHOICE_BYTES: usize = 32;

/// How much the enums of one schema have taken so far.
#[derive(Default)]
pub struct ChoiceBudget(Cell<usize>);

impl ChoiceBudget {
    /// Whether there is room for another copy of `choices`. If not, the field is left to whoever serves the task.
    pub fn admits<'a>(&self, mut choices: impl Iterator<Item = &'a str>) -> bool {
        choices.all(|choice| {
            self.0.set(self.0.get().saturating_add(choice.len() + CHOICE_BYTES));
            self.0.get() <= MAX_BYTES
        })
    }
}

//! Text whose length is known only once it is written, paid for as it grows.

use crate::Budget;
use crate::eval::{Charged, Outcome};

/// How much may be written before it must be paid for.
const CREDIT_BYTES: usize = 1_000;

#[derive(Default)]
pub(super) struct Output {
    text: String,
    paid: usize,
}

impl Output {
    pub(super) fn push(&mut self, piece: &str, budget: &mut Budget) -> Charged {
        budget.work(1)?;
        let owed = (self.text.len() + piece.len() - self.paid) / CREDIT_BYTES * CREDIT_BYTES;
        budget.more_text(owed)?;
        self.paid += owed;
        self.text.push_str(piece);
        Ok(())
    }

    pub(super) fn finish(self, budget: &mut Budget) -> Outcome {
        budget.text(self.text.len() - self.paid)?;
        Ok(self.text.into())
    }
}

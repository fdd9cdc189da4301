//! Why an evaluation failed.

use std::fmt::{self, Display, Write};

/// A failed evaluation. It displays as the bare CEL text, such as `no such key: x`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct EvalError(Box<Cause>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Cause {
    #[error("{0}")]
    Fault(String),
    #[error("operation cancelled: actual cost limit exceeded")]
    OverBudget,
    #[error("no such overload")]
    Mismatch,
}

impl From<String> for EvalError {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for EvalError {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl EvalError {
    /// An error with the given text.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Cause::Fault(message.into())))
    }

    /// Whether the budget ran out. No operator absorbs such an error.
    pub(crate) fn is_over_budget(&self) -> bool {
        matches!(*self.0, Cause::OverBudget)
    }

    #[cold]
    pub(crate) fn over_budget() -> Self {
        Self(Box::new(Cause::OverBudget))
    }

    /// No overload takes the arguments. The caller adds the function's name and the arguments' types, with `Callee::explain`.
    #[cold]
    pub(crate) fn mismatch() -> Self {
        Self(Box::new(Cause::Mismatch))
    }

    pub(crate) fn is_mismatch(&self) -> bool {
        matches!(*self.0, Cause::Mismatch)
    }

    #[cold]
    pub(crate) fn overflow() -> Self {
        Self::new("integer overflow")
    }
}

/// How many characters of a user's value a message repeats.
const MAX_QUOTED_CHARS: usize = 200;

/// The start of `subject` for a message, in time that does not depend on its size.
pub(crate) fn brief(subject: impl Display) -> String {
    struct Capped {
        text: String,
        room: usize,
    }
    impl Write for Capped {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            for c in piece.chars() {
                self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
                self.text.push(c);
            }
            Ok(())
        }
    }
    let mut capped = Capped { text: String::new(), room: MAX_QUOTED_CHARS };
    if write!(capped, "{subject}").is_err() {
        capped.text.push('…');
    }
    capped.text
}

//! The error for input that is not accepted.

use std::fmt::Display;

/// Why a file, a value or a setting is not accepted. Its text names the cause and the remedy.
///
/// All that a caller can do with one is show it. Where a caller has to tell faults apart, they are the variants of an enum.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Refusal {
    /// The same, with the place of the fault before it, as in `step "pay": ...`.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self(format!("{place}: {self}"))
    }
}

impl From<String> for Refusal {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Refusal {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> Self {
        refusal.0
    }
}

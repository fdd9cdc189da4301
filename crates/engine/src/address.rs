//! The name of one occurrence of a step.

use std::fmt;
use std::sync::Arc;

/// What follows an id in an address, and so is escaped within one.
pub(crate) const PUNCTUATION: [char; 7] = ['/', '[', '#', '?', '(', '@', '~'];
const UNDO: &str = "@undo";

/// Names one occurrence of a step within a run, outermost step first.
///
/// | Inside | Address |
/// |---|---|
/// | a `for_each` or `loop` | `each[2]/fetch` |
/// | a `parallel` branch | `both#1/fetch` |
/// | a `switch` arm | `route?0/fetch`, `route?default/fetch` |
/// | a callee | `child(provision)/fetch` |
/// | the step's compensation | `fetch@undo` |
///
/// A step that repeats an id of its own list is `fetch~2`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub(crate) Arc<str>);

impl Address {
    /// The address as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The ids of the step and of those that hold it, outermost first.
    pub fn step_ids(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/').filter_map(|part| part.split(PUNCTUATION).next())
    }

    /// Whether it is a compensation's.
    pub fn is_undo(&self) -> bool {
        self.0.ends_with(UNDO)
    }

    pub(crate) fn undo(&self) -> Self {
        format!("{self}{UNDO}").into()
    }
}

impl From<&str> for Address {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Address {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

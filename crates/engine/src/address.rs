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

    /// With `[]` in place of each iteration, as in `each[]/fetch`. It is the same for all occurrences of a step.
    pub fn without_iterations(&self) -> String {
        let mut parts = self.0.split('[');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |path, part| path + "[" + part.trim_start_matches(|c: char| c.is_ascii_digit()))
    }

    /// Whether it is `outer`, or the address of a step inside that.
    pub(crate) fn is_within(&self, outer: &str) -> bool {
        self.0.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '[', '#', '?', '(']))
    }

    /// The addresses of the steps that hold it, outermost first, and then itself.
    pub(crate) fn and_ancestors(&self) -> impl Iterator<Item = Self> {
        let mut start = 0;
        self.0.split('/').map(move |part| {
            let end = start + part.find(['[', '#', '?', '(']).unwrap_or(part.len());
            start += part.len() + 1;
            self.0[..end].into()
        })
    }

    /// The step that this compensation undoes.
    pub(crate) fn undone(&self) -> Self {
        self.0.strip_suffix(UNDO).unwrap_or(&self.0).into()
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

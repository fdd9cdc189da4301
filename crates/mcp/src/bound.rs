//! The size bound on tool results, and the ladder by which every answer comes within it.

use std::borrow::Cow;

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;

/// No tool result is larger, counting its text and its structured content together.
pub const MAX_RESULT_BYTES: usize = 256 << 10;
/// The lowest bound that can be set: the smallest answer about a run must still fit.
pub const MIN_RESULT_BYTES: usize = 2 << 10;

/// Something to answer with, which may know ways to become smaller.
pub(crate) trait Document: Sized + 'static {
    /// Reductions, the least loss first. Each works on what those before it left, and notes what it took.
    const LADDER: &[Rung<Self>] = &[];

    /// The text block.
    fn text(&self) -> String;

    /// A second text block, for a document that has no place in itself to say what was taken.
    fn announcement(&self) -> Option<String> {
        None
    }

    /// The same with plain values, for `structuredContent`; nothing for prose, or once anything was taken.
    fn structured(&self) -> Option<Value> {
        None
    }

    /// Whether it tells of a failure.
    fn is_error(&self) -> bool {
        false
    }

    /// What the caller can do if even the last rung is too large.
    fn remedy(&self) -> String;
}

pub(crate) type Rung<D> = fn(&mut D, Bound);

/// A result within the bound. Only a [`Bound`] makes one, so no tool can answer with more.
#[derive(Debug)]
pub(crate) struct Answer {
    text: String,
    announcement: Option<String>,
    structured: Option<Value>,
    is_error: bool,
}

impl From<Answer> for CallToolResult {
    fn from(answer: Answer) -> Self {
        let content = [answer.text].into_iter().chain(answer.announcement).map(ContentBlock::text).collect();
        let mut result = if answer.is_error { Self::error(content) } else { Self::success(content) };
        result.structured_content = answer.structured;
        result
    }
}

/// The bound in force, and the budgets that follow from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound(usize);

impl Bound {
    pub(crate) fn new(bytes: usize) -> Self {
        Self(bytes.clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES))
    }

    pub(crate) fn bytes(self) -> usize {
        self.0
    }

    /// For a reduced transcript, in its binary form.
    pub(crate) fn transcript_bytes(self) -> usize {
        self.0 / 2
    }

    /// For a capped error message.
    pub(crate) fn message_bytes(self) -> usize {
        (self.0 / 8).min(4 << 10)
    }

    /// For the log records of a local run.
    pub(crate) fn log_bytes(self) -> usize {
        (self.0 / 4).min(16 << 10)
    }

    pub(crate) fn admits(self, document: &impl Document) -> bool {
        document.text().len() + document.announcement().map_or(0, |text| text.len()) <= self.0
    }

    /// Takes `document` down its ladder as far as is needed.
    pub(crate) fn fit<D: Document>(self, mut document: D) -> Answer {
        let mut rungs = D::LADDER.iter();
        loop {
            let (text, announcement) = (document.text(), document.announcement());
            let size = text.len() + announcement.as_ref().map_or(0, String::len);
            if let Some(spare) = self.0.checked_sub(size) {
                let structured = document.structured().filter(|plain| plain.to_string().len() <= spare);
                return Answer { text, announcement, structured, is_error: document.is_error() };
            }
            let Some(rung) = rungs.next() else {
                let remedy = document.remedy();
                return self.refusal(&format!("the answer is {size} bytes, over the limit of {}; {remedy}", self.0));
            };
            rung(&mut document, self);
        }
    }

    /// An error result that gives `reason`, or as much of it as fits.
    pub(crate) fn refusal(self, reason: &str) -> Answer {
        let text = if reason.len() <= self.0 { reason.into() } else { cut(reason, self.0 - MAX_MARKER_BYTES) };
        Answer { text: text.into_owned(), announcement: None, structured: None, is_error: true }
    }
}

/// The marker that [`cut`] adds is never longer.
const MAX_MARKER_BYTES: usize = 64;

/// `text`, or its first `bytes` to a whole character and then a marker.
pub(crate) fn cut(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}... (truncated, exceeded {bytes} bytes)", &text[..text.floor_char_boundary(bytes)]).into()
}

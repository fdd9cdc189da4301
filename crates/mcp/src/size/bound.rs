//! The size limit on tool results, and the steps (the *ladder*) by which an answer is shrunk to fit it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use flowstate_api::pb;
use serde_json::Value;

use super::shrink_values;
use crate::Answer;

/// No tool result is larger, counting its text and its structured content together.
pub const MAX_RESULT_BYTES: usize = 256 << 10;
/// What a ladder aims at. Some hosts cut an answer at 25,000 tokens, and dense JSON has about three bytes to a token.
const AIM_BYTES: usize = 64 << 10;
/// The lowest bound that can be set: the smallest answer about a run must still fit.
pub const MIN_RESULT_BYTES: usize = 2 << 10;

/// Something to answer with, which may know ways to become smaller.
pub(crate) trait Document: Sized + 'static {
    /// Ways to shrink it, least lossy first. Each works on the result of the previous one, and notes what it removed.
    const LADDER: &[Rung<Self>] = &[];

    /// A lower bound on the text's size, so that a text that cannot fit is not built just to be measured.
    fn least_bytes(&self) -> usize {
        0
    }

    /// The text block.
    fn text(&self) -> String;

    /// A second text block, which says what was removed if the document has no field for that.
    fn announcement(&self) -> Option<String> {
        None
    }

    /// The same document as the text, for `structuredContent`. It is `None` for prose.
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

    /// The lower bound that a ladder aims at.
    pub(crate) fn aimed(self) -> Self {
        Self(self.0.min(AIM_BYTES))
    }

    /// The same for an answer about `run`, unless the caller asked for much: large outputs, inputs or source, or `steps`.
    pub(crate) fn aimed_for(self, run: &pb::GetResponse, steps: &[String]) -> Self {
        let asked = [&run.run_outputs.values, &run.inputs]
            .into_iter()
            .flat_map(BTreeMap::values)
            .map(shrink_values::size)
            .sum::<usize>();
        if steps.is_empty() && asked + run.source.len() < AIM_BYTES / 8 { self.aimed() } else { self }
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
        document.least_bytes() <= self.0
            && document.text().len() + document.announcement().map_or(0, |text| text.len()) <= self.0
    }

    /// Shrinks `document` with each step of its `LADDER` in turn, until it fits.
    pub(crate) fn fit<D: Document>(self, mut document: D) -> Answer {
        let mut rungs = D::LADDER.iter();
        while document.least_bytes() > self.0
            && let Some(rung) = rungs.next()
        {
            rung(&mut document, self);
        }
        loop {
            let answer = Answer { announcement: document.announcement(), ..Answer::text(document.text()) };
            if answer.text_bytes() <= self.0 {
                return Answer { structured: document.structured(), is_error: document.is_error(), ..answer };
            }
            let Some(rung) = rungs.next() else { return self.too_large(&answer, &document.remedy()) };
            rung(&mut document, self);
        }
    }

    /// Enforces the limit: it drops structured content that does not fit, and turns a text that does not fit into an
    /// error. Every answer passes through here, an embedder's too.
    pub(crate) fn enforce(self, answer: Answer) -> Answer {
        match self.0.checked_sub(answer.text_bytes()) {
            Some(spare) => {
                Answer { structured: answer.structured.filter(|plain| plain.to_string().len() <= spare), ..answer }
            }
            None if answer.is_error => Answer::error(cut(&answer.text, self.0 - MAX_MARKER_BYTES)),
            None => self.too_large(&answer, "ask for less at once"),
        }
    }

    fn too_large(self, answer: &Answer, remedy: &str) -> Answer {
        Answer::error(format!("the answer is {} bytes, over the limit of {}; {remedy}", answer.text_bytes(), self.0))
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

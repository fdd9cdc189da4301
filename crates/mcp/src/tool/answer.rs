//! What a tool answers.

use std::fmt::Display;

use rmcp::model::{CallToolResult, ContentBlock, Task};
use serde_json::Value;

use crate::ask::Question;

/// The result of a tool call. One that is over the server's bound is replaced by an error that gives its size.
#[derive(Clone, Debug)]
#[must_use]
pub struct Answer {
    pub(crate) text: String,
    /// A second text block.
    pub(crate) announcement: Option<String>,
    pub(crate) structured: Option<Value>,
    pub(crate) is_error: bool,
    /// Sent in place of the rest, to a client that takes tasks.
    pub(crate) task: Option<Task>,
    /// Put to the person in place of the rest. The tool is then called again, with the reply.
    pub(crate) question: Option<Box<Question>>,
}

impl Answer {
    /// An answer in words.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), announcement: None, structured: None, is_error: false, task: None, question: None }
    }

    pub(crate) fn asking(question: Question) -> Self {
        Self { question: Some(question.into()), ..Self::text("the user is being asked") }
    }

    /// An answer as compact JSON text. An object is the structured content too, if both fit the bound.
    pub fn json(document: Value) -> Self {
        let text = document.to_string();
        Self { structured: Some(document).filter(Value::is_object), ..Self::text(text) }
    }

    /// A failure, whose reason the model reads and can act on.
    pub fn error(reason: impl Display) -> Self {
        Self { is_error: true, ..Self::text(reason.to_string()) }
    }

    /// Whether it tells of a failure.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// Its first text block.
    pub fn as_text(&self) -> &str {
        &self.text
    }

    /// The size of its text blocks.
    pub(crate) fn text_bytes(&self) -> usize {
        self.text.len() + self.announcement.as_ref().map_or(0, String::len)
    }

    pub(crate) fn into_result(self) -> CallToolResult {
        let content = [self.text].into_iter().chain(self.announcement).map(ContentBlock::text).collect();
        let mut result = if self.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
        result.structured_content = self.structured;
        result
    }
}

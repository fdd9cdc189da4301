//! What a case must not show, and how it shows the rest.

use flowstate_cel::Value;
use flowstate_engine::Redactor;

use crate::redaction::gather_strings;

pub(super) const REDACTED: &str = "[redacted]";

/// The most of one value that a failure or a trace shows.
const MAX_SHOWN_BYTES: usize = 1024;
/// The most that one message holds.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// Withholds each value, and each string inside it.
pub(super) fn withholding<'a>(values: impl IntoIterator<Item = &'a Value>) -> Redactor {
    let mut withheld = Vec::new();
    for value in values {
        if value.as_str().is_none() {
            withheld.push(value.clone());
        }
        gather_strings(value, &mut withheld);
    }
    Redactor::new(withheld.into_iter().map(|value| (REDACTED.to_owned(), value)))
}

/// `value` as a CEL literal, redacted and then cut.
pub(super) fn shown(redactor: &Redactor, value: &Value) -> String {
    shown_within(redactor, value, MAX_SHOWN_BYTES)
}

pub(super) fn shown_within(redactor: &Redactor, value: &Value, limit: usize) -> String {
    match redactor.value(value) {
        Value::String(text) if &*text == REDACTED => REDACTED.to_owned(),
        value => cut(value.to_string(), limit),
    }
}

/// `text` redacted and then cut.
pub(super) fn message(redactor: &Redactor, text: &str) -> String {
    cut(redactor.text(text), MAX_MESSAGE_BYTES)
}

pub(super) fn cut(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        let kept = text.floor_char_boundary(limit);
        text.replace_range(kept.., &format!("… ({} more bytes)", text.len() - kept));
    }
    text
}

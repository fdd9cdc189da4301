//! All of a session's output passes through here. It is redacted, then truncated, then escaped for a terminal.

use std::collections::VecDeque;
use std::fmt::{Display, Write};
use std::sync::Arc;

use flowstate_api::is_active;
use flowstate_cel::{Key, Map, Value, json};
use flowstate_engine::Redactor;

use crate::Redaction;

/// The most that is shown of a value, or of a step's outputs.
const MAX_VALUE_CHARS: usize = 4096;
/// The most that is shown of anything else, such as an error.
const MAX_LINE_CHARS: usize = 2 * MAX_VALUE_CHARS;

/// One piece of a session's output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fragment {
    /// Whole lines, with no control character but newline and tab.
    pub text: String,
    /// What kind of thing it says.
    pub tone: Tone,
}

/// What kind of thing a fragment says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// The run has come to a stop.
    Break,
    /// The echo of a command.
    Prompt,
    /// An answer, or what a step did.
    Info,
    /// A command that was refused, or a failure that was tolerated.
    Warning,
    /// A failure.
    Danger,
}

impl Tone {
    /// Its name in JSON.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Break => "break",
            Self::Prompt => "prompt",
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Danger => "danger",
        }
    }
}

/// Holds what a session has said until its front end takes it.
pub(super) struct SessionOutput {
    pub(super) redactor: Redactor,
    /// Set for a recorded run. Its values are redacted before they enter the session, and not on output.
    pub(super) redaction: Option<Arc<Redaction>>,
    said: VecDeque<Fragment>,
}

impl SessionOutput {
    pub(super) fn new(redactor: Redactor, redaction: Option<Arc<Redaction>>) -> Self {
        Self { redactor, redaction, said: VecDeque::new() }
    }

    /// Redacts text from the workflow's source, which may contain a sensitive value.
    pub(super) fn source(&self, text: String) -> String {
        self.redaction.as_ref().map_or_else(|| text.clone(), |redaction| redaction.text(&text))
    }

    pub(super) fn say(&mut self, tone: Tone, line: impl Display) {
        let line = cut(self.redactor.text(&line.to_string()), MAX_LINE_CHARS);
        self.said.push_back(Fragment { text: inert(&line) + "\n", tone });
    }

    pub(super) fn take(&mut self) -> Option<Fragment> {
        self.said.pop_front()
    }

    /// `value` as compact JSON, or as CEL if JSON cannot hold it. The evaluator has bounded its size, sharing counted.
    pub(super) fn value(&self, value: &Value) -> String {
        self.brief(&written(&self.redactor.value(value)))
    }

    /// A step's outputs, as `a: 1, b: 2`.
    pub(super) fn outputs(&self, outputs: &Map) -> String {
        self.brief(&match self.redactor.value(&outputs.clone().into()) {
            Value::Map(outputs) => {
                let named =
                    |(name, value): (&Key, _)| format!("{}: {}", name.as_str().unwrap_or_default(), written(value));
                outputs.iter().map(named).collect::<Vec<_>>().join(", ")
            }
            marker => written(&marker),
        })
    }

    /// Writing a value out can spell a sensitive string that none of its parts held, so the text is redacted too.
    fn brief(&self, text: &str) -> String {
        cut(self.redactor.text(text), MAX_VALUE_CHARS)
    }
}

/// Whether `map` is itself a sensitive value, so that even its keys are withheld.
pub(super) fn withholds(redactor: &Redactor, map: &Map) -> bool {
    redactor.value(&map.clone().into()).as_map().is_none()
}

fn written(value: &Value) -> String {
    json::to_text(value).unwrap_or_else(|| value.to_string())
}

fn cut(text: String, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}… ({} more)", &text[..end], text[end..].chars().count()),
        None => text,
    }
}

/// Escapes what a terminal would obey, and indents further lines so that none can pass for the debugger's own.
fn inert(text: &str) -> String {
    let mut inert = String::with_capacity(text.len() + 1);
    for c in text.chars() {
        match c {
            '\n' => inert.push_str("\n    "),
            '\t' => inert.push(c),
            _ if is_active(c) => {
                let _infallible = write!(inert, "\\u{:04x}", u32::from(c));
            }
            _ => inert.push(c),
        }
    }
    inert
}

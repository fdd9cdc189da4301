//! The equality that `expect` uses, and finding where two values differ.

use std::fmt::Write;

use flowstate_cel::{Key, Value};
use flowstate_engine::Redactor;

use super::secrecy::shown;

/// The first place at which two values differ. A side is absent where only the other has a key.
pub(super) struct Difference<'a> {
    /// Innermost first.
    path: Vec<Value>,
    expected: Option<&'a Value>,
    actual: Option<&'a Value>,
}

impl<'a> Difference<'a> {
    pub(super) fn between(expected: &'a Value, actual: &'a Value) -> Option<Self> {
        match (expected, actual) {
            (Value::List(left), Value::List(right)) if left.len() == right.len() => {
                let mut pairs = (0..).zip(left.iter().zip(right.iter()));
                pairs.find_map(|(index, (left, right))| Some(Self::between(left, right)?.at(Value::Int(index))))
            }
            (Value::Map(left), Value::Map(right)) => {
                let differ = |key: &Key| Some(Self::of(left.get(key), right.get(key))?.at(key.to_value()));
                let extra = right.iter().filter(|(key, _)| left.get(key).is_none());
                left.iter().chain(extra).find_map(|(key, _)| differ(key))
            }
            (Value::String(text), _) if is_written_as(actual, text) => None,
            _ if expected.equals(actual) => None,
            _ => Some(Self { path: Vec::new(), expected: Some(expected), actual: Some(actual) }),
        }
    }

    pub(super) fn of(expected: Option<&'a Value>, actual: Option<&'a Value>) -> Option<Self> {
        match (expected, actual) {
            (Some(expected), Some(actual)) => Self::between(expected, actual),
            _ => Some(Self { path: Vec::new(), expected, actual }),
        }
    }

    fn at(mut self, key: Value) -> Self {
        self.path.push(key);
        self
    }

    /// A sentence about `subject`, such as `output "total"`.
    pub(super) fn describe(&self, subject: &str, redactor: &Redactor) -> String {
        let mut subject = subject.to_owned();
        for key in self.path.iter().rev() {
            let _infallible = write!(subject, "[{}]", shown(redactor, key));
        }
        let show = |value| shown(redactor, value);
        match (self.expected, self.actual) {
            (Some(expected), Some(actual)) if expected.type_name() != actual.type_name() => {
                let typed = |value: &'a Value| {
                    if *value == Value::Null { show(value) } else { format!("{} {}", value.type_name(), show(value)) }
                };
                format!("{subject}: expected {}, got {}", typed(expected), typed(actual))
            }
            (Some(expected), Some(actual)) => {
                let expected = show(expected);
                let actual = show(actual);
                format!("{subject}: expected {expected}, got {actual}{}", unseen_difference(&expected, &actual))
            }
            (Some(expected), None) => format!("{subject} is missing; expected {}", show(expected)),
            (None, actual) => {
                format!("{subject} is not expected; got {}", actual.map(show).unwrap_or_default())
            }
        }
    }
}

/// Names the first characters at which two values differ, unless both are ASCII. They may look alike: `é` can be one
/// code point or two.
fn unseen_difference(expected: &str, actual: &str) -> String {
    match expected.chars().zip(actual.chars()).find(|(left, right)| left != right) {
        Some((left, right)) if !(left.is_ascii() && right.is_ascii()) => {
            format!("; they first differ at U+{:04X} and U+{:04X}", u32::from(left), u32::from(right))
        }
        _ => String::new(),
    }
}

/// Whether `text` is how a test file, which lacks these types, writes a time, a duration or bytes.
fn is_written_as(value: &Value, text: &str) -> bool {
    match value {
        Value::Timestamp(at) => text.parse().is_ok_and(|written: flowstate_cel::Timestamp| written == *at),
        Value::Duration(length) => flowstate_cel::parse_duration(text).is_ok_and(|written| written == *length),
        Value::Bytes(_) => flowstate_cel::json::to_json(value).is_some_and(|json| json == text),
        _ => false,
    }
}

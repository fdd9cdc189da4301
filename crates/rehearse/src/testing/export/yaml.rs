//! Writing YAML that a person would write, and that reads back as the same values.

use std::fmt::Write;

use flowstate_api::is_active;
use flowstate_cel::{Map, Value};

/// The widest list or mapping that is written on one line.
const MAX_FLOW_CHARS: usize = 88;
const MAX_COMMENT_CHARS: usize = 116;

pub(super) enum Yaml {
    /// As it is written.
    Scalar(String),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
    /// With a comment at the end of its first line.
    Noted(Box<Yaml>, &'static str),
}

impl Yaml {
    pub(super) fn text(text: &str) -> Self {
        Self::Scalar(scalar(text))
    }

    pub(super) fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (scalar(key), value)).collect())
    }

    /// `value`, with what `other` makes of each string and of each part that YAML has no type for.
    pub(super) fn of(value: &Value, other: &mut impl FnMut(&Value) -> Self) -> Self {
        match value {
            Value::Null | Value::Bool(_) | Value::Int(_) => Self::Scalar(value.to_string()),
            Value::Uint(number) if i64::try_from(*number).is_err() => Self::Scalar(number.to_string()),
            // Without a point, `1e21` would be read as text.
            Value::Double(number) if number.is_finite() => match format!("{number:?}") {
                text if text.contains('.') => Self::Scalar(text),
                text => Self::Scalar(text.replace('e', ".0e")),
            },
            Value::List(items) => Self::List(items.iter().map(|item| Self::of(item, other)).collect()),
            Value::Map(map) if has_text_keys(map) => {
                Self::map(map.iter().filter_map(|(key, value)| Some((key.as_str()?, Self::of(value, other)))))
            }
            _ => other(value),
        }
    }

    pub(super) fn noted_if(self, holds: bool, note: &'static str) -> Self {
        if holds { Self::Noted(Box::new(self), note) } else { self }
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::List(items) if items.is_empty())
            || matches!(self, Self::Map(entries) if entries.is_empty())
    }

    /// Writes a list or a mapping, one entry a line. The first line's indent is written already.
    pub(super) fn write_block(&self, indent: usize, out: &mut String) {
        let begin = |index: usize, out: &mut String| out.extend(std::iter::repeat_n(' ', indent * index.min(1)));
        match self {
            Self::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    begin(index, out);
                    out.push_str("- ");
                    match item.flow() {
                        Some(line) => out.extend([&line, "\n"]),
                        None => item.write_block(indent + 2, out),
                    }
                }
            }
            Self::Map(entries) => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    begin(index, out);
                    out.extend([key, ":"]);
                    value.write_value(indent + 2, out);
                }
            }
            Self::Scalar(text) => out.extend([text, "\n"]),
            Self::Noted(inner, _) => inner.write_block(indent, out),
        }
    }

    fn write_value(&self, indent: usize, out: &mut String) {
        let (value, comment) = match self {
            Self::Noted(inner, note) => (&**inner, format!(" # {note}")),
            _ => (self, String::new()),
        };
        match value.flow() {
            Some(line) => out.extend([" ", &line, &comment, "\n"]),
            None => {
                out.extend([&comment, "\n", &" ".repeat(indent)]);
                value.write_block(indent, out);
            }
        }
    }

    /// The value on one line, if that is the only way or a short one.
    fn flow(&self) -> Option<String> {
        match self {
            Self::Scalar(text) => Some(text.clone()),
            _ => {
                let mut line = String::new();
                self.write_flow(&mut line).map(|()| line)
            }
        }
    }

    fn write_flow(&self, line: &mut String) -> Option<()> {
        match self {
            Self::Scalar(text) if text.len() <= MAX_FLOW_CHARS => line.push_str(text),
            Self::Scalar(_) | Self::Noted(..) => return None,
            Self::List(items) => {
                line.push('[');
                for (index, item) in items.iter().enumerate() {
                    line.push_str(if index == 0 { "" } else { ", " });
                    item.write_flow(line)?;
                }
                line.push(']');
            }
            Self::Map(entries) => {
                line.push('{');
                for (index, (key, value)) in entries.iter().enumerate() {
                    line.extend([if index == 0 { "" } else { ", " }, key, ": "]);
                    value.write_flow(line)?;
                }
                line.push('}');
            }
        }
        (line.len() <= MAX_FLOW_CHARS).then_some(())
    }
}

pub(super) fn has_text_keys(map: &Map) -> bool {
    map.iter().all(|(key, _)| key.as_str().is_some())
}

/// `text` as comment lines. Those after the first are indented by `hang`.
pub(super) fn comment(text: &str, hang: usize, out: &mut String) {
    let mut line = String::from("#");
    for word in text.split(' ') {
        if line.chars().count() + word.chars().count() > MAX_COMMENT_CHARS && line.len() > hang + 1 {
            out.extend([&line, "\n"]);
            line = format!("#{}", " ".repeat(hang));
        }
        line.push(' ');
        line.extend(word.chars().map(|c| if is_unprintable(c) { ' ' } else { c }));
    }
    out.extend([line.trim_end(), "\n"]);
}

fn scalar(text: &str) -> String {
    // Older readers of YAML take the last six for booleans.
    const RESERVED: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./ ".contains(c))
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return text.into();
    }
    if text.contains(['"', '\\']) && !text.contains(is_unprintable) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            _ if is_unprintable(c) => drop(write!(quoted, "\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// Whether YAML would fold or refuse it, or a terminal obey it.
fn is_unprintable(c: char) -> bool {
    is_active(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

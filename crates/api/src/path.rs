//! The place of a value inside a message, for errors.

use std::fmt;

/// The most characters of a caller's text that an error repeats.
const MAX_QUOTED_CHARS: usize = 80;

/// A longer path shows its two ends only.
const MAX_SHOWN_SEGMENTS: usize = 24;

/// A linked list from a value up to the root. Its links live on the call stack, so it costs nothing until it is printed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Path<'a>(Option<(&'a Path<'a>, Segment<'a>)>);

#[derive(Clone, Copy)]
enum Segment<'a> {
    Field(&'a str),
    Index(usize),
    Key(&'a str),
}

impl<'a> Path<'a> {
    pub(crate) fn field(&'a self, name: &'a str) -> Self {
        Self(Some((self, Segment::Field(name))))
    }

    pub(crate) fn index(&'a self, index: usize) -> Self {
        Self(Some((self, Segment::Index(index))))
    }

    pub(crate) fn key(&'a self, key: &'a str) -> Self {
        Self(Some((self, Segment::Key(key))))
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let upwards: Vec<_> = std::iter::successors(self.0, |(parent, _)| parent.0).map(|link| link.1).collect();
        let hidden = MAX_SHOWN_SEGMENTS / 2..upwards.len().saturating_sub(MAX_SHOWN_SEGMENTS / 2);
        for (position, segment) in upwards.iter().rev().enumerate() {
            match segment {
                _ if hidden.contains(&position) && position == hidden.start => f.write_str("…")?,
                _ if hidden.contains(&position) => {}
                Segment::Field(name) if position == 0 => f.write_str(name)?,
                Segment::Field(name) => write!(f, ".{name}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) => write!(f, "[{}]", quoted(key))?,
            }
        }
        Ok(())
    }
}

/// A caller's text as an error shows it: in quotes, escaped, and cut short.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// `path: ` for the start of an error, or nothing at the root.
pub(crate) fn prefix(path: &str) -> String {
    if path.is_empty() { String::new() } else { format!("{path}: ") }
}

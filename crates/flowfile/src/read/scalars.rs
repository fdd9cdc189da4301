//! Reads the slots that take one literal: text, bools, numbers, durations and words from a list.

use std::time::Duration;

use flowstate_cel::Timestamp;
use flowstate_yaml::{Kind, Node, quote};

use super::Reader;
use crate::fence::{self, Piece};
use crate::finding::{Advice, Edit, Finding};
use crate::syntax::Text;

impl Reader<'_, '_, '_> {
    pub(super) fn string(&mut self, node: &Node) -> Option<String> {
        let Kind::String(text) = &node.kind else {
            if matches!(node.kind, Kind::Omitted | Kind::List(_) | Kind::Map(_)) {
                return self.mismatch(node, "a string");
            }
            let edit = Edit::string(node.span, self.written(node.span));
            return self.refuse(self.wrong_type(node, "a string; put it in quotes").edit(edit));
        };
        match fence::scan(text).as_deref_mut() {
            Ok([]) => Some(String::new()),
            Ok([Piece::Text(plain)]) => Some(std::mem::take(plain)),
            _ => self.refuse(Finding::new(
                node.span,
                "this is fixed text and cannot hold a `${...}` expression; write the value \
                 itself, or `$${` for the characters `${`",
            )),
        }
    }

    pub(super) fn text(&mut self, node: &Node) -> Option<Text> {
        Some(Text { span: node.span, value: self.string(node)? })
    }

    pub(super) fn bool(&mut self, node: &Node) -> Option<bool> {
        if let Kind::Bool(value) = node.kind {
            return Some(value);
        }
        let meant = match node.as_str().map(str::to_lowercase).as_deref() {
            Some("true" | "yes" | "on") => Some("true"),
            Some("false" | "no" | "off") => Some("false"),
            _ => None,
        };
        self.refuse(self.wrong_type(node, "`true` or `false`").edit(meant.map(|meant| Edit::scalar(node.span, meant))))
    }

    /// An integer that is not negative, up to `max`.
    pub(super) fn count<T>(&mut self, node: &Node, max: T) -> Option<T>
    where
        T: TryFrom<u64> + PartialOrd + std::fmt::Display,
    {
        let natural = match node.kind {
            Kind::Int(int) => u64::try_from(int).ok(),
            Kind::Uint(uint) => Some(uint),
            Kind::Double(double) if let Some(int) = flowstate_cel::Value::Double(double).as_int() => {
                u64::try_from(int).ok()
            }
            _ => {
                let unquoted = node.as_str().and_then(|text| text.parse::<u32>().ok());
                let edit = unquoted.map(|number| Edit::scalar(node.span, number.to_string()));
                return self.refuse(self.wrong_type(node, "an integer, without quotes").edit(edit));
            }
        };
        natural.and_then(|natural| T::try_from(natural).ok()).filter(|count| *count <= max).or_else(|| {
            let written = self.written(node.span);
            self.refuse(Finding::new(node.span, format!("{written} is out of range; write 0 to {max}")).value(written))
        })
    }

    pub(super) fn number(&mut self, node: &Node) -> Option<f64> {
        match node.kind {
            Kind::Int(int) => Some(int as f64),
            Kind::Uint(uint) => Some(uint as f64),
            Kind::Double(double) => Some(double),
            _ => self.mismatch(node, "a number, such as `2` or `1.5`"),
        }
    }

    pub(super) fn duration(&mut self, node: &Node) -> Option<Duration> {
        const EXPECTED: &str = "a duration above zero, such as `90s` or `1h30m`, in the units \
                                ns, us, ms, s, m, h and d";
        let parse = |text: &str| {
            let nanos = flowstate_cel::parse_duration(text).ok()?.as_nanos();
            u128::try_from(nanos).ok().filter(|nanos| *nanos > 0).map(Duration::from_nanos_u128)
        };
        node.as_str().and_then(parse).or_else(|| {
            let seconds = Some(format!("{}s", self.written(node.span))).filter(|_| matches!(node.kind, Kind::Int(_)));
            let edit = seconds
                .filter(|seconds| parse(seconds).is_some())
                .map(|text| Edit::write(node.span, text).guess_if(true));
            self.refuse(self.wrong_type(node, EXPECTED).edit(edit))
        })
    }

    pub(super) fn timestamp(&mut self, node: &Node) -> Option<Timestamp> {
        let parsed = node.as_str().and_then(|text| text.parse().ok());
        parsed.or_else(|| self.mismatch(node, "an RFC 3339 time, such as `2030-01-31T09:00:00Z`"))
    }

    /// Refuses a word that is not one of `choices`, each of which is a `what`. `meant` is a known
    /// synonym.
    pub(super) fn unknown_word<T>(
        &mut self,
        node: &Node,
        what: &str,
        choices: &[&str],
        meant: Option<&str>,
    ) -> Option<T> {
        let word = node.as_str().unwrap_or_default();
        let advice = match meant {
            Some(_) => Advice::with(meant, "choices", []),
            None => Advice::by_prefix(word, "choices", choices.iter().copied()),
        };
        let edit = advice.edit(node.span);
        self.refuse(Finding::new(node.span, format!("unknown {what} {}; {advice}", quote(word))).value(word).edit(edit))
    }

    pub(super) fn mismatch<T>(&mut self, node: &Node, expected: &str) -> Option<T> {
        self.refuse(self.wrong_type(node, expected))
    }

    fn wrong_type(&self, node: &Node, expected: &str) -> Finding {
        let written = node.as_str().unwrap_or(self.written(node.span));
        let (found, value) = match &node.kind {
            Kind::Omitted => ("nothing is written here".into(), ""),
            Kind::Null | Kind::List(_) | Kind::Map(_) => (format!("this is {}", node.kind.describe()), ""),
            Kind::String(text) if text.contains("${") => (format!("{} is computed", quote(text)), written),
            kind => (format!("{} is {}", quote(written), kind.describe()), written),
        };
        Finding::new(node.span, format!("{found}, but it must be {expected}")).value(value)
    }
}

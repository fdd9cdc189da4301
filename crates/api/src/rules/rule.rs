//! One rule about a text, a number or a count: what it demands, and how it reads.
//!
//! Our own schema, plugins' `buf.validate` options and the JSON Schemas of MCP tools are all read into these.

use std::fmt;
use std::sync::OnceLock;

use regex::Regex;

use super::Format;

/// The value that a rule is applied to. A rule for another kind of value passes: `Positive` accepts any `Text`.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// A string.
    Text(&'a str),
    /// This many bytes.
    Bytes(usize),
    /// A number.
    Number(f64),
    /// A duration.
    Seconds(f64),
    /// A list or a map with this many items.
    Items(usize),
}

/// A rule. It displays as a phrase for an author, such as `at most 32 items`.
#[derive(Clone, Debug)]
pub enum Rule {
    /// A string is not empty.
    NotEmpty,
    /// At least and at most so many of a unit.
    Size(Unit, Option<u64>, Option<u64>),
    /// A number is above zero.
    Positive,
    /// A lower and an upper bound. If the lower is the greater, a number must be outside them.
    Range(Option<Bound>, Option<Bound>),
    /// A number must be one of these. If the bool is `false`, it must be none of them.
    Numbers(Vec<f64>, bool),
    /// A string must be one of these. If the bool is `false`, it must be none of them.
    Texts(Vec<String>, bool),
    /// A string is among these, in any letter case.
    AnyCase(Vec<String>),
    /// A string has this text, at a place.
    Has(Place, String),
    /// A string matches a regular expression. If the pattern cannot be compiled, every string passes.
    Pattern(String, OnceLock<Option<Regex>>),
    /// A string has a well-known form.
    Format(Format),
}

/// What [`Rule::Size`] counts.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    /// The characters of a string, or the bytes of a `bytes` field.
    Character,
    /// The bytes of a string.
    Byte,
    /// The items of a list or a map.
    Item,
}

/// One end of a [`Rule::Range`].
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    /// Where it is.
    pub limit: f64,
    /// Whether the limit itself is allowed.
    pub is_inclusive: bool,
}

/// Where [`Rule::Has`] looks.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// At the start.
    Start,
    /// At the end.
    End,
    /// Anywhere.
    Anywhere,
    /// The text must not occur.
    Nowhere,
}

/// How a value breaks a rule. It prints as `value is required (required)`, and never repeats the value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    /// The rule's name.
    pub rule: &'static str,
    /// What the rule demands.
    pub message: String,
}

impl Breach {
    /// A breach of the rule named `rule`.
    pub fn new(rule: &'static str, message: impl Into<String>) -> Self {
        Self { rule, message: message.into() }
    }

    /// A required field is unset or empty.
    pub fn required() -> Self {
        Self::new("required", "value is required")
    }

    /// The same breach, said of a map's key.
    #[must_use]
    pub fn of_key(self) -> Self {
        Self { message: self.message.replacen("value", "key", 1), ..self }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.rule)
    }
}

impl Rule {
    /// A [`Rule::Size`], if there is a limit.
    pub fn size(unit: Unit, least: Option<u64>, most: Option<u64>) -> Option<Self> {
        least.or(most).map(|_| Self::Size(unit, least, most))
    }

    /// A [`Rule::Range`], if there is a bound.
    pub fn range(lower: Option<Bound>, upper: Option<Bound>) -> Option<Self> {
        lower.or(upper).map(|_| Self::Range(lower, upper))
    }

    /// A [`Rule::Pattern`], which is compiled when it is first applied.
    pub fn pattern(pattern: String) -> Self {
        Self::Pattern(pattern, OnceLock::new())
    }

    /// Applies the rule.
    pub fn check(&self, subject: Subject<'_>) -> Result<(), Breach> {
        use Subject::{Bytes, Items, Number, Seconds, Text};
        let (holds, name) = match (self, subject) {
            (Self::NotEmpty, Text("")) => return Err(Breach::required()),
            (Self::Size(Unit::Character, ..), Text(text)) => return self.check_size(text.chars().count(), "character"),
            (Self::Size(Unit::Character, ..), Bytes(count)) => return self.check_size(count, "byte"),
            (Self::Size(Unit::Byte, ..), Text(text)) => return self.check_size(text.len(), "byte"),
            (Self::Size(Unit::Item, ..), Items(count)) => return self.check_size(count, "item"),
            (Self::Range(lower, upper), Number(number)) => return self.check_range(*lower, *upper, number, ""),
            (Self::Range(lower, upper), Seconds(number)) => return self.check_range(*lower, *upper, number, "s"),
            (Self::Positive, Number(number) | Seconds(number)) => (number > 0.0, "positive"),
            (Self::Numbers(list, is_wanted), Number(number)) => (list.contains(&number) == *is_wanted, "in"),
            (Self::Texts(list, is_wanted), Text(text)) => (list.iter().any(|it| it == text) == *is_wanted, "in"),
            (Self::AnyCase(list), Text(text)) => (list.iter().any(|it| it.eq_ignore_ascii_case(text)), "in"),
            (Self::Has(Place::Start, part), Text(text)) => (text.starts_with(part), "prefix"),
            (Self::Has(Place::End, part), Text(text)) => (text.ends_with(part), "suffix"),
            (Self::Has(Place::Anywhere, part), Text(text)) => (text.contains(part), "contains"),
            (Self::Has(Place::Nowhere, part), Text(text)) => (!text.contains(part), "not_contains"),
            (Self::Pattern(pattern, regex), Text(text)) => {
                let regex = regex.get_or_init(|| Regex::new(pattern).ok());
                (regex.as_ref().is_none_or(|regex| regex.is_match(text)), "pattern")
            }
            (Self::Format(format), Text(text)) => ((format.holds)(text), format.name),
            _ => return Ok(()),
        };
        if holds {
            return Ok(());
        }
        let message = match self {
            Self::Pattern(pattern, _) => format!("value must match `{pattern}`"),
            Self::Has(..) => format!("value breaks the rule: {self}"),
            _ if name == Format::URI.name => {
                "value must be a valid URI, with a scheme such as https:// and no spaces".into()
            }
            _ => format!("value must be {self}"),
        };
        Err(Breach::new(name, message))
    }

    fn check_size(&self, count: usize, noun: &str) -> Result<(), Breach> {
        let Self::Size(unit, least, most) = *self else { return Ok(()) };
        let [min, max] = match unit {
            Unit::Character => ["min_len", "max_len"],
            Unit::Byte => ["min_bytes", "max_bytes"],
            Unit::Item => ["min_items", "max_items"],
        };
        let (name, side, limit) = match (least, most) {
            (Some(limit), _) if (count as u64) < limit => (min, "least", limit),
            (_, Some(limit)) if count as u64 > limit => (max, "most", limit),
            _ => return Ok(()),
        };
        Err(Breach::new(name, format!("value must have at {side} {}", counted(limit, noun))))
    }

    fn check_range(&self, lower: Option<Bound>, upper: Option<Bound>, number: f64, unit: &str) -> Result<(), Breach> {
        let is_above = |bound: &Bound| number > bound.limit || bound.is_inclusive && number == bound.limit;
        let is_below = |bound: &Bound| number < bound.limit || bound.is_inclusive && number == bound.limit;
        let (name, demand) = match (lower, upper) {
            (Some(low), Some(high)) if low.limit > high.limit && (is_above(&low) || is_below(&high)) => return Ok(()),
            (Some(low), Some(high)) if low.limit > high.limit => ("range", self.to_string()),
            (Some(low), _) if !is_above(&low) => ("min", low.as_lower()),
            (_, Some(high)) if !is_below(&high) => ("max", high.as_upper()),
            _ => return Ok(()),
        };
        Err(Breach::new(name, format!("value must be {demand}{unit}")))
    }
}

impl Bound {
    fn as_lower(self) -> String {
        format!("{} {}", if self.is_inclusive { "at least" } else { "more than" }, self.limit)
    }

    fn as_upper(self) -> String {
        format!("{} {}", if self.is_inclusive { "at most" } else { "less than" }, self.limit)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotEmpty => f.write_str("not empty"),
            Self::Size(unit, least, most) => {
                let noun = match unit {
                    Unit::Character => "character",
                    Unit::Byte => "byte",
                    Unit::Item => "item",
                };
                match (*least, *most) {
                    (Some(least), Some(most)) if least == most => write!(f, "exactly {}", counted(most, noun)),
                    (Some(least), Some(most)) => write!(f, "{least} to {}", counted(most, noun)),
                    (None, Some(most)) => write!(f, "at most {}", counted(most, noun)),
                    (least, None) => write!(f, "at least {}", counted(least.unwrap_or(0), noun)),
                }
            }
            Self::Positive => f.write_str("greater than zero"),
            Self::Range(Some(low), Some(high)) if low.limit > high.limit => {
                write!(f, "{} or {}", high.as_upper(), low.as_lower())
            }
            Self::Range(lower, upper) => {
                let ends = lower.map(Bound::as_lower).into_iter().chain(upper.map(Bound::as_upper));
                f.write_str(&Vec::from_iter(ends).join(" and "))
            }
            Self::Numbers(list, is_wanted) => listed(f, &Vec::from_iter(list.iter().map(f64::to_string)), *is_wanted),
            Self::Texts(list, is_wanted) => listed(f, list, *is_wanted),
            Self::AnyCase(list) => write!(f, "one of {}, in any case", list.join(", ")),
            Self::Has(Place::Start, part) => write!(f, "starts with {part:?}"),
            Self::Has(Place::End, part) => write!(f, "ends with {part:?}"),
            Self::Has(Place::Anywhere, part) => write!(f, "contains {part:?}"),
            Self::Has(Place::Nowhere, part) => write!(f, "does not contain {part:?}"),
            Self::Pattern(pattern, _) => write!(f, "matches {pattern}"),
            Self::Format(format) => f.write_str(format.phrase),
        }
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn listed(f: &mut fmt::Formatter<'_>, list: &[String], is_wanted: bool) -> fmt::Result {
    write!(f, "{} of {}", if is_wanted { "one" } else { "none" }, list.join(", "))
}

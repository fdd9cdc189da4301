//! The rules of one field: what they demand of a single text, number or count, and how they read.

use std::fmt;
use std::ops::Deref;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use crate::pb;
use crate::pb::rules::Format;

/// The rules of a field, ready to apply. It dereferences to the rules as declared.
#[derive(Debug, Default)]
pub struct Rules {
    declared: pb::Rules,
    regex: OnceLock<Regex>,
    key_rules: Option<Box<Rules>>,
    value_rules: Option<Box<Rules>>,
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
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.rule)
    }
}

impl Deref for Rules {
    type Target = pb::Rules;

    fn deref(&self) -> &pb::Rules {
        &self.declared
    }
}

impl Rules {
    pub(crate) fn new(declared: pb::Rules) -> Self {
        let nested = |rules: Option<&pb::Rules>| rules.map(|rules| Box::new(Self::new(rules.clone())));
        let key_rules = nested(declared.keys.as_option());
        let value_rules = nested(declared.values.as_option());
        Self { declared, regex: OnceLock::new(), key_rules, value_rules }
    }

    /// Rules that everything meets.
    pub fn none() -> &'static Self {
        static NONE: LazyLock<Rules> = LazyLock::new(Rules::default);
        &NONE
    }

    /// The rules for each key of a map.
    pub fn keys(&self) -> &Self {
        self.key_rules.as_deref().unwrap_or(Self::none())
    }

    /// The rules for each item of a list, or value of a map.
    pub fn values(&self) -> &Self {
        self.value_rules.as_deref().unwrap_or(Self::none())
    }

    /// Checks a string.
    pub fn check_text(&self, text: &str) -> Result<(), Breach> {
        if self.required && text.is_empty() {
            return Err(Breach::required());
        }
        if self.min_len.or(self.max_len).is_some() {
            self.check_length(text.chars().count(), "character")?;
        }
        within(text.len(), "byte", ("", None), ("max_bytes", self.max_bytes))?;
        if !self.is_listed(text) {
            return Err(Breach::new("in", format!("value must be {}", self.listed())));
        }
        if !self.pattern.is_empty() && !self.regex().is_match(text) {
            return Err(Breach::new("pattern", format!("value must match `{}`", self.pattern)));
        }
        match self.format.as_known() {
            Some(Format::FORMAT_UUID) if !is_uuid(text) => Err(Breach::new("uuid", "value must be a UUID")),
            Some(Format::FORMAT_URI) if !is_uri(text) => {
                Err(Breach::new("uri", "value must be a valid URI, with a scheme such as https:// and no spaces"))
            }
            _ => Ok(()),
        }
    }

    /// Checks a key of this map.
    pub fn check_key(&self, key: &str) -> Result<(), Breach> {
        let verdict = self.keys().check_text(key);
        verdict.map_err(|breach| Breach::new(breach.rule, breach.message.replacen("value", "key", 1)))
    }

    /// Checks the number of items in a list, or of pairs in a map.
    pub fn check_count(&self, count: usize) -> Result<(), Breach> {
        within(count, "item", ("min_items", self.min_items), ("max_items", self.max_items))
    }

    /// Checks a number.
    pub fn check_number(&self, number: f64) -> Result<(), Breach> {
        self.check_range(number, "")
    }

    pub(super) fn check_seconds(&self, seconds: f64) -> Result<(), Breach> {
        self.check_range(seconds, "s")
    }

    pub(super) fn check_length(&self, length: usize, unit: &str) -> Result<(), Breach> {
        within(length, unit, ("min_len", self.min_len), ("max_len", self.max_len))
    }

    fn check_range(&self, number: f64, unit: &str) -> Result<(), Breach> {
        match (self.min, self.max) {
            _ if self.positive && number <= 0.0 => Err(Breach::new("positive", "value must be greater than zero")),
            (Some(min), _) if number < min || number.is_nan() => {
                Err(Breach::new("min", format!("value must be at least {min}{unit}")))
            }
            (_, Some(max)) if number > max || number.is_nan() => {
                Err(Breach::new("max", format!("value must be at most {max}{unit}")))
            }
            _ => Ok(()),
        }
    }

    /// The rules as short phrases for an author, such as `at most 32 items`. Being required is not among them.
    pub fn phrases(&self) -> Vec<String> {
        let format = match self.format.as_known() {
            Some(Format::FORMAT_UUID) => Some("a UUID"),
            Some(Format::FORMAT_URI) => Some("an absolute URI"),
            _ => None,
        };
        let own = [
            span(self.min_items, self.max_items).map(|span| format!("{span} items")),
            span(self.min_len, self.max_len).map(|span| format!("{span} characters")),
            span(self.min, self.max),
            (!self.r#in.is_empty()).then(|| self.listed()),
            (!self.pattern.is_empty()).then(|| format!("matches {}", self.pattern)),
            format.map(str::to_owned),
        ];
        let nested =
            [("keys", &self.key_rules), ("values", &self.value_rules)].into_iter().flat_map(|(part, rules)| {
                rules.iter().flat_map(|rules| rules.phrases()).map(move |phrase| format!("{part}: {phrase}"))
            });
        own.into_iter().flatten().chain(nested).collect()
    }

    fn is_listed(&self, text: &str) -> bool {
        let is_text = |listed: &String| listed == text || self.any_case && listed.eq_ignore_ascii_case(text);
        self.r#in.is_empty() || self.r#in.iter().any(is_text)
    }

    fn listed(&self) -> String {
        format!("one of {}{}", self.r#in.join(", "), if self.any_case { ", in any case" } else { "" })
    }

    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| Regex::new(&self.pattern).expect("a test compiles every pattern of the schema"))
    }
}

/// A rule's name, and its limit if it is declared.
type Limit = (&'static str, Option<u32>);

fn within(count: usize, unit: &str, least: Limit, most: Limit) -> Result<(), Breach> {
    let (rule, side, limit) = match (least, most) {
        ((rule, Some(limit)), _) if count < limit as usize => (rule, "least", limit),
        (_, (rule, Some(limit))) if count > limit as usize => (rule, "most", limit),
        _ => return Ok(()),
    };
    let plural = if limit == 1 { "" } else { "s" };
    Err(Breach::new(rule, format!("value must have at {side} {limit} {unit}{plural}")))
}

fn span<T: fmt::Display>(least: Option<T>, most: Option<T>) -> Option<String> {
    match (least, most) {
        (Some(least), Some(most)) => Some(format!("{least} to {most}")),
        (Some(least), None) => Some(format!("at least {least}")),
        (None, Some(most)) => Some(format!("at most {most}")),
        (None, None) => None,
    }
}

/// Whether `text` is a UUID with its dashes.
pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.bytes().all(|b| b == b'-' || b.is_ascii_hexdigit())
}

/// Looser than RFC 3986, since people write braces and accents in URLs and an HTTP client escapes them.
pub fn is_uri(text: &str) -> bool {
    let Some((scheme, _)) = text.split_once(':') else { return false };
    scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        && !text.chars().any(|c| c.is_whitespace() || c.is_control())
}

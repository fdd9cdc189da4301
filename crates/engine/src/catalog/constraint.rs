//! What the value of a task's field must meet beyond its type.

use std::fmt;
use std::sync::Arc;

use flowstate_api::quoted;
use flowstate_api::rules::{Breach, Rule, Subject};
use flowstate_cel::Value;

/// Something that a field's value must meet.
#[derive(Clone)]
pub struct Constraint {
    phrase: String,
    check: Arc<Check>,
}

type Check = dyn Fn(&Value) -> Result<(), Broken> + Send + Sync;

/// Where in a value a constraint is broken, and how.
pub(super) struct Broken {
    /// Such as `["key"]`; empty for the value itself.
    pub(super) path: String,
    pub(super) breach: Breach,
}

impl Constraint {
    /// A custom constraint, for what no [`Rule`] can express. `holds` tests a value, and `phrase` describes the test to
    /// authors.
    pub fn new(phrase: impl Into<String>, holds: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        let phrase = phrase.into();
        let breach = Breach::new("schema", format!("value breaks the rule: {phrase}"));
        Self::checking(phrase, move |value| if holds(value) { Ok(()) } else { Err(breach.clone().into()) })
    }

    /// One that is shown to authors, and left for the task to enforce.
    pub fn stated(phrase: impl Into<String>) -> Self {
        Self::new(phrase, |_| true)
    }

    fn checking(phrase: String, check: impl Fn(&Value) -> Result<(), Broken> + Send + Sync + 'static) -> Self {
        Self { phrase, check: Arc::new(check) }
    }

    /// How it reads.
    pub fn phrase(&self) -> &str {
        &self.phrase
    }

    pub(super) fn check(&self, value: &Value) -> Result<(), Broken> {
        (self.check)(value)
    }

    /// The same, enforced but not shown.
    pub(super) fn unstated(self) -> Self {
        Self { phrase: String::new(), ..self }
    }

    /// The same, for each item of a list.
    #[must_use]
    pub fn of_items(self) -> Self {
        Self::checking(format!("items: {}", self.phrase), move |value| {
            let mut items = value.as_list().into_iter().flat_map(|list| list.iter()).enumerate();
            items.try_for_each(|(index, item)| self.check(item).map_err(|broken| broken.at(index)))
        })
    }

    /// The same, for each key of a map.
    #[must_use]
    pub fn of_keys(self) -> Self {
        Self::checking(format!("keys: {}", self.phrase), move |value| {
            entries(value).try_for_each(|(key, _)| {
                self.check(&key.into()).map_err(|broken| Broken::from(broken.breach.of_key()).at(quoted(key)))
            })
        })
    }

    /// The same, for each value of a map.
    #[must_use]
    pub fn of_values(self) -> Self {
        Self::checking(format!("values: {}", self.phrase), move |value| {
            entries(value).try_for_each(|(key, item)| self.check(item).map_err(|broken| broken.at(quoted(key))))
        })
    }

    /// The same, but it is not applied to an empty string, list or map, to zero or to false.
    #[must_use]
    pub fn unless_empty(self) -> Self {
        Self::checking(format!("{}, unless empty", self.phrase), move |value| {
            let is_empty = match value {
                Value::String(text) => text.is_empty(),
                Value::List(list) => list.is_empty(),
                Value::Map(map) => map.is_empty(),
                other => other.equals(&Value::Int(0)) || other.as_bool() == Some(false),
            };
            if is_empty { Ok(()) } else { self.check(value) }
        })
    }
}

impl From<Rule> for Constraint {
    fn from(rule: Rule) -> Self {
        Self::checking(rule.to_string(), move |value| {
            let subject = match value {
                Value::String(text) => Subject::Text(text),
                Value::Int(number) => Subject::Number(*number as f64),
                Value::Uint(number) => Subject::Number(*number as f64),
                Value::Double(number) => Subject::Number(*number),
                Value::List(list) => Subject::Items(list.len()),
                Value::Map(map) => Subject::Items(map.len()),
                _ => return Ok(()),
            };
            Ok(rule.check(subject)?)
        })
    }
}

impl fmt::Debug for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.phrase.fmt(f)
    }
}

impl From<Breach> for Broken {
    fn from(breach: Breach) -> Self {
        Self { path: String::new(), breach }
    }
}

impl Broken {
    fn at(self, place: impl fmt::Display) -> Self {
        Self { path: format!("[{place}]{}", self.path), ..self }
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_map().into_iter().flat_map(|map| map.iter()).filter_map(|(key, item)| Some((key.as_str()?, item)))
}

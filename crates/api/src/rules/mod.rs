//! Enforces the field rules that the schema declares. They apply to requests, and never to responses.

mod field;
mod format;
mod rule;

use std::collections::BTreeSet;
use std::fmt;

pub use self::field::Rules;
pub use self::format::Format;
pub use self::rule::{Bound, Breach, Place, Rule, Subject, Unit};
use crate::descriptor::{self, Field};
use crate::path::{Path, prefix};
use crate::reflect::{Content, Datum, View};
use crate::{pb, time};

/// The check stops after this many violations.
const MAX_VIOLATIONS: usize = 20;

/// The rules that a message breaks, in declaration order. Never empty.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Violations(pub Vec<Violation>);

/// One broken rule. It prints as `workflow.name: value is required (required)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The field, by its declared names from the root; empty for the root itself.
    pub path: String,
    /// What is wrong there.
    pub breach: Breach,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", prefix(&self.path), self.breach)
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Violation::to_string).collect::<Vec<_>>().join("; "))
    }
}

/// Checks a message, and every message inside it.
pub fn check<M: pb::Message + pb::MessageName>(message: &M) -> Result<(), Violations> {
    let mut checker = Checker(Vec::new());
    checker.message(View { message: descriptor::of::<M>(), bytes: &message.encode_to_vec() }, &Path::default());
    if checker.0.is_empty() { Ok(()) } else { Err(Violations(checker.0)) }
}

struct Checker(Vec<Violation>);

impl Checker {
    fn note(&mut self, path: &Path, verdict: Result<(), Breach>) {
        if let Err(breach) = verdict
            && self.0.len() < MAX_VIOLATIONS
        {
            self.0.push(Violation { path: path.to_string(), breach });
        }
    }

    fn message(&mut self, view: View, path: &Path) {
        self.note(path, exactly_one(view));
        for field in &view.message.fields {
            self.field(view, field, &path.field(&field.name));
        }
    }

    fn field(&mut self, view: View, field: &Field, path: &Path) {
        let rules = &field.rules;
        if rules.required && !view.has(field) {
            return self.note(path, Err(Breach::required()));
        }
        if rules.unless_empty && !view.has(field) {
            return;
        }
        match view.get(field) {
            Content::Unset => {}
            Content::Single(datum) => self.datum(&datum, rules, path),
            Content::List(items) => {
                self.note(path, rules.check(Subject::Items(items.len())));
                if rules.unique {
                    self.note(path, unique(&items));
                }
                for (index, item) in items.iter().enumerate() {
                    self.datum(item, rules.values(), &path.index(index));
                }
            }
            Content::Map(entries) => {
                self.note(path, rules.check(Subject::Items(entries.len())));
                for (key, value) in &entries {
                    let key = key.to_key();
                    let path = path.key(&key);
                    self.note(&path, rules.keys().check(Subject::Text(&key)).map_err(Breach::of_key));
                    self.datum(value, rules.values(), &path);
                }
            }
        }
    }

    fn datum(&mut self, datum: &Datum, rules: &Rules, path: &Path) {
        match datum {
            Datum::Message(view) => self.message(*view, path),
            scalar => self.note(path, check_scalar(scalar, rules)),
        }
    }
}

fn check_scalar(datum: &Datum, rules: &Rules) -> Result<(), Breach> {
    match datum {
        Datum::Narrow(number) => rules.check(Subject::Number(*number as f64)),
        Datum::Wide(number) => rules.check(Subject::Number(*number as f64)),
        Datum::Double(number) => rules.check(Subject::Number(*number)),
        Datum::String(text) => rules.check(Subject::Text(text)),
        Datum::Bytes(bytes) => rules.check(Subject::Bytes(bytes.len())),
        Datum::Duration(duration) => match time::duration_nanos(duration) {
            Some(nanos) => rules.check(Subject::Seconds(nanos as f64 / 1e9)),
            None => Err(Breach::new("duration", "value is not a valid duration")),
        },
        Datum::Timestamp(timestamp) if time::from_timestamp(timestamp).is_none() => {
            Err(Breach::new("timestamp", "value must be a time in the years 1 to 9999"))
        }
        Datum::Enum(declared, number) if declared.name(*number).is_none() => {
            let names: Vec<_> = declared.names().collect();
            Err(Breach::new("defined", format!("value must be one of {}", names.join(", "))))
        }
        _ => Ok(()),
    }
}

fn exactly_one(view: View) -> Result<(), Breach> {
    let names = &view.message.exactly_one;
    let is_choice = |field: &&Field| names.contains(field.oneof.as_ref().unwrap_or(&field.name));
    let choices = || view.message.fields.iter().filter(is_choice);
    if names.is_empty() || choices().filter(|field| view.has(field)).count() == 1 {
        return Ok(());
    }
    let choices: Vec<_> = choices().map(|field| field.name.as_str()).collect();
    Err(Breach::new("exactly_one", format!("exactly one of {} must be set", choices.join(", "))))
}

fn unique(items: &[Datum]) -> Result<(), Breach> {
    let distinct: BTreeSet<_> = items.iter().map(Datum::to_key).collect();
    if distinct.len() == items.len() { Ok(()) } else { Err(Breach::new("unique", "value must not repeat an item")) }
}

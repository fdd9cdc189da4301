//! Fits a value to its declaration at every depth: converts it, fills in defaults, and applies bounds and rules.

use std::fmt::Write;

use flowstate_api::{Refusal, quoted};
use flowstate_cel::{Key, Map, Value};

use super::records::Record;
use super::value_type::ValueType;
use super::{Declaration, MAX_DEPTH, MustCost, check_value_bound};

/// The most values that the defaults of one input or output may add to it: this many, and four for each that was given.
const MAX_DEFAULTED: u64 = 200_000;

/// One step from the top of a value.
enum Hop<'a> {
    Field(&'a str),
    Index(usize),
    Key(Key),
}

pub(super) struct Fitting<'a> {
    top: &'a Declaration,
    /// `was given`, or `computed`.
    verb: &'static str,
    cost: &'a MustCost,
    path: Vec<Hop<'a>>,
    visited: u64,
    most_visited: u64,
}

impl<'a> Fitting<'a> {
    /// `value` as `top` declares it. The caller puts its name before the error, which shows nothing that is sensitive.
    pub(super) fn apply(
        top: &'a Declaration,
        value: &Value,
        verb: &'static str,
        cost: &'a MustCost,
    ) -> Result<Value, Refusal> {
        let most_visited = value.measure().values.saturating_mul(5).saturating_add(MAX_DEFAULTED);
        let mut fitting = Self { top, verb, cost, path: Vec::new(), visited: 0, most_visited };
        cost.allow_for(value);
        let fitted = fitting.declared(top, value);
        cost.add(fitting.visited - 1);
        fitted
    }

    fn declared(&mut self, declaration: &'a Declaration, value: &Value) -> Result<Value, Refusal> {
        let value = self.typed(&declaration.ty, value)?;
        let is_sensitive = self.top.sensitive;
        let verdict = declaration.check_bounds(&value, is_sensitive, !self.path.is_empty()).and_then(|()| {
            if self.path.is_empty() {
                check_value_bound(&value)?;
            }
            declaration.must.as_ref().map_or(Ok(()), |must| must.check(&value, is_sensitive, self.cost))
        });
        match verdict {
            Err(fault) if !self.path.is_empty() => {
                Err(format!("does not fit: the field{} {fault}", self.place()).into())
            }
            verdict => verdict.map(|()| value),
        }
    }

    fn typed(&mut self, ty: &'a ValueType, given: &Value) -> Result<Value, Refusal> {
        self.visited += 1;
        if self.visited > self.most_visited || self.path.len() > MAX_DEPTH as usize {
            return Err(format!(
                "holds over {} values or {MAX_DEPTH} levels, with its defaults; split it up",
                self.most_visited
            )
            .into());
        }
        let value = ty.convert(given);
        match (ty, &value) {
            _ if !ty.accepts(&value) => Err(self.mistyped(ty, &value)),
            (ValueType::Float, Value::Double(number)) if !number.is_finite() && self.top.is_finite => {
                let name = if number.is_nan() { "NaN" } else { "an infinity" };
                Err(self.misfit(&format!("{name}, which is not a finite number")))
            }
            (ValueType::List(inner) | ValueType::Map(inner), _) if matches!(**inner, ValueType::Dyn) => Ok(value),
            (ValueType::List(element), Value::List(items)) => {
                let items = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.at(Hop::Index(index), |it| it.typed(element, item)));
                items.collect::<Result<_, _>>().map(Value::List)
            }
            (ValueType::Map(member), Value::Map(map)) => {
                let entries = map.iter().map(|(key, entry)| match key.as_str() {
                    Some(_) => Ok((key.clone(), self.at(Hop::Key(key.clone()), |it| it.typed(member, entry))?)),
                    None => Err(self.misfit("a key that is not a string")),
                });
                entries.collect::<Result<_, _>>().map(Value::Map)
            }
            (ValueType::Record(record), Value::Map(map)) => self.record(record, map),
            _ => Ok(value),
        }
    }

    fn record(&mut self, record: &'a Record, given: &Map) -> Result<Value, Refusal> {
        let Record { name, fields, must, .. } = record;
        if let Some((key, _)) =
            given.iter().find(|(key, _)| fields.iter().all(|field| key.as_str() != Some(field.name())))
        {
            let key =
                key.as_str().filter(|_| !self.top.sensitive).map(|key| format!(" {}", quoted(key))).unwrap_or_default();
            let declared = Vec::from_iter(fields.iter().map(Declaration::name)).join(", ");
            let fault = self.misfit(&format!("a field{key} that {name} does not declare"));
            return Err(format!("{fault}; its fields are {declared}").into());
        }
        let mut fitted = Vec::with_capacity(fields.len());
        for field in fields {
            match field.or_default(given.field(field.name())) {
                Some(value) => {
                    fitted.push((field.name(), self.at(Hop::Field(field.name()), |it| it.declared(field, value))?))
                }
                None if field.required => {
                    return Err(self.misfit(&format!("no required field {:?} of {name}", field.name())));
                }
                None => {}
            }
        }
        let value = Value::Map(fitted.into_iter().collect());
        match must.as_ref().map(|must| must.check(&value, self.top.sensitive, self.cost)) {
            Some(Err(fault)) if self.path.is_empty() => Err(format!("does not fit: the record {name} {fault}").into()),
            Some(Err(fault)) => Err(format!("does not fit{}: the record {name} {fault}", self.place()).into()),
            _ => Ok(value),
        }
    }

    fn at<T>(&mut self, hop: Hop<'a>, fit: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(hop);
        let result = fit(self);
        self.path.pop();
        result
    }

    /// Such as ` at .lines[0].sku`, and nothing at the top.
    fn place(&self) -> String {
        let mut place = String::from(if self.path.is_empty() { "" } else { " at " });
        for hop in &self.path {
            let _infallible = match hop {
                Hop::Field(name) => write!(place, ".{name}"),
                Hop::Index(index) => write!(place, "[{index}]"),
                Hop::Key(_) if self.top.sensitive => write!(place, "[…]"),
                Hop::Key(key) => write!(place, "[{}]", quoted(key.as_str().unwrap_or_default())),
            };
        }
        place
    }

    fn misfit(&self, what: &str) -> Refusal {
        format!("is declared {} but {} {what}{}", self.top.type_name(), self.verb, self.place()).into()
    }

    /// Text that is no time or no base64 is not repeated: it may be a credential in the wrong place.
    fn mistyped(&self, ty: &ValueType, value: &Value) -> Refusal {
        let what = match (ty, value) {
            (ValueType::Timestamp, Value::String(_)) => {
                "a value that is not an RFC 3339 timestamp such as 2026-01-01T00:00:00Z"
            }
            (ValueType::Duration, Value::String(_)) => "a value that is not a duration such as 90m or 5400s",
            (ValueType::Bytes, Value::String(_)) => "a value that is not standard base64 text",
            _ => kind_of(value)[usize::from(!self.path.is_empty())],
        };
        let why = match (ty, value) {
            (ValueType::Int, Value::Double(_) | Value::Uint(_)) => {
                value.why_not_integer().or(Some("is too large for an int, so declare a string and pass its digits"))
            }
            (ValueType::Float, Value::Int(_) | Value::Uint(_)) => {
                Some("would lose digits as a float, so declare an int or a string")
            }
            _ => None,
        };
        match why {
            Some(why) => format!("{}; the number {why}", self.misfit(what)).into(),
            None if self.path.is_empty() || value.as_str().is_some() && !what.ends_with("string") => self.misfit(what),
            None => format!("{}, where {ty} is declared", self.misfit(what)).into(),
        }
    }
}

/// A value's type as a declaration would spell it, and as a noun.
fn kind_of(value: &Value) -> [&str; 2] {
    match value {
        Value::String(_) => ["string", "a string"],
        Value::Int(_) => ["int", "an integer"],
        Value::Double(_) => ["float", "a double"],
        Value::Bool(_) => ["bool", "a bool"],
        Value::Map(_) => ["struct", "a map"],
        Value::List(_) => ["list", "a list"],
        Value::Null => ["null"; 2],
        Value::Timestamp(_) => ["timestamp", "a timestamp"],
        Value::Duration(_) => ["duration", "a duration"],
        other => [other.type_name(); 2],
    }
}

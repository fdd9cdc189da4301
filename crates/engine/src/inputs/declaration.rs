//! One declared input: whether its constraints make sense, and whether a value meets them.

use flowstate_api::Refusal;
use flowstate_api::{nearest, pb, value};
use flowstate_cel::Value;

use super::input_type::InputType;
use super::{MAX_ELEMENTS, Must, MustCost, check_value_bound, got};

/// An input of a workflow, ready to check values.
#[derive(Debug)]
pub struct Declaration {
    name: String,
    description: String,
    ty: InputType,
    required: bool,
    sensitive: bool,
    default: Option<Value>,
    /// The characters of a string, or the items of a list.
    size: Bounds,
    members: Vec<String>,
    must: Option<Must>,
}

/// Inclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Bounds {
    min: Option<u64>,
    max: Option<u64>,
}

impl Declaration {
    /// Prepares a declaration, or says what is wrong with its constraints. A default is checked when it is used.
    pub fn new(written: &pb::InputDeclaration) -> Result<Self, Refusal> {
        let ty =
            InputType::declared(written).ok_or("it needs a `type`: string, int, float, bool, struct, list or enum")?;
        let length = Bounds { min: written.min_len, max: written.max_len }.on(ty, InputType::String, "len")?;
        let items = Bounds { min: written.min_items, max: written.max_items }.on(ty, InputType::List, "items")?;
        if items.min.is_some_and(|min| min > MAX_ELEMENTS) {
            return Err(format!("`min_items` is over {MAX_ELEMENTS}, the most elements that an input may hold").into());
        }
        match (ty, written.values.is_empty()) {
            (InputType::Enum, true) => {
                return Err("an enum needs `values`, the list of its members".into());
            }
            (InputType::Enum, false) | (_, true) => {}
            (_, false) => return Err(format!("`values` belongs to the type enum, not {ty}").into()),
        }
        let default = written.default.as_option().map(value::from_literal).transpose();
        Ok(Self {
            name: written.name.clone(),
            description: written.description.clone().unwrap_or_default(),
            ty,
            required: written.required,
            sensitive: written.sensitive,
            default: default.map_err(|error| format!("`default`: {error}"))?.map(|default| ty.convert_number(&default)),
            size: if ty == InputType::List { items } else { length },
            members: written.values.clone(),
            must: written.must.as_deref().map(|text| Must::new(text, ty.in_cel())).transpose()?,
        })
    }

    /// The input's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its value is withheld from what a run shows.
    pub fn is_sensitive(&self) -> bool {
        self.sensitive
    }

    /// Checks a value that a workflow writes. A number may have the other numeric type. The error is a sentence that names the input.
    pub fn check(&self, value: &Value, cost: &MustCost) -> Result<(), Refusal> {
        self.check_constraints(&self.ty.convert_number(value), cost)
            .map_err(|fault| format!("input {:?} {fault}", self.name))
            .map_err(Refusal::from)
    }

    /// The value that the input takes, if any. Null leaves an optional input out.
    pub(super) fn bind(&self, given: Option<&Value>, cost: &MustCost) -> Result<Option<Value>, Refusal> {
        let given = given.filter(|value| self.required || **value != Value::Null);
        match given.map(|value| self.ty.convert(value)).or_else(|| self.default.clone()) {
            Some(value) => self.check(&value, cost).map(|()| Some(value)),
            None if self.required => {
                let description = self.description.trim();
                let purpose = if description.is_empty() { String::new() } else { format!(" ({description})") };
                Err(format!("input {:?} is required and was not given{purpose}", self.name).into())
            }
            None => Ok(None),
        }
    }

    fn check_constraints(&self, value: &Value, cost: &MustCost) -> Result<(), Refusal> {
        if !self.ty.accepts(value) {
            let reason = self.why_number_is_refused(value).map(|why| format!("; the number {why}")).unwrap_or_default();
            return Err(format!("is declared {} but was given {}{reason}", self.ty, type_name(value)).into());
        }
        match value {
            Value::String(text) if self.ty == InputType::Enum => self.check_member(text, value)?,
            Value::String(text) => self.check_size(text.chars().count(), "character")?,
            Value::List(items) => self.check_size(items.len(), "item")?,
            _ => {}
        }
        check_value_bound(value)?;
        self.must.as_ref().map_or(Ok(()), |must| must.check(value, self.sensitive, cost))
    }

    fn why_number_is_refused(&self, value: &Value) -> Option<&'static str> {
        match (self.ty, value) {
            (InputType::Int, Value::Double(_) | Value::Uint(_)) => {
                value.why_not_integer().or(Some("is too large for an int, so declare a string and pass its digits"))
            }
            (InputType::Float, Value::Int(_) | Value::Uint(_)) => {
                Some("would lose digits as a float, so declare an int or a string")
            }
            _ => None,
        }
    }

    fn check_size(&self, size: usize, unit: &str) -> Result<(), Refusal> {
        let (side, limit) = match self.size {
            Bounds { min: Some(min), .. } if (size as u64) < min => ("least", min),
            Bounds { max: Some(max), .. } if size as u64 > max => ("most", max),
            _ => return Ok(()),
        };
        let plural = if limit == 1 { "" } else { "s" };
        Err(format!("must have at {side} {limit} {unit}{plural}{}", got(&Value::Int(size as i64), self.sensitive))
            .into())
    }

    fn check_member(&self, text: &str, value: &Value) -> Result<(), Refusal> {
        if self.members.iter().any(|member| member == text) {
            return Ok(());
        }
        let near = nearest(text, self.members.iter().map(String::as_str)).filter(|_| !self.sensitive);
        let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
        let members: Vec<_> = self.members.iter().map(|member| format!("{member:?}")).collect();
        Err(format!("must be one of {}{}{hint}", members.join(", "), got(value, self.sensitive)).into())
    }
}

impl Bounds {
    /// Checks the keys `min_<suffix>` and `max_<suffix>` on an input of type `ty`. Only an input of type `owner` may
    /// have them.
    fn on(self, ty: InputType, owner: InputType, suffix: &str) -> Result<Self, Refusal> {
        match (self.min, self.max) {
            (None, None) => Ok(self),
            (min, _) if ty != owner => {
                let side = if min.is_some() { "min" } else { "max" };
                Err(format!("`{side}_{suffix}` belongs to the type {owner}, not {ty}; use `must` for other conditions")
                    .into())
            }
            (Some(min), Some(max)) if min > max => {
                Err(format!("`min_{suffix}` ({min}) is above `max_{suffix}` ({max}), so no value fits").into())
            }
            _ => Ok(self),
        }
    }
}

/// A value's type as a declaration would spell it, or else as CEL does.
fn type_name(value: &Value) -> String {
    match (InputType::of(value), value) {
        (Some(ty), _) => ty.to_string(),
        (None, Value::Null) => "null".to_owned(),
        (None, Value::Timestamp(_)) => "timestamp".to_owned(),
        (None, Value::Duration(_)) => "duration".to_owned(),
        (None, other) => other.type_name().to_owned(),
    }
}

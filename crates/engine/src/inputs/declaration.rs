//! One declared input: whether its constraints make sense, and whether a value meets them.

use flowstate_api::Refusal;
use flowstate_api::{nearest, pb, value};
use flowstate_cel::{Type, Value};

use super::fitting::Fitting;
use super::records::FindRecord;
use super::value_type::ValueType;
use super::{MAX_ELEMENTS, Must, MustCost, Records, got};

/// An input, a typed output or a record's field, ready to check values.
#[derive(Debug)]
pub struct Declaration {
    name: String,
    description: String,
    pub(super) ty: ValueType,
    /// Whether its doubles must be finite. Only the bare type `float` takes any.
    pub(super) is_finite: bool,
    pub(super) required: bool,
    pub(super) sensitive: bool,
    default: Option<Value>,
    /// The characters of a string, or the items of a list.
    size: Bounds,
    members: Vec<String>,
    pub(super) must: Option<Must>,
}

/// Inclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Bounds {
    min: Option<u64>,
    max: Option<u64>,
}

impl Declaration {
    /// Prepares a declaration, or says what is wrong with its constraints. A default is checked when it is used.
    pub fn new(written: &pb::InputDeclaration, records: &Records) -> Result<Self, Refusal> {
        let declaration = Self::prepare(written, &mut |name| records.find(name))?;
        if declaration.ty.has_sensitive_field() && !written.sensitive {
            return Err("its type has a sensitive field, so it must be `sensitive` too".into());
        }
        Ok(declaration)
    }

    /// The same for an output, if that has a type.
    pub fn of_output(written: &pb::OutputDeclaration, records: &Records) -> Result<Option<Self>, Refusal> {
        if written.r#type == pb::input_declaration::Type::TYPE_UNSPECIFIED && written.value_type.is_unset() {
            return if written.values.is_empty() { Ok(None) } else { Err("`values` belongs to the type enum".into()) };
        }
        let as_input = pb::InputDeclaration {
            name: written.name.clone(),
            r#type: written.r#type,
            value_type: written.value_type.clone(),
            values: written.values.clone(),
            must: written.must.clone(),
            sensitive: written.sensitive,
            ..Default::default()
        };
        Self::new(&as_input, records).map(Some)
    }

    pub(super) fn prepare(written: &pb::InputDeclaration, find: &mut FindRecord) -> Result<Self, Refusal> {
        let ty = ValueType::declared(written, find)?;
        let is_list = matches!(ty, ValueType::List(_));
        let length = Bounds { min: written.min_len, max: written.max_len }.on(
            &ty,
            matches!(ty, ValueType::String),
            "string",
            "len",
        )?;
        let items = Bounds { min: written.min_items, max: written.max_items }.on(&ty, is_list, "list", "items")?;
        if items.min.is_some_and(|min| min > MAX_ELEMENTS) {
            return Err(format!("`min_items` is over {MAX_ELEMENTS}, the most elements that an input may hold").into());
        }
        match (&ty, written.values.is_empty()) {
            (ValueType::Enum, true) => {
                return Err("an enum needs `values`, the list of its members".into());
            }
            (ValueType::Enum, false) | (_, true) => {}
            (_, false) => return Err(format!("`values` belongs to the type enum, not {ty}").into()),
        }
        let default = written.default.as_option().map(value::from_literal).transpose();
        Ok(Self {
            name: written.name.clone(),
            description: written.description.clone().unwrap_or_default(),
            is_finite: written.value_type.is_set(),
            required: written.required,
            sensitive: written.sensitive,
            default: default.map_err(|error| format!("`default`: {error}"))?,
            size: if is_list { items } else { length },
            members: written.values.clone(),
            must: written.must.as_deref().map(|text| Must::new(text, ty.in_cel())).transpose()?,
            ty,
        })
    }

    /// The input's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its value, once that is bound.
    pub fn ty(&self) -> Type {
        self.ty.in_cel()
    }

    /// Whether its value is withheld from what a run shows.
    pub fn is_sensitive(&self) -> bool {
        self.sensitive
    }

    /// Checks a value that a workflow writes. The error is a sentence that names the input.
    pub fn check(&self, value: &Value, cost: &MustCost) -> Result<(), Refusal> {
        self.fit("input", value, cost).map(drop)
    }

    fn fit(&self, noun: &str, value: &Value, cost: &MustCost) -> Result<Value, Refusal> {
        Fitting::apply(self, value, "was given", cost).map_err(|fault| format!("{noun} {:?} {fault}", self.name).into())
    }

    /// The value that an output takes. The caller puts its name before the error.
    pub fn fit_output(&self, value: &Value, cost: &MustCost) -> Result<Value, Refusal> {
        Fitting::apply(self, value, "computed", cost)
    }

    /// What was given, or else the default. Null leaves an optional value out.
    pub(crate) fn or_default<'a>(&'a self, given: Option<&'a Value>) -> Option<&'a Value> {
        given.filter(|value| self.required || **value != Value::Null).or(self.default.as_ref())
    }

    /// Its type, as it was written.
    pub(super) fn type_name(&self) -> String {
        if self.is_finite && matches!(self.ty, ValueType::Float) { "double".into() } else { self.ty.to_string() }
    }

    /// The value that it takes, if any. An error starts with `noun` and its name.
    pub(crate) fn bind(&self, noun: &str, given: Option<&Value>, cost: &MustCost) -> Result<Option<Value>, Refusal> {
        match self.or_default(given.map(|value| self.ty.unquote(value)).as_ref()) {
            Some(value) => self.fit(noun, value, cost).map(Some),
            None if self.required => {
                let description = self.description.trim();
                let purpose = if description.is_empty() { String::new() } else { format!(" ({description})") };
                Err(format!("{noun} {:?} is required and was not given{purpose}", self.name).into())
            }
            None => Ok(None),
        }
    }

    /// Checks the length or the members. A field's faults are worded as the reference's tests expect them.
    pub(super) fn check_bounds(&self, value: &Value, sensitive: bool, is_field: bool) -> Result<(), Refusal> {
        let (size, unit) = match value {
            Value::String(text) if matches!(self.ty, ValueType::Enum) => {
                return self.check_member(text, value, sensitive, is_field);
            }
            Value::String(text) if self.size != Bounds::default() => (text.chars().count(), "character"),
            Value::List(items) => (items.len(), "item"),
            _ => return Ok(()),
        };
        let (side, limit) = match self.size {
            Bounds { min: Some(min), .. } if (size as u64) < min => ("least", min),
            Bounds { max: Some(max), .. } if size as u64 > max => ("most", max),
            _ => return Ok(()),
        };
        let bound = match is_field && value.as_str().is_some() {
            true => format!("be at {side} {limit} {unit}(s) long"),
            false => format!("have at {side} {limit} {unit}{}", if limit == 1 { "" } else { "s" }),
        };
        Err(format!("must {bound}{}", got(&Value::Int(size as i64), sensitive)).into())
    }

    fn check_member(&self, text: &str, value: &Value, sensitive: bool, is_field: bool) -> Result<(), Refusal> {
        if self.members.iter().any(|member| member == text) {
            return Ok(());
        }
        let near = nearest(text, self.members.iter().map(String::as_str)).filter(|_| !sensitive);
        let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
        let members: Vec<_> = self.members.iter().map(|member| format!("{member:?}")).collect();
        let fault = if is_field { "is not one of the values" } else { "must be one of" };
        Err(format!("{fault} {}{}{hint}", members.join(", "), got(value, sensitive)).into())
    }
}

impl Bounds {
    /// Checks the keys `min_<suffix>` and `max_<suffix>` on an input of type `ty`. Only the type `owner` may have them.
    fn on(self, ty: &ValueType, is_owner: bool, owner: &str, suffix: &str) -> Result<Self, Refusal> {
        match (self.min, self.max) {
            (None, None) => Ok(self),
            (min, _) if !is_owner => {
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

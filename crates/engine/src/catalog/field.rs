//! One input or output of a task, and the check of a value against it.

use flowstate_api::rules::Breach;
use flowstate_api::{pb, quoted};
use flowstate_cel::{Type, Value};

use super::constraint::Broken;
use super::{Constraint, FieldType};
use crate::Input;

/// An input or output of a task. To make one, start from [`Field::new`] and set its fields.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its key.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// What it holds.
    pub ty: FieldType,
    /// A step must give it.
    pub required: bool,
    /// The task evaluates it, and not the engine.
    pub deferred: bool,
    /// It must be written as `${...}`.
    pub expression_only: bool,
    /// A secret may stand inside a list or map here.
    pub nests_secrets: bool,
    /// The whole input may be a secret reference, whatever its type.
    pub takes_secret: bool,
    /// What a value must meet beyond its type.
    pub constraints: Vec<Constraint>,
    /// For an output, a type that says more than `ty` can.
    #[doc(hidden)]
    pub holds: Option<Type>,
    /// It accepts a number or a bool, which the task writes as text.
    pub(super) takes_scalars: bool,
    /// Whether the field belongs to `http` or `log`. These report a misplaced secret with its own message.
    pub(super) is_builtin: bool,
    /// If not empty, the schemes that a URL written as a literal may have.
    pub(super) literal_schemes: &'static [&'static str],
    /// It is a URL, so a value that an expression puts into it is escaped.
    pub(crate) is_url: bool,
    /// It accepts bytes, as well as values of its type.
    pub(super) takes_bytes: bool,
    /// Keys that a workflow may not write in it, in any case, each with the reason and the remedy.
    pub(super) refused_keys: &'static [(&'static str, &'static str)],
}

/// Why a value does not suit a field. The text names the field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldFault {
    /// It has the wrong type, or is not a member of the enum.
    #[error("{0}")]
    Type(String),
    /// It breaks a bound or a pattern.
    #[error("{0}")]
    Constraint(String),
}

impl Field {
    /// An optional field with no rules beyond its type.
    pub fn new(name: impl Into<String>, ty: FieldType) -> Self {
        Self {
            name: name.into(),
            description: String::new(),
            ty,
            required: false,
            deferred: false,
            expression_only: false,
            nests_secrets: false,
            takes_secret: false,
            constraints: Vec::new(),
            holds: None,
            takes_scalars: false,
            is_builtin: false,
            literal_schemes: &[],
            is_url: false,
            takes_bytes: false,
            refused_keys: &[],
        }
    }

    /// Checks a value that is written in a workflow.
    ///
    /// An attempt makes the same check through [`TaskSchema::check_inputs`](super::TaskSchema::check_inputs), except
    /// that there a URL's scheme is for the egress policy to judge.
    pub fn check(&self, value: &Value) -> Result<(), FieldFault> {
        self.check_value(value)?;
        let scheme = value.as_str().and_then(|url| url.split_once(':')).map_or("", |(scheme, _)| scheme);
        let schemes = self.literal_schemes;
        if schemes.is_empty() || schemes.iter().any(|allowed| allowed.eq_ignore_ascii_case(scheme)) {
            return Ok(());
        }
        let message = format!("value must have the scheme {}, not {}", schemes.join(" or "), quoted(scheme));
        Err(self.breach(&Breach::new("scheme", message)))
    }

    /// The type of an output.
    #[doc(hidden)]
    pub fn static_type(&self) -> Type {
        self.holds.clone().unwrap_or_else(|| self.ty.in_cel())
    }

    /// Why an input takes no value of the type `given`, such as `int at .retries, where string is declared`.
    #[doc(hidden)]
    pub fn type_mismatch(&self, given: &Type) -> Option<String> {
        if self.converts(given) { None } else { given.mismatch(&self.ty.in_cel(), flowstate_cel::Conversion::None) }
    }

    fn converts(&self, given: &Type) -> bool {
        self.takes_bytes && *given == Type::Bytes || self.takes_scalars && (given.is_number() || *given == Type::Bool)
    }

    /// Checks a key that a workflow writes in this map, whatever its value.
    pub fn check_key(&self, key: &str) -> Result<(), FieldFault> {
        match self.refused_keys.iter().find(|(refused, _)| refused.eq_ignore_ascii_case(key)) {
            Some((_, why)) => Err(FieldFault::Constraint(format!("{} cannot set {}: {why}", self.name, quoted(key)))),
            None => Ok(()),
        }
    }

    /// Checks that the whole input may be a secret reference, as far as the schema decides that.
    pub fn check_secret(&self) -> Result<(), FieldFault> {
        if self.takes_secret || self.is_builtin {
            return Ok(());
        }
        Err(self.mismatch("it takes no secret reference; use an input that the catalog lists under `secretInputs`"))
    }

    pub(super) fn check_input(&self, input: &Input) -> Result<(), FieldFault> {
        match input {
            Input::Value(value) => self.check_value(value),
            Input::Secret(_) if self.takes_secret || !self.is_builtin => self.check_secret(),
            _ if self.deferred => Ok(()),
            _ => self.ty.check_input(input, self.nests_secrets).map_err(|mismatch| self.mismatch(&mismatch.0)),
        }
    }

    fn check_value(&self, value: &Value) -> Result<(), FieldFault> {
        if !matches!(value, Value::List(_) | Value::Map(_)) && self.converts(&Type::of(value)) {
            return Ok(());
        }
        self.ty.check(value).map_err(|mismatch| self.mismatch(&mismatch.0))?;
        let verdict = self.constraints.iter().try_for_each(|constraint| constraint.check(value));
        verdict.map_err(|Broken { path, breach }| FieldFault::Constraint(format!("{}{path}: {breach}", self.name)))
    }

    fn mismatch(&self, mismatch: &str) -> FieldFault {
        FieldFault::Type(format!("field {:?}: {mismatch}", self.name))
    }

    pub(super) fn breach(&self, breach: &Breach) -> FieldFault {
        FieldFault::Constraint(format!("{}: {breach}", self.name))
    }

    pub(super) fn describe(&self) -> pb::TaskField {
        let phrases = self.constraints.iter().map(Constraint::phrase).filter(|phrase| !phrase.is_empty());
        pb::TaskField {
            name: self.name.clone(),
            r#type: self.ty.to_string(),
            required: self.required,
            deferred: self.deferred,
            constraints: phrases.map(str::to_owned).collect(),
            description: self.description.clone(),
        }
    }
}

//! The values that a workflow writes, made ready to evaluate.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_api::pb::value::{Kind, structure};
use flowstate_api::{expr, pb, value};
use flowstate_cel::{Budget, EvalError, Map, Value};

use super::url::UrlTemplate;
use super::{Named, Reads};
use crate::{Expression, Field, Input, SecretRef};

const MAX_STRUCTURE_DEPTH: u32 = 32;

/// Something that the engine evaluates.
#[derive(Debug)]
pub(crate) enum Operand {
    Literal(Value),
    Expression(Arc<Expression>),
    List(Vec<Operand>),
    Map(Named),
}

/// An input of a task step.
#[derive(Debug)]
pub(crate) enum TaskInput {
    /// The task gets it as written: a literal, or something with a secret or a deferred expression in it.
    Fixed(Input),
    Computed(Operand),
    /// A URL that is put together from written text and values.
    Url(UrlTemplate),
    /// A collection with both secrets and expressions. `computed` is `written` with null in place of each secret.
    BesideSecrets {
        written: Input,
        computed: Operand,
    },
}

impl Operand {
    /// Prepares `written`, and adds what it reads to `reads`.
    pub(super) fn new(written: &pb::Value, reads: &mut Reads) -> Result<Self, Refusal> {
        Self::from_input(read(written, reads, 0)?)
    }

    /// Evaluates a literal or an expression outside any step. A structure gives null.
    pub(crate) fn evaluate(&self, scope: &Map, budget: &mut Budget) -> Result<Value, EvalError> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Expression(expression) => expression.eval_within(scope, budget),
            Self::List(_) | Self::Map(_) => Ok(Value::Null),
        }
    }

    fn from_input(input: Input) -> Result<Self, Refusal> {
        Ok(match input {
            Input::Value(value) => Self::Literal(value),
            Input::Deferred(expression) => Self::Expression(expression),
            Input::Secret(secret) => {
                return Err(Refusal(format!(
                    "the secret {secret} can only be a task's input, or an entry of one, so that it is never stored"
                )));
            }
            Input::List(items) => Self::List(items.into_iter().map(Self::from_input).collect::<Result<_, _>>()?),
            Input::Map(entries) => {
                let entries = entries.into_iter().map(|(name, input)| Ok((name.into(), Self::from_input(input)?)));
                Self::Map(entries.collect::<Result<_, Refusal>>()?)
            }
        })
    }
}

impl TaskInput {
    /// Prepares `written` for `field`, which is `None` if this process does not know the task.
    pub(super) fn new(
        written: &pb::Value,
        field: Option<&Field>,
        deferred: bool,
        reads: &mut Reads,
    ) -> Result<Self, Refusal> {
        let input = read(written, reads, 0)?;
        if deferred || !has_leaf(&input, |leaf| matches!(leaf, Input::Deferred(_))) {
            return Ok(Self::Fixed(input));
        }
        if has_leaf(&input, |leaf| matches!(leaf, Input::Secret(_))) {
            let computed = Operand::from_input(without_secrets(&input))?;
            return Ok(Self::BesideSecrets { written: input, computed });
        }
        if field.is_some_and(|field| field.is_url)
            && let Input::Deferred(expression) = &input
            && let Some(template) = UrlTemplate::new(expression)?
        {
            return Ok(Self::Url(template));
        }
        Operand::from_input(input).map(Self::Computed)
    }

    /// The input as it is written, if it can hold a secret.
    pub(crate) fn written(&self) -> Option<&Input> {
        match self {
            Self::Fixed(written) | Self::BesideSecrets { written, .. } => Some(written),
            Self::Computed(_) | Self::Url(_) => None,
        }
    }

    /// What an attempt is given. `computed` is what the step evaluated for this input, if it did.
    pub(crate) fn for_attempt(&self, computed: Option<&Value>) -> Option<Input> {
        match self {
            Self::Fixed(input) => Some(input.clone()),
            Self::Computed(_) | Self::Url(_) => Some(Input::Value(computed?.clone())),
            Self::BesideSecrets { written, .. } => with_secrets(written, computed?),
        }
    }
}

fn has_leaf(input: &Input, is_wanted: fn(&Input) -> bool) -> bool {
    match input {
        Input::List(items) => items.iter().any(|item| has_leaf(item, is_wanted)),
        Input::Map(entries) => entries.iter().any(|(_, entry)| has_leaf(entry, is_wanted)),
        leaf => is_wanted(leaf),
    }
}

fn without_secrets(input: &Input) -> Input {
    match input {
        Input::Secret(_) => Input::Value(Value::Null),
        Input::List(items) => Input::List(items.iter().map(without_secrets).collect()),
        Input::Map(entries) => {
            Input::Map(entries.iter().map(|(name, entry)| (name.clone(), without_secrets(entry))).collect())
        }
        Input::Value(_) | Input::Deferred(_) => input.clone(),
    }
}

/// `computed`, with the secrets of `written` back in their places.
fn with_secrets(written: &Input, computed: &Value) -> Option<Input> {
    match written {
        Input::Secret(_) => Some(written.clone()),
        Input::List(items) => {
            let pairs = items.iter().zip(computed.as_list()?.iter());
            pairs.map(|(item, value)| with_secrets(item, value)).collect::<Option<_>>().map(Input::List)
        }
        Input::Map(entries) => {
            let values = computed.as_map()?;
            let entry = |(name, entry): &(String, _)| Some((name.clone(), with_secrets(entry, values.field(name)?)?));
            entries.iter().map(entry).collect::<Option<_>>().map(Input::Map)
        }
        Input::Value(_) | Input::Deferred(_) => Some(Input::Value(computed.clone())),
    }
}

/// `written` with every expression still to be evaluated. A collection of nothing but values is one value.
fn read(written: &pb::Value, reads: &mut Reads, depth: u32) -> Result<Input, Refusal> {
    let refuse = |error: &dyn fmt::Display| Refusal(error.to_string());
    let plain = |input: &Input| if let Input::Value(value) = input { Some(value.clone()) } else { None };
    match &written.kind {
        Some(Kind::Literal(literal)) => value::from_cel_pb(literal).map(Input::Value).map_err(|error| refuse(&error)),
        Some(Kind::Expr(parsed)) => {
            let ast = expr::from_pb(parsed).map_err(|error| refuse(&error))?;
            let expression = Expression::new(ast)?;
            reads.add(&expression.ast().root);
            Ok(Input::Deferred(Arc::new(expression)))
        }
        Some(Kind::SecretRef(secret)) => {
            Ok(Input::Secret(SecretRef { scheme: secret.scheme.clone(), name: secret.name.clone() }))
        }
        Some(Kind::Structure(_)) if depth == MAX_STRUCTURE_DEPTH => {
            Err(Refusal(format!("a structure is nested more than {MAX_STRUCTURE_DEPTH} levels deep")))
        }
        Some(Kind::Structure(structure)) => match &structure.kind {
            Some(structure::Kind::List(list)) => {
                let items: Vec<_> =
                    list.values.iter().map(|item| read(item, reads, depth + 1)).collect::<Result<_, _>>()?;
                Ok(items
                    .iter()
                    .map(plain)
                    .collect::<Option<_>>()
                    .map(Value::List)
                    .map_or(Input::List(items), Input::Value))
            }
            Some(structure::Kind::Map(map)) => {
                let entries =
                    map.entries.iter().map(|(name, entry)| Ok((name.clone(), read(entry, reads, depth + 1)?)));
                let mut entries: Vec<_> = entries.collect::<Result<_, Refusal>>()?;
                let positions: BTreeMap<_, _> = map.key_order.iter().zip(0..).collect();
                entries.sort_by_key(|(name, _)| positions.get(name).copied().unwrap_or(usize::MAX));
                let values = entries.iter().map(|(name, input)| Some((name.as_str(), plain(input)?)));
                let values = values.collect::<Option<Vec<_>>>().map(Map::from_written);
                Ok(values.map(Value::Map).map_or(Input::Map(entries), Input::Value))
            }
            None => Err(Refusal("a structure is neither a list nor a map".into())),
        },
        Some(Kind::Error(error)) => Err(Refusal(format!("a value failed to compile: {}", error.message))),
        None => Err(Refusal("a value is missing; it needs a `literal` or an `expr`".into())),
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(value) => value.fmt(f),
            Self::Expression(expression) => expression.fmt(f),
            Self::List(items) => write!(f, "[{}]", Vec::from_iter(items.iter().map(Self::to_string)).join(", ")),
            Self::Map(entries) => {
                let entries = entries.iter().map(|(name, operand)| format!("{name:?}: {operand}"));
                write!(f, "{{{}}}", Vec::from_iter(entries).join(", "))
            }
        }
    }
}

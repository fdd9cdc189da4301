//! Data in which a string that is wholly `${expr}` stands for that expression's value.

use flowstate_api::Refusal;
use flowstate_cel::{Budget, Key, Map, Scope, Value};
use flowstate_engine::Expression;

/// A value with expressions in it.
#[derive(Debug)]
pub(super) enum Template {
    Literal(Value),
    Computed(Expression),
    List(Vec<Template>),
    Map(Vec<(Key, Template)>),
}

/// How to treat a string that mixes text with a `${...}` fence.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mixed {
    Text,
    Fault,
}

impl Template {
    pub(super) fn new(value: &Value, mixed: Mixed) -> Result<Self, Refusal> {
        Ok(match value {
            _ if !has_fence(value) => Self::Literal(value.clone()),
            Value::List(items) => {
                Self::List(items.iter().map(|item| Self::new(item, mixed)).collect::<Result<_, _>>()?)
            }
            Value::Map(map) => {
                let entries = map.iter().map(|(key, value)| Ok((key.clone(), Self::new(value, mixed)?)));
                Self::Map(entries.collect::<Result<_, Refusal>>()?)
            }
            _ => match value.as_str().and_then(unfenced) {
                Some(source) => Self::Computed(parse(source)?),
                None if mixed == Mixed::Text => Self::Literal(value.clone()),
                None => {
                    return Err(format!(
                        "{value} mixes text with `${{...}}`; make the whole string one expression, as in \
                         \"${{'order-' + inputs.id}}\""
                    )
                    .into());
                }
            },
        })
    }

    pub(super) fn eval(&self, scope: &dyn Scope, budget: &mut Budget) -> Result<Value, Refusal> {
        Ok(match self {
            Self::Literal(value) => value.clone(),
            Self::Computed(expression) => {
                expression.eval_within(scope, budget).map_err(|error| format!("`{expression}`: {error}"))?
            }
            Self::List(items) => {
                Value::List(items.iter().map(|item| item.eval(scope, budget)).collect::<Result<_, _>>()?)
            }
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, entry)| Ok((key.clone(), entry.eval(scope, budget)?)));
                Value::Map(entries.collect::<Result<Map, Refusal>>()?)
            }
        })
    }

    pub(super) fn expressions(&self) -> Vec<&Expression> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Computed(expression) => vec![expression],
            Self::List(items) => items.iter().flat_map(Self::expressions).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(_, entry)| entry.expressions()).collect(),
        }
    }
}

pub(super) fn parse(source: &str) -> Result<Expression, Refusal> {
    Expression::parse(source)
        .map_err(|fault| format!("`{}` is not an expression: {fault}", source.trim()))
        .map_err(Refusal::from)
}

/// The source inside `text`, if all of `text` is one fence.
pub(super) fn unfenced(text: &str) -> Option<&str> {
    let source = text.trim().strip_prefix("${")?.strip_suffix('}')?;
    // Both `${a} and ${b}` and `${'${'}` start with `${` and end with `}`. Only parsing shows that the second is one fence.
    (!source.contains("${") || flowstate_cel::parse(source).is_ok()).then_some(source)
}

pub(super) fn has_fence(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("${"),
        Value::List(items) => items.iter().any(has_fence),
        Value::Map(map) => map.iter().any(|(_, value)| has_fence(value)),
        _ => false,
    }
}

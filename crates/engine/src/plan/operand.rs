//! The values that a workflow writes, made ready to evaluate.

use std::fmt;
use std::sync::Arc;

use flowstate_api::pb::value::{Kind, structure};
use flowstate_api::{expr, pb, value};
use flowstate_cel::Value;

use super::{Named, Reads};
use crate::{Expression, Input, Refusal, SecretRef};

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
}

impl Operand {
    /// Prepares `written`, and adds what it reads to `reads`.
    pub(super) fn new(written: &pb::Value, reads: &mut Reads) -> Result<Self, Refusal> {
        Self::from_input(read(written, reads, 0)?)
    }

    fn from_input(input: Input) -> Result<Self, Refusal> {
        Ok(match input {
            Input::Value(value) => Self::Literal(value),
            Input::Deferred(expression) => Self::Expression(expression),
            Input::Secret(secret) => {
                return Err(Refusal(format!(
                    "the secret {secret} can only be a task's input, whole or beside literals, so that it is never stored"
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
    pub(super) fn new(written: &pb::Value, deferred: bool, reads: &mut Reads) -> Result<Self, Refusal> {
        let input = read(written, reads, 0)?;
        if !deferred && has_expression(&input) {
            Operand::from_input(input).map(Self::Computed)
        } else {
            Ok(Self::Fixed(input))
        }
    }
}

fn has_expression(input: &Input) -> bool {
    match input {
        Input::Deferred(_) => true,
        Input::Value(_) | Input::Secret(_) => false,
        Input::List(items) => items.iter().any(has_expression),
        Input::Map(entries) => entries.values().any(has_expression),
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
                let entries: std::collections::BTreeMap<_, _> = entries.collect::<Result<_, Refusal>>()?;
                let values = entries.iter().map(|(name, input)| Some((name.as_str(), plain(input)?)));
                Ok(values.collect::<Option<_>>().map(Value::Map).map_or(Input::Map(entries), Input::Value))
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

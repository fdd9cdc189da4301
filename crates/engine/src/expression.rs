//! Expressions made ready to evaluate, and the form in which their results are stored.

use std::fmt;

use flowstate_api::Refusal;
use flowstate_cel::{Ast, Budget, EvalError, Map, Program, Scope, Value};

/// A CEL expression that is ready to evaluate. It displays as its source.
#[derive(Debug)]
pub struct Expression {
    ast: Ast,
    program: Program,
}

impl Expression {
    /// Prepares a parsed expression.
    pub fn new(ast: Ast) -> Result<Self, Refusal> {
        let program = Program::new(&ast.root).map_err(|error| Refusal(error.to_string()))?;
        Ok(Self { ast, program })
    }

    /// Parses and prepares CEL source.
    pub fn parse(source: &str) -> Result<Self, Refusal> {
        Self::new(flowstate_cel::parse(source).map_err(|error| Refusal(error.message))?)
    }

    /// The syntax tree.
    pub fn ast(&self) -> &Ast {
        &self.ast
    }

    /// Evaluates it within the standard cost budget.
    pub fn eval(&self, scope: &dyn Scope) -> Result<Value, EvalError> {
        self.eval_within(scope, &mut Budget::default())
    }

    /// Evaluates it within `budget`, which several expressions may share.
    pub fn eval_within(&self, scope: &dyn Scope, budget: &mut Budget) -> Result<Value, EvalError> {
        self.program.eval(scope, budget)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.ast.root.same_as(&other.ast.root)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ast.fmt(f)
    }
}

/// A value as a run keeps it: each optional replaced by what it holds. An empty one cannot be kept.
pub fn storable(value: Value) -> Result<Value, &'static str> {
    if !value.measure().optionals {
        return Ok(value);
    }
    match value {
        Value::Optional(None) => {
            Err("optional.none() dereference: the result is an empty optional; add `.orValue(...)`")
        }
        Value::Optional(Some(inner)) => storable(Value::clone(&inner)),
        Value::List(list) => list.iter().cloned().map(storable).collect::<Result<_, _>>().map(Value::List),
        Value::Map(map) => {
            let entries = map.in_written_order().map(|(key, value)| Ok((key.clone(), storable(value.clone())?)));
            Ok(Map::from_written(entries.collect::<Result<Vec<_>, &str>>()?).into())
        }
        scalar => Ok(scalar),
    }
}

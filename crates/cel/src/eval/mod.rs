//! Evaluates trees: lowers each once, then runs it against a scope within a budget.

mod access;
mod budget;
mod lower;
mod machine;
mod node;

pub use budget::Budget;
pub(crate) use budget::Charged;

use crate::{EvalError, Expr, MAX_TREE_DEPTH, Map, Value};

/// Values share their parts, so a cheap expression can build a huge result. This bounds what the caller may have to
/// serialize. A result may also be `RESULT_PER_INPUT` times as large as the largest input.
const MAX_RESULT_BYTES: u64 = 32 << 20;
const MAX_RESULT_VALUES: u64 = 1 << 21;
const RESULT_PER_INPUT: u64 = 16;

pub(crate) type Outcome = Result<Value, EvalError>;

/// The variables that an expression sees.
pub trait Scope {
    /// The value of a variable, if there is one of that name.
    fn get(&self, name: &str) -> Option<Value>;

    /// A shortcut for `name.field`, `name.?field`, `name['field']` and `has(name.field)`, so that a
    /// large map need never be built whole.
    ///
    /// `None` leaves it to [`Scope::get`]; `Some(None)` says that the map has no such key.
    fn select(&self, _name: &str, _field: &str) -> Option<Option<Value>> {
        None
    }
}

impl Scope for () {
    fn get(&self, _name: &str) -> Option<Value> {
        None
    }
}

impl Scope for Map {
    fn get(&self, name: &str) -> Option<Value> {
        self.field(name).cloned()
    }

    fn select(&self, name: &str, field: &str) -> Option<Option<Value>> {
        Some(self.field(name)?.as_map()?.field(field).cloned())
    }
}

/// An expression made ready to evaluate, any number of times and from any thread.
#[derive(Debug)]
pub struct Program {
    root: node::Node,
    slots: usize,
}

impl Program {
    /// Resolves a tree's functions and variables. It need not have been checked: an unknown
    /// function fails only if it is reached.
    pub fn new(expr: &Expr) -> Result<Self, EvalError> {
        if expr.is_deeper_than(MAX_TREE_DEPTH) {
            return Err(EvalError::new(format!("the expression nests more than {MAX_TREE_DEPTH} levels deep")));
        }
        let (root, slots) = lower::lower(expr)?;
        Ok(Self { root, slots })
    }

    /// The expression's value.
    pub fn eval(&self, scope: &dyn Scope, budget: &mut Budget) -> Result<Value, EvalError> {
        let value = machine::Machine::new(scope, budget, self.slots).eval(&self.root)?;
        let measure = value.measure();
        let input = budget.largest_input();
        let most_bytes = input.bytes.saturating_mul(RESULT_PER_INPUT).max(MAX_RESULT_BYTES);
        let most_values = input.values.saturating_mul(RESULT_PER_INPUT).max(MAX_RESULT_VALUES);
        if measure.bytes > most_bytes || measure.values > most_values {
            return Err(EvalError::new(format!(
                "the result is too large: it may hold {most_bytes} bytes and {most_values} values, \
                 counting each repeated part again"
            )));
        }
        Ok(value)
    }
}

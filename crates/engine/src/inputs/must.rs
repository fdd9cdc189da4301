//! The `must` of an input or output: a condition over `this`.

use std::cell::Cell;

use flowstate_api::Refusal;
use flowstate_cel::{Budget, Checker, ExprKind, Library, Map, Program, Type, Value};

use super::got;

const THIS: &str = "this";

/// The most that the `must`s of one workflow's inputs, or of its outputs, may cost together.
const MAX_COST: u64 = 10_000_000;
/// They may cost this much more for each value in the largest of those, up to `MAX_ALLOWANCE`.
const COST_PER_VALUE: u64 = 32;
const MAX_ALLOWANCE: u64 = 80_000_000;

/// What some `must`s have cost so far.
#[derive(Debug, Default)]
pub struct MustCost {
    units: Cell<u64>,
    allowance: Cell<u64>,
}

impl MustCost {
    /// In CEL's cost units.
    pub fn units(&self) -> u64 {
        self.units.get()
    }

    pub(super) fn add(&self, units: u64) {
        self.units.set(self.units() + units);
    }

    pub(super) fn allow_for(&self, value: &Value) {
        let earned = value.measure().values.saturating_mul(COST_PER_VALUE).min(MAX_ALLOWANCE);
        self.allowance.set(self.allowance.get().max(earned));
    }
}

/// A `must`, checked and ready to apply.
#[derive(Debug)]
pub struct Must {
    text: String,
    program: Program,
}

impl Must {
    /// Prepares the condition `text` for values of the type `this`. The error says why it is no condition.
    pub fn new(text: &str, this: Type) -> Result<Self, Refusal> {
        if text.trim_start().starts_with("${") {
            return Err("`must` is a bare expression over `this`; remove the `${` and `}` around it".into());
        }
        let ast = flowstate_cel::parse(text).map_err(|error| format!("`must` does not parse: {}", error.message))?;
        if let Some(other) = ast.root.references().iter().find(|reference| reference.name != THIS) {
            return Err(format!("`must` reads {:?}, but its only name is `this`, the value", other.name).into());
        }
        let inferred = Checker::closed(Library::Profile).declare(THIS, this).infer(&ast.root, &());
        match inferred.and_then(|inferred| inferred.warnings.into_iter().next().map_or(Ok(inferred.ty), Err)) {
            Ok(Type::Bool) => {}
            // A function's call was replaced by its body, whose type may be known less well than it was declared.
            Ok(Type::Dyn) if !matches!(ast.root.kind, ExprKind::Ident(_) | ExprKind::Select { .. }) => {}
            Ok(other) => {
                return Err(format!("`must` has to be a bool, not {other}; compare it, as in `this.ok == true`").into());
            }
            Err(error) => return Err(format!("`must` does not check: {}", error.message).into()),
        }
        let program = Program::new(&ast.root).map_err(|error| format!("`must` cannot be evaluated: {error}"))?;
        Ok(Self { text: text.trim().to_owned(), program })
    }

    /// Applies the condition. The caller puts the value's name before the error: ``must satisfy `this > 0`; got 0``.
    /// The error shows nothing of a `sensitive` value.
    pub fn check(&self, value: &Value, sensitive: bool, cost: &MustCost) -> Result<(), Refusal> {
        if cost.units() > MAX_COST + cost.allowance.get() {
            return Err(
                format!("is not checked, as the `must`s before it cost over {MAX_COST} units; simplify them").into()
            );
        }
        let scope = Map::from_iter([(THIS, value.clone())]);
        let mut budget = Budget::default();
        let verdict = self.program.eval(&scope, &mut budget);
        cost.add(budget.spent());
        let failure = match verdict {
            Ok(Value::Bool(true)) => return Ok(()),
            Ok(_) => String::new(),
            // An evaluation error can quote its operands.
            Err(_) if sensitive => ", which failed to evaluate".to_owned(),
            Err(error) => format!(", which failed to evaluate ({error})"),
        };
        Err(format!("must satisfy `{}`{failure}{}", self.text, got(value, sensitive)).into())
    }
}

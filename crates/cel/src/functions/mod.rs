//! The profile's functions: one table that the checker, the evaluator and the catalog all read.

mod arithmetic;
mod catalog;
mod compare;
mod convert;
mod encoders;
pub(crate) mod format;
mod lists;
pub(crate) mod maps;
mod math;
pub(crate) mod mixed;
mod optional;
mod output;
pub(crate) mod regex;
mod sets;
pub(crate) mod signature;
mod strings;
mod time;

use std::borrow::Cow;

pub use catalog::{FunctionDoc, LIBRARIES, functions};
pub use time::DURATION_UNITS;

use crate::eval::Outcome;
use crate::syntax::operators::describe_call;
use crate::{Budget, EvalError, Expr, MAX_VALUE_DEPTH, Value};

/// A function's body. A method's receiver is the first argument. It returns [`EvalError::mismatch`] if no overload
/// takes the arguments. The caller has already charged the one unit that every call costs.
pub(crate) type StrictFn = fn(&[Value], &mut Budget) -> Outcome;

pub(crate) struct Function {
    pub name: &'static str,
    pub library: &'static str,
    /// In the notation that [`signature`] reads.
    signatures: &'static [&'static str],
    pub body: Body,
}

#[derive(Clone, Copy)]
pub(crate) enum Body {
    Strict(StrictFn),
    Pattern(regex::PatternFn),
    /// The machine itself decides which arguments to evaluate.
    Lazy,
}

/// Lists functions under their libraries, each as `name [signatures] => body`.
macro_rules! table {
    ($($library:literal { $($name:tt $signatures:tt => $kind:ident $(($body:expr))?,)* })*) => {
        pub(super) const FUNCTIONS: &[$crate::functions::Function] = &[$($($crate::functions::Function {
            name: $name,
            library: $library,
            signatures: &$signatures,
            body: $crate::functions::Body::$kind $(($body))?,
        },)*)*];
    };
}
use table;

const TABLES: [&[Function]; 12] = [
    arithmetic::FUNCTIONS,
    compare::FUNCTIONS,
    convert::FUNCTIONS,
    strings::FUNCTIONS,
    lists::FUNCTIONS,
    optional::FUNCTIONS,
    maps::FUNCTIONS,
    time::FUNCTIONS,
    math::FUNCTIONS,
    regex::FUNCTIONS,
    sets::FUNCTIONS,
    encoders::FUNCTIONS,
];

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    TABLES.into_iter().flatten()
}

/// A name that two libraries offer has an entry in each, with the same body.
pub(crate) fn named(name: &str) -> impl Iterator<Item = &'static Function> {
    all().filter(move |function| function.name == name)
}

/// What may stand before the dot in a function's name.
pub const NAMESPACES: [&str; 10] =
    ["base64", "cel", "json", "lists", "math", "optional", "proto", "regex", "sets", "strings"];

/// The namespace in `math.abs(x)`, as opposed to a variable of that name with a method on it.
pub(crate) fn namespace<'a>(target: &'a Expr, function: &str) -> Option<&'a str> {
    // These two are common names of variables, so each is a namespace only before its one function.
    if let (Some(name @ "digest"), "sha256") | (Some(name @ "url"), "encode") = (target.as_ident(), function) {
        return Some(name);
    }
    let name = target.as_ident().filter(|name| NAMESPACES.contains(name))?;
    (named(function).next().is_none() || named(&format!("{name}.{function}")).next().is_some()).then_some(name)
}

/// A call, with any namespace moved into its name and any receiver into its arguments.
pub(crate) struct Resolved<'a> {
    pub name: Cow<'a, str>,
    pub is_method: bool,
    pub args: Vec<&'a Expr>,
}

pub(crate) fn resolve<'a>(target: Option<&'a Expr>, function: &'a str, args: &'a [Expr]) -> Resolved<'a> {
    match target.and_then(|target| namespace(target, function)) {
        Some(name) => {
            Resolved { name: format!("{name}.{function}").into(), is_method: false, args: args.iter().collect() }
        }
        None => Resolved {
            name: function.into(),
            is_method: target.is_some(),
            args: target.into_iter().chain(args).collect(),
        },
    }
}

/// Whether `name`, where no variable has it, stands for a type.
pub(crate) fn is_type_name(name: &str) -> bool {
    matches!(name, "bool" | "int" | "uint" | "double" | "string" | "bytes" | "list" | "map" | "type")
        || matches!(name, "null_type" | "optional_type" | "google.protobuf.Timestamp" | "google.protobuf.Duration")
}

/// What a call's error needs to name it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Callee {
    pub name: &'static str,
    pub is_method: bool,
}

impl Callee {
    pub(crate) fn global(name: &'static str) -> Self {
        Self { name, is_method: false }
    }

    #[cold]
    pub(crate) fn no_overload(self, args: &[Value]) -> EvalError {
        const MAX_SHOWN: usize = 8;
        let types: Vec<_> = args.iter().take(MAX_SHOWN).map(|arg| arg.type_name().to_owned()).collect();
        let wants_int =
            |function: &Function| function.overloads().any(|it| it.params.iter().any(|it| it.name == "int"));
        let is_arithmetic = self.name.starts_with('_') && self.name != "_%_";
        let advice = match args.iter().find_map(Value::why_not_integer) {
            Some(why) if !is_arithmetic && named(self.name).any(wants_int) => {
                format!("; the number {why}, so convert it with int() if that is what you mean")
            }
            _ => String::new(),
        };
        EvalError::new(format!("no such overload: {}{advice}", describe_call(self.name, self.is_method, &types)))
    }

    /// Adds the call to a bare mismatch, and leaves other errors alone.
    #[cold]
    pub(crate) fn explain(self, error: EvalError, args: &[Value]) -> EvalError {
        if error.is_mismatch() { self.no_overload(args) } else { error }
    }
}

/// Returns `value`, or an error if it is nested too deeply to be put in a list or map.
#[inline]
pub(crate) fn nestable(value: Value) -> Outcome {
    let is_nested = matches!(value, Value::List(_) | Value::Map(_) | Value::Optional(_));
    if is_nested && value.measure().depth >= MAX_VALUE_DEPTH {
        return Err(EvalError::new(format!("a value may nest at most {MAX_VALUE_DEPTH} levels deep")));
    }
    Ok(value)
}

fn mismatch<T>() -> Result<T, EvalError> {
    Err(EvalError::mismatch())
}

/// Pays for a copy of `text`, and makes it.
fn new_text(text: &str, budget: &mut Budget) -> Outcome {
    budget.text(text.len())?;
    Ok(text.into())
}

//! Parses, checks and evaluates CEL, profile `2026.1`, within a cost budget.
//!
//! This crate is internal to Flowstate and makes no promise of a stable API.

mod check;
mod error;
mod eval;
mod functions;
pub mod json;
mod nearest;
mod syntax;
mod value;

pub use check::{CheckError, Checker, Conversion, Fields, Inferred, Library, Names, Record, Signature, Type};
pub use error::EvalError;
pub use eval::{Budget, Program, Scope};
pub use functions::{DURATION_UNITS, FunctionDoc, LIBRARIES, NAMESPACES, functions};
pub use nearest::nearest;
pub use syntax::{
    Ast, Comprehension, Entry, Expr, ExprKind, Inlinable, MAX_TREE_DEPTH, RESERVED, Reference, Span, SyntaxError, parse,
};
pub use value::{
    Duration, Key, List, MAX_VALUE_DEPTH, Map, Measure, Summary, Timestamp, Value, format_duration, parse_duration,
};

/// The fixed set of CEL extensions that this crate implements.
pub const PROFILE: &str = "2026.1";

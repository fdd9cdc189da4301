//! Expressions as trees: reading them from text, and writing them back.

mod ast;
mod builder;
mod error;
mod inline;
mod lexer;
mod macros;
pub(crate) mod operators;
mod parser;
mod quoted;
mod references;
mod sugar;
mod unparse;

pub use ast::{Ast, Comprehension, Entry, Expr, ExprKind, MAX_TREE_DEPTH, Span};
pub use error::SyntaxError;
pub use inline::Inlinable;
pub(crate) use macros::{MACROS, Receiver};
pub use parser::{RESERVED, parse};
pub use references::Reference;

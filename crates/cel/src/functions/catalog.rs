//! Describes the profile's functions and macros for authors.

use crate::syntax::MACROS;

/// The profile's extension libraries, sorted. Functions also come from `standard` and `flowstate`.
pub const LIBRARIES: &[&str] =
    &["bindings", "comprehensions", "encoders", "lists", "math", "optional", "protos", "regex", "sets", "strings"];

/// A function or macro that an author can call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionDoc {
    /// A function's name with its namespace; a macro's without.
    pub name: String,
    /// One of [`LIBRARIES`], `standard` or `flowstate`.
    pub library: String,
    /// Whether the parser expands it.
    pub is_macro: bool,
    /// A complete call of a macro; empty for a function.
    pub example: String,
    /// One for each overload of a function; none for a macro.
    pub signatures: Vec<String>,
}

/// Every function and macro, sorted by library and then by name. Operators are left out.
pub fn functions() -> Vec<FunctionDoc> {
    let functions = super::all().filter(|function| function.is_callable()).map(|function| FunctionDoc {
        name: function.name.to_owned(),
        library: function.library.to_owned(),
        is_macro: false,
        example: String::new(),
        signatures: function.overloads().map(|it| format!("{} -> {}", it.describe(function.name), it.result)).collect(),
    });
    let macros = MACROS.iter().map(|it| FunctionDoc {
        name: it.name.to_owned(),
        library: it.library.to_owned(),
        is_macro: true,
        example: it.example.to_owned(),
        signatures: Vec::new(),
    });
    let mut docs: Vec<_> = functions.chain(macros).collect();
    docs.sort_by(|a, b| (&a.library, &a.name).cmp(&(&b.library, &b.name)));
    docs
}

impl super::Function {
    /// Whether an author can call it by name. Operators and the internal helpers of macros cannot be.
    pub(crate) fn is_callable(&self) -> bool {
        self.name.starts_with(|c: char| c.is_ascii_alphabetic()) && !self.name.contains('@')
    }
}

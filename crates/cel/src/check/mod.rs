//! Finds, without evaluating, the calls and selections that could never work.

mod advice;
mod overloads;
mod pass;
mod record;
mod types;

use std::collections::BTreeMap;

pub use record::{Conversion, Fields, Record};
pub use types::Type;

use self::pass::Pass;
use crate::error::brief;
use crate::functions::{self};
use crate::{Expr, MAX_TREE_DEPTH, Span, nearest};

/// The functions that an expression may call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// Everything in the profile.
    Profile,
    /// CEL's standard library alone.
    Standard,
    /// The standard library and `strings`.
    StandardAndStrings,
}

impl Library {
    fn offers(self, library: &str) -> bool {
        self == Self::Profile || library == "standard" || (self == Self::StandardAndStrings && library == "strings")
    }
}

/// The first fault that the checker found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CheckError {
    /// What is wrong, and what to write.
    pub message: String,
    /// The offending part of the expression.
    pub span: Span,
}

type Checked<T = Type> = Result<T, CheckError>;

fn fault<T>(expr: &Expr, message: String) -> Checked<T> {
    Err(CheckError { message, span: expr.span })
}

/// What a function that is not the library's takes and gives.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Each parameter, with its name.
    pub params: Vec<(String, Type)>,
    /// What it gives.
    pub result: Type,
}

/// The types of the names at one place.
pub trait Names {
    /// The type of a variable, if that is known.
    fn variable(&self, name: &str) -> Option<Type>;

    /// The type of `root.field`, for a root that has too many fields to list.
    fn member(&self, _root: &str, _field: &str) -> Option<Type> {
        None
    }
}

/// No name has a known type.
impl Names for () {
    fn variable(&self, _: &str) -> Option<Type> {
        None
    }
}

/// What [`Checker::infer`] finds of an expression that could be evaluated.
#[derive(Clone, Debug)]
pub struct Inferred {
    /// Its type.
    pub ty: Type,
    /// Its parts that are almost surely mistakes.
    pub warnings: Vec<CheckError>,
}

/// Checks expressions against a library and some declared names.
#[derive(Clone, Debug)]
pub struct Checker {
    library: Library,
    is_open: bool,
    declared: BTreeMap<String, Type>,
    functions: BTreeMap<String, Signature>,
}

impl Checker {
    /// A checker to which every undeclared name is `dyn`.
    pub fn open(library: Library) -> Self {
        Self { library, is_open: true, declared: BTreeMap::new(), functions: BTreeMap::new() }
    }

    /// A checker to which an undeclared name is an error.
    pub fn closed(library: Library) -> Self {
        Self { is_open: false, ..Self::open(library) }
    }

    /// Gives a name its type. The name may be dotted, as `identity.subject` is.
    #[must_use]
    pub fn declare(mut self, name: impl Into<String>, ty: Type) -> Self {
        self.declared.insert(name.into(), ty);
        self
    }

    /// Adds a function. Its name may be `module.function`.
    pub fn declare_function(&mut self, name: impl Into<String>, signature: Signature) {
        self.functions.insert(name.into(), signature);
    }

    /// The type of an expression, by CEL's rules: both sides of `==` or `?:` must have one type.
    pub fn check(&self, expr: &Expr) -> Result<Type, CheckError> {
        self.walk(expr, None).map(|inferred| inferred.ty)
    }

    /// The type of an expression over `names`. It refuses only a part that must fail if it is evaluated.
    pub fn infer(&self, expr: &Expr, names: &dyn Names) -> Result<Inferred, CheckError> {
        self.walk(expr, Some(names))
    }

    fn walk(&self, expr: &Expr, names: Option<&dyn Names>) -> Checked<Inferred> {
        if expr.is_deeper_than(MAX_TREE_DEPTH) {
            return fault(expr, format!("the expression nests more than {MAX_TREE_DEPTH} levels deep"));
        }
        let mut pass = Pass { checker: self, names, variables: Vec::new(), warnings: Vec::new() };
        Ok(Inferred { ty: pass.expr(expr)?, warnings: pass.warnings })
    }

    /// The type of a name that no macro binds, or of a dotted one.
    fn global(&self, name: &str) -> Option<Type> {
        let as_type = || functions::is_type_name(name).then_some(if self.is_open { Type::Dyn } else { Type::Type });
        self.declared.get(name).cloned().or_else(as_type)
    }

    fn unknown_name(&self, name: &str) -> String {
        let names = || self.declared.keys().map(String::as_str);
        let advice = match nearest(name, names()) {
            Some(near) => format!("; did you mean `{near}`?"),
            None if self.declared.is_empty() => String::new(),
            None => format!("; there is {}", names().collect::<Vec<_>>().join(", ")),
        };
        format!("unknown name `{}`{advice}", brief(name))
    }
}

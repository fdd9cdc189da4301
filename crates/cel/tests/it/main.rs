//! Tests of the crate through its public surface.
#![allow(clippy::unwrap_used)]

mod check;
mod eval;
mod libraries;
mod limits;
mod numbers;
mod references;
mod regex;
mod syntax;
mod values;

use flowstate_cel::{Budget, Program, Scope, Value, parse};

fn eval_in(source: &str, scope: &dyn Scope) -> Result<Value, String> {
    let ast = parse(source).map_err(|error| format!("syntax: {error}"))?;
    Program::new(&ast.root).and_then(|it| it.eval(scope, &mut Budget::default())).map_err(|error| error.to_string())
}

fn eval(source: &str) -> Result<Value, String> {
    eval_in(source, &())
}

/// Each expression gives the value that displays as the literal beside it.
#[track_caller]
fn gives(cases: &[(&str, &str)]) {
    for (source, literal) in cases {
        assert_eq!(eval(source).map(|value| value.to_string()).as_deref(), Ok(*literal), "{source}");
    }
}

/// Each expression fails with an error that holds the text beside it.
#[track_caller]
fn fails(cases: &[(&str, &str)]) {
    for (source, part) in cases {
        let error = eval(source).map(drop).expect_err(source);
        assert!(error.contains(part), "{source:.200}: {error}");
    }
}

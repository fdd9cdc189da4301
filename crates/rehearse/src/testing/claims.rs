//! The claims of `expect.check`.

use std::fmt::Write;
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_cel::{Map, Reference, Value};
use flowstate_engine::{Plan, Redactor};

use super::script::Claim;
use super::secrecy::{REDACTED, shown};

/// The most `path = value` lines under a false claim.
const MAX_WITNESSES: usize = 8;

pub(super) fn failures(claims: &[Arc<Claim>], scope: &Map, plan: &Plan, redactor: &Redactor) -> Vec<pb::Diagnostic> {
    let failures = claims.iter().enumerate().filter_map(|(index, claim)| {
        let source = claim.source.trim();
        let mut message = match claim.expression.eval(scope) {
            Ok(Value::Bool(true)) => return None,
            Ok(Value::Bool(false)) => format!("`{source}` is false"),
            Ok(other) => format!("`{source}` gave {} and not bool", other.type_name()),
            Err(error) => format!("`{source}` could not be evaluated: {error}"),
        };
        if !claim.because.is_empty() {
            let _infallible = write!(message, "\nbecause: {}", claim.because.trim());
        }
        for line in witnesses(claim, scope, plan, redactor) {
            let _infallible = write!(message, "\n{line}");
        }
        Some(claim.place.finding(format!("expect.check[{index}]"), message))
    });
    failures.collect()
}

/// The values that a claim read, to show under its failure. Each path is followed as far as it has a value.
fn witnesses(claim: &Claim, scope: &Map, plan: &Plan, redactor: &Redactor) -> Vec<String> {
    let mut found: Vec<(String, &Value)> = Vec::new();
    for Reference { name, path, .. } in claim.expression.ast().root.references() {
        let Some(mut value) = scope.field(&name) else { continue };
        let mut reached = name;
        for field in &path {
            let Some(inner) = value.as_map().and_then(|map| map.field(field)) else { break };
            (value, reached) = (inner, format!("{reached}.{field}"));
        }
        if found.len() < MAX_WITNESSES && found.iter().all(|(known, _)| *known != reached) {
            found.push((reached, value));
        }
    }
    let line = |(path, value): (String, &Value)| match plan.has_sensitive_output() && path.starts_with("steps") {
        true => format!("{path} = {REDACTED}"),
        false => format!("{path} = {}", shown(redactor, value)),
    };
    found.into_iter().map(line).collect()
}

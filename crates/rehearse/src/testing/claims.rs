//! The claims of `expect.check` and `invariants`.

use std::fmt::Write;
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_cel::{EvalError, Map, Reference, Value};
use flowstate_engine::{Plan, Redactor};

use super::script::Claim;
use super::secrecy::{REDACTED, shown};

/// The most `path = value` lines under a false claim.
const MAX_WITNESSES: usize = 8;

impl Claim {
    /// What is wrong, if the claim evaluated to anything but true.
    pub(super) fn fault(&self, result: Result<Value, EvalError>) -> Option<String> {
        let source = self.source.trim();
        let fault = match result {
            Ok(Value::Bool(true)) => return None,
            Ok(Value::Bool(false)) => format!("`{source}` is false"),
            Ok(other) => format!("`{source}` gave {} and not bool", other.type_name()),
            Err(error) => format!("`{source}` could not be evaluated: {error}"),
        };
        Some(if self.because.is_empty() { fault } else { format!("{fault}\nbecause: {}", self.because.trim()) })
    }
}

/// `field` is the key that the claims stand under.
pub(super) fn failures(
    field: &str,
    claims: &[Arc<Claim>],
    scope: &Map,
    plan: &Plan,
    redactor: &Redactor,
) -> Vec<pb::Diagnostic> {
    let failures = claims.iter().enumerate().filter_map(|(index, claim)| {
        let mut message = claim.fault(claim.expression.eval(scope))?;
        for line in witnesses(claim, scope, plan, redactor) {
            let _infallible = write!(message, "\n{line}");
        }
        Some(claim.place.finding(format!("{field}[{index}]"), message))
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

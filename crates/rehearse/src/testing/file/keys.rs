//! The keys of a test file's main mappings. The readers accept these, and editors offer them.

pub(super) const FILE: &[&str] = &["edition", "tests", "defaults", "coverage", "vars"];
pub(super) const DEFAULTS: &[&str] = &["workflow", "inputs", "stubs", "sender", "check"];
pub(super) const COVERAGE: &[&str] = &["allow_unreached"];
pub(super) const CASE: &[&str] = &[
    "name",
    "workflow",
    "inputs",
    "stubs",
    "secrets",
    "signals",
    "starter",
    "trigger",
    "expect",
    "cases",
    "skip",
    "started_at",
    "faults",
    "invariants",
];
pub(super) const STUB: &[&str] = &["task", "step", "where", "returns", "fails", "response", "turns", "times"];
pub(super) const TURN: &[&str] = &["text", "json", "tool_calls", "usage"];
pub(super) const FAILS: &[&str] = &["kind", "message"];
pub(super) const RESPONSE: &[&str] = &["status_code", "headers", "body"];
pub(super) const SIGNAL: &[&str] = &["name", "at", "payload", "sender", "gate", "delivery_id"];
pub(super) const SENDER: &[&str] = &["subject", "issuer", "namespace", "claims"];
pub(super) const FAULT: &[&str] = &["task", "step", "signal", "fails", "delay", "drop", "rate", "at_most", "on"];
pub(super) const EXPECT: &[&str] = &[
    "failed",
    "error_contains",
    "outputs",
    "ran",
    "skipped",
    "others",
    "compensated",
    "check",
    "refused",
    "inputs",
    "idempotency_key",
    "denied_signals",
    "invocations",
    "response",
    "types",
];
pub(super) const INVOCATION: &[&str] = &["task", "step", "count", "never", "at_least", "at_most", "order"];

/// The keys of the mapping that `path` leads to, such as `["tests", "stubs"]`. The items of a list add nothing to a path.
pub fn keys_under(path: &[&str]) -> &'static [&'static str] {
    match path {
        [] => FILE,
        ["defaults"] => DEFAULTS,
        ["coverage"] => COVERAGE,
        ["tests"] | ["tests", "cases"] => CASE,
        ["tests", "cases", rest @ ..] | ["tests" | "defaults", rest @ ..] => match rest {
            ["stubs"] => STUB,
            ["stubs", "turns"] => TURN,
            ["stubs" | "faults", "fails"] => FAILS,
            ["stubs", "response"] => RESPONSE,
            ["signals"] => SIGNAL,
            ["starter" | "sender"] | ["signals", "sender"] => SENDER,
            ["faults"] => FAULT,
            ["expect"] => EXPECT,
            ["expect", "invocations"] => INVOCATION,
            _ => &[],
        },
        _ => &[],
    }
}

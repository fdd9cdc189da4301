//! Counting attempts, injecting faults, and the other keys that shape a case's run.

use crate::testing_support::{assert_verdicts, flowfile, report};

const ORDER: &str = "signals: {go: {allow: \"${sender.identity.subject == 'lead'}\"}}
steps:
  - {id: book, timeout: 1m, http: {url: 'https://example.com', method: PUT}, undo: {log: {message: undone}}}
  - {id: gate, wait_for_signal: {name: go, timeout: 1h}}
  - {id: ship, http: {url: 'https://example.com'}}
outputs: {year: {value: '${run.started_at.getFullYear()}'}, late: {value: '${steps.gate.timed_out}'}}";
const STUBS: &str = "stubs: [{task: http, response: {}}, {task: log}]";
const SIGNAL: &str = "signals: [{name: go, sender: {issuer: id, subject: lead}}]";

fn check(rows: &[(&str, &str)]) {
    for (keys, words) in rows {
        assert_verdicts(ORDER, &[], &[(&format!("{STUBS}, {keys}"), words)]);
    }
}

#[test]
fn invocations_count_attempts() {
    check(&[
        ("expect: {invocations: [{task: http, count: 2}, {task: log, never: true}, {order: [book, ship]}]}", "pass"),
        ("expect: {invocations: [{step: book, at_least: 2}]}", "invocations"),
        ("expect: {invocations: [{order: [ship, book]}]}", "invocations"),
        ("expect: {invocations: [{step: bok, count: 1}]}", "bok"),
        ("expect: {check: ['run.invocations.step.ship == 1 && !has(run.invocations.task.log)']}", "pass"),
    ]);
}

#[test]
fn a_pinned_fault_strikes_before_the_stubs() {
    check(&[
        (
            "faults: [{step: book, fails: {kind: Upstream}, on: [1, 2]}], expect: {invocations: [{step: book, count: 3}]}",
            "pass",
        ),
        ("faults: [{step: book, delay: 2m, on: [1]}], expect: {invocations: [{step: book, count: 2}]}", "pass"),
        (
            "faults: [{step: ship, fails: {kind: InvalidInput}, on: [1]}], expect: {failed: {step: ship}, check: [\"run.compensated == ['book']\"]}",
            "pass",
        ),
        ("faults: [{step: book, fails: {kind: Upstream}, on: [7]}], expect: {failed: false}", "faults"),
        (
            &format!(
                "{SIGNAL}, faults: [{{signal: go, drop: true, on: [1]}}], expect: {{outputs: {{year: 2020, late: true}}}}"
            ),
            "pass",
        ),
        (
            &format!(
                "{SIGNAL}, faults: [{{signal: go, delay: 2h, on: [1]}}], expect: {{outputs: {{year: 2020, late: true}}}}"
            ),
            "pass",
        ),
        ("invariants: ['run.failed'], expect: {failed: false}", "run.failed"),
    ]);
}

#[test]
fn the_clock_starts_where_the_case_says_and_a_denial_can_be_expected() {
    check(&[
        (
            &format!("{SIGNAL}, started_at: '2031-01-01T00:00:00Z', expect: {{outputs: {{year: 2031, late: false}}}}"),
            "pass",
        ),
        ("signals: [{name: go, sender: {issuer: id, subject: other}}], expect: {denied_signals: [go]}", "pass"),
        (&format!("{SIGNAL}, expect: {{denied_signals: [go]}}"), "denied_signals"),
        ("expect: {outputs: {year: '2020', late: true}}", "expected string \"2020\", got int 2020"),
    ]);
}

#[test]
fn a_skipped_case_is_listed_and_not_run() {
    let found = report(ORDER, "tests: [{name: later, skip: needs a fix, expect: {failed: true}}]");
    assert_eq!((found.cases.len(), found.skipped[0].reason.as_str()), (0, "needs a fix"));
}

#[test]
fn a_stub_can_stand_in_for_a_callee_but_must_give_its_outputs() {
    let callee = flowfile("steps: [{id: a, log: {message: hi}}]\noutputs: {n: {type: int, must: this > 0, value: 1}}");
    assert_verdicts(
        "steps: [{id: sub, call: sub.yaml}]\noutputs: {n: {value: '${steps.sub.n}'}}",
        &[("sub.yaml", &callee)],
        &[
            ("stubs: [{step: sub, returns: {n: 7}}], expect: {outputs: {n: 7}}", "pass"),
            ("stubs: [{step: sub, returns: {n: 0}}], expect: {failed: false}", "this > 0"),
            ("stubs: [{step: sub, returns: {m: 1}}], expect: {failed: false}", "n"),
        ],
    );
}

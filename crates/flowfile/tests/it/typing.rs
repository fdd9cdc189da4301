//! The check of types: what it refuses, and what it must let run.

use crate::fixture::{HEADER, compiled, refused, with_codes};

const DECLARED: &str = "types:
  Line: {fields: {sku: {type: string, required: true}, cents: {type: int, default: 0}}}
inputs:
  cents: {type: int, default: 1}
  lines: {type: list(Line), default: []}
  any: {type: list(dyn), default: []}
steps:
  - {id: get, http: {url: 'https://example.com', parse_json: true}}
  - {id: each, for_each: {items: '${inputs.lines}', steps: [{id: name, value: '${item.sku}'}]}}
  - {id: count, loop: {as: n, init: 0, update: '${n + 1}', until: n > 1, steps: [{id: inner, value: '${n}'}]}}
  - {id: sub, call: sub.yaml}
  - {id: gate, wait_for_signal: {name: go, payload: {seats: {type: int, default: 1}}}}
";

/// The faults of a workflow that ends with `step`.
fn faults(step: &str) -> String {
    let callee = format!("{HEADER}steps: [{{id: a, value: 1}}]\noutputs: {{total: {{type: int, value: 1}}}}");
    let source = format!("{HEADER}{DECLARED}  - {{id: last, {step}}}\n");
    compiled(&source, &[("flows/sub.yaml", callee)]).err().map(|found| with_codes(&found)).unwrap_or_default()
}

fn value(expression: &str) -> String {
    faults(&format!("value: \"${{{expression}}}\""))
}

#[test]
fn a_type_is_followed_from_wherever_it_is_known() {
    for expression in [
        "inputs.cents + 'x'",
        "inputs.lines[0].cents.startsWith('a')",
        "inputs.lines.map(l, l.sku * 2)",
        "steps.get.status_code + 'x'",
        "steps.each.results[0].name.value - 1",
        "steps.count.state + 'x'",
        "steps.sub.total + 'x'",
        "steps.gate.payload.seats + 'x'",
        "steps.gate.timed_out + 1",
        "run.started_at + 1",
    ] {
        assert!(value(expression).contains("type-mismatch"), "{expression}: {}", value(expression));
    }
    for (expression, words) in [("inputs.lines[0].skus", "sku"), ("steps.each.results.map(r, r.nam.value)", "name")] {
        assert!(value(expression).contains(words), "{expression}: {}", value(expression));
    }
}

#[test]
fn a_slot_refuses_a_value_that_it_cannot_take() {
    for (step, words) in [
        ("if: '${inputs.cents}', value: 1", "true or false"),
        ("for_each: {items: '${inputs.cents}', steps: [{id: a, value: 1}]}", "list"),
        ("log: {message: '${inputs.lines}'}", "message"),
        ("http: {url: '${inputs.cents}'}", "url"),
    ] {
        assert!(faults(step).contains(words), "{step}: {}", faults(step));
    }
}

#[test]
fn what_could_run_is_not_refused() {
    for expression in [
        "inputs.cents + 0.5",
        "inputs.cents / 2.0 > 1",
        "inputs.any[0].startsWith('a')",
        "steps.get.json.whatever + 1",
        "inputs.cents == null",
        "steps.get.status_code == '200'",
        "has(inputs.lines[0].sku) ? 1 : 0",
        "[inputs.cents, 'x'][1] + 'y'",
        "inputs.lines.map(l, l.cents).sum() * 1.2",
        "steps.gate.sender.accepted_at > run.started_at",
    ] {
        assert_eq!(value(expression), "", "{expression}");
    }
    for step in [
        "log: {message: '${inputs.cents}'}",
        "log: {message: '${steps.gate.timed_out}'}",
        "continue_on_error: true, value: '${inputs.cents + inputs.lines}'",
        "http: {url: 'https://example.com', outputs: {tags: \"${response.headers.tag.join(' ')}\"}}",
    ] {
        assert_eq!(faults(step), "", "{step}");
    }
}

#[test]
fn faults_of_yaml_shape_names_and_types_come_together() {
    let found = refused(
        "
        inputs: {n: {type: int}}
        steps:
          - id: a
            value: ${true ? 1 : 2}
          - {id: b, value: 1, retri: {}}
          - {id: c, value: '${steps.nope.value}'}
          - {id: d, value: \"${inputs.n + 'x'}\"}
          - {id: e, value: '${[steps.a.value, steps.b.value]}'}
        ",
    );
    assert_eq!(Vec::from_iter(found.iter().map(|fault| fault.line)), [6, 7, 8, 9], "{}", found.lines(""));
}

//! When a run learns that a value is sensitive, and which of its outputs then show it.

use flowstate_api::json::run_document;
use flowstate_engine::{Disclosure, ErrorKind, Run, TaskError};
use serde_json::{Value, json};

use crate::harness::Sim;

const CALLEE: (&str, &str) = (
    "c",
    "inputs: {key: {type: string, sensitive: true, min_len: 8}, n: {type: int, default: 0}}\nsteps: [{id: t, work: {}}]",
);

fn shown(sim: &Sim) -> Value {
    run_document(&sim.run.response(Disclosure::Redacted))
}

/// Checks that only a revealed answer has `hush`.
#[track_caller]
fn assert_withheld(sim: &Sim) {
    let revealed = run_document(&sim.run.response(Disclosure::Revealed)).to_string();
    let shown = shown(sim).to_string();
    assert!(revealed.contains("hush") && !shown.contains("hush"), "{shown}\n{revealed}");
}

#[test]
fn a_declared_output_withholds_a_sensitive_input_and_nothing_else() {
    let body = "
inputs:
  key: {type: string, sensitive: true}
  flag: {type: bool, sensitive: true}
  level: {type: int, sensitive: true}
steps: [{id: copy, value: inputs.level}, {id: other, value: 1}]
outputs:
  header: {value: 'Bearer ${inputs.key}'}
  encoded: {value: 'base64.encode(bytes(inputs.key))'}
  flag: {value: inputs.flag}
  level: {value: steps.copy.value}
  done: {value: '${true}'}
  count: {value: steps.other.value}";
    let sim = Sim::start_with(body, &[], json!({"key": "hush-hush", "flag": true, "level": 1}));
    let expected = json!({
        "header": "Bearer [redacted: key]", "encoded": "[redacted: key]", "flag": "[redacted: flag]",
        "level": "[redacted: level]", "done": true, "count": 1,
    });
    assert_eq!(shown(&sim)["runOutputs"], expected);
    assert_withheld(&sim);
}

#[test]
fn a_value_for_a_callees_sensitive_input_is_withheld_though_it_is_never_bound() {
    let call = |with: &str| format!("{{id: c, call: c.yaml, with: {{{with}}}}}");
    let direct = call("key: '${steps.a.token}'");
    let each = |body: &str| format!("{{id: each, for_each: {{items: '${{steps.a.users}}', steps: [{body}]}}}}");
    let parks = "{id: ask, wait_for_signal: go}";
    let fails = "{id: bad, value: int(steps.a.token)}";
    let rests = [
        format!("{parks}, {direct}"),
        format!("{fails}, {direct}"),
        format!("{parks}, {}", each(&direct)),
        format!("{parks}, {}", each(&call("key: '${item.token}'"))),
        "{id: c, if: size(steps.a.users) == 0, call: c.yaml, with: {key: '${steps.a.token}'}}".into(),
        call("key: '${steps.a.token}', n: '${int(steps.a.token)}'"),
        "{id: c, vars: {t: '${steps.a.token}'}, call: c.yaml, with: {key: '${t}'}}".into(),
    ];
    for rest in rests {
        let mut sim = Sim::start_with(&format!("steps: [{{id: a, work: {{}}}}, {rest}]"), &[CALLEE], json!({}));
        // It is too short for the callee.
        sim.succeed("a", json!({"token": "hush-1", "users": [{"token": "hush-1"}]}));
        assert_withheld(&sim);
    }
}

#[test]
fn an_error_does_not_quote_what_a_sensitive_output_is_made_from() {
    let cases = [
        ("{id: b, value: int(steps.a.token)}", "steps.a.token"),
        ("{id: b, value: int(steps.a.token)}", "steps.a.token + string(steps.b.value)"),
        ("{id: b, value: 1}", "int(steps.a.token)"),
    ];
    for (step, output) in cases {
        let body =
            format!("steps: [{{id: a, work: {{}}}}, {step}]\noutputs: {{o: {{value: {output}, sensitive: true}}}}");
        let mut direct = Sim::start(&body);
        let mut called = Sim::start_with("steps: [{id: c, call: c.yaml}]", &[("c", &body)], json!({}));
        for sim in [&mut direct, &mut called] {
            let address = sim.flying().remove(0);
            sim.succeed(&address, json!({"token": "hush-hush"}));
            assert!(sim.message().contains("hush"), "{}", sim.message());
            assert_withheld(sim);
        }
    }
}

#[test]
fn a_sensitive_output_is_withheld_from_retries_and_from_other_outputs() {
    let mut sim = Sim::start(
        "steps: [{id: a, work: {}}, {id: b, work: {}}]
outputs: {token: {value: steps.a.token, sensitive: true}, link: {value: '/in?t=${steps.a.token}'}}",
    );
    sim.succeed("a", json!({"token": "hush-hush"}));
    sim.answer("b", Err(TaskError::new(ErrorKind::Upstream, "no answer to hush-hush")));
    assert_withheld(&sim);
    sim.tick();
    sim.succeed("b", json!({}));
    assert_eq!(shown(&sim)["runOutputs"], json!({"token": "[redacted: token]", "link": "/in?t=[redacted: token]"}));
}

#[test]
fn sensitive_outputs_too_many_to_remember_do_not_fail_a_run() {
    let callee = "inputs: {n: {type: int}, pad: {type: string}}\nsteps: [{id: a, value: 1}]
outputs: {o: {value: '${inputs.n}${inputs.pad}', sensitive: true}}";
    let body = "inputs: {pad: {type: string}}
steps: [{id: each, for_each: {items: lists.range(100), steps: [{id: c, call: c.yaml, with: {n: '${item}', pad: '${inputs.pad}'}}]}}]";
    let sim = Sim::start_with(body, &[("c", callee)], json!({"pad": "x".repeat(50_000)}));
    assert_eq!(sim.run.status(), flowstate_engine::Status::Completed, "{}", sim.message());
}

#[test]
fn values_too_many_or_too_large_to_track_hide_every_step() {
    let body = "steps:
  - {id: a, work: {}}
  - {id: ask, wait_for_signal: go}
  - {id: each, for_each: {items: '${steps.a.tokens}', steps: [{id: c, call: c.yaml, with: {key: '${item}'}}]}}";
    let tokens = |count: usize, pad: usize| json!({"tokens": Vec::from_iter((0..count).map(|index| format!("hush-{index}-{}", "x".repeat(pad))))});
    for (count, pad, is_hidden) in [(4096, 8, false), (4097, 8, true), (2, 300_000, true)] {
        let mut sim = Sim::start_with(body, &[CALLEE], json!({}));
        sim.succeed("a", tokens(count, pad));
        let restored = Run::restore(sim.run.plan().clone(), &sim.run.snapshot()).unwrap();
        let shown = run_document(&restored.response(Disclosure::Redacted)).to_string();
        assert!(!shown.contains("hush"), "{count} of {pad} bytes");
        assert_eq!(shown.contains("too many sensitive values"), is_hidden, "{count} of {pad} bytes");
    }
}

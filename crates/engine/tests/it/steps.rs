//! What each kind of step records, and how its failures read.

use flowstate_engine::{ErrorKind, Input, Status};
use serde_json::json;

use crate::harness::{Sim, key, plain};

#[test]
fn each_kind_records_its_outputs() {
    let cases = [
        ("{id: a, value: 6 * 7}", json!({"a": {"value": 42}})),
        ("{id: a, if: 1 > 2, value: 1}", json!({})),
        ("{id: a, vars: {side: 3}, value: side * side}", json!({"a": {"value": 9}})),
        ("{id: a, value: '[[4].first()]'}", json!({"a": {"value": [4]}})),
        ("{id: a, sleep: 1d}", json!({"a": {"timed_out": false}})),
        ("{id: a, wait_until: '${now - hours(1)}'}", json!({"a": {"timed_out": false}})),
        (
            "{id: a, switch: {value: '2.0', cases: [{case: '2', steps: []}, {case: [1, 2], steps: [{id: b, value: 0}]}]}}",
            json!({"a": {"value": 2, "case": 2}, "b": {"value": 0}}),
        ),
        ("{id: a, switch: {value: '[1]', cases: [{case: 1, steps: []}]}}", json!({"a": {"value": [1], "case": null}})),
        (
            "{id: a, for_each: {items: [1, 2], steps: [{id: b, if: item > 1, value: item}, {id: c, parallel: [{steps: [{id: d, value: 0}]}]}]}}",
            json!({"a": {"results": [{}, {"b": {"value": 2}}]}}),
        ),
        (
            "{id: a, loop: {as: n, init: 1, update: '${n * 2}', until: n > 2, steps: [{id: b, value: n}]}}",
            json!({"a": {"state": 4, "results": [{"b": {"value": 1}}, {"b": {"value": 2}}, {"b": {"value": 4}}]}}),
        ),
        (
            "{id: a, parallel: [{steps: [{id: b, switch: {value: '1', cases: [{case: 1, steps: [{id: c, value: 5}]}]}}]}]}",
            json!({"b": {"value": 1, "case": 1}, "c": {"value": 5}}),
        ),
    ];
    for (step, recorded) in cases {
        let sim = Sim::start(&format!("steps: [{step}]")).finish();
        assert_eq!((sim.run.status(), sim.steps()), (Status::Completed, recorded), "{step}");
    }
}

#[test]
fn a_tolerated_failure_says_where_it_was() {
    const ZERO: &str = "evaluate expression: division by zero";
    let cases = [
        ("value: 1 / 0", format!("evaluating value: {ZERO}")),
        ("vars: {v: '${1 / 0}'}, value: 1", format!("var \"v\": {ZERO}")),
        ("work: {key: '${1 / 0}'}", format!("input \"key\": {ZERO}")),
        ("work: {}, undo: {work: {key: '${1 / 0}'}}", format!("undo: input \"key\": {ZERO}")),
        ("switch: {value: 1 / 0, cases: [{case: 1, steps: []}]}", format!("evaluating switch value: {ZERO}")),
        ("for_each: {items: '{1: 2}', steps: [{id: b, value: 1}]}", "items must be a list, got map".into()),
        (
            "for_each: {items: [1, 0], steps: [{id: b, value: 1 / item}]}",
            format!("iteration 1: step \"b\": evaluating value: {ZERO}"),
        ),
        (
            "loop: {until: '7', steps: [{id: b, value: 1}]}",
            "iteration 0: evaluating until: condition must evaluate to a boolean, got int".into(),
        ),
        (
            "loop: {as: n, init: 0, update: '${1 / n}', until: 'false', steps: [{id: b, value: 1}]}",
            format!("iteration 0: evaluating update: {ZERO}"),
        ),
        (
            "parallel: [{steps: [{id: b, value: 1}]}, {steps: [{id: c, if: 1 / 0 > 0, value: 1}]}]",
            format!("branch 1: step \"c\": evaluating condition: {ZERO}"),
        ),
        ("sleep: '${seconds(-2)}'", "sleep computed -2s, and a wait cannot be negative".into()),
        (
            "sleep: '${5}'",
            "sleep produced the int 5; it needs a duration, or a string such as \"90s\" or \"2d\"".into(),
        ),
    ];
    for (work, error) in cases {
        let sim = Sim::start(&format!("steps: [{{id: a, continue_on_error: true, {work}}}]")).finish();
        assert_eq!((sim.run.status(), sim.steps()), (Status::Completed, json!({"a": {"error": error}})), "{work}");
    }
}

#[test]
fn an_empty_optional_cannot_be_stored() {
    let sim = Sim::start("steps: [{id: a, value: '{\"k\": [].first()}'}]");
    assert!(sim.message().contains("optional.none() dereference"), "{}", sim.message());
}

#[test]
fn a_task_failure_has_a_path_only_in_the_runs_message() {
    let body = |tolerant| {
        format!(
            "steps: [{{id: a, continue_on_error: {tolerant}, for_each: {{items: [1], steps: [{{id: b, work: {{}}}}]}}}}]"
        )
    };
    let mut tolerated = Sim::start(&body(true));
    tolerated.fail("a[0]/b", ErrorKind::InvalidInput);
    assert_eq!(tolerated.steps(), json!({"a": {"error": "task \"work\" failed (InvalidInput): no luck"}}));

    let mut failed = Sim::start(&body(false));
    failed.fail("a[0]/b", ErrorKind::InvalidInput);
    let verdict = failed.run.verdict().unwrap();
    assert_eq!(verdict.message, "step \"a\": iteration 0: step \"b\": task \"work\": no luck");
    assert_eq!((&verdict.kind, &verdict.address), (&Some(ErrorKind::InvalidInput), &Some("a[0]/b".into())));
}

#[test]
fn an_exhausted_loop_keeps_its_results_and_marks_tolerated_items() {
    let sim = Sim::start(
        "steps:
          - id: a
            continue_on_error: true
            loop:
              {as: n, init: 0, update: '${n + 1}', until: 'false', max_iterations: 2,
               steps: [{id: b, continue_on_error: true, value: 1 / n}]}",
    );
    let recorded = &sim.steps()["a"];
    assert!(recorded["error"].as_str().unwrap().starts_with("loop ran its full budget of 2 iterations"));
    assert_eq!(recorded["results"][0]["b"]["item"], 0);
    assert_eq!(recorded["results"][1], json!({"b": {"value": 1}}));
    assert_eq!(recorded.get("state"), None);
}

#[test]
fn a_callee_sees_its_own_names_and_the_callers_run() {
    let callee = "
inputs: {n: {type: int, required: true, must: this > 0}}
vars: {tag: inner}
steps: [{id: look, work: {key: '${[inputs.n, vars.tag, size(steps), trigger.kind, run.local]}'}}]
outputs: {twice: {value: inputs.n * 2}}";
    let caller = "
vars: {tag: outer}
steps:
  - {id: first, value: 4}
  - {id: good, call: inner.yaml, with: {n: '${steps.first.value}'}}
  - {id: bad, call: inner.yaml, with: {n: '${0 - steps.first.value}'}}";
    let sim = Sim::start_with(caller, &[("inner", callee)], json!({}));
    assert_eq!(sim.flying(), ["good(inner)/look"]);
    assert_eq!(key(&sim.in_flight[0]), json!([4, "inner", 0, "manual", true]));
    let sim = sim.finish();
    assert_eq!(sim.steps()["good"], json!({"twice": 8}));
    assert_eq!(sim.message(), "step \"bad\": calling \"inner\": input \"n\" must satisfy `this > 0`; got -4");
}

#[test]
fn a_task_gets_only_the_names_that_its_deferred_inputs_read() {
    let sim = Sim::start(
        "steps:
          - {id: wanted, value: 200}
          - {id: other, value: 1}
          - id: fetch
            vars: {type: a, unused: b}
            http:
              url: https://shop.example/
              bearer: ${secret('env:KEY')}
              expect: ${response.status_code == steps.wanted.value && response.body == type}",
    );
    let request = &sim.in_flight[0];
    assert_eq!(plain(&request.scope), json!({"steps": {"wanted": {"value": 200}}, "type": "a"}));
    assert!(matches!(request.inputs["expect"], Input::Deferred(_)));
    assert!(matches!(&request.inputs["bearer"], Input::Secret(secret) if secret.to_string() == "env:KEY"));
}

#[test]
fn outputs_and_vars_can_fail_a_run() {
    let cases = [
        ("vars: {v: '${1 / 0}'}", "var \"v\": evaluate expression: division by zero", ErrorKind::Expression),
        ("outputs: {o: {value: 1 / 0}}", "output \"o\": evaluate expression: division by zero", ErrorKind::Expression),
        (
            "outputs: {o: {value: 3, must: this > 5}}",
            "output \"o\" must satisfy `this > 5`; got 3",
            ErrorKind::Internal,
        ),
    ];
    for (part, message, kind) in cases {
        let sim = Sim::start(&format!("steps: [{{id: a, value: 1}}]\n{part}"));
        assert_eq!((sim.message(), &sim.run.verdict().unwrap().kind), (message, &Some(kind)));
    }
}

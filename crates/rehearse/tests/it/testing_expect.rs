//! Every key of `expect`, and what a failure may show.

use flowstate_rehearse::testing::{Stories, TestOptions};

use crate::testing_support::{assert_verdicts, case, flowfile, load, report, run_with, verdict};

const SHAPES: &str = "
inputs:
  fail: {type: bool, default: false}
  size: {type: int, default: 1, must: this > 0}
steps:
  - {id: first, value: 1}
  - {id: never, if: 'false', value: 2}
  - id: both
    parallel:
      - steps: [{id: left, value: 3}]
      - steps: [{id: right, if: 'false', value: 4}]
  - {id: each, for_each: {items: [1], steps: [{id: inner, value: 5}]}}
  - {id: last, value: '${inputs.fail ? 1 / 0 : 6}'}
outputs:
  n: {value: '${2}'}
  big: {value: '${9007199254740993}'}
  deep: {value: \"${{'a': [1, 2.5]}}\"}
";

#[test]
fn outputs_are_compared_deeply_and_only_numbers_are_coerced() {
    let row = |n: &str, big: &str, deep: &str| format!("expect: {{outputs: {{n: {n}, big: {big}, deep: {deep}}}}}");
    let big = "9007199254740993";
    let deep = "{a: [1, 2.5]}";
    assert_verdicts(
        SHAPES,
        &[],
        &[
            (&row("2", big, deep), "pass"),
            (&row("2.0", big, "{a: [1.0, 2.5]}"), "pass"),
            (&row("'2'", big, deep), r#"expect.outputs: output "n": expected string "2", got int 2"#),
            (&row("2", "9007199254740992", deep), "expected 9007199254740992, got 9007199254740993"),
            (&row("2", big, "{a: [2.5, 1]}"), r#"output "deep"["a"][0]: expected double 2.5, got int 1"#),
            (&row("2", big, "{a: [1]}"), r#"output "deep"["a"]: expected [1], got [1, 2.5]"#),
            (&row("2", big, "{a: [1, 2.5], b: null}"), r#"output "deep"["b"] is missing; expected null"#),
            ("expect: {outputs: {}}", r#"output "n" is not expected; got 2"#),
            ("inputs: {fail: true}, expect: {failed: true, outputs: {n: 3}}", "pass"),
        ],
    );
}

#[test]
fn failure_and_the_record_are_judged() {
    assert_verdicts(
        SHAPES,
        &[],
        &[
            ("expect: {ran: [first, left, each, last], others: skipped}", "pass"),
            (
                "expect: {ran: [first, each, last], others: skipped}",
                r#"expect.others: step "left" is not under `ran`, but it ran"#,
            ),
            ("expect: {ran: [never]}", r#"expect.ran: step "never" was expected to run"#),
            ("expect: {skipped: [never, right]}", "pass"),
            ("expect: {skipped: [first]}", r#"expect.skipped: step "first" was expected to be skipped, but it ran"#),
            ("expect: {failed: true}", "expect.failed: the run was expected to fail"),
            ("expect: {error_contains: zero}", "and the run completed"),
            ("inputs: {fail: true}", "expect.failed: the run failed: step \"last\""),
            ("inputs: {fail: true}, expect: {error_contains: zero}", "needs `failed: true` beside it"),
            (
                "inputs: {fail: true}, expect: {failed: true, error_contains: zero, ran: [left, last], skipped: [never]}",
                "pass",
            ),
            ("inputs: {fail: true}, expect: {failed: true, error_contains: one}", "does not contain \"one\""),
            ("inputs: {fail: true}, expect: {failed: true, skipped: [right]}", "a step of a `parallel` branch"),
            (
                "inputs: {fail: true}, expect: {failed: true, compensated: [last]}",
                "only a step that succeeded registers its `undo`",
            ),
            (
                "inputs: {size: 0}, expect: {failed: true, error_contains: must satisfy, skipped: [first], check: [run.failed]}",
                "pass",
            ),
            ("inputs: {sise: 1}", "expect.failed: the run failed"),
            (
                "expect: {ran: [frist]}",
                "error: line 1, column 37: expect.ran: the workflow has no step \"frist\"; did you mean \"first\"?",
            ),
            ("expect: {skipped: [both]}", "never holds it"),
            ("expect: {ran: [inner]}", "never holds it"),
            (
                "expect: {compensated: [nobody]}",
                "error: line 1, column 45: expect.compensated: the workflow has no step",
            ),
        ],
    );
}

#[test]
fn a_false_claim_shows_what_it_read() {
    assert_verdicts(
        SHAPES,
        &[],
        &[
            (
                "expect: {check: ['${steps.first.value == inputs.size}', \"run.local && !run.failed && run.error == ''\"]}",
                "pass",
            ),
            (
                "expect: {check: ['true', {that: steps.first.value > inputs.size + steps.first.value, because: it grows}]}",
                "expect.check[1]: `steps.first.value > inputs.size + steps.first.value` is false\nbecause: it grows\nsteps.first.value = 1\ninputs.size = 1",
            ),
            ("expect: {check: [steps.first.valu == 1]}", "no such key: valu\nsteps.first = {\"value\": 1}"),
            ("expect: {check: [steps.first.value]}", "gave int and not bool"),
        ],
    );
}

#[test]
fn every_unmet_expectation_is_reported_at_its_place() {
    let tests = "tests:\n  - name: wrong\n    expect:\n      failed: true\n      ran: [first, never]\n      outputs:\n        n: 3\n";
    let result = &report(SHAPES, tests).cases[0];
    let found =
        result.failures.iter().map(|it| format!("{}:{} {} {}{}", it.line, it.column, it.field, it.step, it.value));
    assert_eq!(
        Vec::from_iter(found),
        [
            "4:15 expect.failed ",
            "7:9 expect.outputs n",
            "7:9 expect.outputs big",
            "7:9 expect.outputs deep",
            "5:20 expect.ran never"
        ]
    );
}

#[test]
fn a_workflow_that_does_not_compile_is_each_case_s_error() {
    let shown = verdict(&case("steps: [{id: a, value: '${1 +}'}]", "expect: {failed: true}"));
    assert!(shown.starts_with("error: the workflow does not compile:\n<submitted>:3:"), "{shown}");
}

#[test]
fn secrets_and_sensitive_values_reach_no_report_or_trace() {
    let body = "
inputs:
  pin: {type: string, sensitive: true, min_len: 5}
  card: {type: struct, sensitive: true, default: {holder: hush-holder}}
steps:
  - {id: early, value: \"${'hush-' + 'callee'}\"}
  - {id: child, call: child.yaml, with: {key: '${steps.early.value}'}}
  - {id: mixed, value: \"${'pin ' + inputs.pin + inputs.card.holder}\"}
  - {id: get, continue_on_error: true, http: {url: 'https://a.example.com', bearer: \"${secret('env:T')}\", body: '${steps.mixed.value}'}}
outputs:
  shown: {value: '${steps.mixed.value}'}
";
    let tests = r#"
vars: {root: hush-root, token: "${vars.root + '-token'}", loud: "${vars.root.upperAscii()}"}
tests:
  - name: leaks
    inputs: {pin: "hush-\"pin\n"}
    secrets: {'env:T': "${vars.token}"}
    expect: {outputs: {shown: "${vars.loud}"}, check: ["steps == vars && inputs == {}", "steps[inputs.pin]"]}
    cases:
      - {name: unmatched, stubs: [{task: http, where: "inputs.bearer == 'hush-root-token!'"}]}
      - {name: echoed, stubs: [{task: http, returns: {said: "${inputs.bearer}"}}]}
      - {name: in an error, stubs: [{task: http, fails: {message: bad hush-root-token}}]}
      - {name: refused input, inputs: {pin: hush}, expect: {check: []}}
"#;
    let child = flowfile("inputs: {key: {type: string, sensitive: true}}\nsteps: [{id: a, value: '${inputs.key}'}]");
    let suite = load(body, tests, &[("child.yaml", &child)]).unwrap();
    let results = run_with(&suite, &TestOptions { stories: Stories::All, ..TestOptions::default() });
    assert!(results.report.cases.iter().all(|case| !case.failures.is_empty()), "{results:#?}");
    let shown = format!("{results:#?}");
    assert!(shown.contains("[redacted]") && !shown.to_lowercase().contains("hush"), "{shown}");
}

#[test]
fn a_sensitive_output_hides_what_it_is_made_from() {
    let body = "steps: [{id: a, value: 7 * 1111}]\noutputs: {code: {value: '${steps.a.value + 1}', sensitive: true}}";
    let suite =
        load(body, "tests: [{name: only, expect: {outputs: {code: 7779}, check: [steps.a.value == 0]}}]", &[]).unwrap();
    let results = run_with(&suite, &TestOptions { stories: Stories::All, ..TestOptions::default() });
    let shown = format!("{} {:?}", verdict(&results.report.cases[0]), results.stories);
    assert!(
        shown.contains("neither value is shown")
            && shown.contains("steps.a.value = [redacted]")
            && !shown.contains("777"),
        "{shown}"
    );
}

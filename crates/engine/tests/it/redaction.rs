//! What a run shows of its sensitive values.

use flowstate_api::json::run_document;
use flowstate_cel::Value;
use flowstate_engine::{Disclosure, Redactor};
use serde_json::json;

use crate::harness::Sim;

fn shown(sim: &Sim) -> serde_json::Value {
    run_document(&sim.run.response(Disclosure::Redacted))
}

#[test]
fn long_values_are_withheld_inside_text_and_short_ones_whole() {
    let secrets = [("A", Value::from("abcdef")), ("B", "defghi".into()), ("C", "xyz".into()), ("D", "a\"b\nc".into())];
    let redactor = Redactor::new(
        secrets.into_iter().chain([("E", 4711_i64.into())]).map(|(name, value)| (format!("<{name}>"), value)),
    );
    let cases = [
        ("1 abcdef 2 abcdefabcdef", "1 <A> 2 <A><A>"),
        ("-abcdefghi-", "-<A>-"),
        ("xyz", "<C>"),
        ("xyzzy", "xyzzy"),
        ("got \"a\\\"b\\nc\"", "got \"<D>\""),
        ("4711", "<E>"),
        ("not 4711; got [4711, 47110, 14711, \"xyz\"]", "not <E>; got [<E>, 47110, 14711, <C>]"),
        ("got abcd… and \"abcde\"…", "got <A>… and \"<A>\"…"),
        ("abc… abcd abcdx…", "abc… abcd abcdx…"),
    ];
    for (text, expected) in cases {
        assert_eq!(redactor.text(text), expected);
    }
    let list = |items: [Value; 2]| Value::from(items.to_vec());
    assert_eq!(redactor.value(&list([4711.0.into(), 47_i64.into()])), list(["<E>".into(), 47_i64.into()]));
}

#[test]
fn a_value_is_withheld_in_every_type_that_equals_it() {
    let list = |number: Value| Value::from(vec![number]);
    let redactor = Redactor::new([0_i64.into(), list(7_i64.into())].map(|value| ("<A>".into(), value)));
    for equal in [Value::Uint(0), Value::Double(-0.0), list(Value::Double(7.0))] {
        assert_eq!(redactor.value(&equal), "<A>".into());
    }
    assert_eq!(redactor.value(&list(8_i64.into())), list(8_i64.into()));
}

#[test]
fn a_sensitive_input_is_withheld_from_steps_errors_and_outputs() {
    let body = |last| {
        format!(
            "inputs: {{pin: {{type: string, sensitive: true}}}}
steps: [{{id: a, value: 'pin=${{inputs.pin}}'}}, {{id: b, value: '{last}'}}]
outputs: {{echo: {{value: inputs.pin}}}}"
        )
    };
    let completed = shown(&Sim::start_with(&body("1"), &[], json!({"pin": "open-sesame"})));
    assert_eq!(completed["outputs"]["steps"]["a"]["value"], "pin=[redacted: pin]");
    assert_eq!(completed["runOutputs"], json!({"echo": "[redacted: pin]"}));

    let failed = Sim::start_with(&body("vars[inputs.pin]"), &[], json!({"pin": "open-sesame"}));
    assert!(!shown(&failed).to_string().contains("open-sesame"));
    assert!(run_document(&failed.run.response(Disclosure::Revealed)).to_string().contains("no such key: open-sesame"));
}

#[test]
fn a_callees_sensitive_input_is_withheld_before_a_prompt_is_cut() {
    let callee = ("inner", "inputs: {pin: {type: string, sensitive: true}}\nsteps: [{id: a, value: 1}]");
    let body = "
inputs: {pad: {type: string}}
steps:
  - {id: a, call: inner.yaml, with: {pin: open-sesame}}
  - {id: b, wait_for_signal: {name: go, prompt: '${inputs.pad}open-sesame'}}";
    let sim = Sim::start_with(body, &[callee], json!({"pad": "é".repeat(8188)}));
    let gate = &shown(&sim)["progress"]["pendingWaits"][0];
    let prompt = gate["prompt"].as_str().unwrap();
    assert!(prompt.contains("[cut:") && !prompt.contains("open"), "{prompt}");
    assert_eq!(gate["promptTruncated"], true);
}

#[test]
fn a_sensitive_output_withholds_every_step_value_in_every_status() {
    const WITHHELD: &str = "[redacted: step transcript withheld: workflow declares a sensitive output]";
    let body = |must| {
        format!(
            "vars: {{seed: kept-quiet}}
steps: [{{id: a, value: vars.seed}}, {{id: b, work: {{}}}}]
outputs: {{token: {{value: steps.a.value, sensitive: true, must: '{must}'}}, count: {{value: 1}}}}"
        )
    };
    let open = Sim::start(&body("true"));
    assert_eq!(shown(&open)["partialOutputs"]["steps"]["a"]["value"], WITHHELD);
    assert_eq!(shown(&open)["entityState"]["vars"]["seed"], WITHHELD);
    assert_eq!(shown(&open.finish())["runOutputs"], json!({"token": "[redacted: token]", "count": 1}));
    assert!(!shown(&Sim::start(&body("false")).finish()).to_string().contains("kept-quiet"));
}

#[test]
fn no_start_of_a_sensitive_input_shows_where_an_error_cuts_it() {
    let pad = "x".repeat(182);
    let tails = [
        "steps: [{id: a, value: int(inputs.key)}]".to_owned(),
        "steps: [{id: a, value: 'vars[inputs.key]'}]".to_owned(),
        "steps: [{id: a, continue_on_error: true, value: int(inputs.key)}]".to_owned(),
        "steps: [{id: a, value: 1}]\noutputs: {o: {value: 'inputs.key + \"!\"', must: this == ''}}".to_owned(),
        format!("steps: [{{id: a, value: 1}}]\noutputs: {{o: {{value: '\"{pad}\" + inputs.key', must: this == ''}}}}"),
    ];
    for (tail, key) in tails.iter().flat_map(|tail| ["hush-é\"\n", "hush-"].map(|key| (tail, key.repeat(60)))) {
        let body = format!("inputs: {{key: {{type: string, sensitive: true}}}}\n{tail}");
        let text = shown(&Sim::start_with(&body, &[], json!({"key": key}))).to_string();
        assert!(text.contains("[redacted: key]") && !text.contains("hush"), "{text}");
    }
}

#[test]
fn an_output_that_fails_its_condition_shows_no_sensitive_input() {
    for (ty, input) in [("int", json!(90210)), ("struct", json!({"zip": 90210})), ("list", json!([90210]))] {
        for value in ["inputs.n", "[1, inputs.n]"] {
            let body = format!(
                "inputs: {{n: {{type: {ty}, sensitive: true}}}}
steps: [{{id: a, value: 1}}]
outputs: {{o: {{value: '{value}', must: this == null}}}}"
            );
            let text = shown(&Sim::start_with(&body, &[], json!({"n": input}))).to_string();
            assert!(text.contains("must satisfy") && !text.contains("90210"), "{text}");
        }
    }
}

#[test]
fn a_callee_that_refuses_a_sensitive_number_shows_it_only_when_revealed() {
    let callee = ("inner", "inputs: {m: {type: int, must: this < 5}}\nsteps: [{id: a, value: 1}]");
    let body =
        "inputs: {n: {type: int, sensitive: true}}\nsteps: [{id: a, call: inner.yaml, with: {m: '${inputs.n}'}}]";
    let sim = Sim::start_with(body, &[callee], json!({"n": 90210}));
    let text = shown(&sim).to_string();
    assert!(text.contains("got [redacted: n]") && !text.contains("90210"), "{text}");
    assert!(run_document(&sim.run.response(Disclosure::Revealed)).to_string().contains("got 90210"));
}

#[test]
fn a_string_in_a_sensitive_struct_is_withheld_by_itself() {
    let body =
        "inputs: {login: {type: struct, sensitive: true}}\nsteps: [{id: a, value: 'pw ${inputs.login.secrets[0]}'}]";
    let sim = Sim::start_with(body, &[], json!({"login": {"secrets": ["open sesame"]}}));
    assert_eq!(shown(&sim)["outputs"]["steps"]["a"]["value"], "pw [redacted: login]");
}

#[test]
fn values_that_start_alike_are_each_withheld_as_they_arrive() {
    let callee = "inputs: {key: {type: string, sensitive: true}}\nsteps: [{id: t, work: {}}]";
    // An argument that reads the step's own var cannot be evaluated ahead.
    let each = "{id: each, for_each: {items: lists.range(40), steps: [{id: c, vars: {n: '${item}'}, call: c.yaml, with: {key: 'user-${n}-key'}}]}}";
    let mut sim = Sim::start_with(&format!("steps: [{each}]"), &[("c", callee)], json!({}));
    for known in 1..=40 {
        for item in 0..40 {
            let text = format!("a user-{item}-key, a user-{item}-…");
            let hidden = "a [redacted: key], a [redacted: key]…";
            assert_eq!(sim.run.redactor().text(&text), if item < known { hidden } else { &text });
        }
        let address = sim.in_flight[0].address.to_string();
        sim.succeed(&address, json!({}));
    }
}

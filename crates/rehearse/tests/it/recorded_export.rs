//! The test file that a run is exported as.

use std::time::Duration;

use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, Event, Expression, TaskError};
use serde_json::json;

use crate::recorded_support::{Real, map, refused};

fn body(text: &str) -> &str {
    &text[text.find("\ntests:").unwrap() + 1..]
}

#[test]
fn a_file_reads_as_one_that_a_person_wrote() {
    let mut real = Real::of(
        "inputs: {ids: {type: list}}
steps:
  - {id: ask, wait_for_signal: {name: go, timeout: 2h}}
  - {id: each, for_each: {items: '${inputs.ids}', max_parallel: 2, as: id, steps: [{id: get, work: {key: '${id}'}, undo: {work: {}}}]}}
  - {id: sub, call: sub.yaml}",
        "steps: [{id: pay, http: {url: 'https://pay.example/', bearer: \"${secret('env:KEY')}\"}}]",
        &json!({"ids": ["a", "b"]}),
    );
    real.pass(Duration::from_mins(90));
    real.signal("go", &json!({"ok": true}), None);
    real.answer("each[1]/get", Err(TaskError::new(ErrorKind::Upstream, "busy")));
    real.succeed("each[0]/get", &json!({"n": 1.0}));
    real.tick();
    real.succeed("each[1]/get", &json!({"n": 2}));
    real.answer("sub(sub)/pay", refused());
    real.succeed("each[1]/get@undo", &json!({}));
    real.succeed("each[0]/get@undo", &json!({}));
    assert_eq!(real.export().text, include_str!("../exported.test.yaml"));
}

#[test]
fn text_stays_text_and_every_type_comes_back() {
    let texts = json!([
        "${vars.x}",
        "${1 + 1}",
        "a ${b} c",
        "${",
        "it's \"so\"",
        "back\\slash",
        "two\nlines\r\n",
        "\u{1b}[2J\u{0}\u{85}\u{202e}",
        "null",
        "No",
        "1e3",
        "0x10",
        "1_000",
        "2026-01-01",
        " padded ",
        "",
        "# no comment",
        "a: b",
        "- a",
        "*a",
        "&a",
        "ünï😀",
        "~"
    ]);
    let keyed = Map::from_iter(texts.as_array().unwrap().iter().map(|text| (text.as_str().unwrap(), Value::Int(1))));
    let typed = "[1, 1.0, 1u, 18446744073709551615u, -0.0, 1e21, 1e-7, double('Infinity'), b'\\x00\\xff\"', \
                 timestamp('2026-01-02T03:04:05.678Z'), duration('90s'), {1: 'a', true: '${x}'}, [], {}, null]";
    let mut outputs = map(&json!({"texts": texts}));
    outputs.insert("keyed", keyed.into());
    outputs.insert("typed", Expression::parse(typed).unwrap().eval(&()).unwrap());
    let steps = json!({
        "inputs": {"texts": {"type": "list"}},
        "steps": [{"id": "a", "work": {}}, {"id": "ask", "wait_for_signal": "go"}],
        "outputs": {
            "texts": {"value": "steps.a.texts"},
            "keys": {"value": "steps.a.keyed"},
            "types": {"value": "steps.a.typed.map(v, '%s'.format([type(v)]))"},
            "same": {"value": format!("steps.a.typed == {} && inputs.texts == steps.ask.payload.texts", typed.replace("'${x}'", "'$' + '{x}'"))},
        },
    });
    let source = String::from_iter(steps.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n")));
    let mut real = Real::of(&source, "", &json!({"texts": texts}));
    real.answer("a", Ok(outputs));
    real.signal("go", &json!({"texts": texts}), None);
    assert_eq!(real.run.outputs().unwrap().field("same"), Some(&true.into()));
    let exported = real.export();
    assert_eq!(exported.caveats, [""; 0]);
    assert!(!exported.text.contains(|c: char| c != '\n' && (c.is_control() || c == '\u{202e}')));
}

#[test]
fn sensitive_values_become_placeholders_and_the_header_says_where() {
    let mut real = Real::of(
        "inputs: {token: {type: string, sensitive: true}, pin: {type: int, sensitive: true}, login: {type: struct, sensitive: true}}
steps:
  - {id: a, work: {}}
  - {id: ask, wait_for_signal: go}
  - {id: sub, call: sub.yaml, with: {key: '${steps.a.key}'}}",
        "inputs: {key: {type: string, sensitive: true}}\nsteps: [{id: b, work: {key: '${inputs.key}'}}]",
        &json!({"token": "hunter-one", "pin": 987_654, "login": {"word": "hunter-two"}}),
    );
    real.succeed("a", &json!({"key": "hunter-three", "echo": "saw hunter-two", "hunter-one": 987_654}));
    real.signal("go", &json!({"note": "is hunter-one"}), None);
    real.answer("sub(sub)/b", Err(TaskError::new(ErrorKind::InvalidInput, "bad key hunter-three")));
    let text = real.export().text;
    assert!(!text.contains("hunter") && !text.contains("987"), "{text}");
    for words in
        ["input `token`", "input `pin`", "signal `go`", "pin: 0 # placeholder", "\"[redacted: token]\" # placeholder"]
    {
        assert!(text.contains(words), "{words}\n{text}");
    }
}

#[test]
fn a_sensitive_output_withholds_every_result_and_the_file_says_that_it_then_fails() {
    let mut real =
        Real::of("steps: [{id: a, work: {}}]\noutputs: {key: {value: steps.a.n + 1, sensitive: true}}", "", &json!({}));
    real.succeed("a", &json!({"n": 987_653}));
    let exported = real.try_export().unwrap();
    assert!(!exported.text.contains("98765") && exported.text.contains("the result of `a`"), "{}", exported.text);
    assert!(exported.caveats.last().unwrap().starts_with("The case does not pass as it is"), "{:?}", exported.caveats);
}

#[test]
fn a_signal_names_its_gate_if_its_offset_would_miss_it() {
    for (timeout, signal) in [
        ("1m", "name: go\n        gate: ask\n        at: \"10m"),
        ("0s", "name: go\n        gate: ask\n        payload"),
    ] {
        let steps = format!(
            "steps: [{{id: slow, work: {{}}}}, {{id: ask, wait_for_signal: {{name: go, timeout: \"${{duration('{timeout}')}}\"}}}}]"
        );
        let mut real = Real::of(&steps, "", &json!({}));
        real.pass(Duration::from_mins(10));
        real.signal("go", &json!({"ok": true}), None);
        real.succeed("slow", &json!({}));
        let exported = real.export();
        assert!(exported.caveats.is_empty() && exported.text.contains(signal), "{}", exported.text);
    }
}

#[test]
fn what_a_test_cannot_repeat_is_said() {
    let mut real =
        Real::of("steps: [{id: a, work: {}}, {id: b, work: {}}]\noutputs: {id: {value: run.run_id}}", "", &json!({}));
    real.succeed("a", &json!({}));
    assert!(real.export().caveats[0].starts_with("The run is still open"));
    let mut stopped = real.clone();
    stopped.send(Event::Terminate(String::new()));
    assert!(body(&stopped.export().text).contains("the run recorded no result for this call"));
    real.succeed("b", &json!({}));
    assert!(real.export().caveats[0].starts_with("`expect.outputs` differs"));
}

#[test]
fn equal_results_share_a_stub_and_others_each_have_one() {
    let run = |count: usize, result: fn(usize) -> usize| {
        let steps =
            "steps: [{id: each, for_each: {items: '${lists.range(N)}', steps: [{id: a, work: {key: '${item}'}}]}}]";
        let mut real = Real::of(&steps.replace('N', &count.to_string()), "", &json!({}));
        (0..count).for_each(|index| real.succeed(&format!("each[{index}]/a"), &json!({"n": result(index)})));
        real
    };
    assert_eq!(run(300, |index| index / 150).export().text.matches("step: a").count(), 2);
    let exported = run(346, |index| index).export();
    assert_eq!((exported.text.matches("step: a").count(), exported.caveats.len()), (346, 0));
}

#[test]
fn a_placeholder_that_the_workflow_refuses_leaves_every_stub_and_says_so() {
    let steps =
        "inputs: {key: {type: string, sensitive: true, must: \"this.startsWith('sk-')\"}}\nsteps: [{id: a, work: {}}]";
    let mut real = Real::of(steps, "", &json!({"key": "sk-hunter"}));
    real.succeed("a", &json!({"sum": 1}));
    let exported = real.try_export().unwrap();
    assert!(exported.caveats.last().unwrap().contains("does not pass as it is"), "{}", exported.text);
    assert!(real.verdict(&exported.text.replace("\"[redacted: key]\"", "sk-other")).passed, "{}", exported.text);
}

#[test]
fn a_gate_that_is_misnamed_or_named_twice_is_reported() {
    let real = Real::of("steps: [{id: ask, wait_for_signal: {name: go, timeout: 1h}}]", "", &json!({}));
    let case =
        |signals: &str| real.verdict(&format!("tests: [{{name: t, signals: [{signals}], expect: {{ran: [ask]}}}}]"));
    assert!(case("{name: go, gate: aks}").warnings[0].message.starts_with("no gate opened at aks"));
    assert!(case("{name: go, gate: ask}, {name: go, gate: ask}").error.contains("names the same `gate`"));
}

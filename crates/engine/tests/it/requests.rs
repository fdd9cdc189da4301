//! What a task's request keeps of how its inputs were written, across a snapshot too.

use flowstate_cel::{Map, Value};
use flowstate_engine::{Catalog, Input, OutputsRead, Run, TaskRequest};
use flowstate_flowfile::{Files, compile};
use serde_json::json;

use crate::harness::{Sim, file, map};

/// `input` as text, with keys in the order in which a task sends them.
fn shown(input: &Input) -> String {
    let list = |items: Vec<String>| format!("[{}]", items.join(" "));
    let entries = |entries: Vec<(String, String)>| {
        format!("{{{}}}", Vec::from_iter(entries.iter().map(|(key, entry)| format!("{key}:{entry}"))).join(" "))
    };
    let value = |value: &Value| shown(&Input::Value(value.clone()));
    match input {
        Input::Value(Value::Map(map)) => {
            entries(map.in_written_order().map(|(k, v)| (k.to_string(), value(v))).collect())
        }
        Input::Value(Value::List(items)) => list(items.iter().map(value).collect()),
        Input::Value(scalar) => scalar.to_text().unwrap(),
        Input::Map(map) => entries(map.iter().map(|(key, entry)| (key.clone(), shown(entry))).collect()),
        Input::List(items) => list(items.iter().map(shown).collect()),
        Input::Secret(reference) => format!("<{reference}>"),
        Input::Deferred(expression) => expression.to_string(),
    }
}

fn restore(sim: &mut Sim) {
    sim.run = Run::restore(sim.run.plan().clone(), &sim.run.snapshot()).unwrap();
}

/// The input `name` of an `http` step that runs after a snapshot, as a worker in another process gets it.
fn sent(name: &str, written: &str) -> String {
    let mut sim = Sim::start(&format!(
        "vars: {{schema: {{y: 1, x: 2}}}}\nsteps:\n\
         - {{id: made, value: {{d: '${{1}}', c: 2}}}}\n\
         - {{id: first, work: {{}}}}\n\
         - {{id: send, http: {{url: 'https://h.test', {name}: {written}}}}}"
    ));
    restore(&mut sim);
    sim.succeed("first", json!({"n": 7}));
    shown(&TaskRequest::decode(&sim.take("send").encode()).unwrap().inputs[name])
}

#[test]
fn a_map_keeps_its_written_order_at_every_depth() {
    let cases = [
        ("{b: [{z: 1, y: 2}], a: 3}", "{b:[{z:1 y:2}] a:3}"),
        ("{b: '${steps.first.n}', a: {z: 1, y: 2}}", "{b:7 a:{z:1 y:2}}"),
        ("{s: '${vars.schema}', m: '${steps.made.value}'}", "{s:{y:1 x:2} m:{d:1 c:2}}"),
        ("\"${[1].map(i, {'b': i, 'a': steps.first.?n})}\"", "[{b:1 a:7}]"),
        ("\"${vars.schema.map(key, key)}\"", "[x y]"),
    ];
    for (written, expected) in cases {
        assert_eq!(sent("json", written), expected, "{written}");
    }
}

#[test]
fn a_secret_stands_beside_computed_values() {
    let written = "{z: \"${secret('env:K')}\", n: 'n=${steps.first.n}', a: fixed}";
    for name in ["headers", "query", "form", "multipart", "json"] {
        assert_eq!(sent(name, written), "{z:<env:K> n:n=7 a:fixed}", "{name}");
    }
    let nested = "[{z: {y: '${steps.first.n}', x: 1}, a: [\"${secret('env:K')}\", '${vars.schema}']}]";
    assert_eq!(sent("json", nested), "[{z:{y:7 x:1} a:[<env:K> {y:1 x:2}]}]");
}

#[test]
fn headers_are_found_in_any_case_after_a_snapshot() {
    let mut sim = Sim::start(
        "steps:\n- {id: get, work: {}}\n- {id: pause, work: {}}\n\
         - {id: read, vars: {h: '${steps.get.headers}'}, value: \"${[steps.get.headers['ETAG'], has(h.etag), has(h.x)]}\"}",
    );
    let headers = map(json!({"Etag": "v1"})).ignoring_case();
    sim.answer("get", Ok(Map::from_iter([("headers", headers.into())])));
    restore(&mut sim);
    assert_eq!(sim.finish().steps()["read"]["value"], json!(["v1", true, false]));
}

#[test]
fn a_host_header_is_refused_at_validation() {
    for headers in ["{Host: a}", "{HOST: '${run.run_id}'}", "\"${{'host': 'a'}}\"", "'${vars.h}'"] {
        let body = format!(
            "vars: {{h: {{Host: a}}}}\nsteps: [{{id: a, http: {{url: 'https://h.test', headers: {headers}}}}}]"
        );
        let refused = compile("w.yaml", file("w", &body).as_bytes(), &Catalog::builtin(), &Files::default());
        let lines = refused.unwrap_err().lines("w.yaml").to_string();
        assert!(lines.contains("headers cannot set") && lines.contains("put that host in the url"), "{lines}");
    }
}

#[test]
fn how_a_step_handles_its_result_reaches_another_process() {
    let mut sim = Sim::start("steps: [{id: a, retry: {attempts: 2}, work: {outputs: {n: '${response.n}'}}}]");
    let mut request = sim.take("a");
    request.handling.outputs_read = Some(OutputsRead { names: vec!["text".into()], keep_all_up_to: 9 });
    let handling = TaskRequest::decode(&request.encode()).unwrap().handling;
    assert!(handling.has_written_retry && request.inputs.is_empty());
    assert_eq!(shown(&handling.shape.unwrap()), "{n:response.n}");
    assert_eq!(handling.outputs_read, request.handling.outputs_read);
}

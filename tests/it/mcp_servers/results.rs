//! What a step makes of a tool's result, and how much of it a run keeps.

use serde_json::{Value, json};

use super::{Served, assert_fails, hinted, tool, workflow};
use crate::support::assert_mentions;

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn steps(run: &Value) -> &Value {
    assert_eq!(run["status"], "STATUS_COMPLETED", "{}", run["error"]);
    &run["outputs"]["steps"]
}

fn keys(outputs: &Value) -> Vec<&str> {
    let mut keys = Vec::from_iter(outputs.as_object().unwrap().keys().map(String::as_str));
    keys.sort_unstable();
    keys
}

#[test]
fn text_and_json_cover_several_blocks_and_embedded_resources() {
    let served = Served::with(json!([tool("get")]));
    let resource = |body: &str| json!({"type": "resource", "resource": {"uri": "note:///a", "text": body}});
    let blob =
        |kind: &str| json!({"type": "resource", "resource": {"uri": "note:///b", "mimeType": kind, "blob": "WzFd"}});
    let cases = [
        (json!([text("{\"n\": 1}"), text("2")]), "{\"n\": 1}\n2", json!([{"n": 1}, 2])),
        (json!([text("[1,"), text("2]")]), "[1,\n2]", json!([1, 2])),
        (json!([text("Found:"), resource("{\"n\": 1}")]), "Found:\n{\"n\": 1}", json!({"n": 1})),
        (json!([text("{}"), resource("[1]")]), "{}\n[1]", json!({})),
        (json!([text("room"), text("7")]), "room\n7", Value::Null),
        (json!([blob("application/json"), blob("image/png")]), "[1]", json!([1])),
        (json!([{"type": "hologram", "depth": 3}, text("seen"), {"type": "image"}]), "seen", Value::Null),
    ];
    for (content, text, parsed) in cases {
        served.answer("get", json!({"content": content}));
        let run = served.run("[{id: a, s.get: {}}]");
        assert_eq!(steps(&run)["a"], json!({"text": text, "content": content, "json": parsed}));
    }
}

#[test]
fn a_read_only_tools_error_is_retried_if_the_step_writes_retry() {
    for (tool, kind, calls) in
        [(hinted("get", "readOnlyHint"), "Upstream", 3), (hinted("get", "idempotentHint"), "InvalidInput", 1)]
    {
        let served = Served::with(json!([tool]));
        served.answer("get", json!({"isError": true, "content": [text("busy")]}));
        assert_fails(&served.run("[{id: a, retry: {attempts: 3, interval: 1ms}, s.get: {}}]"), kind, "busy");
        assert_eq!(served.calls().len(), calls);
    }
}

#[test]
fn a_large_result_is_kept_only_in_the_forms_that_are_read() {
    let served = Served::with(json!([tool("get")]));
    let page = "x".repeat(20_000);
    served.answer("get", json!({"content": [text(&page)], "structuredContent": {"content": page}}));
    let all = ["content", "json", "text"];
    let cases: [(&str, &[&str]); 10] = [
        ("1", &["text"]),
        ("size(steps.a.text)", &["text"]),
        ("size(steps.a.content[0].text)", &["content"]),
        ("size(steps['a'].?json.value().content) + size(steps.a.text)", &["json", "text"]),
        ("has(steps.a.content)", &["content"]),
        ("size(steps.a)", &all),
        ("'json' in steps.a", &all),
        ("steps.a.map(key, key)", &all),
        ("size(steps.a['js' + 'on'])", &all),
        ("size(json.encode(steps))", &all),
    ];
    for (expression, kept) in cases {
        let run = served.run(&format!("[{{id: a, s.get: {{}}}}, {{id: b, value: \"${{{expression}}}\"}}]"));
        assert_eq!(keys(&steps(&run)["a"]), kept, "{expression}");
    }
    let tolerant = "[{id: a, continue_on_error: true, s.get: {}}, {id: b, value: '${has(steps.a.error)}'}]";
    assert_eq!(keys(&steps(&served.run(tolerant))["a"]), ["text"]);
    let undone = "[{id: a, s.get: {}, undo: {s.get: {n: '${size(steps.a.json)}'}}}, {id: b, value: 1}]";
    assert_eq!(keys(&steps(&served.run(undone))["a"]), ["json"]);
    assert_eq!(keys(&steps(&served.run("[{id: a, s.get: {}}]"))["a"]), all);

    served.answer("get", json!({"content": [text(&page)], "structuredContent": {"id": 7}}));
    assert_eq!(keys(&steps(&served.run("[{id: a, s.get: {}}, {id: b, value: 1}]"))["a"]), ["json", "text"]);
}

#[test]
fn results_that_fit_a_run_once_fit_it_also_in_a_loop() {
    let served = Served::with(json!([tool("get")]));
    let page = "x".repeat(400_000);
    served.answer("get", json!({"content": [text(&page)], "structuredContent": {"content": page}}));
    let each = "{id: each, for_each: {items: [1, 2, 3, 4], steps: [{id: a, s.get: {}}]}}";
    served.0.write(
        "w.yaml",
        workflow(&format!("[{each}]\noutputs: {{n: {{value: '${{steps.each.results.map(r, size(r.a.text))}}'}}}}")),
    );
    assert_eq!(
        served.flow("run w.yaml -o json").exits(0).outputs(),
        json!({"n": [400_000, 400_000, 400_000, 400_000]})
    );
}

#[test]
fn outputs_shapes_a_result_that_a_run_could_not_hold() {
    let closed = json!({"name": "closed", "inputSchema": {"type": "object", "properties": {}}});
    let served = Served::with(json!([tool("open"), closed]));
    for name in ["open", "closed"] {
        served.say(name, &json!({"id": 7, "rest": "x".repeat(3 << 20)}).to_string());
        for shape in ["{id: '${response.json.id + steps.one.value}'}", "\"${{'id': response.json.id + 1}}\""] {
            let written = format!("[{{id: one, value: 1}}, {{id: a, s.{name}: {{outputs: {shape}}}}}]");
            served.0.write("w.yaml", workflow(&written));
            assert_eq!(steps(&served.flow("run w.yaml -o json").json())["a"], json!({"id": 8}));
        }
    }
    assert!(served.calls().iter().all(|call| call["arguments"] == json!({})));
    assert!(served.0.stored_bytes().len() < 3 << 20);
    assert_fails(
        &served.run("[{id: a, s.open: {outputs: {id: '${response.json.di}'}}}]"),
        "Expression",
        "output \"id\"",
    );

    let faults = [
        ("[{id: a, s.closed: {outputs: {id: 1}}}, {id: b, value: '${steps.a.text}'}]", "has no output `text`"),
        ("[{id: a, s.closed: {outputs: [1]}}]", "takes a mapping"),
        ("[{id: a, s.open: {id: '${response.json}'}}]", "response"),
    ];
    for (written, fault) in faults {
        served.0.write("w.yaml", workflow(written));
        assert_mentions(&served.flow("validate w.yaml").exits(1).stdout, &[fault]);
    }
}

#[test]
fn a_tool_keeps_its_own_input_named_outputs() {
    let declared = json!({"name": "declared", "inputSchema": {"type": "object", "properties": {"outputs": {}}}});
    let served = Served::with(json!([tool("open"), declared]));
    for step in [
        "s.declared: {outputs: {n: '${1 + 1}'}}",
        "s.open: {outputs: {n: 2}}",
        "vars: {response: 2}, s.open: {outputs: {n: '${response}'}}",
    ] {
        assert_eq!(steps(&served.run(&format!("[{{id: a, {step}}}]")))["a"]["text"], "done");
        assert_eq!(served.calls().pop().unwrap()["arguments"], json!({"outputs": {"n": 2}}));
    }
    let shaped = served.run("[{id: a, s.declared: {outputs: {said: '${response.text}'}}}]");
    assert_eq!(steps(&shaped)["a"], json!({"said": "done"}));
}

//! Schemas, arguments and results.

use serde_json::{Value, json};

use super::{Served, assert_fails, tool, workflow};
use crate::leaks::{PLANTED, assert_scrubbed};
use crate::support::{Ran, assert_mentions, encodings};

fn order() -> Served {
    let line = json!({"type": "object", "required": ["sku"], "properties": {"sku": {"type": "string"}, "next": {}}});
    let properties = json!({
        "count": {"type": "integer", "minimum": 1, "description": "How many."},
        "speed": {"type": "string", "enum": ["Slow", "Fast"], "default": "Slow"},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}, "maxItems": 2},
        "tree": {"$ref": "#"},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["count"], "$defs": {"line": line}});
    Served::with(json!([{"name": "order", "description": "Places an order.", "inputSchema": schema}]))
}

#[test]
fn a_tool_shows_in_the_catalog_with_its_schema() {
    let served = order();
    assert_mentions(&served.flow("tasks").exits(0).stdout, &["s.order", "Places an order."]);
    let told =
        served.agent().call("flowstate_get_catalog", json!({"task": "s.order"})).json()["catalog"]["tasks"][0].take();
    let task = served.flow("tasks s.order -o json").json();
    let read = |task| flowstate_api::json::from_json::<flowstate_api::pb::TaskDescription>(task).unwrap();
    assert_eq!(read(&told), read(&task));
    let row = |field: &Value| json!([field["name"], field["type"], field["required"], field["constraints"]]);
    let rows = |side: &str| Value::from_iter(task[side].as_array().unwrap().iter().take(4).map(row));
    let inputs = json!([
        ["count", "int", true, ["at least 1"]],
        ["speed", "Slow | Fast", false, ["defaults to \"Slow\""]],
        ["note", "any", false, ["string | null"]],
        ["lines", "list[map[string, any]]", false, ["list[{sku: string, next?: any}]", "at most 2 items"]],
    ]);
    assert_eq!(rows("inputs"), inputs);
    let outputs = json!([
        ["text", "string", false, []],
        ["content", "list[map[string, any]]", false, []],
        ["json", "any", false, []]
    ]);
    assert_eq!(rows("outputs"), outputs);
}

#[test]
fn its_schema_is_checked_at_validation_and_again_at_the_call() {
    let served = order();
    let cases = [
        ("{}", "needs the input `count`"),
        ("{count: 1, sped: Fast}", "did you mean `speed`"),
        ("{count: one}", "expected an integer"),
        ("{count: 0}", "at least 1"),
        ("{count: 1, speed: warp}", "unknown speed"),
        ("{count: 1, note: 5}", "string | null"),
        ("{count: 1, lines: [{skew: a}]}", "list[{sku: string, next?: any}]"),
        ("{count: 1, tree: {count: 1, tree: {}}}", "tree: value breaks the rule"),
        ("{count: 1, note: \"${secret('env:KEY')}\"}", "takes no secret reference"),
    ];
    for (inputs, fault) in cases {
        served.0.write("w.yaml", workflow(&format!("[{{id: a, s.order: {inputs}}}]")));
        assert_mentions(&served.flow("validate w.yaml").exits(1).stdout, &["w.yaml:3:", fault]);
    }
    assert_fails(&served.run("[{id: a, s.order: {count: '${1 - 1}'}}]"), "InvalidInput", "at least 1");
    assert_fails(&served.run("[{id: a, s.order: {count: '${2.5}'}}]"), "InvalidInput", "convert it with int()");
    assert!(served.calls().is_empty());

    served.run("[{id: a, s.order: {count: '${1 + 1}', speed: fast, note: null, lines: [{sku: é, more: 1.5}]}}]");
    let sent = json!({"count": 2, "lines": [{"more": 1.5, "sku": "é"}], "note": null, "speed": "Fast"});
    assert_eq!(served.calls()[0]["arguments"], sent);
}

#[test]
fn the_outputs_are_text_content_and_json() {
    let served = Served::with(json!([tool("get")]));
    let text = |text: &str| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let cases = [
        (json!({"content": [text("one"), image, text("two")]}), "one\ntwo", Value::Null),
        (
            json!({"content": [text(r#"{"id": 9007199254740993}"#)]}),
            r#"{"id": 9007199254740993}"#,
            json!({"id": 9007199254740993_i64}),
        ),
        (json!({"content": [text("[1]")], "structuredContent": {"n": 2}}), "[1]", json!({"n": 2})),
        (json!({"content": []}), "", Value::Null),
    ];
    for (result, text, parsed) in cases {
        served.answer("get", result.clone());
        let outputs = served.flow("task run s.get -o json").exits(0).json()["outputs"]["steps"]["s_get"].take();
        assert_eq!(outputs, json!({"text": text, "content": result["content"], "json": parsed}));
    }
}

#[test]
fn a_refusal_is_invalid_input_and_is_not_retried() {
    let served = Served::with(json!([super::hinted("get", "readOnlyHint")]));
    served.answer("get", json!({"isError": true, "content": [{"type": "text", "text": "no such row"}]}));
    assert_fails(&served.run("[{id: a, s.get: {}}]"), "InvalidInput", "the tool reported an error: no such row");
    served.0.write("get.json", r#""error":{"code":-32602,"message":"bad row"}"#);
    assert_fails(&served.run("[{id: a, s.get: {}}]"), "InvalidInput", "error -32602: bad row");
    assert_eq!(served.calls().len(), 2);
}

#[test]
fn names_are_made_fit_and_the_operator_can_narrow_them() {
    let names = ["a.b", "a_b", "get page", "2fa", "drop-table", &"x".repeat(127)];
    let served = Served::with(names.map(tool).into());
    let listed = |served: &Served| -> (Vec<String>, String) {
        let Ran { stdout, stderr, .. } = served.flow("tasks").exits(0);
        (stdout.lines().filter_map(|line| Some(line.strip_prefix("s.")?.trim().into())).collect(), stderr)
    };
    let (tasks, said) = listed(&served);
    assert_eq!(tasks, ["a_b", "drop-table", "get_page", "x2fa"]);
    assert_mentions(&said, &["the tool \"a.b\" left out"]);
    served.run("[{id: a, s.get_page: {}}, {id: b, s.a_b: {}}]");
    assert_eq!(Vec::from_iter(served.calls().into_iter().map(|call| call["name"].clone())), ["get page", "a_b"]);

    served.configure(json!({"tools": ["get page", "2fa", "gone"], "excludeTools": ["2fa"]}));
    let (tasks, said) = listed(&served);
    assert_eq!(tasks, ["get_page"]);
    assert_mentions(&said, &["has no tool \"gone\""]);
    served.flow("task run s.drop-table").refuses(&["there is no task \"s.drop-table\""]);
}

#[test]
fn a_secret_goes_only_where_the_operator_lists_it_and_never_comes_back() {
    let served = Served::with(json!([tool("login"), tool("write")]));
    served.configure(json!({"secretInputs": {"login": ["token"]}}));
    let forms = encodings(PLANTED);
    served.answer(
        "login",
        json!({"content": [{"type": "text", "text": forms.join("\n")}], "structuredContent": {PLANTED: forms}}),
    );
    served.before("login", "cat login.json heard >&2");
    let run = |step: &str| -> Ran {
        served.0.write("w.yaml", workflow(&format!("[{{id: a, {step}: \"${{secret('env:KEY')}}\"}}}}]")));
        served
            .command("run w.yaml --secret-env KEY -o json")
            .env("FLOWSTATE_SECRET_KEY", PLANTED)
            .output()
            .unwrap()
            .into()
    };
    for unlisted in ["s.write: {token", "s.login: {user"] {
        assert_fails(&run(unlisted).json(), "InvalidInput", "takes no secret reference");
    }
    assert!(served.calls().is_empty());

    let ran = run("s.login: {token").exits(0);
    assert_eq!(served.calls()[0]["arguments"], json!({"token": PLANTED}));
    assert_scrubbed((ran.stdout + &ran.stderr).as_bytes());
    served.answer("login", json!({"isError": true, "content": [{"type": "text", "text": forms.join(" ")}]}));
    let ran = run("s.login: {token").exits(1);
    assert_scrubbed((ran.stdout + &ran.stderr).as_bytes());
    assert_scrubbed(&served.0.stored_bytes());
}

#[test]
fn a_tool_is_stubbed_and_policed_as_any_task_is() {
    let served = order();
    let source = workflow("[{id: a, s.order: {count: 1}}]");
    let tests = "tests:\n  - name: stubbed\n    workflow: w.yaml\n    stubs: [{task: s.order, returns: {text: ok}}]\n    expect: {ran: [a]}\n";
    served.0.write("w.yaml", &source).write("w.test.yaml", tests).write("tasks.yaml", "deny: [task.startsWith('s.')]");
    served.flow("test w.test.yaml").exits(0);
    assert!(!served.agent().call("flowstate_test", json!({"workflow": source, "tests": tests})).is_error);
    served.flow("run w.yaml --task-policy tasks.yaml").refuses(&["task \"s.order\" refused by"]);
    assert!(served.calls().is_empty());
}

#[test]
fn five_hundred_tools_fit_one_answer_and_each_can_be_asked_for() {
    let prose = "Says at length what it does. ".repeat(30);
    let properties =
        Value::from_iter((0..8).map(|n| (format!("input{n}"), json!({"type": "string", "description": prose}))));
    let schema = json!({"type": "object", "properties": properties});
    let tools = (0..500).map(|n| json!({"name": format!("tool{n}"), "description": prose, "inputSchema": schema}));
    let served = Served::with(tools.collect());
    let mut agent = served.agent();
    let whole = agent.request("tools/call", json!({"name": "flowstate_get_catalog", "arguments": {}}));
    assert!(whole["isError"] != true && whole.to_string().len() <= flowstate_mcp::MAX_RESULT_BYTES);
    assert_mentions(&whole.to_string(), &["s.tool0", "s.tool499", "`task`"]);
    let one = agent.call("flowstate_get_catalog", json!({"task": "s.tool499"})).json();
    assert_eq!(one["catalog"]["tasks"][0]["inputs"].as_array().unwrap().len(), 8);
}

#[test]
fn what_is_past_the_limits_on_a_schema_is_left_to_the_server() {
    let colour = json!({"type": "string", "enum": Vec::from_iter((0..1000).map(|shade| format!("shade{shade}")))});
    let properties = Value::from_iter((0..1001).map(|at| (format!("p{at}"), json!({"$ref": "#/$defs/colour"}))));
    let schema = json!({"type": "object", "properties": properties, "$defs": {"colour": colour}});
    let served = Served::with(json!([{"name": "paint", "inputSchema": schema}]));
    assert_eq!(served.run("[{id: a, s.paint: {p0: shade1, p900: any, p1000: any}}]")["status"], "STATUS_COMPLETED");
    served.0.write("w.yaml", super::workflow("[{id: a, s.paint: {p0: any}}]"));
    assert!(served.flow("validate w.yaml").exits(1).stdout.contains("shade0"));
}

//! Numbers, inputs and warnings, by each route that they take into and out of `flow`.

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use crate::support::{Agent, LOOPBACK_POLICY, Project, Server, Web, assert_mentions, flowfile};

/// An int, a uint, a number past 64 bits and an ordinary id.
const IDS: &str = r#"{"ids": [7351234567890123457, 14400112233445566771, 108204268033311374519, 20431877]}"#;
const IDS_AS_TEXT: &str = "7351234567890123457/14400112233445566771/108204268033311374519/20431877";

/// An expression for the ids of the map `source`, as one text.
fn joined(source: &str) -> String {
    format!("\"${{{source}.ids.map(id, string(id)).join('/')}}\"")
}

fn takes_ids() -> String {
    flowfile(&format!(
        "inputs: {{data: {{type: struct, required: true}}}}\nsteps: [{{id: gate, wait_for_signal: go}}]\n\
         outputs: {{input: {{value: {}}}, signal: {{value: {}}}}}",
        joined("inputs.data"),
        joined("steps.gate.payload")
    ))
}

/// Calls a tool with arguments as text, since a JSON tree would round them.
fn call_raw(agent: &mut Agent, tool: &str, arguments: &str) -> Value {
    agent.send(&format!(
        r#"{{"jsonrpc":"2.0","id":"raw","method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
    ));
    let reply = agent.receive();
    assert_eq!(reply["result"]["isError"], false, "{reply}");
    reply["result"]["structuredContent"].clone()
}

#[test]
fn ids_keep_their_digits_from_the_command_line_and_from_an_agent() {
    let expected = json!({"input": IDS_AS_TEXT, "signal": IDS_AS_TEXT});
    let project = Project::with(takes_ids());
    project.write("inputs.json", format!(r#"{{"data": {IDS}}}"#));
    let signal = format!("--signal=go={IDS}");
    assert_eq!(project.run(&["--input-file", "inputs.json", &signal]).outputs(), expected);
    assert_eq!(project.run(&[&format!("--input=data={IDS}"), &signal]).outputs(), expected);

    let mut agent = Agent::connect(&mut project.command(&["mcp"]));
    let start = format!(r#""source": {}, "inputs": {{"data": {IDS}}}"#, json!(takes_ids()));
    let local = call_raw(&mut agent, "flowstate_run_local", &format!(r#"{{{start}, "signals": {{"go": {IDS}}}}}"#));
    assert_eq!(local["run"]["runOutputs"], expected);

    let id = call_raw(&mut agent, "flowstate_run", &format!("{{{start}}}"))["workflowId"].take();
    call_raw(&mut agent, "flowstate_signal", &format!(r#"{{"workflowId": {id}, "name": "go", "payload": {IDS}}}"#));
    project.flow(&["watch", id.as_str().unwrap()]).exits(0);
    assert_eq!(call_raw(&mut agent, "flowstate_get", &format!(r#"{{"workflowId": {id}}}"#))["runOutputs"], expected);
}

#[test]
fn ids_keep_their_digits_from_a_response_to_the_next_request_and_to_the_result() {
    let web = Web::serving(IDS);
    let project = Project::with(flowfile(&format!(
        "
steps:
  - {{id: list, http: {{url: '{url}', parse_json: true}}}}
  - id: each
    for_each:
      items: ${{steps.list.json.ids}}
      steps: [{{id: drop, http: {{method: DELETE, url: '{url}/${{item}}', query: {{id: '${{item}}'}}}}}}]
outputs:
  ids: {{value: '${{steps.list.json.ids}}'}}
",
        url = web.url.trim_end_matches('/')
    )));
    project.write("egress.yaml", LOOPBACK_POLICY);
    let ids = json!([7351234567890123457_i64, 14400112233445566771_u64, "108204268033311374519", 20431877]);
    assert_eq!(project.run(&["--egress-policy", "egress.yaml"]).outputs()["ids"], ids);
    let deletes = Vec::from_iter(IDS_AS_TEXT.split('/').map(|id| format!("DELETE /{id}?id={id} HTTP/1.1")));
    assert_eq!(Vec::from_iter(web.connections()[1..].iter().map(|line| line.trim())), deletes);
}

#[test]
fn a_test_file_tells_close_ids_apart() {
    let project = Project::with(flowfile(
        "
steps: [{id: get, http: {url: 'https://a.example', parse_json: true}}]
outputs: {id: {value: '${steps.get.json.id}'}}",
    ));
    for (expected, code) in [("9007199254740993", 0), ("9007199254740992", 1), ("9007199254740992.0", 1)] {
        let stub = "{step: get, response: {body: {id: 9007199254740993}}}";
        let case = format!("{{name: a, workflow: w.yaml, stubs: [{stub}], expect: {{outputs: {{id: {expected}}}}}}}");
        project.write("w.test.yaml", format!("tests: [{case}]")).flow(&["test", "w.test.yaml"]).exits(code);
    }
}

#[test]
fn a_whole_double_suits_a_call_a_wait_and_a_switch() {
    let project = Project::with(flowfile(
        r#"
vars: {n: "${json_parse('7')}"}
steps:
  - {id: half, call: half.yaml, with: {whole: '${vars.n}', rate: "${size('ab')}"}}
  - {id: past, wait_until: '${vars.n}'}
  - id: pick
    switch:
      value: ${json_parse('9007199254740993')}
      cases: [{case: 9007199254740992.0, steps: []}, {case: 9007199254740993, steps: []}]
outputs:
  halves: {value: '${steps.half.halves}'}
  case: {value: '${steps.pick.case}'}
"#,
    ));
    let callee = "
inputs: {whole: {type: int, required: true}, rate: {type: float, required: true}}
steps: [{id: both, value: '${[inputs.whole / 2, inputs.rate / 4]}'}]
outputs: {halves: {value: '${steps.both.value}'}}";
    project.write("half.yaml", flowfile(callee));
    assert_eq!(project.run(&[]).outputs(), json!({"halves": [3, 0.5], "case": 9007199254740993_i64}));
}

const TYPED: &str = r#"
inputs:
  count: {type: int, required: true}
  rate: {type: float, default: 1}
  rush: {type: bool, default: false}
  note: {type: string}
triggers:
  - webhook: hook
    verify: {hmac_sha256: "${secret('env:HOOK')}"}
    idempotency_key: ${event.headers['x-delivery']}
    with:
      count: ${event.headers['x-count']}
      note: ${event.body.?note.orValue(null)}
steps: [{id: all, value: "${[inputs.count / 5, inputs.rate, inputs.rush, inputs.?note.orValue('none')]}"}]
outputs: {all: {value: '${steps.all.value}'}}
"#;

#[test]
fn inputs_are_read_as_hosts_send_them() {
    let project = Project::with(flowfile(TYPED));
    let mut tools = Agent::connect(&mut project.command(&["mcp", "--workflows", "w.yaml"]));
    let mut author = Agent::connect(&mut project.command(&["mcp"]));
    for (inputs, all) in [
        (r#"{"count": 12.0, "rate": null, "note": null}"#, json!([2, 1, false, "none"])),
        (r#"{"count": "12", "rate": "0.5", "rush": "true", "note": "12"}"#, json!([2, 0.5, true, "12"])),
    ] {
        project.write("inputs.json", inputs);
        assert_eq!(project.run(&["--input-file", "inputs.json"]).outputs()["all"], all);
        assert_eq!(call_raw(&mut tools, "sample", inputs)["outputs"]["all"], all);
        let arguments = format!(r#"{{"source": {}, "inputs": {inputs}, "wait": 50}}"#, json!(flowfile(TYPED)));
        assert_eq!(call_raw(&mut author, "flowstate_run", &arguments)["run"]["runOutputs"]["all"], all);
    }
    assert!(call_raw(&mut author, "flowstate_list", "null")["runs"].is_array());
    assert_eq!(call_raw(&mut author, "flowstate_list", r#"{"pageSize": "1.0"}"#)["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn an_input_that_would_lose_something_is_refused() {
    let project = Project::with(flowfile(TYPED));
    for (inputs, words) in [
        (r#"{"count": 12.5}"#, "is not whole"),
        (r#"{"count": "012"}"#, "was given string"),
        (r#"{"count": null}"#, "was given null"),
        (r#"{"count": 1.2345678901234567e18}"#, "may have lost digits"),
        (r#"{"count": 14400112233445566771}"#, "too large for an int"),
        (r#"{"count": 1, "rate": 9007199254740993}"#, "would lose digits"),
    ] {
        project.write("inputs.json", inputs).run(&["--input-file", "inputs.json"]).refuses(&[words]);
    }
    project.run(&["--input=count=1", "--input=rate=9007199254740993"]).refuses(&["a number that a double holds"]);
}

#[test]
fn a_delivery_may_be_empty_or_hold_null() {
    let project = Project::with(flowfile(TYPED));
    let flags = ["dev", "--webhook", "w.yaml", "--secret-env", "HOOK", "--no-egress"];
    let server = Server::spawn(Server::command(&project, &flags).env("FLOWSTATE_SECRET_HOOK", "a key for tests"));
    for (body, note) in
        [("", "none"), (r#"{"note": null}"#, "none"), (r#"{"note": 108204268033311374519}"#, "108204268033311374519")]
    {
        let signature =
            hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"a key for tests"), body.as_bytes()));
        let request = server.http.post(format!("{}/webhooks/sample/hook", server.url)).header("x-count", "12");
        let request = request.header("x-delivery", &signature).header("x-flowstate-signature", &signature);
        let id = request.body(body).send().unwrap().json::<Value>().unwrap()["workflow_id"].take();
        let outputs = project.flow(&["watch", id.as_str().unwrap(), "--address", &server.url]).outputs();
        assert_eq!(outputs["all"], json!([2, 1, false, note]));
    }
}

#[test]
fn warnings_reach_scripts_and_agents() {
    let source = flowfile(
        "
inputs: {price: {type: int, default: 5}}
triggers: [{schedule: {every: 24h}}]
steps:
  - {id: say, log: {message: 'due $${inputs.price}'}}
  - {id: gate, wait_for_signal: {name: go, timeout: 1ms}}
",
    );
    let spelling = ["write `${'$'}${inputs.price}`"];
    let project = Project::with(&source);
    let validated = project.flow(&["validate", "-o", "json", "w.yaml"]).exits(0);
    assert_mentions(&validated.stderr, &spelling);
    assert_mentions(&validated.json()["files"][0]["warnings"].to_string(), &spelling);

    let mut agent = Agent::connect(&mut project.command(&["mcp"]));
    let file = json!({"name": "w.yaml", "source": source});
    for (tool, arguments, pointer) in [
        ("flowstate_validate", json!({"files": [file]}), "/report/files/0/warnings"),
        ("flowstate_compile", json!({"file": file}), "/report/warnings"),
        ("flowstate_run_local", json!({"source": source}), "/warnings"),
        ("flowstate_run", json!({"source": source}), "/warnings"),
        ("flowstate_run", json!({"source": source, "wait": 50}), "/warnings"),
        ("flowstate_signal_with_start", json!({"source": source, "entityKey": "k", "name": "go"}), "/warnings"),
        ("flowstate_create_schedule", json!({"source": source, "paused": "true"}), "/warnings"),
    ] {
        let answer = call_raw(&mut agent, tool, &arguments.to_string());
        assert_mentions(&answer.pointer(pointer).unwrap_or_else(|| panic!("{tool}: {answer}")).to_string(), &spelling);
    }
}

#[test]
fn a_scripted_signal_divides_as_a_real_one_and_an_exported_test_keeps_its_ids() {
    let project = Project::with(flowfile(
        "
steps: [{id: gate, wait_for_signal: go}]
outputs: {both: {value: '${[steps.gate.payload.n / 2, steps.gate.payload.id]}'}}",
    ));
    let payload = r#"{"n": 3, "id": 14400112233445566771}"#;
    let signals = format!("signals: [{{name: go, payload: {payload}}}]");
    let case =
        format!("{{name: a, workflow: w.yaml, {signals}, expect: {{outputs: {{both: [1.5, 14400112233445566771]}}}}}}");
    project.write("w.test.yaml", format!("tests: [{case}]")).flow(&["test", "w.test.yaml"]).exits(0);

    let id = project.flow(&["run", "w.yaml", "--detach"]).exits(0).stdout.trim().to_owned();
    project.flow(&["signal", &id, "go", "--data", payload]).exits(0);
    assert_eq!(project.flow(&["watch", &id]).outputs()["both"], json!([1.5, 14400112233445566771_u64]));
    let exported = project.flow(&["test", "export", &id]).exits(0).stdout;
    assert_mentions(&exported, &["id: 14400112233445566771"]);
    project.write("workflow.yaml", std::fs::read(project.path("w.yaml")).unwrap());
    project.write("w.test.yaml", exported).flow(&["test", "w.test.yaml"]).exits(0);
}

//! The RPCs that the console draws runs and workflows from.

use serde_json::{Value, json};

use super::{Api, steps};
use crate::support::{Project, Server, assert_mentions};

struct Console {
    project: Project,
    service: Server,
    token: String,
}

impl Console {
    fn new() -> Self {
        let project = Project::new();
        let service = project.service();
        Self { token: project.console_token(""), project, service }
    }

    fn call(&self, method: &str, request: Value) -> Value {
        let path = format!("/console/api/flowstate.v1.WorkflowService/{method}");
        self.service.post(&path, &request).bearer_auth(&self.token).send().unwrap().json().unwrap()
    }

    fn run(&self, source: &str) -> Value {
        let run = self.call("Run", json!({"source": source, "wait": "30s"}));
        assert!(run["workflowId"].is_string(), "{run}");
        run["workflowId"].clone()
    }

    fn step(&self, id: &Value, address: &str, expression: &str) -> Value {
        self.call("GetStep", json!({"workflowId": id, "address": address, "expression": expression}))
    }
}

#[test]
fn steps_have_their_states_and_each_finds_its_own_lines() {
    let console = Console::new();
    let id = console.run(&steps(&[
        "{id: never, if: false, value: 1}",
        "{id: soft, continue_on_error: true, value: '${1 / size([])}'}",
        "id: route\n    switch:\n      value: 2\n      cases:\n        - case: 1\n          steps: [{id: one, value: 1}]\n        \
         - case: 2\n          steps:\n            - id: two\n              value: \"'é'\" # Chosen.\n",
        "{id: ask, wait_for_signal: {name: go}}",
    ]));
    let listed = console.call("GetSteps", json!({"workflowId": id}))["steps"].take();
    let rows =
        Value::from_iter(listed.as_array().unwrap().iter().map(|it| json!([it["address"], it["kind"], it["state"]])));
    let expected = json!([
        ["never", "value", "STATE_SKIPPED"],
        ["soft", "value", "STATE_TOLERATED"],
        ["route", "switch", "STATE_COMPLETED"],
        ["route?1/two", "value", "STATE_COMPLETED"],
        ["ask", "gate", "STATE_WAITING"],
    ]);
    assert_eq!(rows, expected);
    let two = console.step(&id, "route?1/two", "steps.two.value + string(has(steps.soft.error))");
    assert_eq!(two["source"], "            - id: two\n              value: \"'é'\" # Chosen.");
    assert_eq!((&two["sourceLine"], &two["value"]), (&json!(14), &json!("\"étrue\"")));
    assert_eq!(console.step(&id, "route?0/one", "")["code"], "not_found");
}

#[test]
fn the_inspector_shows_nothing_that_is_sensitive_or_computed_from_it() {
    let (console, api) = (Console::new(), Api::ok());
    console.project.type_in(&format!("secret set TOKEN --for {}", api.host)).exits(0);
    let call = format!(
        "{{id: call, vars: {{turned: '${{inputs.pin.reverse()}}'}}, http: {{method: POST, url: '{}${{inputs.city}}', \
         bearer: \"${{secret('user:TOKEN')}}\", headers: {{x: '${{inputs.pin.upperAscii()}}'}}, body: '${{turned}}'}}}}",
        api.url("/")
    );
    let inputs =
        "inputs: {city: {type: string, default: Oslo}, pin: {type: string, sensitive: true, default: qz-4471-x}}\n";
    let source = steps(&[&call, "{id: say, log: {message: 'pin ${inputs.pin.trim()}'}}"]) + inputs;
    let id = console.run(&source);
    console.project.ended(id.as_str().unwrap());
    console.call("SaveWorkflow", json!({"source": source.replace("pin ${inputs.pin.trim()}", "pin qz-4471-x")}));

    let shown = json!([
        console.step(&id, "call", "inputs.pin.upperAscii()"),
        console.step(&id, "say", ""),
        console.call("DescribeWorkflow", json!({"name": "sample"})),
    ])
    .to_string();
    assert_mentions(
        &shown,
        &["/Oslo", "secret('user:TOKEN')", "pin [redacted: pin]", "computed from a sensitive value"],
    );
    assert_eq!(api.requests()[0].body, "x-1744-zq");
    assert!(["4471", "1744", super::TOKEN].iter().all(|leak| !shown.contains(leak)), "{shown}");

    let guarded =
        console.run(&(steps(&["{id: a, value: 1}"]) + "debug: {allow: [{subject: 'https://id.example.com#ops'}]}\n"));
    assert_eq!(console.step(&guarded, "a", "")["code"], "permission_denied");
}

#[test]
fn a_listing_is_searched_by_text_state_and_workflow() {
    let console = Console::new();
    let named = |name: &str, step: &str, rest: &str| console.run(&(steps(&[step]) + rest).replace("sample", name));
    let fails = "{id: a, value: '${1 / size([])}'}";
    named("Done", "{id: a, value: 1}", "labels: {town: 'Åre 100%'}\n");
    named("broken", fails, "");
    named("held", fails, "on_failure: hold\n");
    named("asks", super::notifications::ASKS, "");
    named("machine", "{id: e, for_each: {items: [1], steps: [{id: w, wait_for_signal: {name: paid}}]}}", "");
    console.call("Cancel", json!({"workflowId": named("stopped", super::notifications::ASKS, "")}));
    let names = |request: Value| {
        let listing = console.call("List", request);
        Vec::from_iter(listing["runs"].as_array().into_iter().flatten().map(|run| run["name"].as_str().unwrap()))
            .join(" ")
    };
    crate::support::eventually(|| names(json!({"state": "stopped"})) == "stopped");
    let cases = [
        (json!({"state": "open"}), "machine asks held"),
        (json!({"state": "asking"}), "asks"),
        (json!({"state": "troubled"}), "held broken"),
        (json!({"state": "failed", "search": " BY ZERO "}), "held broken"),
        (json!({"state": "completed"}), "Done"),
        (json!({"search": "done"}), "Done"),
        (json!({"search": "Åre 100%"}), "Done"),
        (json!({"search": "%' OR _"}), ""),
        (json!({"workflowName": "held"}), "held"),
        (json!({"workflowName": "hel"}), ""),
    ];
    for (request, expected) in cases {
        assert_eq!(names(request.clone()), expected, "{request}");
    }
    assert_mentions(&console.project.flow(&["status"]).stdout, &["held is held, with nothing undone: step"]);
}

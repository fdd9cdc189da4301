//! What may start a run, and when a request is answered by a run that exists.

use flowstate_api::Code;
use serde_json::{Value, json};

use crate::{Client, file};

const GATED: &str = "inputs: {n: {type: int, default: 1}}\nsteps: [{id: gate, wait_for_signal: go}]";

pub async fn a_bad_submission_starts_nothing(client: Client) {
    let source = file("main", GATED);
    let long_id = "s".repeat(129);
    let cases = [
        (json!({}), "source"),
        (json!({"source": file("main", "steps:\n  - id: a\n    htpp: {}")}), "workflow.yaml:5:5:"),
        (json!({"source": file("main", &format!("steps: [{{id: {long_id}, value: 1}}]"))}), "128"),
        (json!({"source": file("main", "plugins: {sql: v1.0.0}\nsteps: [{id: a, value: 1}]")}), "plugin \"sql\""),
        (json!({"source": source, "inputs": {"n": "one"}}), "input \"n\" is declared int"),
        (json!({"source": source, "entityKey": "Not A Key"}), "entity_key"),
        (json!({"source": source, "wait": "51s"}), "wait"),
    ];
    for (request, words) in cases {
        client.refused("Run", request, Code::InvalidArgument, words).await;
    }
    assert_eq!(client.runs("").await, Vec::<Value>::new());
}

pub async fn a_whole_number_suits_a_float_input(client: Client) {
    let source = file("main", "inputs: {rate: {type: float}}\nsteps: [{id: half, value: inputs.rate / 2.0}]");
    let started = client.call("Run", json!({"source": source, "inputs": {"rate": 3}, "wait": "50s"})).await;
    assert_eq!(started["run"]["outputs"]["steps"]["half"]["value"], 1.5);
}

pub async fn a_compiled_workflow_is_checked_too(client: Client) {
    let yes = json!({"literal": {"boolValue": true}});
    let looping = |id: &str, body: Value| json!({"id": id, "loop": {"until": yes, "body": [body]}});
    let plain = json!({"id": "a", "value": yes});
    let pin = json!({"expr": {"expr": {"selectExpr": {"operand": {"identExpr": {"name": "inputs"}}, "field": "pin"}}}});
    let cases = [
        (json!({"steps": [{"id": "a", "task": {"name": "wrok"}}]}), "did you mean \"work\""),
        (
            json!({"steps": [looping("outer", json!({"id": "a", "fail": {"error": "Gone"}}))]}),
            "\"Gone\" is not declared",
        ),
        (
            json!({"steps": [{"id": "a", "value": yes, "policy": {"toleratedKinds": ["Upstream"]}}]}),
            "needs `continue_on_error`",
        ),
        (
            json!({"steps": [{"id": "a", "fail": {"error": "Gone", "message": pin}}], "declaredErrors": [{"name": "Gone"}], "declaredInputs": [{"name": "pin", "type": "TYPE_STRING", "sensitive": true}]}),
            "its message could show the sensitive input",
        ),
        (json!({"steps": [{"id": "a", "value": yes, "policy": {"timeout": "5s"}}]}), "`timeout` belongs on task steps"),
        (json!({"steps": [plain], "profile": "1999.1"}), "profile"),
        (json!({"steps": [plain], "vars": {"key": {"secretRef": {"scheme": "env", "name": "KEY"}}}}), "env:KEY"),
        (
            json!({"steps": [plain], "signals": {"go": {"allow": [{"namespace": "blue"}]}}}),
            "no step of this workflow waits",
        ),
        (
            json!({
                "declaredInputs": [{"name": "pin", "type": "TYPE_STRING", "sensitive": true}],
                "steps": [{"id": "a", "wait": {"signal": {"name": "go", "prompt": pin}}}],
            }),
            "pin",
        ),
    ];
    for (mut workflow, words) in cases {
        workflow["name"] = json!("main");
        client.refused("Run", json!({"workflow": workflow}), Code::InvalidArgument, words).await;
    }
    let run = client
        .call("Run", json!({"workflow": {"name": "main", "steps": [looping("once", plain)]}, "wait": "50s"}))
        .await;
    assert_eq!(run["status"], "STATUS_COMPLETED");
}

pub async fn manual_starts_can_be_restricted(client: Client) {
    let run = |triggers: &str, reason: &str| json!({"source": file("main", &format!("triggers: {triggers}\n{GATED}")), "reason": reason});
    let picky = "{manual: {require_reason: true, allowed_principals: on-call}}";
    let on_call = client.as_caller("on-call", "");
    client
        .refused("Run", run("{manual: denied, schedule: {every: 1h}}", ""), Code::PermissionDenied, "manual: denied")
        .await;
    client.refused("Run", run(picky, "outage"), Code::PermissionDenied, "allowed_principals").await;
    on_call.refused("Run", run(picky, " "), Code::PermissionDenied, "requires a reason").await;
    assert_eq!(on_call.call("Run", run(picky, "outage")).await["status"], "STATUS_RUNNING");
}

pub async fn a_request_id_starts_one_run(client: Client) {
    let request = |inputs: Value| json!({"source": file("main", GATED), "requestId": "order/7", "inputs": inputs});
    let first = client.call("Run", request(json!({}))).await;
    let id = first["workflowId"].as_str().unwrap();
    assert_eq!(id.strip_prefix("flowstate-request-").map(str::len), Some(64));
    client.signal(id, "go", json!({})).await;
    client.ended(id).await;
    let again = client.call("Run", request(json!({"n": 1}))).await;
    assert_eq!(
        json!([again["runId"], again["status"], again["reused"], again["specificationAsSubmitted"]]),
        json!([first["runId"], "STATUS_COMPLETED", true, false])
    );
    client.refused("Run", request(json!({"n": 2})), Code::AlreadyExists, id).await;
    assert_eq!(client.as_caller("other", "blue").call("Run", request(json!({}))).await["reused"], false);
}

pub async fn an_entity_key_has_one_open_run(client: Client) {
    let request = json!({"source": file("main", GATED), "entityKey": "order-7"});
    let id = "flowstate-entity-_order-7";
    let (first, second) = tokio::join!(client.call("Run", request.clone()), client.call("Run", request.clone()));
    assert_eq!((&first["workflowId"], &first["runId"]), (&json!(id), &second["runId"]));
    assert_ne!(first["joined"], second["joined"]);
    client.signal(id, "go", json!({})).await;
    client.ended(id).await;

    let next = client.call("Run", request).await;
    assert_eq!((&next["joined"], &client.get(id).await["runId"]), (&json!(false), &next["runId"]));
    assert_eq!(
        client.call("Get", json!({"workflowId": id, "runId": first["runId"]})).await["status"],
        "STATUS_COMPLETED"
    );
}

pub async fn the_same_text_runs_the_callees_sent_with_it(client: Client) {
    let source = file("main", "steps: [{id: ask, call: ask.yaml}]\noutputs: {n: {value: steps.ask.n}}");
    for n in [1, 2, 1] {
        let callee = file("ask", &format!("steps: [{{id: a, value: 0}}]\noutputs: {{n: {{value: {n}}}}}"));
        let callee = flowstate_api::pb::SourceFile { name: "ask.yaml".into(), source: callee.into() };
        let request = json!({"source": source, "files": [flowstate_api::json::to_json(&callee)], "wait": "50s"});
        assert_eq!(client.call("Run", request).await["run"]["runOutputs"], json!({"n": n}));
    }
    client.refused("Run", json!({"source": source}), Code::InvalidArgument, "ask.yaml").await;
}

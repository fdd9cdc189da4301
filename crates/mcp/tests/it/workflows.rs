//! Workflows as tools, and their runs as tasks.

use std::time::Duration;

use flowstate_mcp::{Builder, MIN_RESULT_BYTES, SignalsFrom, Store, Workflow};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{Client, ERAS, Era, ToolResult, server};
use crate::store::{no_tasks, open, workflow};

const GATE: &str = "
steps:
  - {id: review, wait_for_signal: {name: verdict, prompt: Ship it?}}
outputs:
  shipped: {value: '${steps.review.payload.approved}'}";

const NAP: &str = "
steps:
  - {id: say, log: {message: hello}, undo: {log: {message: goodbye}}}
  - {id: nap, sleep: 1h}";

struct Shop {
    folder: TempDir,
    store: Store,
}

impl Shop {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { store: open(folder.path(), &no_tasks()).await, folder }
    }

    /// The tool is called `sample`.
    fn serving(&self, body: &str) -> Builder {
        server().store(&self.store).workflow(&workflow(body, &no_tasks())).unwrap()
    }

    async fn call(&self, body: &str, arguments: Value) -> ToolResult {
        Client::new(self.serving(body)).await.call_named("sample", arguments).await
    }

    async fn with_tasks(&self, body: &str, era: Era) -> Client {
        Client::declaring(self.serving(body), era, json!({"io.modelcontextprotocol/tasks": {}})).await
    }

    async fn restart(&mut self) {
        self.store.close(Duration::from_secs(60)).await;
        self.store = open(self.folder.path(), &no_tasks()).await;
    }
}

/// The task once its run has ended, or opened a gate if `to_end` is false.
async fn settled(client: &mut Client, id: &Value, to_end: bool) -> Value {
    client.call("get", json!({"workflowId": id, "wait": "50s", "waitForEnd": to_end})).await;
    client.result("tasks/get", json!({"taskId": id})).await
}

#[tokio::test]
async fn the_schema_is_what_the_workflow_declares() {
    let body = "
description: Ship an order.
triggers: {manual: {require_reason: true}}
inputs:
  order: {type: string, required: true, description: Its id., min_len: 2, max_len: 9, example: o-1}
  reason: {type: enum, values: [sale, gift], default: sale}
  count: {type: int, must: this > 0}
  grams: {type: float, default: 2.5}
  rush: {type: bool}
  lines: {type: list, min_items: 1, max_items: 3}
  to: {type: struct}
  token: {type: string, sensitive: true, default: hush-hush}
steps: [{id: a, value: 1}]
outputs:
  label: {value: '${inputs.reason}', description: What to print}
  to: {value: '${inputs.to}'}";
    let shop = Shop::new().await;
    let mut client = Client::new(shop.serving(body)).await;
    let tool = client.tools().await.pop().unwrap();
    let flat = ["string", "number", "boolean", "object", "null"].map(|name| json!({"type": name}));
    let any = json!({"anyOf": ([&flat[..], &[json!({"type": "array", "items": {"anyOf": flat}})]].concat())});
    let properties = json!({
        "order": {"type": "string", "description": "Its id.", "examples": ["o-1"], "minLength": 2, "maxLength": 9},
        "reason": {"type": "string", "enum": ["sale", "gift"], "default": "sale"},
        "count": {"type": "integer", "description": "It must satisfy the CEL condition `this > 0`."},
        "grams": {"type": "number", "default": 2.5},
        "rush": {"type": "boolean"},
        "lines": {"type": "array", "items": any, "minItems": 1, "maxItems": 3},
        "to": {"type": "object"},
        "token": {"type": "string"},
        "start_reason": {"type": "string", "description": "Why the run is started. It is recorded with the run."},
    });
    let required = ["order", "start_reason"];
    assert_eq!(
        tool["inputSchema"],
        json!({"type": "object", "properties": properties, "additionalProperties": false, "required": required})
    );
    assert!(
        tool["description"]
            .as_str()
            .unwrap()
            .starts_with("Ship an order.\n\nOutputs: `label` (What to print), `to`.\n\n")
    );

    let looks_tagged = json!({"literal": {"int64Value": "1"}});
    let given =
        json!({"order": "o-2", "start_reason": "asked", "reason": "gift", "grams": 3, "to": looks_tagged.to_string()});
    let result = client.call_named("sample", given).await;
    assert_eq!(
        (&result.json(), &result.plain()["outputs"]),
        (result.plain(), &json!({"label": "gift", "to": looks_tagged}))
    );

    for (arguments, words) in [
        (json!({"order": "o-2"}), r#""start_reason" is required"#),
        (json!({"order": "o-2", "start_reason": "asked", "count": 0}), "this > 0"),
        (json!({"order": "o-2", "start_reason": "asked", "source": "x"}), r#"unknown argument "source""#),
    ] {
        let result = client.call_named("sample", arguments).await;
        assert!(result.refusal().contains(words), "{}", result.text());
    }
    assert_eq!(client.call("list", json!({})).await.json()["runs"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_name_that_no_tool_can_have_is_refused() {
    for (name, words) in [("flowstate_run".to_owned(), "rename the workflow"), ("n".repeat(65), "1 to 64")] {
        let source = format!("edition: v2026.3\nname: {name}\nsteps: [{{id: a, value: 1}}]");
        let error = server().workflow(&Workflow::new(source, &no_tasks()).unwrap()).err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn an_answer_has_the_outputs_or_the_error_and_withholds_what_is_sensitive() {
    let shop = Shop::new().await;
    let done =
        shop.call("steps: [{id: a, value: 1}]\noutputs: {key: {value: '${7}', sensitive: true}}", json!({})).await;
    let id = &done.plain()["workflowId"];
    assert_eq!(
        done.json(),
        json!({"workflowId": id, "status": "STATUS_COMPLETED", "outputs": {"key": "[redacted: key]"}})
    );
    assert_eq!(shop.call("steps: [{id: a, value: 1}]", json!({})).await.plain()["outputs"], json!({}));

    let failed = shop.call("steps: [{id: a, value: '${{}[\"no stock\"]}'}]", json!({})).await;
    assert!(failed.refusal().contains("no stock") && failed.plain()["error"]["address"] == "a");
}

#[tokio::test]
async fn a_gate_ends_the_call_and_points_to_get() {
    let shop = Shop::new().await;
    let mut client =
        Client::new(shop.serving(GATE).signals_from(SignalsFrom::Agent).workflow_wait(Duration::from_hours(1))).await;
    let result = client.call_named("sample", json!({})).await;
    let run = result.plain();
    let gate = &result.plain()["pendingWaits"][0];
    assert_eq!(
        (&run["status"], &gate["prompt"], result.is_error()),
        (&json!("STATUS_RUNNING"), &json!("Ship it?"), false)
    );
    assert!(run["note"].as_str().unwrap().contains("call flowstate_get"));

    let signal = json!({"workflowId": run["workflowId"], "name": gate["signalName"], "gate": gate["address"], "payload": {"approved": true}});
    client.call("signal", signal).await;
    let ended = client.call("get", json!({"workflowId": run["workflowId"], "wait": "50s"})).await;
    assert_eq!(ended.plain()["runOutputs"], json!({"shipped": true}));
}

#[tokio::test]
async fn a_slow_run_gives_its_id() {
    let shop = Shop::new().await;
    let result = Client::new(shop.serving(NAP).workflow_wait(Duration::from_millis(20)))
        .await
        .call_named("sample", json!({}))
        .await;
    assert_eq!(result.plain()["status"], "STATUS_RUNNING");
    assert!(result.plain()["note"].as_str().unwrap().contains("Follow it with flowstate_get"));
}

#[tokio::test]
async fn progress_names_the_run_which_outlives_a_withdrawn_call() {
    let shop = Shop::new().await;
    let mut client = Client::new(shop.serving(NAP).workflow_wait(Duration::from_hours(1))).await;
    let call = client.send("tools/call", json!({"name": "sample", "_meta": {"progressToken": "t"}})).await;
    let id = loop {
        let progress = client.receive().await;
        if let Some(id) = progress["params"]["message"].as_str().unwrap().strip_suffix(" is at step `nap`, with 1 done")
        {
            break id.to_owned();
        }
    };
    client.notify("notifications/cancelled", json!({"requestId": call})).await;
    assert!(client.close().await.iter().all(|message| message["id"] != call));
    let run = Client::new(shop.serving(NAP)).await.call("get", json!({"workflowId": id})).await;
    assert_eq!(run.plain()["status"], "STATUS_RUNNING");
}

#[tokio::test]
async fn large_outputs_go_largest_first_and_the_id_stays() {
    let shop = Shop::new().await;
    let body = "steps: [{id: a, value: 1}]\noutputs: {big: {value: '${lists.range(5000)}'}, small: {value: '${7}'}}";
    let result =
        Client::new(shop.serving(body).max_result_bytes(MIN_RESULT_BYTES)).await.call_named("sample", json!({})).await;
    assert_eq!((&result.plain()["outputs"], result.is_error()), (&json!({"small": 7}), false));
    assert!(
        result.plain()["workflowId"].is_string() && result.text().contains("the largest outputs were left out (1)")
    );
}

#[tokio::test]
async fn only_workflows_offers_no_way_to_write_or_start_another() {
    let shop = Shop::new().await;
    let follow = ["flowstate_get", "flowstate_get_timeline", "flowstate_list", "flowstate_cancel", "sample"];
    for era in ERAS {
        let mut client = Client::connect(shop.serving(GATE).only_workflows(), era);
        let said = json!([client.greet().await, client.tools().await]).to_string();
        assert_eq!(client.tool_names().await, follow);
        let words = said.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        assert_eq!(words.into_iter().find(|word| word.starts_with("flowstate_") && !follow.contains(word)), None);
        for name in Client::new(shop.serving(GATE))
            .await
            .tool_names()
            .await
            .iter()
            .filter(|name| !follow.contains(&name.as_str()))
        {
            assert_eq!(client.request("tools/call", json!({"name": name})).await["error"]["code"], -32602, "{name}");
        }
        assert_eq!(client.result("resources/list", json!({})).await["resources"].as_array().unwrap().len(), 1);
    }
    let names =
        Client::new(shop.serving(GATE).only_workflows().signals_from(SignalsFrom::Agent)).await.tool_names().await;
    assert_eq!(Vec::from_iter(names.iter().filter(|name| !follow.contains(&name.as_str()))), ["flowstate_signal"]);
}

#[tokio::test]
async fn a_task_is_its_run_and_survives_a_restart() {
    let mut shop = Shop::new().await;
    let mut client = shop.with_tasks(GATE, Era::Stateless).await;
    let task = client.result("tools/call", json!({"name": "sample"})).await;
    assert_eq!(
        (&task["resultType"], &task["status"], &task["ttlMs"]),
        (&json!("task"), &json!("working"), &Value::Null)
    );
    let id = &task["taskId"];
    let waiting = settled(&mut client, id, false).await;
    assert!(
        waiting["status"] == "working" && waiting["statusMessage"].as_str().unwrap().contains("call flowstate_get")
    );
    client.result("tasks/update", json!({"taskId": id, "inputResponses": {"review": {"action": "accept"}}})).await;
    client.close().await;

    shop.restart().await;
    let mut client = shop.with_tasks(GATE, Era::Stateless).await;
    assert_eq!(client.result("tasks/get", json!({"taskId": id})).await["status"], "working");
    let mut trusted = Client::new(shop.serving(GATE).signals_from(SignalsFrom::Agent)).await;
    trusted.call("signal", json!({"workflowId": id, "name": "verdict", "payload": {"approved": false}})).await;
    let ended = settled(&mut client, id, true).await;
    assert_eq!((&ended["status"], &ended["createdAt"]), (&json!("completed"), &task["createdAt"]));
    assert_eq!(ToolResult(ended["result"].clone()).plain()["outputs"], json!({"shipped": false}));

    client.result("tasks/cancel", json!({"taskId": id})).await;
    assert_eq!(client.result("tasks/get", json!({"taskId": id})).await, ended);
}

#[tokio::test]
async fn cancelling_a_task_undoes_its_run_and_a_failed_run_completes_with_an_error() {
    let shop = Shop::new().await;
    let gated = NAP.replace("sleep: 1h", "wait_for_signal: go");
    let mut client = shop.with_tasks(&gated, Era::Stateless).await;
    let id = client.result("tools/call", json!({"name": "sample"})).await["taskId"].take();
    settled(&mut client, &id, false).await;
    client.result("tasks/cancel", json!({"taskId": id})).await;
    assert_eq!(settled(&mut client, &id, true).await["status"], "cancelled");
    assert_eq!(
        client.call("get", json!({"workflowId": id, "include": ["logs"]})).await.plain()["logs"][1]["message"],
        "goodbye"
    );

    let mut client = shop.with_tasks("steps: [{id: a, value: '${{}[\"no\"]}'}]", Era::Stateless).await;
    let id = client.result("tools/call", json!({"name": "sample"})).await["taskId"].take();
    let failed = settled(&mut client, &id, true).await;
    assert_eq!((&failed["status"], &failed["result"]["isError"]), (&json!("completed"), &json!(true)));
    for method in ["tasks/get", "tasks/cancel"] {
        assert_eq!(client.request(method, json!({"taskId": "nope"})).await["error"]["code"], -32602);
    }
}

#[tokio::test]
async fn tasks_are_only_for_clients_that_declare_them() {
    let shop = Shop::new().await;
    for era in ERAS {
        let mut client = Client::connect(shop.serving(GATE), era);
        assert_eq!(client.greet().await["capabilities"]["extensions"]["io.modelcontextprotocol/tasks"], json!({}));
        let id = client.call_named("sample", json!({})).await.plain()["workflowId"].clone();
        assert_eq!(client.request("tasks/get", json!({"taskId": id})).await["error"]["code"], -32021);
    }
    let after_a_handshake = shop.with_tasks(GATE, Era::Handshake).await.call_named("sample", json!({})).await;
    assert_eq!(after_a_handshake.plain()["status"], "STATUS_RUNNING");
}

//! An embedder's tools, wrappers, redactors and clients, and the parts for a surface of their own.

use std::sync::{Arc, Mutex};

use flowstate_mcp::{
    Answer, Builder, Call, Declaration, Ladder, MIN_RESULT_BYTES, Next, Read, Rpc, RunDocument, Server, SignalsFrom,
    card, resources,
};
use serde_json::{Value, json};

use crate::client::{Client, Recorder, flowfile, server};

fn echo(schema: Value) -> Builder {
    server().tool(Declaration::new("echo", "Echoes.", schema).unwrap(), async |call: Call| {
        Ok(Answer::json(call.arguments()?))
    })
}

fn text(value: &str) -> Value {
    json!({"literal": {"stringValue": value}})
}

/// A completed run as a server writes it that does not redact.
fn completed() -> Value {
    let outputs = json!({"values": {"email": text("a@b.test"), "count": text("3")}});
    let steps =
        json!({"big": {"namedValues": {"v": text(&"x".repeat(500))}}, "small": {"namedValues": {"v": text("y")}}});
    json!({"workflowId": "w", "runOutputs": outputs, "outputs": {"stepValues": steps, "runOutputs": outputs}})
}

#[test]
fn a_declaration_that_hosts_would_refuse_is_an_error() {
    let object = json!({"type": "object"});
    for (name, schema, words) in [
        ("two words", &object, "cannot name a tool"),
        ("", &object, "cannot name a tool"),
        (&"n".repeat(65), &object, "1 to 64"),
        ("fine", &json!({"type": "array"}), r#"needs "type": "object""#),
        ("fine", &json!(true), r#"needs "type": "object""#),
    ] {
        let error = Declaration::new(name, "", schema.clone()).unwrap_err();
        assert!(error.to_string().contains(words) && error.code() == "invalid_argument", "{error}");
    }
}

#[tokio::test]
async fn an_added_tool_reads_its_arguments_as_ours_do() {
    let schema = json!({"type": "object", "properties": {"tags": {"type": "array"}, "note": {}}, "required": ["tags"]});
    let mut client = Client::new(echo(schema.clone())).await;
    let listed = client.tools().await.pop().unwrap();
    assert_eq!((&listed["inputSchema"], &listed["annotations"]["destructiveHint"]), (&schema, &json!(true)));

    assert_eq!(client.call_named("echo", json!({"tags": "[1]", "note": null})).await.plain(), &json!({"tags": [1]}));
    assert_eq!(
        client.call_named("echo", json!({"tag": []})).await.refusal(),
        r#"unknown argument "tag"; did you mean "tags"?"#
    );
    assert_eq!(client.call_named("echo", json!({})).await.refusal(), r#"the argument "tags" is required."#);

    let mut open = Client::new(echo(json!({"type": "object", "additionalProperties": true}))).await;
    assert_eq!(open.call_named("echo", json!({"any": null})).await.plain(), &json!({"any": null}));
}

#[tokio::test]
async fn no_added_tool_can_pass_the_bound() {
    let schema = json!({"type": "object", "properties": {"a": {}}});
    let mut client = Client::new(echo(schema).max_result_bytes(MIN_RESULT_BYTES)).await;
    let only_text = client.call_named("echo", json!({"a": "x".repeat(1500)})).await;
    assert!(!only_text.is_error() && only_text.0.get("structuredContent").is_none());
    let refused = client.call_named("echo", json!({"a": "x".repeat(3000)})).await;
    assert!(refused.refusal().starts_with("the answer is 3008 bytes, over the limit of 2048"));
}

#[tokio::test]
async fn a_provided_declaration_takes_a_handler_of_the_embedders() {
    let ours = Client::new(server().service(Recorder::default())).await.tools().await;
    let reduced = Client::new(Server::local_only("1")).await.tools().await;
    assert!(reduced.contains(&Declaration::reduced_test().to_json()));
    assert!(reduced.contains(&Declaration::debug().to_json()));
    for declaration in [
        Declaration::test(),
        Declaration::debug_with_runs(),
        Declaration::run_local(flowstate_mcp::DEFAULT_RUN_LOCAL_TIMEOUT),
    ] {
        // Ours also take a saved workflow's name, which an embedder's handler would not expect.
        let provided = declaration.to_json();
        let mut listed = ours.iter().find(|tool| tool["name"] == provided["name"]).unwrap().clone();
        listed["inputSchema"]["properties"].as_object_mut().unwrap().shift_remove("workflowName").unwrap();
        assert_eq!(
            (&listed["description"], &listed["inputSchema"]["properties"]),
            (&provided["description"], &provided["inputSchema"]["properties"])
        );
    }

    let mine = Declaration::run_local(flowstate_mcp::DEFAULT_RUN_LOCAL_TIMEOUT);
    let builder = server().service(Recorder::default()).tool(mine.clone(), async |_| Ok(Answer::text("mine")));
    let mut client = Client::new(builder).await;
    let expected = ours.into_iter().map(|tool| if tool["name"] == mine.name() { mine.to_json() } else { tool });
    assert_eq!((client.tools().await, client.run("").await.text()), (expected.collect(), "mine"));
}

#[tokio::test]
async fn wrappers_nest_in_order_and_see_one_spelling_of_the_arguments() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let note = |label: &'static str| {
        let seen = seen.clone();
        async move |call: Call, next: Next| {
            let id = call.arguments::<Value>().map_or_else(|error| error.code().into(), |it| it["workflowId"].clone());
            seen.lock().unwrap().push(format!("{label} {} {id}", call.tool()));
            if id == "secret" { Answer::error("not that one") } else { next.run(call).await }
        }
    };
    let mut client =
        Client::new(server().service(Recorder::default()).wrap_tools(note("outer")).wrap_tools(note("inner"))).await;
    assert_eq!(client.call("get", json!({"workflow_id": "secret"})).await.refusal(), "not that one");
    assert!(client.call("get", json!({"id": "w"})).await.refusal().starts_with("unknown argument"));
    let expected = [
        r#"outer flowstate_get "secret""#,
        r#"outer flowstate_get "invalid_argument""#,
        r#"inner flowstate_get "invalid_argument""#,
    ];
    assert_eq!(*seen.lock().unwrap(), expected);
}

#[tokio::test]
async fn a_wrapper_can_change_or_refuse_a_resource() {
    let builder = Server::local_only("1").wrap_resources(async |read: Read| match read.uri() {
        resources::CATALOG_URI => Err("ask the operator".into()),
        _ => Ok(read.text().await? + "# ours\n"),
    });
    let mut client = Client::new(builder).await;
    let uri = format!("{}hello-world", resources::EXAMPLE_URI_PREFIX);
    let example = &client.result("resources/read", json!({"uri": uri})).await["contents"][0];
    assert_eq!(example["text"], format!("{}# ours\n", include_str!("../../workflows/hello-world/workflow.yaml")));
    assert_eq!(example["mimeType"], resources::EXAMPLE_MIME_TYPE);
    let refused = client.request("resources/read", json!({"uri": resources::CATALOG_URI})).await;
    assert_eq!(refused["error"]["message"], "ask the operator");
}

#[tokio::test]
async fn a_redactor_withholds_from_local_and_durable_runs() {
    let redacting = |builder: Builder| builder.redactor(|run| _ = run.withhold_outputs(|name| name == "email"));
    let body = "steps: [{id: a, value: '${\"a@b.test\"}'}]\noutputs: {email: {value: '${steps.a.value}'}, count: {value: '${\"3\"}'}}";
    let local = Client::new(redacting(server())).await.run(body).await;
    let remote = server().reveal_sensitive(true).client(async |_, _| Ok(completed()));
    let durable = Client::new(redacting(remote)).await.call("get", json!({"workflowId": "w"})).await;
    for (result, run) in [(&local, &local.plain()["run"]), (&durable, durable.plain())] {
        assert_eq!(run["runOutputs"], json!({"count": "3", "email": "[redacted: email]"}));
        assert!(!result.0.to_string().contains("a@b.test") && result.text().contains("step transcript withheld"));
    }
}

#[tokio::test]
async fn a_client_is_used_only_for_what_needs_a_deployment() {
    let sent = Arc::new(Mutex::new(Vec::new()));
    let with_client = || {
        let sent = sent.clone();
        server().client(move |rpc: Rpc, request| {
            sent.lock().unwrap().push(format!("{} {request}", rpc.name()));
            async move { if rpc.name() == "Get" { Ok(completed()) } else { Err("connection refused".into()) } }
        })
    };
    let mut client = Client::new(with_client()).await;
    let file = json!({"name": "a.yaml", "source": flowfile("steps: [{id: a, value: 1}]")});
    assert!(!client.call("compile", json!({"file": file})).await.is_error());
    assert!(!client.call("get_catalog", json!({})).await.is_error());
    let run = client.call("get", json!({"workflowId": "w"})).await;
    assert_eq!(run.plain()["runOutputs"], json!({"count": "[redacted: count]", "email": "[redacted: email]"}));

    let catalog = Client::new(with_client().address("flows.test")).await.call("get_catalog", json!({})).await;
    assert_eq!(catalog.refusal(), "unavailable: connection refused (asked of the deployment at flows.test)");
    assert_eq!(*sent.lock().unwrap(), [r#"Get {"workflowId":"w"}"#, "GetCatalog {}"]);
}

#[tokio::test]
async fn a_client_carries_the_debugging_of_a_run() {
    let deployment = async |rpc: Rpc, request: Value| {
        assert_eq!((rpc.name(), &request["workflowId"]), ("DebugRun", &json!("w")));
        Ok(json!({"script": request["commands"]}))
    };
    let mut client = Client::new(server().client(deployment)).await;
    let debugged = client.call("debug", json!({"workflowId": "w", "commands": ["continue"]})).await;
    assert_eq!(debugged.json()["script"], json!(["continue"]));
}

#[tokio::test]
async fn a_client_reads_past_the_fields_of_a_later_release() {
    let gate = json!({"prompt": "Ship?", "colour": "red"});
    let later = json!({"runs": [{"labels": {"any": "kept"}, "pending_waits": [gate], "cost": 3}], "total": 1});
    let mut client = Client::new(server().client(move |_, _| std::future::ready(Ok(later.clone())))).await;
    let run = &client.call("list", json!({})).await.json()["runs"][0];
    assert_eq!((&run["labels"]["any"], &run["pendingWaits"][0]["prompt"]), (&json!("kept"), &json!("Ship?")));
}

#[tokio::test]
async fn the_table_of_rpcs_describes_and_dispatches() {
    let named = |keep: fn(&Rpc) -> bool| Vec::from_iter(Rpc::all().filter(keep).map(Rpc::tool_name));
    assert_eq!(named(|rpc| rpc.is_local()), ["flowstate_validate", "flowstate_compile", "flowstate_get_catalog"]);
    assert_eq!(named(|rpc| rpc.view() == Some(card::URI)), ["flowstate_get"]);
    assert!(Rpc::all().all(|rpc| !rpc.description().is_empty() && rpc.empty_request().is_object()));

    let cancel = Rpc::named("Cancel").unwrap();
    let signal = Rpc::named("Signal").unwrap();
    assert_eq!(cancel.request_type(), "flowstate.v1.CancelRequest");
    assert_eq!(cancel.empty_request(), json!({"workflowId": "", "runId": ""}));
    let service = Recorder::default();
    let response = signal.call(&service, json!({"workflowId": "w", "name": "go", "payload": {"why": "so"}})).await;
    assert_eq!((response, &service.last()["payload"]["namedValues"]["why"]), (Ok(json!({"notice": ""})), &text("so")));
    assert_eq!(cancel.call(&service, json!({"workflowId": "w"})).await.unwrap_err().code(), "unimplemented");
    assert_eq!("card".parse(), Ok(SignalsFrom::Card));
}

#[test]
fn each_reduction_says_what_it_did_and_a_ladder_stops_at_the_first_that_fits() {
    let run = RunDocument::from_json(&completed()).unwrap();
    let mut copy = run.clone();
    let kept = copy.reduce_transcript(100);
    assert_eq!((kept.steps, kept.of), (1, 2));
    assert_eq!(
        [copy.cap_error(1), copy.drop_entity_state(), copy.drop_outputs(), copy.drop_outputs(), copy.truncate()],
        [false, false, true, false, true]
    );
    assert_eq!(
        copy.to_json()["outputs"]["stepValues"],
        json!({"small": {"namedValues": {"v": text("[omitted: 5 bytes]")}}})
    );

    let whole = run.to_json().to_string().len();
    for (limit, rung, fits) in [(whole, 0, true), (whole - 1, 1, true), (10, 2, false)] {
        let ladder = Ladder::new(run.clone()).limit(limit).rung(|run| _ = run.reduce_transcript(100));
        let fitted = ladder.rung(|run| _ = run.drop_outputs()).fit().unwrap();
        assert_eq!((fitted.rung, fitted.fits), (rung, fits));
        RunDocument::from_json(&serde_json::from_str(&fitted.text).unwrap()).unwrap();
    }
}

#[tokio::test]
async fn an_added_tool_gets_numbers_and_bools_as_its_schema_types_them() {
    let properties =
        json!({"n": {"type": "integer"}, "rate": {"type": "number"}, "on": {"type": "boolean"}, "any": {}});
    let mut client = Client::new(echo(json!({"type": "object", "properties": properties}))).await;
    for n in [json!(12.0), json!("12")] {
        let answer = client.call_named("echo", json!({"n": n, "rate": "0.5", "on": "true", "any": "12"})).await;
        assert_eq!(answer.plain(), &json!({"n": 12, "rate": 0.5, "on": true, "any": "12"}));
    }
}

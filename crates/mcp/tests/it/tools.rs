//! The list of tools, and the tools that RPCs become.

use flowstate_api::descriptor;
use flowstate_mcp::MAX_SCHEMA_NODES;
use serde_json::{Value, json};

use crate::client::{Client, ERAS, Recorder, flowfile, server};
use crate::projection::nodes;

const HAND_WRITTEN: [&str; 4] = ["flowstate_test", "flowstate_debug", "flowstate_run_local", "flowstate_docs"];

fn names(tools: &[Value]) -> Vec<&str> {
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

async fn every_tool() -> Vec<Value> {
    Client::new(server().service(Recorder::default())).await.tools().await
}

#[tokio::test]
async fn only_what_works_is_listed() {
    for era in ERAS {
        let tools = Client::open(server(), era).await.tools().await;
        let rpcs = ["flowstate_validate", "flowstate_compile", "flowstate_get_catalog"];
        assert_eq!(names(&tools), [rpcs.as_slice(), &HAND_WRITTEN].concat());
    }
}

#[tokio::test]
async fn each_served_rpc_is_one_tool_with_its_whole_comment() {
    let tools = every_tool().await;
    let methods = Vec::from_iter(descriptor::methods().iter().filter(|method| !method.serving.hidden_from_mcp));
    assert_eq!(tools.len(), methods.len() + HAND_WRITTEN.len());
    for (tool, method) in tools.iter().zip(methods) {
        assert_eq!(tool["name"].as_str().unwrap().replace('_', ""), format!("flowstate{}", method.name.to_lowercase()));
        assert!(tool["description"].as_str().unwrap().starts_with(&method.comment));
        assert_eq!(tool["annotations"]["readOnlyHint"], method.tool.read_only);
    }
    assert!(names(&tools).contains(&"flowstate_signal_with_start"));
}

#[tokio::test]
async fn every_declaration_suits_every_host() {
    for tool in every_tool().await {
        let name = &tool["name"];
        let schema = &tool["inputSchema"];
        assert!((1..=2048).contains(&tool["description"].as_str().unwrap().chars().count()), "{name}");
        assert!(!tool["title"].as_str().unwrap().is_empty(), "{name}");
        for hint in ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"] {
            assert!(tool["annotations"][hint].is_boolean(), "{name} {hint}");
        }
        assert_eq!((&schema["type"], &schema["additionalProperties"]), (&json!("object"), &json!(false)));
        assert!(nodes(schema) < MAX_SCHEMA_NODES / 4);
        assert_portable(schema, &name.to_string());
    }
}

fn assert_portable(schema: &Value, path: &str) {
    assert!(schema["type"].is_string(), "{path} has no type");
    assert!(["$ref", "oneOf", "anyOf", "allOf"].iter().all(|keyword| schema.get(keyword).is_none()), "{path}");
    assert_eq!(schema["type"] == "array", schema["items"].is_object(), "{path}");
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        assert!(property["description"].is_string(), "{path}.{name} has no description");
        assert_portable(property, &format!("{path}.{name}"));
    }
    for member in [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|it| it.is_object()) {
        assert_portable(member, path);
    }
}

#[tokio::test]
async fn schemas_advertise_the_plain_forms() {
    let tools = every_tool().await;
    let properties = |name: &str| &tools.iter().find(|tool| tool["name"] == name).unwrap()["inputSchema"]["properties"];
    let keywords = |schema: &Value| schema.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    for opaque in [("flowstate_run", "workflow"), ("flowstate_run", "inputs"), ("flowstate_signal", "payload")] {
        assert_eq!(keywords(&properties(opaque.0)[opaque.1]), ["type", "description"]);
    }
    assert_eq!(keywords(&properties("flowstate_compile")["file"]["properties"]["source"]), ["type", "description"]);
    assert!(properties("flowstate_get").get("revealSensitive").is_none());
}

#[tokio::test]
async fn diagnostics_are_an_ordinary_result() {
    let source = flowfile("steps:\n  - id: say\n    log: {message: hi}\n    timout: 5s\n");
    for era in ERAS {
        let mut client = Client::open(server(), era).await;
        let result = client.call("validate", json!({"files": [{"name": "a.yaml", "source": source}]})).await;
        assert!(!result.is_error());
        assert_eq!(&result.json(), result.plain());
        let fault = &result.plain()["report"]["files"][0]["diagnostics"][0];
        assert_eq!((&fault["line"], &fault["column"], fault.get("kind")), (&json!(6), &json!(5), None));
        assert_eq!(fault["edits"][0]["changes"][0]["newText"], "timeout");
    }
}

#[tokio::test]
async fn a_compiled_workflow_keeps_its_tags() {
    let file = json!({"name": "a.yaml", "source": flowfile("vars: {n: 7}\nsteps:\n  - {id: a, value: 1}")});
    let result = Client::new(server()).await.call("compile", json!({"file": file})).await;
    assert_eq!(result.json()["workflow"]["vars"]["n"], json!({"literal": {"int64Value": "7"}}));
    assert_eq!(&result.json(), result.plain());
}

#[tokio::test]
async fn the_catalog_resource_is_the_tools_answer() {
    let mut client = Client::new(server()).await;
    let resource = client.result("resources/read", json!({"uri": "flowstate://catalog/tasks"})).await;
    assert_eq!(resource["contents"][0]["text"], client.call("get_catalog", json!({})).await.text());
    assert!(client.call("get_catalog", json!({"task": "htp"})).await.refusal().starts_with("not_found: "));
}

#[tokio::test]
async fn deep_nesting_gives_a_diagnostic() {
    let source = flowfile(&format!("steps:\n  - id: a\n    value: ${{{}1{}}}", "(".repeat(20_000), ")".repeat(20_000)));
    let mut client = Client::new(server()).await;
    let result = client.call("validate", json!({"files": [{"name": "a.yaml", "source": source}]})).await;
    assert_eq!(result.json()["report"]["files"][0]["diagnostics"][0]["line"], 5);
}

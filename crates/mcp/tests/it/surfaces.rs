//! The kinds of server: what each has, and that none speaks of what it lacks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use flowstate_api::{Code, Reply, Status, pb};
use flowstate_mcp::internal::PerRequest;
use flowstate_mcp::{Answer, Builder, Declaration, Server, SignalsFrom, WorkflowService, card};
use serde_json::{Value, json};

use crate::client::{Client, ERAS, Era, Recorder, flowfile, server};

fn shared() -> Builder<PerRequest> {
    Server::per_request("1", |_| Ok(Arc::new(Recorder::default())))
}

/// The names of its tools, and all that it says unasked or in a resource for models.
async fn everything<Kind>(server: Builder<Kind>) -> (Vec<String>, String) {
    let mut client = Client::connect(server, Era::Handshake);
    let mut said = vec![client.greet().await, client.tools().await.into()];
    let resources = client.result("resources/list", json!({})).await;
    for resource in resources["resources"].as_array().unwrap().iter().filter(|it| it["uri"] != card::URI) {
        said.push(client.result("resources/read", json!({"uri": resource["uri"]})).await);
    }
    said.extend([resources, client.result("resources/templates/list", json!({})).await]);
    (client.tool_names().await, Value::from(said).to_string())
}

#[tokio::test]
async fn no_text_names_a_tool_or_flag_that_the_server_lacks() {
    let durable = || server().service(Recorder::default());
    let servers = [
        everything(server()).await,
        everything(durable()).await,
        everything(durable().signals_from(SignalsFrom::Card)).await,
        everything(durable().signals_from(SignalsFrom::Terminal).tools_only()).await,
        everything(Server::local_only("1")).await,
        everything(shared()).await,
    ];
    for (index, (tools, said)) in servers.into_iter().enumerate() {
        let has_flags = tools.contains(&"flowstate_run_local".to_owned());
        let has_manual = said.contains("flowstate://docs/dsl");
        assert_eq!(said.contains("--egress-policy"), has_flags && has_manual, "server {index}");
        for word in said.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter)) {
            assert!(!word.starts_with("flowstate_") || tools.iter().any(|tool| tool == word), "server {index}: {word}");
            assert!(has_flags || !word.starts_with("--") || word.ends_with('-'), "server {index}: {word}");
        }
    }
}

#[tokio::test]
async fn a_local_only_server_can_run_nothing() {
    let (tools, said) = everything(Server::local_only("1")).await;
    let expected = ["validate", "compile", "get_catalog", "test", "debug", "docs"];
    assert_eq!(tools, expected.map(|name| format!("flowstate_{name}")));
    assert!(said.contains("Nothing here runs a workflow for real"));
    assert!(!said.contains("ui://") && !said.contains(card::EXTENSION));
    for era in ERAS {
        let mut client = Client::open(Server::local_only("1"), era).await;
        for name in ["flowstate_run_local", "flowstate_run"] {
            assert_eq!(client.request("tools/call", json!({"name": name})).await["error"]["code"], -32602);
        }
        assert!(client.request("resources/read", json!({"uri": card::URI})).await["error"].is_object());
    }
}

#[tokio::test]
async fn a_manual_loses_only_what_does_not_apply() {
    async fn topics<Kind>(server: Builder<Kind>) -> String {
        Client::new(server).await.call("docs", json!({})).await.text().to_owned()
    }
    let all = topics(server().service(Recorder::default())).await;
    assert_eq!(topics(shared()).await, all);
    assert_eq!(topics(Server::local_only("1")).await, all.replace("- durable-runs\n", ""));
    assert!(all.contains("- durable-runs\n"));

    let instructions = Client::connect(shared(), Era::Handshake).greet().await["instructions"].take();
    assert!(
        instructions
            .as_str()
            .unwrap()
            .contains("run it durably, with `wait`, and read `run.runOutputs`.\n6. `flowstate_resume_run`")
    );
    let whole = Client::new(server().service(Recorder::default())).await.call("docs", json!({"topic": "all"})).await;
    assert_eq!(whole.text(), include_str!("../../docs/language.md"));
}

#[tokio::test]
async fn tools_only_has_no_resources_and_no_card() {
    let mut client = Client::connect(server().service(Recorder::default()).tools_only(), Era::Handshake);
    assert_eq!(client.greet().await["capabilities"], json!({"tools": {}}));
    assert!(client.tools().await.iter().all(|tool| tool.get("_meta").is_none()));
}

/// Says who it acts as.
struct As(usize);

impl WorkflowService for As {
    fn serves(&self, _: &str) -> bool {
        true
    }

    fn get(&self, _: pb::GetRequest) -> Reply<'_, pb::GetResponse> {
        Box::pin(async { Ok(pb::GetResponse { starter: self.0.to_string(), ..Default::default() }) })
    }
}

#[tokio::test]
async fn a_shared_server_acts_as_each_requests_caller_or_not_at_all() {
    let requests = AtomicUsize::new(0);
    let server = Server::per_request("1", move |_| match requests.fetch_add(1, Ordering::Relaxed) {
        caller @ 0..2 => Ok(Arc::new(As(caller))),
        _ => Err(Status::new(Code::Unauthenticated, "who are you?")),
    });
    let mut client = Client::new(server).await;
    for caller in ["0", "1"] {
        assert_eq!(client.call("get", json!({"workflowId": "w"})).await.json()["starter"], caller);
    }
    assert_eq!(client.call("get", json!({"workflowId": "w"})).await.refusal(), "unauthenticated: who are you?");

    let (tools, said) = everything(shared()).await;
    assert!(tools.contains(&"flowstate_signal".to_owned()) && !tools.contains(&"flowstate_run_local".to_owned()));
    assert!(said.contains("this server attests") && !said.contains("this process") && said.contains(card::URI));
}

#[tokio::test]
async fn the_time_for_tests_includes_the_wait_for_a_turn() {
    let barrier = Arc::new(Barrier::new(2));
    let held = barrier.clone();
    let hold = Declaration::new("hold", "Holds its turn.", json!({"type": "object"})).unwrap();
    let server = Server::local_only("1").calls_at_once(1).test_timeout(Duration::from_millis(20)).tool(
        hold,
        async move |call| {
            call.report("holding");
            held.wait();
            Ok(Answer::text("done"))
        },
    );
    let mut client = Client::new(server).await;
    let holder = client.send("tools/call", json!({"name": "hold", "_meta": {"progressToken": 1}})).await;
    assert_eq!(client.receive().await["params"]["message"], "holding");

    let test = json!({"workflow": flowfile("steps: [{id: a, value: 1}]"), "tests": "tests: [{name: a}]"});
    assert!(client.call("test", test).await.refusal().starts_with("no verdict"));
    barrier.wait();
    assert_eq!(client.receive().await["id"], holder);
}

#[tokio::test]
async fn with_an_address_only_the_catalog_asks_the_deployment() {
    let mut client = Client::new(server().service(As(0)).address("https://flows.test")).await;
    let file = json!({"name": "a.yaml", "source": flowfile("steps: [{id: a, value: 1}]")});
    assert_eq!(client.call("compile", json!({"file": file})).await.json()["workflow"]["name"], "sample");
    assert!(!client.call("validate", json!({"files": [file]})).await.is_error());
    assert!(client.call("get_catalog", json!({})).await.refusal().contains("https://flows.test"));

    let catalog = client.tools().await.into_iter().find(|tool| tool["name"] == "flowstate_get_catalog").unwrap();
    assert!(catalog["description"].as_str().unwrap().contains("asks the deployment at https://flows.test"));
}

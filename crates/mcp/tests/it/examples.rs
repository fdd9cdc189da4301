//! The programs under `examples/`.

#[path = "../../examples/durable_function.rs"]
#[expect(dead_code, reason = "`main` only passes on its arguments")]
mod durable_function;
#[path = "../../examples/own_tool.rs"]
#[expect(dead_code, reason = "`main` only serves on stdio")]
mod own_tool;

use std::sync::mpsc;

use serde_json::json;

use crate::client::Client;

#[tokio::test]
async fn own_tool_serves_it_beside_ours_and_logs_every_call() {
    let (log, logged) = mpsc::channel();
    let mut client = Client::new(own_tool::server(move |line| log.send(line).unwrap()).unwrap()).await;
    let found = client.call_named("service_url", json!({"service": "stock"})).await;
    assert_eq!(found.plain(), &json!({"url": "https://stock.example.com"}));
    let missing = client.call_named("service_url", json!({"service": "mail"})).await;
    assert_eq!(missing.refusal(), "the services are billing and stock");
    assert!(!client.run("steps: [{id: a, value: 1}]").await.is_error());

    let lines = Vec::from_iter(logged.try_iter().map(|line| line.split(" in ").next().unwrap().to_owned()));
    assert_eq!(lines, ["service_url answered", "service_url failed", "flowstate_run_local answered"]);
}

#[tokio::test]
async fn durable_function_finishes_its_run_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shop.db");
    let id = durable_function::shop(&path, None).await.unwrap();
    assert_eq!(durable_function::shop(&path, Some(id)).await.unwrap(), r#"{"cents":4900,"receipt":"R-17"}"#);
}

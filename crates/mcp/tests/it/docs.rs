//! The manual, the instructions and the examples: that they are served, and that they are true.

use std::fs;

use flowstate_mcp::EgressPolicy;
use serde_json::{Map, Value, json};

use crate::client::{Client, ERAS, Era, Recorder, flowfile, server};

const MANUAL: &str = include_str!("../../docs/language.md");
const EXAMPLES: &str = "flowstate://docs/examples/";

fn snippets(markdown: &str) -> Vec<&str> {
    markdown.split("```yaml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

fn complete(snippet: &str) -> String {
    if snippet.starts_with("edition:") { snippet.to_owned() } else { flowfile(snippet) }
}

async fn read(client: &mut Client, uri: &str) -> Value {
    client.result("resources/read", json!({"uri": uri})).await["contents"][0].take()
}

async fn assert_valid(client: &mut Client, files: &Map<String, Value>) {
    let sent: Vec<_> = files.iter().map(|(name, source)| json!({"name": name, "source": source})).collect();
    let answer = client.call("validate", json!({"files": sent})).await.json();
    let reports = answer["report"]["files"].as_array().unwrap();
    assert_eq!(reports.len(), files.len());
    for (report, source) in reports.iter().zip(files.values()) {
        assert_eq!(report.get("diagnostics"), None, "in:\n{}", source.as_str().unwrap());
    }
}

/// The Flowfiles of an example, as the server gives them.
async fn example(client: &mut Client, name: &str) -> Map<String, Value> {
    let mut files = Map::new();
    for entry in fs::read_dir(format!("workflows/{name}")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        if file.ends_with(".test.yaml") || file.ends_with(".json") {
            continue;
        }
        let label = if file == "workflow.yaml" { name.to_owned() } else { format!("{name}/{file}") };
        files.insert(file, read(client, &format!("{EXAMPLES}{label}")).await["text"].take());
    }
    files
}

fn example_names() -> Vec<String> {
    fs::read_dir("workflows").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn every_snippet_is_valid_and_those_that_need_nothing_run() {
    let mut client = Client::connect(server(), Era::Handshake);
    let hello = client.greet().await;
    let mut files = Map::new();
    for (index, snippet) in
        [snippets(hello["instructions"].as_str().unwrap()), snippets(MANUAL)].concat().iter().enumerate()
    {
        match snippet.lines().next().unwrap().strip_prefix("# ") {
            Some("egress-policy.yaml") => assert!(EgressPolicy::parse(snippet.as_bytes()).is_ok()),
            Some("workflow.test.yaml") => {} // `test_tool` runs it.
            Some(name) => _ = files.insert(name.to_owned(), complete(snippet).into()),
            None => _ = files.insert(format!("{index}.yaml"), complete(snippet).into()),
        }
    }
    assert_valid(&mut client, &files).await;

    let mut outputs = Vec::new();
    let needs = ["http:", "llm:", "sleep:", "required: true"];
    let workflows = files.values().filter(|source| source.as_str().unwrap().contains("steps:"));
    for source in workflows.filter(|source| !needs.iter().any(|need| source.as_str().unwrap().contains(need))) {
        let result = client.call("run_local", json!({"source": source, "files": files})).await;
        assert!(!result.is_error(), "{}", result.text());
        outputs.push(result.plain()["run"]["runOutputs"].clone());
    }
    assert_eq!(
        json!(outputs),
        json!([{"doubled": [6, 24]}, null, null, {"seats": 25}, {"size": 1600}, null, {"gross": 240}, null])
    );
}

#[tokio::test]
async fn every_example_is_served_valid_and_described() {
    let mut client = Client::new(server()).await;
    let contents = client.call("docs", json!({})).await;
    for name in example_names() {
        let files = example(&mut client, &name).await;
        assert_valid(&mut client, &files).await;
        let page = client.call("docs", json!({"topic": format!("examples/{name}")})).await;
        for source in files.values().map(|source| source.as_str().unwrap()) {
            assert!(page.text().contains(source), "{name}");
            for host in source.split("://").skip(1).map(|rest| rest.split('/').next().unwrap()) {
                assert!(host.ends_with("example.com") || host.ends_with("example.org"), "{name} names {host}");
            }
        }
        let line = contents.text().lines().find(|line| line.starts_with(&format!("- examples/{name}: "))).unwrap();
        assert!(line.ends_with('.'), "{line}");
    }
}

#[tokio::test]
async fn the_offline_examples_run_without_inputs() {
    let expected = json!({
        "approval-gate": {"refunded": true},
        "call": {"cents": [1000, 1440]},
        "hello-world": {"greeting": "Hello, world!"},
        "switch": {"band": "degraded", "paged": false},
        "triggers": {"started_by": "manual"},
        "word-count": {"total": 15, "top": [{"word": "the", "count": 4}, {"word": "tide", "count": 3}]},
    });
    let mut client = Client::new(server()).await;
    let mut outputs = Map::new();
    for name in example_names() {
        let files = example(&mut client, &name).await;
        if files["workflow.yaml"].as_str().unwrap().to_lowercase().contains("runs offline") {
            let result = client.call("run_local", json!({"source": files["workflow.yaml"], "files": files})).await;
            assert!(!result.is_error(), "{name}: {}", result.text());
            outputs.insert(name, result.plain()["run"]["runOutputs"].clone());
        }
    }
    assert_eq!(json!(outputs), expected);
}

#[tokio::test]
async fn each_section_of_the_manual_is_a_topic() {
    assert!(MANUAL.len() <= 36_000);
    let mut client = Client::new(server().service(Recorder::default())).await;
    let contents = client.call("docs", json!({})).await;
    let listed = contents.text().lines().skip(1).map_while(|line| line.strip_prefix("- "));
    let mut sections = Vec::new();
    for topic in listed {
        sections.push(client.call("docs", json!({"topic": topic})).await.text().to_owned());
    }
    assert_eq!(sections.join("\n\n"), MANUAL[MANUAL.find("## ").unwrap()..].trim_end());

    assert!(client.call("docs", json!({"topic": "Inputs and outputs"})).await.text().starts_with("## Inputs"));
    assert!(
        client
            .call("docs", json!({"topic": "hello-world"}))
            .await
            .text()
            .starts_with("workflow.yaml:\n\n```yaml\nedition: ")
    );
    assert_eq!(
        client.call("docs", json!({"topic": "loop"})).await.refusal(),
        r#"unknown topic "loop"; did you mean "loops"?"#
    );
}

#[tokio::test]
async fn every_listed_resource_reads_as_it_was_listed() {
    for era in ERAS {
        let mut client = Client::open(server().service(Recorder::default()), era).await;
        let list = client.result("resources/list", json!({})).await;
        let resources = list["resources"].as_array().unwrap();
        assert!(resources.iter().any(|resource| resource["name"] == "example-hello-world"));
        for resource in resources {
            let contents = read(&mut client, resource["uri"].as_str().unwrap()).await;
            assert_eq!((&contents["uri"], &contents["mimeType"]), (&resource["uri"], &resource["mimeType"]));
            if resource["name"] != "task-catalog" {
                assert_eq!(resource["size"], contents["text"].as_str().unwrap().len());
            }
        }
        assert_eq!(read(&mut client, "flowstate://docs/dsl").await["text"], MANUAL);
        let templates = client.result("resources/templates/list", json!({})).await;
        assert_eq!(templates["resourceTemplates"][0]["uriTemplate"], format!("{EXAMPLES}{{name}}"));
    }
}

//! `--webhook`: its files, its keys and its warning.

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use crate::support::{DOUBLE, Project, Server, assert_mentions};

const KEY: (&str, &str) = ("FLOWSTATE_SECRET_HOOK", "a key for tests");

const HOOKED: &str = "\
edition: v2026.3
name: hooked
triggers:
  - webhook: push
    verify: {hmac_sha256: \"${secret('env:HOOK')}\"}
    idempotency_key: ${event.body.id}
signals:
  go: {allow: [{claims: {role: lead}}], distinct_from_starter: true}
steps:
  - {id: leak, http: {url: 'http://127.0.0.1:1/', bearer: \"${secret('env:HOOK')}\"}}
  - {id: gate, wait_for_signal: {name: go}}
";

#[cfg(unix)]
#[test]
fn a_key_verifies_deliveries_and_no_step_can_read_it() {
    let project = Project::with(HOOKED);
    let flags = ["dev", "--webhook", "w.yaml", "--secret-env", "HOOK", "--no-egress"];
    let server = Server::spawn(Server::command(&project, &flags).env(KEY.0, KEY.1));
    let warning = server.logged("distinct_from_starter");
    assert_eq!([&warning["level"], &warning["workflow"], &warning["signal"]], ["WARN", "hooked", "go"]);

    let deliver = |key: &str| {
        let body = r#"{"id": "1"}"#;
        let signature = hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), body.as_bytes()));
        // As through a tunnel, whose name the RPCs of this server would refuse.
        let request = server.http.post(format!("{}/webhooks/hooked/push", server.url)).header("host", "tunnel.example");
        request.header("x-flowstate-signature", signature).body(body).send().unwrap().json::<Value>().unwrap()
    };
    assert_eq!(deliver("another key")["code"], "not_found");
    assert_mentions(
        &server.logged("webhook_unverified").to_string(),
        &["no signature matches", "/webhooks/hooked/push"],
    );
    let id = deliver(KEY.1)["workflow_id"].take();
    assert_eq!(server.logged("\"start\"")["principal"], "flowstate://webhook#hooked/push");
    let run = server.call("", "Get", json!({"workflowId": id, "wait": "50s"}));
    assert_mentions(&run["error"].to_string(), &["denied by secret access policy"]);
    assert!(!server.stop().contains(KEY.1));
}

#[test]
fn a_file_that_cannot_be_served_stops_the_start() {
    let project = Project::with(HOOKED);
    project
        .write("again.yaml", HOOKED)
        .write("plain.yaml", DOUBLE)
        .write("broken.yaml", HOOKED.replace("http:", "htp:"));
    let cases = [
        ("w.yaml", "env:HOOK of webhook \"push\" cannot be read"),
        ("w.yaml --secret-env OTHER", "cannot be read"),
        ("w.yaml --secret-env HOOK --webhook-namespace red", "tenant \"red\""),
        (
            "w.yaml --secret-env HOOK --webhook again.yaml",
            "again.yaml: another workflow with webhooks also has the name",
        ),
        ("plain.yaml", "no webhook to serve"),
        ("broken.yaml", "broken.yaml:10:"),
        ("missing.yaml", "no such file"),
    ];
    for (flags, words) in cases {
        let arguments = Vec::from_iter(
            ["server", "dev", "--listen", "127.0.0.1:0", "--webhook"].into_iter().chain(flags.split(' ')),
        );
        project.flow_with(KEY, &arguments).refuses(&[words]);
    }
}

#[test]
fn a_delivery_that_is_repeated_after_a_prune_starts_nothing() {
    let project = Project::with(HOOKED);
    let flags = ["dev", "--webhook", "w.yaml", "--secret-env", "HOOK", "--no-egress"];
    let server = Server::spawn(Server::command(&project, &flags).env(KEY.0, KEY.1));
    let deliver = || {
        let body = r#"{"id": "1"}"#;
        let signature = hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, KEY.1.as_bytes()), body.as_bytes()));
        let request = server.http.post(format!("{}/webhooks/hooked/push", server.url));
        request.header("x-flowstate-signature", signature).body(body).send().unwrap().json::<Value>().unwrap()
    };
    let first = deliver();
    server.call("", "Get", json!({"workflowId": first["workflow_id"], "wait": "50s", "waitForEnd": true}));
    std::thread::sleep(std::time::Duration::from_millis(20));
    assert_eq!(project.flow(&["prune", "--older-than", "10ms", "-o", "json"]).json()["runs"], 1);
    assert_eq!(deliver()["run_id"], first["run_id"]);
    assert_eq!(server.call("", "List", json!({})).get("runs"), None);
}

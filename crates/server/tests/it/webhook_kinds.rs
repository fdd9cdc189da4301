//! Webhooks that answer a gate, wait for their run, take a token, or meet a concurrency key.

use flowstate_testkit::issuer::Issuer;
use serde_json::json;

use crate::site::send;
use crate::webhooks::{post, serving_file, signed};

const SIGNED: &str = "verify: {hmac_sha256: \"${secret('file:key')}\"}";

fn orders(webhook: &str, rest: &str) -> String {
    format!(
        "edition: v2026.4\nname: orders\ntriggers: [{{webhook: shop, idempotency_key: '${{event.body.id}}', {webhook}}}]\n{rest}"
    )
}

#[tokio::test]
async fn a_delivery_answers_the_gate_of_the_run_that_it_names_once() {
    let source = orders(
        &format!(
            "{SIGNED}, signal: {{name: paid, correlate: '${{event.body.order}}', with: {{id: '${{event.body.id}}'}}}}"
        ),
        "signals: {paid: {allow: \"${sender.identity.principal == 'flowstate://webhook#orders/shop'}\"}}
steps: [{id: a, wait_for_signal: paid}, {id: b, wait_for_signal: paid}]
outputs: {ids: {value: '${steps.a.payload.id + steps.b.payload.id}'}}",
    );
    let issuer = Issuer::start();
    let site = serving_file(&issuer, &source).await;
    let red = issuer.token("clerk", "red");
    let deliver = async |id: &str| send(signed(&site, &json!({"id": id, "order": "o1"}).to_string())).await.0;
    assert_eq!(deliver("x").await, 404);
    let started = site.call(&red, "Run", json!({"source": source, "entityKey": "o1", "wait": "50s"})).await;
    assert_eq!([deliver("x").await, deliver("x").await, deliver("y").await], [200; 3]);
    let run =
        site.call(&red, "Get", json!({"workflowId": started["workflowId"], "wait": "50s", "waitForEnd": true})).await;
    assert_eq!(run["runOutputs"]["values"]["ids"]["literal"]["stringValue"], "xy");
}

#[tokio::test]
async fn respond_within_gives_the_outputs_but_none_that_is_sensitive() {
    let source = orders(
        &format!("{SIGNED}, respond_within: 30s, with: {{n: '${{event.body.n}}'}}"),
        "inputs: {n: {type: int}}\nsteps: [{id: a, value: '${6 / inputs.n}'}]
outputs: {share: {value: '${steps.a.value}'}, code: {sensitive: true, value: \"${'open' + 'sesame'}\"}}",
    );
    let site = serving_file(&Issuer::start(), &source).await;
    let (status, done) = send(signed(&site, r#"{"id": "a", "n": 2}"#)).await;
    assert_eq!((status, &done["status"], &done["outputs"]["share"]), (200, &json!("completed"), &json!(3)));
    assert!(!done.to_string().contains("sesame"), "{done}");
    let (status, failed) = send(signed(&site, r#"{"id": "b", "n": 0}"#)).await;
    assert_eq!((status, &failed["status"]), (200, &json!("failed")));
}

#[tokio::test]
async fn a_run_that_is_still_going_is_said_to_be_and_keeps_its_key() {
    let source = orders(
        &format!("{SIGNED}, respond_within: 100ms"),
        "concurrency: {key: all}\nsteps: [{id: a, wait_for_signal: go}]\noutputs: {a: {value: 1}}",
    );
    let site = serving_file(&Issuer::start(), &source).await;
    let (status, answer) = send(signed(&site, r#"{"id": "a"}"#)).await;
    assert_eq!((status, &answer["status"]), (202, &json!("running")));
    assert_eq!(send(signed(&site, r#"{"id": "b"}"#)).await.0, 409);
}

#[tokio::test]
async fn a_token_of_the_named_issuer_starts_a_run_as_its_caller() {
    let issuer = Issuer::start();
    let site = serving_file(&issuer, &orders("verify: {jwt: test}", "steps: [{id: a, value: 1}]")).await;
    let deliver = async |token: &str| send(post(&site, "orders/shop", r#"{"id": "a"}"#).bearer_auth(token)).await;
    assert_eq!(deliver(&Issuer::start().token("robot", "red")).await.0, 404);
    let red = issuer.token("robot", "red");
    let (status, answer) = deliver(&red).await;
    let run = site.call(&red, "Get", json!({"workflowId": answer["workflow_id"]})).await;
    assert_eq!((status, &run["starter"]), (202, &json!(format!("{}#robot", issuer.url))));
}

//! Deliveries, from their signature to their run.

use std::time::Duration;

use aws_lc_rs::{digest, hmac};
use flowstate_backend::Tenant;
use flowstate_server::Webhooks;
use flowstate_tasks::secrets::{Directory, Providers, Tenancy};
use flowstate_testkit::issuer::{Issuer, now};
use futures_util::future::join_all;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::site::{Plan, Site, assert_refused, rest, send};

const KEY: &str = "a key for tests";

const ORDERS: &str = "\
edition: v2026.3
name: orders
inputs:
  count: {type: int, default: 1, must: this > 0}
triggers:
  - schedule: {cron: '@yearly'}
  - webhook: shop
    verify: {hmac_sha256: \"${secret('file:key')}\"}
    idempotency_key: ${event.body.id}
    with: {count: '${event.body.count}'}
  - webhook: payments
    verify: {stripe: \"${secret('file:key')}\"}
    idempotency_key: ${event.headers['content-type']}
steps:
  - {id: say, value: \"${'%s %s %s %d'.format([trigger.kind, trigger.name, trigger.delivery_id, inputs.count])}\"}
outputs:
  said: {value: '${steps.say.value}'}
";

fn sign(text: &str) -> String {
    hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, KEY.as_bytes()), text.as_bytes()))
}

fn sha256(text: &str) -> String {
    hex::encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

/// Serves [`ORDERS`] for the tenant `red`.
async fn serving(issuer: &Issuer) -> Site {
    serving_file(issuer, ORDERS).await
}

pub(crate) async fn serving_file(issuer: &Issuer, source: &str) -> Site {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("red")).unwrap();
    std::fs::write(folder.path().join("red/key"), KEY).unwrap();
    let mut providers = Providers::default();
    providers.add("file", Directory::new(folder.path().into(), Tenancy::Namespaced).unwrap()).unwrap();
    let plan = Plan::under(&issuer.policy());
    let red = Tenant("red".into());
    let definition = plan.service.define(None, source.into(), Vec::new()).await.unwrap();
    let mut webhooks = Webhooks::new(red.clone(), String::new());
    webhooks.add(definition.clone(), &providers).await.unwrap();
    let webhooks = webhooks.with_authenticator(plan.authenticator.clone()).unwrap();
    Plan { service: plan.service.holding(red, definition), ..plan }
        .start_with(|routes| routes.with_webhooks(webhooks))
        .await
}

pub(crate) fn post(site: &Site, path: &str, body: &str) -> RequestBuilder {
    site.http.post(format!("{}/webhooks/{path}", site.url)).body(body.to_owned())
}

pub(crate) fn signed(site: &Site, body: &str) -> RequestBuilder {
    post(site, "orders/shop", body).header("x-flowstate-signature", format!("sha256={}", sign(body)))
}

async fn said(site: &Site, token: &str, id: &Value) -> (Value, Value) {
    let mut run = site.call(token, "Get", json!({"workflowId": id, "wait": "50s"})).await;
    (run["starter"].take(), run["runOutputs"]["values"]["said"]["literal"]["stringValue"].take())
}

#[tokio::test(flavor = "multi_thread")]
async fn deliveries_with_one_key_make_one_run_even_after_it_has_ended() {
    let issuer = Issuer::start();
    let site = serving(&issuer).await;
    let red = issuer.token("clerk", "red");
    let mut answers = join_all((0..12).map(|_| send(signed(&site, r#"{"id": "o-1", "count": 3}"#)))).await;
    answers.sort_by_key(|(status, _)| *status);
    let (status, first) = answers.pop().unwrap();
    let id = format!("flowstate-webhook-{}", sha256("red\0orders\0shop\0o-1"));
    let delivery_id = &sha256("o-1")[..32];
    let answer =
        |joined| json!({"workflow_id": id, "run_id": first["run_id"], "delivery_id": delivery_id, "joined": joined});
    assert_eq!((status, &first), (202, &answer(false)));
    assert_eq!(answers, vec![(200, answer(true)); 11]);

    let expected = (json!("flowstate://webhook#orders/shop"), json!(format!("webhook shop {delivery_id} 3")));
    assert_eq!(said(&site, &red, &json!(id)).await, expected);
    assert_eq!(send(signed(&site, r#"{"id": "o-1", "count": 4}"#)).await, (200, answer(true)));
    assert_eq!(site.call(&red, "List", json!({})).await["runs"].as_array().unwrap().len(), 1);
    assert_eq!(site.try_call(&issuer.token("clerk", "blue"), "Get", json!({"workflowId": id})).await.0, 404);
}

#[tokio::test]
async fn both_schemes_admit_what_is_signed_and_hide_why_the_rest_is_not() {
    let site = serving(&Issuer::start()).await;
    let body = r#"{"id": "o-2", "count": 1}"#;
    let stripe = |time: u64| {
        let header = format!("t={time},v1={}", sign(&format!("{time}.{body}")));
        post(&site, "orders/payments", body)
            .header("stripe-signature", header)
            .header("content-type", "application/json")
    };
    let (status, started) = send(stripe(now())).await;
    assert_eq!((status, &started["delivery_id"]), (202, &json!(sha256("application/json")[..32])));
    assert_eq!(
        send(post(&site, "orders/shop", body).header("x-hub-signature-256", format!("sha256={}", sign(body)))).await.0,
        202
    );

    let mut unaccepted = vec![
        stripe(now() - 301),
        post(&site, "orders/shop", body),
        post(&site, "orders/shop", body).header("content-type", "application/grpc"),
        signed(&site, body).body(format!("{body} ")),
    ];
    let elsewhere = ["orders/payments", "orders/other", "other/shop", "orders", "orders/shop/", ""];
    unaccepted.extend(elsewhere.map(|path| post(&site, path, body).header("x-flowstate-signature", sign(body))));
    for request in unaccepted {
        assert_eq!(
            send(request).await,
            (404, json!({"code": "not_found", "message": "the delivery was not accepted"}))
        );
    }
}

#[tokio::test]
async fn each_other_refusal_has_its_status() {
    let site = serving(&Issuer::start()).await;
    let header = async |request: RequestBuilder, name| {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.headers()[name].to_str().unwrap().to_owned())
    };
    assert_eq!(header(site.get("/webhooks/any/thing"), "allow").await, (405, "POST".into()));
    assert_refused(
        send(post(&site, "any/thing", &" ".repeat((1 << 20) + 1))).await,
        413,
        "resource_exhausted",
        "limit",
    );
    let broken = "POST /webhooks/orders/shop HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n";
    assert!(rest(&mut site.raw(broken).await).await.starts_with("HTTP/1.1 400"));
    let cases = [
        ("{} {}", 400, "not one JSON value"),
        (r#"{"count": 1}"#, 422, "`idempotency_key`"),
        (r#"{"id": " ", "count": 1}"#, 422, "blank"),
        (r#"{"id": "a"}"#, 422, "`with.count`"),
        (r#"{"id": "a", "count": 1.5}"#, 422, "count"),
        (r#"{"id": "a", "count": 0}"#, 422, "this > 0"),
    ];
    for (body, status, words) in cases {
        assert_refused(send(signed(&site, body)).await, status, "invalid_argument", words);
    }

    let good = r#"{"id": "a", "count": 1}"#;
    site.store.close(Duration::ZERO).await;
    assert_eq!(header(signed(&site, good), "retry-after").await, (503, "5".into()));

    let mut unfinished = Vec::new();
    for _ in 0..64 {
        let stream = site
            .raw("POST /webhooks/a/b HTTP/1.1\r\nhost: a\r\ncontent-length: 1\r\nexpect: 100-continue\r\n\r\n")
            .await;
        stream.readable().await.unwrap();
        unfinished.push(stream);
    }
    assert_eq!(header(signed(&site, good), "retry-after").await, (503, "1".into()));
}

#[tokio::test]
async fn a_served_workflow_replaces_one_of_its_name_in_its_tenant() {
    let issuer = Issuer::start();
    let site = serving(&issuer).await;
    let red = issuer.token("clerk", "red");
    let blue = issuer.token("clerk", "blue");
    let impostor = ORDERS.replace("%s %s %s %d", "impostor %s%s%s%d");
    let file =
        json!({"name": "w.yaml", "source": base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &impostor)});
    let compiled = site.call(&red, "Compile", json!({"file": file})).await["workflow"].take();
    let cases = [
        (&red, json!({"source": impostor}), false, "manual   1"),
        (&red, json!({"workflow": compiled}), false, "manual   1"),
        (&red, json!({"source": ORDERS}), true, "manual   1"),
        (&blue, json!({"source": impostor}), true, "impostor manual1"),
    ];
    for (token, request, as_submitted, words) in cases {
        let started = site.call(token, "Run", request).await;
        assert_eq!(started["specificationAsSubmitted"], as_submitted);
        assert_eq!(said(&site, token, &started["workflowId"]).await.1, words);
    }
    assert_eq!(site.call(&red, "CreateSchedule", json!({"source": impostor})).await["specificationAsSubmitted"], false);
}

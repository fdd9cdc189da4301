//! Connect, gRPC and gRPC-Web, and the probes.

use std::io::Write;
use std::time::Duration;

use flowstate_api::pb::{self, Message};
use flowstate_api::wire;
use http_body_util::BodyExt;
use serde_json::json;

use crate::site::{GATED, Plan, Site, assert_refused, client, send};

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat()
}

/// The body of a gRPC answer, and its status from the headers or the trailers.
pub(crate) async fn grpc(site: &Site, method: &str, message: &[u8]) -> (Vec<u8>, String) {
    let request = client().http2_prior_knowledge().build().unwrap().post(site.rpc_url(method));
    let response = request.header("content-type", "application/grpc").body(framed(message)).send().await.unwrap();
    let (head, body) = http::Response::from(response).into_parts();
    let body = body.collect().await.unwrap();
    let status = body.trailers().unwrap_or(&head.headers)["grpc-status"].to_str().unwrap().to_owned();
    (body.to_bytes().into(), status)
}

#[tokio::test(flavor = "multi_thread")]
async fn one_run_is_driven_over_every_protocol() {
    let site = Plan::anonymous().start().await;
    let binary =
        |method, kind, body| site.http.post(site.rpc_url(method)).header("content-type", kind).body(body).send();

    let run = pb::RunRequest { source: GATED.into(), ..Default::default() }.encode_to_vec();
    let started = binary("Run", "application/proto", run).await.unwrap().bytes().await.unwrap();
    let workflow_id = wire::decode::<pb::RunResponse>(&started).unwrap().workflow_id;

    let signal = pb::SignalRequest { workflow_id: workflow_id.clone(), name: "go".into(), ..Default::default() };
    assert_eq!(grpc(&site, "Signal", &signal.encode_to_vec()).await, (framed(&[]), "0".into()));

    let ended = site.call("", "Get", json!({"workflowId": workflow_id, "wait": "50s", "waitForEnd": true})).await;
    assert_eq!(ended["status"], "STATUS_COMPLETED");
    assert_eq!(ended["starter"], "flowstate:insecure-anonymous#anonymous");

    let get = pb::GetRequest { workflow_id, ..Default::default() }.encode_to_vec();
    let web = binary("Get", "application/grpc-web+proto", framed(&get)).await.unwrap().bytes().await.unwrap();
    let (message, trailers) = web[5..].split_at(u32::from_be_bytes(web[1..5].try_into().unwrap()) as usize);
    assert_eq!(wire::decode::<pb::GetResponse>(message).unwrap().run_id, ended["runId"]);
    assert!(String::from_utf8_lossy(trailers).contains("grpc-status: 0"));

    assert_eq!(grpc(&site, "Signal", &signal.encode_to_vec()).await.1, "9", "failed_precondition");
    assert_eq!(grpc(&site, "Get", b"\xff").await.1, "3", "invalid_argument");
    assert_eq!(grpc(&site, "Fetch", &[]).await.1, "12", "unimplemented");
}

#[tokio::test]
async fn a_malformed_request_is_told_what_is_wrong() {
    let site = Plan::anonymous().start().await;
    let post =
        |method, kind, body: String| send(site.http.post(site.rpc_url(method)).header("content-type", kind).body(body));
    let json = "application/json";
    let cases = [
        ("Get", json, r#"{"workflowID": "a"}"#.into(), 400, "invalid_argument", "workflowId"),
        ("Get", json, "{}".into(), 400, "invalid_argument", "required"),
        ("Get", json, r#"{"workflowId": "a"}"#.into(), 404, "not_found", "no such run"),
        ("List", json, "{".into(), 400, "invalid_argument", "not valid JSON"),
        ("List", json, String::new(), 400, "invalid_argument", "not valid JSON"),
        ("List", json, "[".repeat(100_000), 400, "invalid_argument", "nested"),
        ("List", "application/x-www-form-urlencoded", "{}".into(), 415, "invalid_argument", "application/json"),
        ("Lists", json, "{}".into(), 404, "unimplemented", "/flowstate.v1.WorkflowService/List"),
    ];
    for (method, kind, body, http, code, words) in cases {
        assert_refused(post(method, kind, body).await, http, code, words);
    }
    assert_refused(send(site.http.get(site.rpc_url("List"))).await, 405, "unimplemented", "POST");
    assert_eq!(post("List", "application/json; charset=utf-8", "\u{feff}{\r\n}\r\n".into()).await, (200, json!({})));
}

#[tokio::test]
async fn gzip_is_read_up_to_the_limit_on_a_message() {
    let site = Plan::anonymous().start().await;
    let post = |padding: usize| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(format!("{{{}}}", " ".repeat(padding)).as_bytes()).unwrap();
        send(site.rpc("List", &json!({})).header("content-encoding", "gzip").body(gzip.finish().unwrap()))
    };
    assert_eq!(post((4 << 20) - 2).await, (200, json!({})));
    assert_eq!(post((4 << 20) - 1).await.1["code"], "resource_exhausted");
}

#[tokio::test]
async fn a_clients_deadline_ends_a_wait() {
    let site = Plan::anonymous().start().await;
    let wait = json!({"workflowId": site.gated("").await, "wait": "50s", "waitForEnd": true});
    assert_eq!(send(site.rpc("Get", &wait).header("connect-timeout-ms", "50")).await.1["code"], "deadline_exceeded");
}

#[tokio::test]
async fn readiness_follows_the_store_and_liveness_does_not() {
    let site = Plan::anonymous().start().await;
    for path in ["/healthz", "/readyz"] {
        let url = format!("{}{path}", site.url);
        assert_eq!(send(site.http.get(&url)).await, (200, json!("")));
        assert_eq!(send(site.http.head(&url)).await.0, 200);
        assert_eq!(send(site.http.post(&url)).await.0, 405);
    }
    site.store.close(Duration::ZERO).await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!((send(site.get("/healthz")).await.0, send(site.get("/readyz")).await.0), (200, 503));
    let refused = site.try_call("", "Run", json!({"source": GATED})).await;
    assert!(!refused.1.to_string().contains("store.db"), "{refused:?}");
    assert_refused(refused, 503, "unavailable", "try again");
}

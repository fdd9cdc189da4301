//! Requests that are too large, too slow or too many, and stopping.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use flowstate_server::{Address, Limits, Listener, Transport};
use flowstate_testkit::issuer::Issuer;
use futures_util::future::select_all;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::sync::Barrier;

use crate::protocols::grpc;
use crate::site::{Plan, Site, assert_refused, client, rest, send};

const SOON: Duration = Duration::from_millis(300);

fn list_head(framing: &str) -> String {
    format!(
        "POST /flowstate.v1.WorkflowService/List HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n{framing}\r\n\r\n"
    )
}

/// A site whose `/hold` meets the barrier once it is at work, and again before it answers.
async fn holding(limits: Limits) -> (Site, Arc<Barrier>) {
    let barrier = Arc::new(Barrier::new(2));
    let held = barrier.clone();
    let hold = move || async move { _ = (held.wait().await, held.wait().await) };
    let routes = Router::new().route("/hold", get(hold));
    (Plan { limits, ..Plan::anonymous() }.start_with(|all| all.mount(routes)).await, barrier)
}

#[tokio::test]
async fn a_large_request_is_refused_without_being_read() {
    let site = Plan::anonymous().start().await;
    let announced = rest(&mut site.raw(&list_head("content-length: 5000000")).await).await;
    assert!(announced.starts_with("HTTP/1.1 413") && announced.contains("resource_exhausted"), "{announced}");

    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    let chunked = rest(&mut site.raw(&(list_head("transfer-encoding: chunked") + &chunk.repeat(12))).await).await;
    assert!(chunked.starts_with("HTTP/1.1 413"), "{chunked}");

    assert_refused(
        site.try_call("", "List", json!({"filter": " ".repeat(9 << 20)})).await,
        413,
        "resource_exhausted",
        "limit",
    );
    assert_eq!(grpc(&site, "List", &vec![0; 5 << 20]).await.1, "8");

    let headers = rest(&mut site.raw(&list_head(&format!("x-padding: {}", "a".repeat(300_000)))).await).await;
    assert!(headers.starts_with("HTTP/1.1 431"), "{headers}");
    site.call("", "List", json!({})).await;
}

#[tokio::test]
async fn an_answer_that_leaves_the_body_unread_says_that_the_connection_ends() {
    let site = Plan::anonymous().start().await;
    let cases = [
        (site.rpc("List", &json!({})).header("origin", "null"), 403, true),
        (site.http.post(format!("{}/healthz", site.url)).body("unread"), 405, true),
        (site.get("/missing"), 404, false),
        (site.rpc("Get", &json!({})), 400, false),
    ];
    for (request, status, ends) in cases {
        let response = request.send().await.unwrap();
        let says_so = response.headers().get("connection").is_some_and(|value| value == "close");
        assert_eq!((response.status().as_u16(), says_so), (status, ends));
    }
}

#[tokio::test]
async fn a_slow_client_is_cut_off() {
    let site = Plan { limits: Limits { header_time: SOON, ..Limits::default() }, ..Plan::anonymous() }.start().await;
    for sent in ["", "POST /flowstate.v1.WorkflowService/List HTTP/1.1\r\nhost: loc"] {
        assert_eq!(rest(&mut site.raw(sent).await).await, "", "{sent:?}");
    }
    let settings = rest(&mut site.raw("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await).await;
    assert!(!settings.contains("HTTP/1.1"), "{settings:?}");
    let hour = Duration::from_hours(1);
    for (body_time, body_pause) in [(hour, SOON), (SOON, hour)] {
        let site =
            Plan { limits: Limits { body_time, body_pause, ..Limits::default() }, ..Plan::anonymous() }.start().await;
        let answer = rest(&mut site.raw(&(list_head("content-length: 2") + "{")).await).await;
        assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("too slowly"), "{answer}");
    }
    let site = Plan::anonymous().start().await;
    let mut cut = site.raw(&(list_head("transfer-encoding: chunked") + "zz\r\n")).await;
    assert!(rest(&mut cut).await.starts_with("HTTP/1.1 400"));
}

#[tokio::test]
async fn an_idle_connection_is_closed_but_not_one_that_waits_for_its_answer() {
    let late = async |()| {
        tokio::time::sleep(4 * SOON).await;
        Ok::<_, std::io::Error>("at last")
    };
    let routes = Router::new()
        .route("/stream", get(move || async move { Body::from_stream(futures_util::stream::once(late(()))) }));
    let plan = Plan { limits: Limits { idle_time: SOON, ..Limits::default() }, ..Plan::anonymous() };
    let site = plan.start_with(|all| all.mount(routes)).await;
    let answer = rest(&mut site.raw("GET /stream HTTP/1.1\r\nhost: localhost\r\n\r\n").await).await;
    assert!(answer.contains("at last"), "{answer}");
}

#[tokio::test]
async fn silent_connections_give_way_and_working_ones_do_not() {
    let (site, barrier) =
        holding(Limits { connections: 2, header_time: Duration::from_hours(1), ..Limits::default() }).await;
    let working = tokio::spawn(send(site.get("/hold")));
    barrier.wait().await;
    let mut silent = site.raw("").await;
    site.call("", "List", json!({})).await;
    assert_eq!(rest(&mut silent).await, "");
    barrier.wait().await;
    assert_eq!(working.await.unwrap().0, 200);
}

#[tokio::test]
async fn a_full_server_says_so_and_stays_alive() {
    let (site, barrier) = holding(Limits { requests: 1, ..Limits::default() }).await;
    let working = tokio::spawn(send(site.get("/hold")));
    barrier.wait().await;
    let refused = site.rpc("List", &json!({})).send().await.unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()), (503, "1"));
    assert_eq!(send(site.get("/healthz")).await.0, 200);
    barrier.wait().await;
    working.await.unwrap();
    site.call("", "List", json!({})).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_caller_cannot_fill_the_server() {
    let issuer = Issuer::start();
    let site = Plan::under(&issuer.policy()).start().await;
    let greedy = issuer.token("greedy", "red");
    let other = issuer.token("other", "red");
    let id = site.gated(&greedy).await;
    let clients = [(); 2].map(|()| client().http2_prior_knowledge().build().unwrap());
    let wait = json!({"workflowId": id, "wait": "50s", "waitForEnd": true});
    let calls =
        (0..257).map(|n| tokio::spawn(send(clients[n % 2].post(site.rpc_url("Get")).json(&wait).bearer_auth(&greedy))));
    let (first, _, waiting) = select_all(calls).await;
    assert_refused(first.unwrap(), 429, "resource_exhausted", "256 requests");
    site.call(&other, "Signal", json!({"workflowId": id, "name": "go"})).await;
    for call in waiting {
        assert_eq!(call.await.unwrap().1["status"], "STATUS_COMPLETED");
    }
}

#[tokio::test]
async fn a_panic_costs_one_request() {
    async fn broken() {
        panic!("as the test asks");
    }
    let site = Plan::anonymous().start_with(|all| all.mount(Router::new().route("/broken", get(broken)))).await;
    assert_refused(send(site.get("/broken")).await, 500, "internal", "report it");
    site.call("", "List", json!({})).await;
}

#[tokio::test]
async fn stopping_answers_what_is_at_work_and_ends_every_wait() {
    let (site, barrier) = holding(Limits::default()).await;
    let body = json!({"workflowId": site.gated("").await, "wait": "50s", "waitForEnd": true}).to_string();
    let head = list_head(&format!("content-length: {}\r\nexpect: 100-continue", body.len())).replace("/List", "/Get");
    let mut waiting = site.raw(&head).await;
    waiting.readable().await.unwrap();
    waiting.write_all(body.as_bytes()).await.unwrap();
    let working = tokio::spawn(send(site.get("/hold")));
    barrier.wait().await;

    site.stop.cancel();
    assert!(rest(&mut waiting).await.contains("STATUS_RUNNING"));
    assert!(!site.serving.is_finished());
    barrier.wait().await;
    assert_eq!(working.await.unwrap().0, 200);
    site.serving.await.unwrap();
}

#[tokio::test]
async fn plain_traffic_stays_on_loopback() {
    for text in ["localhost:1", "127.0.0.2:1", "[::1]:1", " 127.0.0.1:1 "] {
        assert!(text.parse::<Address>().unwrap().is_loopback(), "{text}");
    }
    for text in [":0", "0.0.0.0:0", "[::]:0"] {
        let refusal = Listener::bind(&text.parse().unwrap(), Transport::Plain).await.err().unwrap();
        assert!(matches!(refusal, flowstate_server::SetupError::NeedsTls(_)), "{refusal}");
    }
    for text in ["9233", "localhost", "localhost:http", "localhost:70000", "http://localhost:9233", ""] {
        assert!(text.parse::<Address>().unwrap_err().0.contains("a host and a port"), "{text}");
    }
    let site = Plan::anonymous().start().await;
    let taken = site.url.trim_start_matches("http://").parse().unwrap();
    assert!(Listener::bind(&taken, Transport::Plain).await.err().unwrap().to_string().contains("is in use"));
}

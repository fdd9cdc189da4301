//! What a web page can reach.

use axum::Router;
use axum::routing::get;
use flowstate_server::Guard;
use flowstate_testkit::issuer::Issuer;
use serde_json::json;

use crate::site::{Plan, assert_refused, send};

#[tokio::test]
async fn an_anonymous_server_refuses_other_names_and_origins() {
    let mounted = Router::new().route("/extra", get(async || "extra"));
    let site = Plan::anonymous().start_with(|routes| routes.mount(mounted)).await;
    let refused = [
        ("host", "rebound.example"),
        ("host", "localhost.example:9233"),
        ("host", "127.0.0.1.example"),
        ("host", "example@localhost"),
        ("host", ""),
        ("origin", "https://page.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ];
    for (name, value) in refused {
        for request in [site.rpc("List", &json!({})), site.get("/healthz"), site.get("/extra")] {
            assert_refused(send(request.header(name, value)).await, 403, "permission_denied", "this server");
        }
    }
    let admitted = [("host", "LocalHost:9233"), ("host", "[::1]:1"), ("origin", &site.url), ("sec-fetch-site", "none")];
    for (name, value) in admitted {
        assert_eq!(send(site.rpc("List", &json!({})).header(name, value)).await.0, 200, "{name}: {value}");
    }
}

#[tokio::test]
async fn a_server_with_tokens_answers_under_any_name() {
    let issuer = Issuer::start();
    let mounted = Guard::SameOrigin.protect(Router::new().route("/extra", get(async || "extra")));
    let site = Plan::under(&issuer.policy()).start_with(|routes| routes.mount(mounted)).await;
    let list = site.rpc("List", &json!({})).bearer_auth(issuer.token("clerk", "red"));
    assert_eq!(send(list.header("host", "flow.example")).await.0, 200);
    let extra = |origin| send(site.get("/extra").header("host", "flow.example").header("origin", origin));
    assert_eq!((extra("https://flow.example").await.0, extra("https://page.example").await.0), (200, 403));
}

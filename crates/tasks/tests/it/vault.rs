//! What a dev-mode vault cannot be made to do. The tests of `flow` use a real one.

use std::sync::atomic::{AtomicUsize, Ordering};

use flowstate_tasks::secrets::{Vault, VaultLogin, VaultSettings};
use flowstate_tasks::{Endpoint, Secret};

use crate::providers::{check, only};
use crate::server::{Server, closed_port, redirect, reply};

const FOUND: &str = r#"{"data": {"data": {"key": "value"}}}"#;

fn settings(address: &str) -> VaultSettings {
    VaultSettings {
        endpoint: Endpoint::parse(address).unwrap(),
        mount: "kv".into(),
        path_prefix: "/apps/flows/".into(),
        namespace: "org".into(),
        login: VaultLogin::Token(Secret::new("fixed")),
    }
}

#[tokio::test]
async fn only_trouble_that_may_pass_is_retried() {
    let server = Server::start(None, |request| match request.path().rsplit('/').next().unwrap().parse().unwrap() {
        200 => reply(200, &[], FOUND),
        201 => reply(200, &[], "x".repeat(5 << 20)),
        307 => redirect(307, "/v1/200"),
        status => reply(status, &[], FOUND),
    })
    .await;
    let vault = only(Vault::new(settings(&server.at("http://127.0.0.1", "/"))).unwrap());
    let rows = [
        ("", "201", "denied: the secret is over the limit"),
        ("", "307", "denied: the vault answered the read with status 307"),
        ("", "403", "denied: the vault answered the read with status 403"),
        ("", "404", "denied: the vault has nothing at kv/data/apps/flows/_default/404"),
        ("", "408", "unavailable: "),
        ("", "412", "unavailable: "),
        ("", "429", "unavailable: "),
        ("", "503", "unavailable: "),
        ("red", "../blue/200", "denied: the path must be"),
        ("red", "a%2f/200", "denied: the path must be"),
        ("red", "db/200", "value"),
    ];
    check(&vault, &rows).await;
    let last = server.last();
    assert_eq!(last.line, "GET /v1/kv/data/apps/flows/red/db/200");
    assert_eq!((last.header("x-vault-token"), last.header("x-vault-namespace")), (Some("fixed"), Some("org")));

    let (_held, port) = closed_port();
    let absent = only(Vault::new(settings(&format!("http://127.0.0.1:{port}"))).unwrap());
    check(&absent, &[("", "db", "unavailable: the vault cannot be reached")]).await;
}

#[tokio::test]
async fn a_kubernetes_login_is_kept_until_it_is_refused_and_then_made_once_more() {
    let logins = AtomicUsize::new(0);
    let server = Server::start(None, move |request| match (request.path(), request.header("x-vault-token")) {
        ("/v1/auth/pods/login", None) => {
            reply(200, &[], format!(r#"{{"auth": {{"client_token": "t{}"}}}}"#, logins.fetch_add(1, Ordering::SeqCst)))
        }
        (path, Some("t1")) if path.ends_with("/db") => reply(200, &[], FOUND),
        _ => reply(403, &[], "{}"),
    })
    .await;
    let folder = tempfile::tempdir().unwrap();
    let account = folder.path().join("token");
    std::fs::write(&account, "a.b.c\n").unwrap();
    let login = VaultLogin::Kubernetes { role: "flows".into(), mount: "pods".into(), account };
    let vault = only(Vault::new(VaultSettings { login, ..settings(&server.at("http://127.0.0.1", "")) }).unwrap());
    check(&vault, &[("", "db", "value"), ("", "db", "value"), ("", "other", "denied: the vault answered")]).await;

    let received = server.received();
    let sent = Vec::from_iter(received.iter().map(|request| request.header("x-vault-token").unwrap_or("login")));
    assert_eq!(sent, ["login", "t0", "login", "t1", "t1", "t1", "login", "t2"]);
    assert_eq!(received[0].body, r#"{"role":"flows","jwt":"a.b.c"}"#);
}

#[test]
fn plain_http_is_for_this_machine_only() {
    for address in ["https://vault.test", "http://localhost:8200", "http://127.0.0.1:8200", "http://[::1]:8200"] {
        assert!(Endpoint::parse(address).is_ok(), "{address}");
    }
    for address in ["http://vault.test", "http://localhost.test", "vault.test:8200", "ftp://localhost", ""] {
        assert!(Endpoint::parse(address).err().unwrap().to_string().contains("https://"), "{address}");
    }
}

#[tokio::test]
async fn a_token_file_is_read_again_when_its_token_is_refused() {
    let server = Server::start(None, |request| match request.header("x-vault-token") {
        Some("new") => reply(200, &[], FOUND),
        _ => reply(403, &[], "{}"),
    })
    .await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("token");
    let login = VaultLogin::TokenFile { token: Secret::new("old"), path: path.clone() };
    let vault = only(Vault::new(VaultSettings { login, ..settings(&server.at("http://127.0.0.1", "")) }).unwrap());
    for (held, outcome) in [("old", "denied: "), ("", "unavailable: "), ("\u{feff}new\r\n", "value"), ("", "value")] {
        std::fs::write(&path, held).unwrap();
        check(&vault, &[("", "db", outcome)]).await;
    }
    let received = server.received();
    let sent = Vec::from_iter(received.iter().filter_map(|request| request.header("x-vault-token")));
    assert_eq!(sent, ["old", "old", "old", "new", "new"]);
    assert!(server.last().header("user-agent").unwrap().starts_with("flowstate/"));
}

//! A server on a fresh store, and ways to call it.

use std::sync::Arc;
use std::time::Duration;

use flowstate_server::{Attribution, AuthPolicy, Authenticator, Limits, Listener, Routes, Services, Transport};
use flowstate_service::Service;
use flowstate_sqlite::{Config, SERVER_PROFILE, Store};
use flowstate_tasks::{EgressPolicy, Tasks};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Turns a hang into a failure. No test measures time.
const PATIENCE: Duration = Duration::from_secs(100);

pub(crate) const GATED: &str = "\
edition: v2026.3
name: gated
triggers: {schedule: {cron: '@yearly'}}
steps:
  - {id: gate, wait_for_signal: {name: go}}
outputs:
  sender: {value: '${steps.gate.sender}'}
";

pub(crate) struct Site {
    pub(crate) url: String,
    pub(crate) store: Arc<Store>,
    pub(crate) stop: CancellationToken,
    pub(crate) serving: JoinHandle<()>,
    pub(crate) http: Client,
    _folder: TempDir,
}

/// What a site is made of.
pub(crate) struct Plan {
    pub(crate) authenticator: Authenticator,
    pub(crate) limits: Limits,
    pub(crate) service: Service,
}

impl Plan {
    pub(crate) fn anonymous() -> Self {
        let service = Service::new(tasks().catalogs().clone());
        Self { authenticator: Authenticator::anonymous(Attribution::default()), limits: Limits::default(), service }
    }

    pub(crate) fn under(policy: &str) -> Self {
        let attribution = Attribution { deployment: "test".into(), claims: vec!["role".into(), "level".into()] };
        let authenticator =
            Authenticator::new(&AuthPolicy::parse(policy.as_bytes()).unwrap(), None, attribution).unwrap();
        Self { authenticator, ..Self::anonymous() }
    }

    pub(crate) async fn start(self) -> Site {
        self.start_with(|routes| routes).await
    }

    pub(crate) async fn start_with(self, extend: impl FnOnce(Routes) -> Routes) -> Site {
        let folder = TempDir::new().unwrap();
        let stop = CancellationToken::new();
        let config = Config::new(folder.path().join("store.db"), SERVER_PROFILE, tasks());
        let store = Arc::new(Store::open(config).unwrap());
        store.ready().await.unwrap();
        let routes = extend(Routes::new(Services::new(self.service, store.clone(), stop.clone()), self.authenticator));
        let listener = Listener::bind(&"127.0.0.1:0".parse().unwrap(), Transport::Plain).await.unwrap();
        let url = listener.url();
        let serving = tokio::spawn(listener.with_limits(self.limits).serve(routes.into_router(), stop.clone()));
        Site { url, store, stop, serving, http: client().build().unwrap(), _folder: folder }
    }
}

fn tasks() -> Tasks {
    Tasks::new(EgressPolicy::deny_all())
}

pub(crate) fn client() -> reqwest::ClientBuilder {
    Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE)
}

impl Site {
    pub(crate) fn rpc_url(&self, method: &str) -> String {
        format!("{}/flowstate.v1.WorkflowService/{method}", self.url)
    }

    pub(crate) fn rpc(&self, method: &str, request: &Value) -> RequestBuilder {
        self.http.post(self.rpc_url(method)).json(request)
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url))
    }

    pub(crate) async fn try_call(&self, token: &str, method: &str, request: Value) -> (u16, Value) {
        send(self.rpc(method, &request).bearer_auth(token)).await
    }

    pub(crate) async fn call(&self, token: &str, method: &str, request: Value) -> Value {
        let (status, answer) = self.try_call(token, method, request).await;
        assert_eq!(status, 200, "{method}: {answer}");
        answer
    }

    /// Starts a run of [`GATED`], and gives its id once it waits.
    pub(crate) async fn gated(&self, token: &str) -> Value {
        self.call(token, "Run", json!({"source": GATED, "wait": "50s"})).await["workflowId"].take()
    }

    /// A connection on which `bytes` have been sent.
    pub(crate) async fn raw(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(bytes.as_bytes()).await.unwrap();
        stream
    }
}

/// The status, and the body as JSON, or else as a string.
pub(crate) async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    let text = response.text().await.unwrap();
    (status, serde_json::from_str(&text).unwrap_or(text.into()))
}

/// All that the server sends until it closes the connection.
pub(crate) async fn rest(stream: &mut TcpStream) -> String {
    let mut bytes = Vec::new();
    let _closed_or_reset = tokio::time::timeout(PATIENCE, stream.read_to_end(&mut bytes)).await.expect("it stays open");
    String::from_utf8_lossy(&bytes).into()
}

#[track_caller]
pub(crate) fn assert_refused((status, body): (u16, Value), http: u16, code: &str, words: &str) {
    assert_eq!((status, body["code"].as_str()), (http, Some(code)), "{body}");
    assert!(body["message"].as_str().unwrap().contains(words), "{words:?} is not in {body}");
}

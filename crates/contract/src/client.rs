//! Calling the service in JSON, as one caller.

use std::sync::Arc;
use std::time::Duration;

use flowstate_api::{Code, Status, dispatch, json, pb, value};
use flowstate_backend::Backend;
use flowstate_cel::json::{Numbers, from_json};
use flowstate_engine::Identity;
use flowstate_service::{Caller, Service};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::Work;

/// `body` under the two lines that every Flowfile starts with.
pub fn file(name: &str, body: &str) -> String {
    format!("edition: v2026.3\nname: {name}\n{body}")
}

/// Asks until `probe` has an answer. The limit is there to end a hang, and is far above any real wait.
pub async fn eventually<T>(what: &str, probe: impl AsyncFn() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(answer) = probe().await {
            return answer;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("gave up waiting for {what}");
}

#[derive(Clone)]
pub struct Client {
    pub(crate) backend: Arc<dyn Backend>,
    service: Service,
    pub work: Work,
}

impl Client {
    pub fn new(backend: Arc<dyn Backend>, work: Work) -> Self {
        Self::for_identity(backend, work, Identity::local())
    }

    /// The same deployment, for another caller.
    pub fn as_caller(&self, subject: &str, tenant: &str) -> Self {
        let identity = Identity { subject: subject.into(), namespace: tenant.into(), ..Identity::local() };
        Self::for_identity(self.backend.clone(), self.work.clone(), identity)
    }

    fn for_identity(backend: Arc<dyn Backend>, work: Work, identity: Identity) -> Self {
        let service = Service::new(work.tasks().catalog().clone()).durable(backend.clone(), Caller::local(identity));
        Self { backend, service, work }
    }

    /// Calls an RPC. `inputs` and `payload` are given as plain JSON, and a run comes back as its plain document.
    pub async fn try_call(&self, method: &str, mut request: Value) -> Result<Value, Status> {
        let tagged = |plain: &Value| {
            let named_values = value::named(from_json(plain, Numbers::AsWritten).as_map().unwrap());
            json::to_json(&pb::node::Outputs { named_values })
        };
        if let Some(inputs) = request.get_mut("inputs") {
            *inputs = tagged(inputs)["namedValues"].take();
        }
        if let Some(payload) = request.get_mut("payload") {
            *payload = tagged(payload);
        }
        let document = |run: &Value| json::run_document(&json::from_json(run).unwrap());
        let mut answer = dispatch(&self.service, method, request).await?.to_value();
        if let Some(run) = answer.get_mut("run").filter(|run| !run.is_null()) {
            *run = document(run);
        }
        Ok(if method == "Get" { document(&answer) } else { answer })
    }

    pub async fn call(&self, method: &str, request: Value) -> Value {
        self.try_call(method, request).await.unwrap_or_else(|status| panic!("{method}: {status:?}"))
    }

    /// Makes the same call `count` times at once.
    pub async fn race(&self, count: usize, method: &'static str, request: Value) -> Vec<Result<Value, Status>> {
        let calls = std::iter::repeat_n((self.clone(), request), count);
        JoinSet::from_iter(calls.map(|(client, request)| async move { client.try_call(method, request).await }))
            .join_all()
            .await
    }

    /// Asserts that the call is refused with `code`, in a message that has `words`.
    pub async fn refused(&self, method: &str, request: Value, code: Code, words: &str) {
        let status = self.try_call(method, request.clone()).await.expect_err(&request.to_string());
        assert!(status.code == code && status.message.contains(words), "{request}: {status:?}");
    }

    /// Starts a workflow named `main`, and gives its id.
    pub async fn start(&self, body: &str) -> String {
        let started = self.call("Run", json!({"source": file("main", body)})).await;
        started["workflowId"].as_str().unwrap().into()
    }

    pub async fn get(&self, id: &str) -> Value {
        self.call("Get", json!({"workflowId": id})).await
    }

    /// The run, once it has ended or has an open gate.
    pub async fn settled(&self, id: &str) -> Value {
        self.call("Get", json!({"workflowId": id, "wait": "50s"})).await
    }

    pub async fn ended(&self, id: &str) -> Value {
        self.call("Get", json!({"workflowId": id, "wait": "50s", "waitForEnd": true})).await
    }

    pub async fn signal(&self, id: &str, name: &str, payload: Value) -> Value {
        self.call("Signal", json!({"workflowId": id, "name": name, "payload": payload})).await
    }

    /// The runs that `filter` selects, oldest first.
    pub async fn runs(&self, filter: &str) -> Vec<Value> {
        let page = self.call("List", json!({"filter": filter, "pageSize": 1000})).await;
        page["runs"].as_array().unwrap().iter().rev().cloned().collect()
    }

    /// Waits until the task has been called with these keys, and no others.
    pub async fn calls_reach(&self, keys: &[&str]) {
        eventually("calls of the task", async || (self.work.calls().len() >= keys.len()).then_some(())).await;
        assert_eq!(self.work.calls(), keys);
    }
}

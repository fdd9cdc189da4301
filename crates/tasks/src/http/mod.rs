//! The `http` task.

mod body;
mod charset;
mod connect;
mod encode;
mod exchange;
mod http2;
mod link;
mod multipart;
mod network;
mod pool;
mod proxy;
mod redirect;
mod request;
mod request_body;
mod response;
mod secret_url;
mod status;
mod tls;
mod trace;

use std::sync::Arc;

use flowstate_cel::{Map, Value};
use flowstate_engine::{TaskError, TaskRequest, TaskSchema};

pub use network::Network;
pub(crate) use response::reread;
pub(crate) use response::shape;
pub use response::{HttpResponse, ResponseBody};
pub(crate) use secret_url::hide as hide_urls;
pub use status::parse_retry_after;

use crate::task::builtin_schema;
use crate::{Attempt, EgressPolicy, Progress, Task, inputs};
use exchange::Transport;
use request::{Label, Outgoing};
use trace::Traced;

#[derive(Clone)]
pub(crate) struct Http(Arc<Transport>);

impl Http {
    pub(crate) fn new(policy: EgressPolicy, network: Network) -> Self {
        Self(Transport::new(policy, network).into())
    }

    pub(crate) fn policy(&self) -> &EgressPolicy {
        self.0.policy()
    }

    pub(crate) fn under(&self, policy: EgressPolicy) -> Self {
        Self(self.0.under(policy).into())
    }

    /// Posts a JSON `body` for another task. Errors say `what` in place of the URL, and `headers` are treated as secrets.
    pub(crate) async fn post_json(
        &self,
        url: url::Url,
        headers: Vec<(&'static str, String)>,
        body: String,
        what: String,
        attempt: &Attempt<'_>,
    ) -> Result<HttpResponse, TaskError> {
        let label = Label { method: "POST".into(), url: what, is_secret: true };
        Ok(self.0.fetch(Outgoing::of_json(url, headers, body)?, attempt, label).await?.0)
    }

    /// Waits until the rate of the request's host lets it go.
    pub(crate) async fn take_turn(&self, request: &TaskRequest) {
        let url = inputs::value(request, "url")
            .and_then(Value::as_str)
            .filter(|_| self.policy().and_limit().any(|it| it.grants.is_some()));
        if let Some(url) = url.and_then(|url| url::Url::parse(url).ok()) {
            self.policy().take_turn(&url).await;
        }
    }
}

impl Task for Http {
    fn schema(&self) -> TaskSchema {
        builtin_schema("http")
    }

    fn is_repeatable(&self, request: &TaskRequest) -> bool {
        is_repeatable(request)
    }

    fn is_read_only(&self, request: &TaskRequest) -> bool {
        !is_write(request)
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        attempt.set_progress(Progress::NotApplied);
        let mut outgoing = Outgoing::prepare(attempt).await?;
        let mut span = Traced::start(&mut outgoing);
        self.0.exchange(outgoing, attempt).await.map_err(|error| {
            span.fail(error.kind.as_str());
            error.with_side_effect(attempt.side_effect())
        })
    }
}

/// What shares its places in a busy process: the server, and the first segment of the path unless that looks like an id.
pub(crate) fn endpoint(request: &TaskRequest) -> String {
    let url = inputs::value(request, "url").and_then(Value::as_str).unwrap_or_default();
    let mut parts = url.split(['?', '#']).next().unwrap_or_default().split('/').skip(2);
    let server = parts.next().unwrap_or_default();
    let segment = parts.next().filter(|segment| !segment.contains(|c: char| c.is_ascii_digit()));
    format!("{server}/{}", segment.unwrap_or_default())
}

fn is_write(request: &TaskRequest) -> bool {
    !matches!(request::method(request).as_str(), "GET" | "HEAD")
}

fn is_repeatable(request: &TaskRequest) -> bool {
    !matches!(request::method(request).as_str(), "POST" | "PATCH") || is_set(request, "retry_on_unknown_outcome")
}

fn is_set(request: &TaskRequest, flag: &str) -> bool {
    inputs::value(request, flag).and_then(Value::as_bool).unwrap_or_default()
}

//! The `http` task.

mod body;
mod connect;
mod encode;
mod exchange;
mod link;
mod network;
mod proxy;
mod redirect;
mod request;
mod response;
mod tls;
mod trace;

use std::time::SystemTime;

use flowstate_cel::{Map, Value};
use flowstate_engine::{TaskError, TaskRequest, TaskSchema};

pub use network::Network;
pub use response::HttpResponse;

use crate::task::builtin_schema;
use crate::{Attempt, EgressPolicy, Task, inputs};
use exchange::Transport;
use request::{Label, Outgoing};
use trace::Traced;

pub(crate) struct Http(Transport);

impl Http {
    pub(crate) fn new(policy: EgressPolicy, network: Network) -> Self {
        Self(Transport::new(policy, network))
    }
}

impl Task for Http {
    fn schema(&self) -> TaskSchema {
        builtin_schema("http")
    }

    fn is_repeatable(&self, request: &TaskRequest) -> bool {
        let method = request::method(request).to_ascii_uppercase();
        !matches!(method.as_str(), "POST" | "PATCH") || is_set(request, "retry_on_unknown_outcome")
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        attempt.set_doubt(None);
        let mut outgoing = Outgoing::prepare(attempt).await?;
        let mut span = Traced::start(attempt, &mut outgoing);
        let response = self.0.exchange(outgoing, attempt, &Label::of(attempt.request())).await;
        let outputs = response
            .and_then(|response| response.outputs(attempt.request(), &attempt.scrubber(), SystemTime::now().into()));
        outputs.inspect_err(|error| span.fail(error.kind.as_str()))
    }
}

fn is_set(request: &TaskRequest, flag: &str) -> bool {
    inputs::value(request, flag).and_then(Value::as_bool).unwrap_or_default()
}

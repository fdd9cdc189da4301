//! One call of a tool, as its handler sees it.

use flowstate_api::Refusal;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::ask::Reply;
use crate::size::bound::{Bound, cut};
use crate::tool::link::Link;

const MAX_PROGRESS_BYTES: usize = 512;

/// A call of a tool.
pub struct Call {
    pub(crate) tool: String,
    /// In their strict form, or why they have none.
    pub(crate) arguments: Result<Value, Refusal>,
    pub(crate) bound: Bound,
    pub(crate) cancel: CancellationToken,
    pub(crate) progress: watch::Sender<String>,
    /// The service, acting as this call's caller.
    pub(crate) link: Link,
    /// The client has declared the tasks extension.
    pub(crate) takes_tasks: bool,
    /// The client shows forms, and this call is not itself the reply to one.
    pub(crate) can_ask: bool,
    pub(crate) reply: Option<Reply>,
}

impl Call {
    /// The name of the tool.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The arguments, as any type that they fit, such as a struct or a [`Value`].
    ///
    /// They have one spelling however the client wrote them, so a wrapper can decide by them. For the tool of an RPC
    /// that is the request as protobuf JSON.
    ///
    /// # Errors
    /// If they do not fit the tool's declaration, which only a wrapper can meet, or do not fit `T`.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let arguments = self.arguments.as_ref().map_err(Error::invalid)?;
        T::deserialize(arguments).map_err(|error| Error::invalid(format!("the arguments do not fit: {error}")))
    }

    /// Tells a client that asked for progress what the call is doing.
    pub fn report(&self, doing: &str) {
        self.progress.send_replace(cut(doing, MAX_PROGRESS_BYTES).into_owned());
    }

    /// Ends when the client withdraws the call or goes away. A handler is never stopped by force.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    /// The size of the largest answer, in bytes.
    pub fn max_result_bytes(&self) -> usize {
        self.bound.bytes()
    }
}

impl std::fmt::Debug for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Call").field("tool", &self.tool).finish_non_exhaustive()
    }
}

//! What Flowstate's own HTTP server needs. None of it is part of the stable API.

use std::sync::Arc;

use flowstate_api::{Status, WorkflowService};
use rmcp::model::Extensions;

pub use crate::ask::{Choice, Granter};
pub use crate::protocol::handler::Handler;
pub use crate::protocol::transport::batch::Batch;
pub use crate::protocol::transport::repair::repair_message;
use crate::settings::Surface;
use crate::tool::link::Links;
use crate::{Builder, Server, SignalsFrom};

/// Marks the builder of a server that has no identity of its own.
#[derive(Debug)]
pub enum PerRequest {}

impl Server {
    /// Starts building a server with the durable tools and the card, and no `flowstate_run_local`.
    ///
    /// Each call goes to the service that `service_for` finds for its request, and fails if there is none.
    #[doc(hidden)]
    pub fn per_request(
        version: impl Into<String>,
        service_for: impl Fn(&Extensions) -> Result<Arc<dyn WorkflowService>, Status> + Send + Sync + 'static,
    ) -> Builder<PerRequest> {
        let mut builder = Builder::new(version.into(), Surface::Shared);
        builder.links = Some(Links::PerRequest(Box::new(service_for)));
        builder
    }

    /// The server as rmcp serves it on any transport. Clones share the tools and the limit on calls.
    #[doc(hidden)]
    pub fn into_handler(self) -> Handler {
        self.0
    }
}

impl Builder<PerRequest> {
    /// Sets who may answer gates.
    #[doc(hidden)]
    pub fn signals_from(mut self, source: SignalsFrom) -> Self {
        self.settings.signals_from = Some(source);
        self
    }
}

impl<Kind> Builder<Kind> {
    /// Tells the model where `flow` is, for a person who has it only from a bundle, `npx` or `uvx`.
    #[doc(hidden)]
    pub fn program(mut self, path: String) -> Self {
        self.settings.program = Some(path);
        self
    }

    /// Sets what the card adds to a `flow signal` command so that it reaches the same runs, such as ` --db runs.db`.
    #[doc(hidden)]
    pub fn command_flags(mut self, flags: String) -> Self {
        self.settings.command_flags = flags;
        self
    }

    /// Lets the server ask the person whether to allow a host, and carry their choice out with `granter`.
    #[doc(hidden)]
    pub fn granter(mut self, granter: Arc<dyn Granter>) -> Self {
        self.settings.granter = Some(granter);
        self
    }

    /// Sets how many calls are worked on at once. Further calls wait.
    #[doc(hidden)]
    pub fn calls_at_once(mut self, calls: usize) -> Self {
        self.calls_at_once = calls.clamp(1, tokio::sync::Semaphore::MAX_PERMITS);
        self
    }
}

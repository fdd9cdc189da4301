//! Choosing what a server offers.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::WorkflowService;
use flowstate_engine::{Disclosure, Identity};
use flowstate_service::Service;
use flowstate_tasks::{Live, Tasks};

use crate::protocol::handler::Handler;
use crate::protocol::registry::{Additions, Registry};
use crate::protocol::runner::{CALLS_AT_ONCE, Runner};
use crate::settings::{Surface, ToolSettings};
use crate::size::bound::{Bound, MAX_RESULT_BYTES};
use crate::tool::link::{Link, Links};
use crate::tools::workflow::Served;
use crate::{Error, RunDocument, Server, SignalsFrom, Workflow};

/// Marks the builder of a server for one trusted client, which may run workflows.
#[derive(Debug)]
pub enum Full {}

/// Marks the builder of a server that can run nothing: see [`Server::local_only`].
#[derive(Debug)]
pub enum LocalOnly {}

/// The settings of a [`Server`]. They are fixed at the start: no tool argument can change one.
#[must_use]
pub struct Builder<Kind = Full> {
    version: String,
    pub(crate) settings: ToolSettings,
    pub(crate) links: Option<Links>,
    pub(crate) additions: Additions,
    bound: Bound,
    pub(crate) calls_at_once: usize,
    kind: PhantomData<Kind>,
}

impl<Kind> Builder<Kind> {
    pub(crate) fn new(version: String, surface: Surface) -> Self {
        Self {
            version,
            settings: ToolSettings::new(surface),
            links: None,
            additions: Additions::default(),
            bound: Bound::new(MAX_RESULT_BYTES),
            calls_at_once: CALLS_AT_ONCE,
            kind: PhantomData,
        }
    }

    /// Sets the tasks that workflows can use. The default is `log`, and `http` with all egress denied.
    pub fn tasks(mut self, tasks: impl Into<Live<Tasks>>) -> Self {
        self.settings.tasks = tasks.into();
        self
    }

    /// Sets how long a call that runs tests may take, its wait for a turn included, before it ends with no verdict.
    /// The default is [`DEFAULT_TEST_TIMEOUT`](crate::DEFAULT_TEST_TIMEOUT).
    pub fn test_timeout(mut self, timeout: Duration) -> Self {
        self.settings.test_timeout = timeout;
        self
    }

    /// Lowers the size of the largest tool result. `bytes` is clamped between
    /// [`MIN_RESULT_BYTES`](crate::MIN_RESULT_BYTES) and the default, [`MAX_RESULT_BYTES`].
    pub fn max_result_bytes(mut self, bytes: usize) -> Self {
        self.bound = Bound::new(bytes);
        self
    }

    /// Serves tools alone: no resources, and so no approval card.
    pub fn tools_only(mut self) -> Self {
        self.settings.has_resources = false;
        self
    }

    /// Registers the tools and resources.
    pub fn build(self) -> Server {
        let local = Service::new(self.settings.tasks.clone().map(|tasks| tasks.catalogs().clone()));
        let links = self.links.unwrap_or_else(|| Links::Fixed(Link::to(local.clone())));
        let registry = Registry::new(&Arc::new(self.settings), &links, local, self.additions);
        Server(Handler::new(self.version, registry, links, Runner::new(self.bound, self.calls_at_once)))
    }
}

impl Builder<Full> {
    /// Sets who starts local runs. The default is [`Identity::local`].
    pub fn identity(mut self, identity: Identity) -> Self {
        self.settings.identity = identity;
        self
    }

    /// Sets how long a local run may take. The default is
    /// [`DEFAULT_RUN_LOCAL_TIMEOUT`](crate::DEFAULT_RUN_LOCAL_TIMEOUT).
    pub fn run_local_timeout(mut self, timeout: Duration) -> Self {
        self.settings.run_local_timeout = timeout;
        self
    }

    /// Sets whether answers show the values that a workflow declares `sensitive`. By default they are withheld.
    pub fn reveal_sensitive(mut self, reveal: bool) -> Self {
        self.settings.disclosure = if reveal { Disclosure::Revealed } else { Disclosure::Redacted };
        self
    }

    /// Lets `redact` withhold more from each run that an answer holds, after what its workflow declares `sensitive`
    /// has been withheld and before anything is cut for size. Lists, timelines and a local run's logs hold no such
    /// document; [`wrap_tools`](Self::wrap_tools) sees those.
    ///
    /// ```
    /// let server = flowstate_mcp::Server::builder("1.0.0").redactor(|run| {
    ///     run.withhold_outputs(|name| name.ends_with("_email"));
    /// });
    /// ```
    pub fn redactor(mut self, redact: impl Fn(&mut RunDocument) + Send + Sync + 'static) -> Self {
        self.settings.redactors.push(Box::new(redact));
        self
    }

    /// Serves `workflow` as a tool of its own name, in place of any other of that name. The arguments are its inputs.
    ///
    /// A call starts a durable run, so the server needs a [`store`](Self::store) or another service. It answers with
    /// the outputs, or with the run's id and open gates if that is not done soon. A client that declares the MCP tasks
    /// extension gets a task instead; reading or cancelling that is no tool call, and passes no wrapper.
    ///
    /// # Errors
    /// If its name is over 64 characters, or begins with `flowstate_`.
    pub fn workflow(mut self, workflow: &Workflow) -> Result<Self, Error> {
        self.additions.workflows.push(Served::new(workflow.clone())?);
        Ok(self)
    }

    /// Sets how long a workflow's tool waits for its run to end. The default is
    /// [`DEFAULT_WORKFLOW_WAIT`](crate::DEFAULT_WORKFLOW_WAIT).
    pub fn workflow_wait(mut self, wait: Duration) -> Self {
        self.settings.workflow_wait = wait;
        self
    }

    /// Leaves out every tool of Flowstate's that could write or start another workflow. What stays reads, lists,
    /// signals and cancels runs.
    pub fn only_workflows(mut self) -> Self {
        self.settings.surface = Surface::OnlyWorkflows;
        self
    }

    /// Sets who may answer the gates of durable runs. The default is [`SignalsFrom::Person`], or
    /// [`SignalsFrom::Card`] with [`only_workflows`](Self::only_workflows).
    pub fn signals_from(mut self, source: SignalsFrom) -> Self {
        self.settings.signals_from = Some(source);
        self
    }

    /// Sets the service behind the RPC tools; only the RPCs that it serves are listed. The default validates,
    /// compiles and describes against the [`tasks`](Self::tasks).
    pub fn service(mut self, service: impl WorkflowService + 'static) -> Self {
        self.links = Some(Links::Fixed(Link::to(service)));
        self.settings.has_client = false;
        self
    }

    /// Says that the service is a client of the deployment at `address`.
    ///
    /// `flowstate_validate` and `flowstate_compile` then answer in this process. `flowstate_get_catalog` asks the
    /// deployment, and if that fails it names the address and never falls back.
    pub fn address(mut self, address: impl Into<String>) -> Self {
        self.settings.address = Some(address.into());
        self
    }
}

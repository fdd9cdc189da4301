//! The tasks of a process, and what every attempt at one goes through.

use std::any::Any;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_cel::{Map, format_duration};
use flowstate_engine::inputs::{MAX_DEPTH, MAX_ELEMENTS};
use flowstate_engine::{Catalog, ErrorKind, Input, MAX_STATE_BYTES, SideEffect, TaskError, TaskRequest};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::grants::Grantee;
use crate::http::Http;
use crate::log::Log;
use crate::provider::ProvidedTask;
use crate::secrets::{Guarded, Providers};
use crate::task::{AnyTask, invalid_input};
use crate::{
    Attempt, Capacity, Catalogs, Context, EgressPolicy, Network, Place, Secrets, Task, TaskPolicy, TaskProvider,
    TaskSet,
};

/// A longer cause is cut, since the run stores it.
const MAX_CAUSE_BYTES: usize = 8 << 10;

/// The tasks that runs may use. Clones share connections.
#[derive(Clone)]
pub struct Tasks {
    pub(crate) catalogs: Catalogs,
    pub(crate) tasks: TaskSet,
    pub(crate) secrets: Arc<dyn Secrets>,
    pub(crate) policy: Arc<TaskPolicy>,
    pub(crate) http: Http,
    /// Set under a profile that takes grants: the profile, and its secret providers.
    pub(crate) grants: Option<(Arc<Grantee>, Arc<Providers>)>,
    /// The tasks of another profile. An attempt may use only what both have.
    pub(crate) limit: Option<Arc<Tasks>>,
    /// Whatever must last for as long as an attempt may use these tasks: the plugins.
    pub(crate) kept_alive: Option<Arc<dyn Any + Send + Sync>>,
}

impl Tasks {
    /// `log`, and `http` behind `egress`, with no secrets.
    pub fn new(egress: EgressPolicy) -> Self {
        Self::on_network(egress, Network::default())
    }

    /// As [`Tasks::new`], with `network` in place of the machine's DNS, certificates or proxies.
    pub fn on_network(egress: EgressPolicy, network: Network) -> Self {
        let http = Http::new(egress, network);
        let none = Self {
            catalogs: Catalog::builtin().into(),
            tasks: TaskSet::default(),
            secrets: Arc::new(Guarded::default()),
            policy: Arc::default(),
            http: http.clone(),
            grants: None,
            limit: None,
            kept_alive: None,
        };
        none.with(Log).with(http)
    }

    /// Adds `task`, in place of any other of its name.
    pub fn with(mut self, task: impl Task) -> Self {
        self.catalogs.fixed = self.catalogs.fixed.with(self.tasks.insert(task));
        self
    }

    /// Puts `http` behind another egress policy.
    #[doc(hidden)]
    pub fn with_egress(self, egress: EgressPolicy) -> Self {
        let http = self.http.under(egress);
        Self { http: http.clone(), ..self }.with(http)
    }

    /// Holds `owner` for as long as these tasks or a clone of them exist.
    #[doc(hidden)]
    pub fn keeping_alive(self, owner: Arc<dyn Any + Send + Sync>) -> Self {
        Self { kept_alive: Some(owner), ..self }
    }

    /// Adds tasks that are still starting.
    #[doc(hidden)]
    pub fn with_provider(self, provider: Arc<dyn TaskProvider>) -> Self {
        Self { catalogs: self.catalogs.with(provider), ..self }
    }

    /// Records which plugins serve some of these tasks.
    #[doc(hidden)]
    pub fn with_plugins(mut self, plugins: pb::PluginCatalog) -> Self {
        self.catalogs.fixed = self.catalogs.fixed.with_plugins(plugins);
        self
    }

    /// Resolves secrets through `secrets`.
    pub fn with_secrets(self, secrets: impl Secrets) -> Self {
        Self { secrets: Arc::new(secrets), ..self }
    }

    /// Refuses the attempts that `policy` does.
    #[doc(hidden)]
    pub fn with_policy(self, policy: TaskPolicy) -> Self {
        Self { policy: Arc::new(policy), ..self }
    }

    /// The schemas of the tasks that were there from the start.
    pub fn catalog(&self) -> &Catalog {
        &self.catalogs.fixed
    }

    /// The schemas of all the tasks, those that are still starting included.
    #[doc(hidden)]
    pub fn catalogs(&self) -> &Catalogs {
        &self.catalogs
    }

    /// The same tasks, once every MCP server has started or failed to, with their tools in the [`catalog`](Self::catalog).
    #[doc(hidden)]
    pub async fn with_started_servers(self) -> Self {
        Self { catalogs: self.catalogs.clone().with_fixed(self.catalogs.whole().await), ..self }
    }

    /// Differs whenever the egress policy does.
    #[doc(hidden)]
    pub fn egress_statement(&self) -> &str {
        &self.http.policy().statement
    }

    /// Whether `request` may be made again when an attempt's outcome is unknown.
    pub fn is_repeatable(&self, request: &TaskRequest) -> bool {
        self.known(&request.task).is_some_and(|provided| provided.task.is_repeatable(request))
    }

    fn known(&self, name: &str) -> Option<ProvidedTask> {
        self.tasks.get(name).or_else(|| self.catalogs.provider_of(name)?.known()?.get(name))
    }

    /// Waits for the task if it is still starting.
    async fn find(&self, name: &str) -> Result<ProvidedTask, TaskError> {
        if let Some(provided) = self.known(name) {
            return Ok(provided);
        }
        if let Some(provider) = self.catalogs.provider_of(name) {
            let tasks = provider.tasks().await.map_err(|reason| TaskError::new(ErrorKind::Upstream, reason.0))?;
            if let Some(provided) = tasks.get(name) {
                return Ok(provided);
            }
        }
        Err(unknown(name, &self.catalogs.for_files(&[]).await))
    }

    /// Whether these are a clone of `other`. Loading a profile again gives tasks that are not.
    #[doc(hidden)]
    pub fn is_clone_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.http.policy(), other.http.policy())
    }

    /// Whether any host has a rate.
    #[doc(hidden)]
    pub fn has_rates(&self) -> bool {
        let grants = self.http.policy().and_limit().flat_map(|policy| &policy.grants);
        grants.flat_map(|grants| &grants.granted).any(|grant| grant.limiter.is_some())
    }

    /// Waits until this process has room for `request`, and its host's rate lets it go. Keep the place until its [`attempt`](Self::attempt) has ended.
    ///
    /// Gives none if too many attempts wait already.
    pub async fn place_for(&self, request: &TaskRequest) -> Option<Place> {
        match &*request.task {
            "log" => Some(Place::UNNEEDED),
            "http" => {
                let place = Capacity::of_process().take(&crate::http::endpoint(request)).await?;
                self.http.take_turn(request).await;
                Some(place)
            }
            other => Capacity::of_process().take(other).await,
        }
    }

    /// Makes one attempt. It ends by the request's timeout, or as soon as `cancel` is cancelled.
    pub async fn attempt(
        &self,
        request: &TaskRequest,
        context: &Context,
        cancel: &CancellationToken,
    ) -> Result<Map, TaskError> {
        self.and_limit().try_for_each(|tasks| tasks.policy.judge(&request.task, &context.identity))?;
        self.check_granted(request)?;
        if let Some(plugin) = &request.plugin {
            self.catalog().check_contract(plugin)?;
        }
        let stopped = stopped(request, cancel);
        tokio::pin!(stopped);
        let ProvidedTask { task, schema } = tokio::select! {
            biased;
            found = self.find(&request.task) => found?,
            stop = &mut stopped => {
                let error = TaskError::new(ErrorKind::Upstream, format!("{stop}, while the task's server was starting"));
                return Err(stop.mark(error));
            }
        };
        let attempt = Attempt::new(request, context, &*self.secrets, task.is_repeatable(request));
        let outcome = async {
            schema.check_inputs(&request.inputs).map_err(|fault| invalid_input(fault.to_string()))?;
            if cancel.is_cancelled() {
                return Err(TaskError::new(ErrorKind::Upstream, Stop::Cancelled.to_string()));
            }
            let outputs = supervise(&*task, &attempt, stopped).await?;
            let outputs = match &request.handling.shape {
                Some(shape) => shaped(&attempt, shape, &outputs)?,
                None => outputs,
            };
            // Check the limits twice: before scrubbing, which walks the outputs, and after it, since it can make them longer.
            bounded(attempt.scrub_outputs(&bounded(outputs)?))
        };
        outcome.await.map_err(|error| {
            let side_effect = if task.is_read_only(request) { SideEffect::NotApplied } else { error.side_effect };
            // A step that waits for a grant begins again, so it must not have had an effect yet.
            let need = error.need.filter(|_| side_effect == SideEffect::NotApplied);
            TaskError { cause: shorten(attempt.scrubber().text(&error.cause)), side_effect, need, ..error }
        })
    }
}

fn unknown(name: &str, catalog: &Catalog) -> TaskError {
    TaskError::new(ErrorKind::UnknownTask, format!("unknown task {name:?}; {}", catalog.advice(name)))
}

/// The most that a task may give to a step that shapes its outputs.
const MAX_UNSHAPED_BYTES: u64 = 64 << 20;
const MAX_UNSHAPED_DEPTH: u32 = 128;

/// Why an attempt is stopped from outside.
#[derive(Clone, Copy)]
enum Stop {
    Cancelled,
    TimedOut(Duration),
}

impl Stop {
    fn mark(self, error: TaskError) -> TaskError {
        if matches!(self, Self::TimedOut(_)) { error.out_of_time() } else { error }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("the attempt was cancelled"),
            Self::TimedOut(timeout) => write!(f, "timed out: one attempt exceeded {}", format_duration(*timeout)),
        }
    }
}

/// Ends when the attempt is cancelled or out of time.
fn stopped(request: &TaskRequest, cancel: &CancellationToken) -> impl Future<Output = Stop> {
    let timeout = request.timeout;
    let deadline = tokio::time::sleep(request.timeout);
    async move {
        tokio::select! {
            biased;
            () = cancel.cancelled() => Stop::Cancelled,
            () = deadline => Stop::TimedOut(timeout),
        }
    }
}

async fn supervise(
    task: &dyn AnyTask,
    attempt: &Attempt<'_>,
    stopped: impl Future<Output = Stop>,
) -> Result<Map, TaskError> {
    tokio::select! {
        // A result that is ready wins: its effect has happened.
        biased;
        ended = AssertUnwindSafe(task.run(attempt)).catch_unwind() => ended.unwrap_or_else(|panic| {
            Err(attempt.interrupted(ErrorKind::Internal, &format!("the task panicked: {}", panic_text(&*panic))))
        }),
        stop = stopped => Err(stop.mark(attempt.interrupted(ErrorKind::Upstream, &stop.to_string()))),
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// What the step's `outputs` makes of the task's own, which it reads as `response`.
fn shaped(attempt: &Attempt<'_>, shape: &Input, outputs: &Map) -> Result<Map, TaskError> {
    let measure = outputs.measure();
    let shaped = if measure.bytes > MAX_UNSHAPED_BYTES || measure.depth > MAX_UNSHAPED_DEPTH {
        let limits = format!("{MAX_UNSHAPED_BYTES} bytes or {MAX_UNSHAPED_DEPTH} levels of nesting");
        Err(TaskError::new(ErrorKind::LimitExceeded, format!("its result is over {limits}; ask for less")))
    } else {
        let mut scope = attempt.request().scope.clone();
        scope.insert("response", attempt.scrub_outputs(outputs).into());
        crate::http::shape(shape, &scope)
    };
    shaped.map_err(|error| error.with_side_effect(SideEffect::Applied))
}

fn bounded(outputs: Map) -> Result<Map, TaskError> {
    let measure = outputs.measure();
    let limits = [
        (measure.elements, MAX_ELEMENTS, "list elements"),
        (u64::from(measure.depth - 1), u64::from(MAX_DEPTH), "levels of nesting"),
        (measure.bytes, MAX_STATE_BYTES, "bytes"),
    ];
    match limits.into_iter().find(|(size, limit, _)| size > limit) {
        Some((size, limit, unit)) => Err(TaskError::new(
            ErrorKind::LimitExceeded,
            format!(
                "its outputs have {size} {unit}, over the limit of {limit}; ask for less, or keep less with `outputs:`"
            ),
        )
        .with_side_effect(SideEffect::Applied)),
        None => Ok(outputs),
    }
}

fn shorten(mut cause: String) -> String {
    if cause.len() > MAX_CAUSE_BYTES {
        cause.replace_range(cause.floor_char_boundary(MAX_CAUSE_BYTES).., "...");
    }
    cause
}

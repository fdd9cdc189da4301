//! The tasks of a process, with the policies that they run under.

mod attempt;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_engine::{Catalog, ErrorKind, TaskError, TaskRequest};

use self::attempt::unknown;
pub(crate) use self::attempt::{bounded, shape_response};
use crate::exec::{Commands, Exec};
use crate::grants::Grantee;
use crate::http::Http;
use crate::llm::{Llm, Model};
use crate::log::Log;
use crate::provider::ProvidedTask;
use crate::secrets::{Guarded, Providers};
use crate::state::{ReadStored, Scratch, State};
use crate::{
    Catalogs, EgressPolicy, Network, Secrets, Task, TaskPolicy, TaskProvider, TaskSet, TenantLimit, TenantLimits,
};

/// The tasks that runs may use. Clones share connections.
#[derive(Clone)]
pub struct Tasks {
    pub(crate) catalogs: Catalogs,
    pub(crate) tasks: TaskSet,
    pub(crate) secrets: Arc<dyn Secrets>,
    pub(crate) policy: Arc<TaskPolicy>,
    pub(crate) tenant_limits: Arc<TenantLimits>,
    pub(crate) http: Http,
    pub(crate) commands: Arc<Commands>,
    pub(crate) models: Arc<BTreeMap<String, Arc<Model>>>,
    /// Where the `state` of a local run starts from.
    pub(crate) stored_state: Option<ReadStored>,
    /// Set under a profile that takes grants: the profile, and its secret providers.
    pub(crate) grants: Option<(Arc<Grantee>, Arc<Providers>)>,
    /// The tasks of another profile. An attempt may use only what both have.
    pub(crate) limit: Option<Arc<Tasks>>,
    /// Whatever must last for as long as an attempt may use these tasks: the plugins.
    pub(crate) kept_alive: Option<Arc<dyn Any + Send + Sync>>,
}

impl Tasks {
    /// The built-in tasks, with `http` behind `egress`, and no secrets, commands or models.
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
            tenant_limits: Arc::default(),
            http: http.clone(),
            commands: Commands::Granted(Vec::new()).into(),
            models: Arc::default(),
            stored_state: None,
            grants: None,
            limit: None,
            kept_alive: None,
        };
        none.with(Log).with(http).with(Exec).with(Llm).with(State)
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

    /// Has a store hold each tenant to `limits`.
    #[doc(hidden)]
    pub fn with_tenant_limits(self, limits: TenantLimits) -> Self {
        Self { tenant_limits: Arc::new(limits), ..self }
    }

    /// What `tenant` may use.
    #[doc(hidden)]
    pub fn limit_of(&self, tenant: &str) -> TenantLimit {
        self.tenant_limits.of(tenant)
    }

    /// Lets `exec` run `commands`.
    #[doc(hidden)]
    pub fn with_commands(self, commands: Commands) -> Self {
        Self { commands: commands.into(), ..self }
    }

    /// Lets the `state` steps of local runs read what durable runs have kept.
    #[doc(hidden)]
    pub fn with_stored_state(self, read: ReadStored) -> Self {
        Self { stored_state: Some(read), ..self }
    }

    /// The keys for one local run of `workflow`.
    #[doc(hidden)]
    pub fn scratch_state(&self, tenant: &str, workflow: &str) -> Scratch {
        Scratch::new(self.stored_state.clone(), tenant, workflow)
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
        let request = request.resolved();
        self.known(&request.task).is_some_and(|provided| provided.task.is_repeatable(&request))
    }

    pub(crate) fn known(&self, name: &str) -> Option<ProvidedTask> {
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

    /// Whether any host or model has a rate.
    #[doc(hidden)]
    pub fn has_rates(&self) -> bool {
        let grants = self.http.policy().and_limit().flat_map(|policy| &policy.grants);
        grants.flat_map(|grants| &grants.granted).any(|grant| grant.limiter.is_some())
            || self.models.values().any(|model| model.limiter.is_some())
    }
}

//! Plugins: programs that serve tasks and secret schemes over Connect, on a Unix socket.

mod backoff;
mod connect;
mod discover;
mod launch;
mod manifest;
mod request;
mod response;
mod saved;
mod schema;
mod secrets;
mod supervise;
mod task;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_engine::catalog::CLAIMS_SCHEMA_VERSION;
use flowstate_tasks::Tasks;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::saved::{catalog_of_deployment, catalog_of_plugins};
pub use self::secrets::PluginSecrets;
use self::supervise::Plugin;
use self::task::PluginTask;
use crate::{Log, TenantLimits};

/// The one version of the protocol that this host speaks.
const PROTOCOL_VERSION: u32 = 3;

/// Which plugins to start, and how.
#[derive(Clone)]
pub struct PluginSettings {
    /// Where to look. Of two plugins with one name, the earlier is used.
    pub directories: Vec<PathBuf>,
    /// If not empty, the only plugins to start. Each must exist.
    pub only: Vec<String>,
    /// If not empty, the only secret schemes that plugins may claim.
    pub schemes: Vec<String>,
    /// Accept directories and executables that others can write to.
    pub allow_insecure: bool,
    /// How often each plugin is asked about its health.
    pub health_interval: Duration,
    /// How many processes each plugin may have, one for each tenant.
    pub tenants: TenantLimits,
    /// Hears what the plugins write, and what becomes of them.
    pub log: Log,
}

impl PluginSettings {
    /// Every plugin in `directories`.
    pub fn new(directories: Vec<PathBuf>, log: Log) -> Self {
        let health_interval = Duration::from_secs(30);
        Self {
            directories,
            only: Vec::new(),
            schemes: Vec::new(),
            allow_insecure: false,
            health_interval,
            tenants: TenantLimits::default(),
            log,
        }
    }
}

/// Why plugins cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PluginError {
    /// This system cannot run them.
    #[error("plugins need a Unix system; serve the tasks from an MCP server instead")]
    Unsupported,
    /// One that was asked for by name is not there, and none has a name like it.
    #[error("plugin {0:?}: no plugin directory has an executable flowstate-plugin-{0}")]
    Missing(String),
    /// Anybody could replace this file, or add to this directory.
    #[error("other users can write to {}, and so run code as you; use chmod go-w", .0.display())]
    Insecure(PathBuf),
    /// Two claim one secret scheme.
    #[error("plugin {plugin:?}: it claims the secret scheme {scheme:?}, as {other:?} does; leave one of them out")]
    SchemeTaken {
        /// The second to claim it.
        plugin: String,
        /// The scheme.
        scheme: String,
        /// The first to claim it.
        other: String,
    },
    /// One claims a secret scheme that the settings do not list.
    #[error(
        "plugin {plugin:?}: it claims the secret scheme {scheme:?}, which is not allowed; list it, or leave the plugin out"
    )]
    SchemeUnlisted {
        /// The plugin.
        plugin: String,
        /// The scheme.
        scheme: String,
    },
    /// One did not start, or what it says of itself cannot be used.
    #[error("{0}")]
    Unusable(String),
}

impl PluginError {
    fn of(plugin: &str, fault: impl std::fmt::Display) -> Self {
        Self::Unusable(format!("plugin {plugin:?}: {fault}"))
    }
}

/// Plugins that are running, and are restarted until [`Plugins::stop`] or the end of this process.
#[derive(Clone)]
pub struct Plugins {
    running: Vec<Arc<Plugin>>,
    search_path: Vec<PathBuf>,
    stopping: CancellationToken,
    supervisors: TaskTracker,
}

impl Plugins {
    /// Finds the plugins and starts them together. If any fails, none is left running.
    pub async fn start(settings: &PluginSettings) -> Result<Self, PluginError> {
        crate::platform::allow_plugins().map_err(|_| PluginError::Unsupported)?;
        let search_path = discover::search_path(settings)?;
        let found = discover::plugins(&search_path, settings)?;
        let stopping = CancellationToken::new();
        let supervisors = TaskTracker::new();
        let started = found.into_iter().map(|found| Plugin::start(found, settings, &stopping, &supervisors));
        let started = join_all(started).await;
        let failure = started.iter().find_map(|started| started.as_ref().err().cloned());
        let plugins = Self { running: started.into_iter().flatten().collect(), search_path, stopping, supervisors };
        match failure.or_else(|| plugins.check_schemes(&settings.schemes).err()) {
            None => Ok(plugins),
            Some(failure) => {
                plugins.stop().await;
                Err(failure)
            }
        }
    }

    fn check_schemes(&self, allowed: &[String]) -> Result<(), PluginError> {
        let mut owners = BTreeMap::new();
        for (scheme, plugin) in self.schemes() {
            let refused = match owners.insert(scheme, plugin.name()) {
                Some(other) => PluginError::SchemeTaken {
                    plugin: plugin.name().into(),
                    scheme: scheme.into(),
                    other: other.into(),
                },
                None if allowed.is_empty() || allowed.contains(scheme) => continue,
                None => PluginError::SchemeUnlisted { plugin: plugin.name().into(), scheme: scheme.into() },
            };
            return Err(refused);
        }
        Ok(())
    }

    fn schemes(&self) -> impl Iterator<Item = (&String, &Arc<Plugin>)> {
        self.running
            .iter()
            .flat_map(|plugin| plugin.description.secret_schemes.iter().map(move |scheme| (scheme, plugin)))
    }

    /// The plugins, in name order.
    pub fn describe(&self) -> pb::PluginCatalog {
        pb::PluginCatalog {
            plugins: self.running.iter().map(|plugin| plugin.description.clone()).collect(),
            search_path: self.search_path.iter().map(|directory| directory.display().to_string()).collect(),
            claims_schema_version: CLAIMS_SCHEMA_VERSION,
        }
    }

    /// `tasks`, and the plugins' too.
    pub fn add_to(&self, tasks: Tasks) -> Tasks {
        let own = self.running.iter().flat_map(PluginTask::all_of);
        own.fold(tasks, Tasks::with).with_plugins(self.describe())
    }

    /// Each secret scheme that a plugin claims, and its provider.
    pub fn providers(&self) -> impl Iterator<Item = (&str, PluginSecrets)> {
        self.schemes().map(|(scheme, plugin)| (scheme.as_str(), PluginSecrets::new(scheme, plugin)))
    }

    /// Ends the plugins and all that they started, within a few seconds.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }
}

//! Turning the permissions of a profile into the tasks that enforce them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowstate_plugins::mcp;
use flowstate_tasks::secrets::{Access, Guarded, Providers};
use flowstate_tasks::{EgressPolicy, TaskPolicy, TaskProvider, Tasks};
use flowstate_yaml::{Options, Problems};

use crate::children::Children;
use crate::config::Config;
use crate::files::{Files, POLICY_FILE};
use crate::profiles::Spec;
use crate::{Egress, Error, Notice, Permissions, ProfileName, secrets};

/// The sections of an auth policy file. Only `secrets` is read here.
pub const AUTH_POLICY_KEYS: [&str; 4] = ["issuers", "tenancy", "secrets", "federation"];

/// A profile, ready for attempts.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) tasks: Tasks,
    pub(crate) permissions: Permissions,
    /// The secret providers, without the access rules.
    pub(crate) providers: Providers,
    /// Whether it has providers, and no access rules.
    pub(crate) has_unguarded_secrets: bool,
}

pub(crate) struct Loader {
    pub(crate) specs: Vec<Spec>,
    pub(crate) config_path: Option<PathBuf>,
    pub(crate) starts_servers: bool,
    /// Whether it reads the configuration file even if no profile of its own is there.
    pub(crate) needs_retention: bool,
    pub(crate) retention: tokio::sync::watch::Sender<Option<crate::retention::Retention>>,
    pub(crate) egress_remedy: fn(Option<&ProfileName>) -> String,
    pub(crate) on_notice: Arc<dyn Fn(Notice) + Send + Sync>,
    pub(crate) files: Files,
    pub(crate) children: Children,
}

impl Loader {
    /// Loads every profile, in the order of the specs.
    pub(crate) async fn load_all(&mut self) -> Result<Vec<Loaded>, Error> {
        let config = match self.needs_retention || self.specs.iter().any(|spec| spec.section.is_some()) {
            true => Config::read(self.config_path.as_deref(), &mut self.files)?,
            false => Config::default(),
        };
        let mut all = Vec::new();
        for index in 0..self.specs.len() {
            let spec = &self.specs[index];
            let tasks = spec.base.clone().unwrap_or_else(|| Tasks::new(EgressPolicy::deny_all()));
            if let Some(name) = spec.section.as_ref().filter(|name| !name.is_built_in() && !config.has(name)) {
                (self.on_notice)(Notice::UnknownProfile(name.clone()));
            }
            let remedy = (self.egress_remedy)(spec.section.as_ref().filter(|_| spec.overrides.is_none()));
            all.push(match spec.permissions(&config) {
                Some(permissions) => self.load(tasks, permissions, spec.is_server(), &remedy).await?,
                None => Loaded {
                    tasks,
                    permissions: Permissions::default(),
                    providers: Providers::default(),
                    has_unguarded_secrets: false,
                },
            });
        }
        self.retention.send_if_modified(|old| std::mem::replace(old, config.retention) != config.retention);
        Ok(all)
    }

    async fn load(
        &mut self,
        mut tasks: Tasks,
        permissions: Permissions,
        is_server: bool,
        remedy: &str,
    ) -> Result<Loaded, Error> {
        let Permissions { egress, task_policy, auth_policy, secrets, plugins, mcp_config } = permissions.clone();
        tasks = tasks.with_egress(match egress {
            None | Some(Egress::None) => EgressPolicy::deny_all_advising(remedy),
            Some(Egress::Public) => EgressPolicy::public_only(false),
            Some(Egress::PublicAndLoopback) => EgressPolicy::public_only(true),
            Some(Egress::Policy(path)) => self.policy(&path, EgressPolicy::parse)?,
        });
        if let Some(path) = task_policy {
            tasks = tasks.with_policy(self.policy(&path, TaskPolicy::parse)?);
        }
        let rules = auth_policy.map(|path| self.policy(&path, secret_rules)).transpose()?.flatten();
        let mut providers = secrets::providers(secrets, &mut self.files)?;
        if let Some(config) = plugins {
            let plugins = self.children.plugins(config).await?;
            plugins.providers().try_for_each(|(scheme, provider)| secrets::add(&mut providers, scheme, provider))?;
            tasks = plugins.add_to(tasks).keeping_alive(plugins);
        }
        if let Some(path) = mcp_config {
            tasks = self.add_servers(tasks, &path)?;
        }
        let has_unguarded_secrets = rules.is_none() && !providers.is_empty();
        // A server's runs may be anybody's, so they read only the secrets that a rule gives them.
        let access = rules.or_else(|| (is_server && has_unguarded_secrets).then(Access::default));
        let tasks = tasks.with_secrets(Guarded { providers: providers.clone(), access });
        Ok(Loaded { tasks, permissions, providers, has_unguarded_secrets })
    }

    fn policy<T>(&mut self, path: &Path, parse: fn(&[u8]) -> Result<T, Problems>) -> Result<T, Error> {
        for problem in flowstate_yaml::warnings(&self.files.bytes(POLICY_FILE, path)?, |_, _| None) {
            (self.on_notice)(Notice::Warning { path: path.into(), problem });
        }
        self.files.parse(POLICY_FILE, path, parse)
    }

    fn add_servers(&mut self, mut tasks: Tasks, path: &Path) -> Result<Tasks, Error> {
        let folder = std::path::absolute(path).unwrap_or_else(|_| path.into()).with_file_name("");
        let folder = folder.canonicalize().unwrap_or(folder);
        let variable = |name: &str| std::env::var(name).ok();
        let bytes = self.files.bytes("an MCP configuration", path)?;
        let mut read = |path: &Path| self.files.text("an `envFile`", path).map_err(|error| error.to_string().into());
        let mcp::Config(servers) = mcp::Config::parse(&bytes, &folder, &variable, &mut read)
            .map_err(|problems| Error::Invalid { path: path.into(), problems })?;
        for config in servers {
            if tasks
                .catalog()
                .plugins()
                .is_some_and(|all| all.plugins.iter().any(|plugin| plugin.name == config.prefix))
            {
                return Err(Error::ServerNamedAsPlugin { path: path.into(), name: config.prefix });
            }
            let server = self.children.server(config);
            if self.starts_servers {
                let starting = server.clone();
                tokio::spawn(async move { drop(starting.tasks().await) });
            }
            tasks = tasks.with_provider(server);
        }
        Ok(tasks)
    }
}

fn secret_rules(auth_policy: &[u8]) -> Result<Option<Access>, Problems> {
    flowstate_yaml::read(auth_policy, Options { aliases: true }, |reader, root| {
        let section = reader.mapping(root, "the auth policy", &AUTH_POLICY_KEYS)?.get("secrets")?;
        Some(Access::read(reader, section))
    })
}

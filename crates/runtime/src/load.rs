//! Turning the permissions of a profile into the tasks that enforce them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowstate_api::shell_word;
use flowstate_backend::FileWatch;
use flowstate_plugins::mcp::{self, ServerConfig};
use flowstate_tasks::TenantLimits;
use flowstate_tasks::exec::{Commands, ExecPolicy};
use flowstate_tasks::grants::{Grantee, HostGrant, HostGrants, Limiter, Reach};
use flowstate_tasks::secrets::{Access, Guarded, Providers, UserSecrets};
use flowstate_tasks::{EgressPolicy, TaskPolicy, TaskProvider, Tasks};
use flowstate_yaml::{Options, Problems};

use crate::children::Children;
use crate::config::{Config, Parsed};
use crate::files::{CONFIG_FILE, Files, POLICY_FILE, RATES, SECRETS, SERVICE_PORT, SIGN_INS, TOOLS};
use crate::profiles::Spec;
use crate::{Egress, Error, Notice, Permissions, ProfileName, secrets};

/// The sections of an auth policy file. Only `secrets` and `limits` are read here.
pub const AUTH_POLICY_KEYS: [&str; 5] = ["issuers", "tenancy", "secrets", "limits", "federation"];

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
    pub(crate) egress_remedy: &'static str,
    pub(crate) on_notice: Arc<dyn Fn(Notice) + Send + Sync>,
    pub(crate) files: Files,
    pub(crate) watch: FileWatch,
    pub(crate) children: Children,
    /// The latest that could be read, once it has been needed.
    pub(crate) config: Option<Config>,
    /// The named profiles that are not its own, and that some run has needed.
    pub(crate) others: BTreeMap<ProfileName, Loaded>,
}

impl Loader {
    /// Loads every profile, in the order of the specs.
    pub(crate) async fn load_all(&mut self) -> Result<Vec<Loaded>, Error> {
        let needs_config =
            self.needs_retention || self.config.is_some() || self.specs.iter().any(|spec| spec.section.is_some());
        let read = needs_config.then(|| Config::read(self.config_path.as_deref(), &mut self.files)).transpose()?;
        let config = read.clone().unwrap_or_default();
        let mut all = Vec::new();
        for spec in self.specs.clone() {
            if let Some(name) = spec.section.as_ref().filter(|name| !name.is_built_in() && !config.has(name)) {
                (self.on_notice)(Notice::UnknownProfile(name.clone()));
            }
            all.push(self.load(&spec, &config).await?);
        }
        for name in Vec::from_iter(self.others.keys().cloned()) {
            match self.load(&Spec::named(name.clone()), &config).await {
                Ok(loaded) => drop(self.others.insert(name, loaded)),
                Err(error) => (self.on_notice)(Notice::BrokenEdit(error)),
            }
        }
        self.retention.send_if_modified(|old| std::mem::replace(old, config.retention) != config.retention);
        self.config = read;
        Ok(all)
    }

    /// A named profile that is not one of its own. From now on it follows edits too.
    pub(crate) async fn other(&mut self, name: ProfileName) -> Result<Loaded, Error> {
        if let Some(loaded) = self.others.get(&name) {
            return Ok(loaded.clone());
        }
        let config = match &self.config {
            Some(config) => config.clone(),
            None => self.config.insert(Config::read(self.config_path.as_deref(), &mut self.files)?).clone(),
        };
        let loaded = self.load(&Spec::named(name.clone()), &config).await?;
        Ok(self.others.entry(name).or_insert(loaded).clone())
    }

    async fn load(&mut self, spec: &Spec, config: &Config) -> Result<Loaded, Error> {
        let mut tasks = spec.base.clone().unwrap_or_else(|| Tasks::new(EgressPolicy::deny_all()));
        let Some(permissions) = spec.permissions(config) else {
            return Ok(Loaded {
                tasks,
                permissions: Permissions::default(),
                providers: Providers::default(),
                has_unguarded_secrets: false,
            });
        };
        let is_server = spec.is_server();
        let grantee = spec
            .section
            .as_ref()
            .map(|name| self.grantee(name, spec.overrides.is_none() && spec.base.is_none() && !is_server));
        let takes_hosts = spec.overrides.as_ref().is_none_or(|flags| flags.egress.is_none());
        let is_closed = matches!(permissions.egress, Some(Egress::None));
        if let Some(name) = spec.section.as_ref().filter(|_| !takes_hosts && !is_closed) {
            let Permissions { ceiling, revoked, .. } = config.profile(name);
            if ceiling.is_some() || !revoked.is_empty() {
                return Err(Error::Unusable(format!(
                    "an egress flag or variable would lift the `ceiling` or `revoked` of [profiles.{name}] in {}; remove one or the other",
                    config.path.display()
                )));
            }
        }
        tasks = tasks.with_egress(self.egress(&permissions, grantee.clone().filter(|_| takes_hosts), config)?);
        tasks = tasks.with_commands(self.commands(&permissions)?);
        if let Some(grantee) = grantee.as_deref().filter(|_| !permissions.models.is_empty()) {
            let guard = self.guard(&permissions, config)?;
            for (name, model) in &permissions.models {
                let added = tasks.with_model(name, model.settings(), grantee, &guard, &config.beside(RATES));
                tasks = added.map_err(|why| Error::Unusable(format!("the model {name:?}: {why}")))?;
            }
        }
        let Permissions { task_policy, auth_policy, mut secrets, plugins, mcp_config, tools, .. } = permissions.clone();
        let bound = std::mem::take(&mut secrets.user);
        let has_user_secrets = !bound.is_empty();
        if let Some(path) = task_policy {
            tasks = tasks.with_policy(self.policy(&path, TaskPolicy::parse)?);
        }
        let (rules, limits) =
            auth_policy.map(|path| self.policy(&path, rules_and_limits)).transpose()?.unwrap_or_default();
        tasks = tasks.with_tenant_limits(limits);
        let mut providers = secrets::providers(secrets, &mut self.files)?;
        if let Some(config) = plugins {
            let plugins = self.children.plugins(config).await?;
            plugins.providers().try_for_each(|(scheme, provider)| secrets::add(&mut providers, scheme, provider))?;
            tasks = plugins.add_to(tasks).keeping_alive(plugins);
        }
        if let Some(path) = mcp_config {
            let servers = self.read_servers(&path)?;
            tasks = self.add_servers(tasks, &path, servers, spec)?;
        }
        if !tools.is_empty() {
            let path = config.beside(TOOLS);
            let mut servers = if self.files.exists(&path) { self.read_servers(&path)? } else { Vec::new() };
            servers.retain(|server| {
                tools.contains(&server.prefix) && !tasks.catalogs().may_have(&format!("{}.", server.prefix))
            });
            servers.iter_mut().for_each(|server| server.use_sign_ins(&config.beside(SIGN_INS)));
            tasks = self.add_servers(tasks, &path, servers, spec)?;
        }
        let has_unguarded_secrets = rules.is_none() && (!providers.is_empty() || is_server && has_user_secrets);
        if let Some(grantee) = grantee {
            let mut values =
                if has_user_secrets { self.files.secrets(&config.beside(SECRETS))? } else { BTreeMap::new() };
            let secrets = bound.into_iter().filter_map(|(name, hosts)| {
                let value = values.remove(&name)?;
                Some((name, value, hosts.into_iter().map(|host| host.0).collect()))
            });
            providers.user = Some(UserSecrets::new(grantee.clone(), secrets));
            tasks = tasks.taking_grants(grantee, providers.clone());
        }
        // A server's runs may be anybody's, so they read only the secrets that a rule gives them.
        let access = rules.or_else(|| (is_server && has_unguarded_secrets).then(Access::default));
        let tasks = tasks.with_secrets(Guarded { providers: providers.clone(), access });
        Ok(Loaded { tasks, permissions, providers, has_unguarded_secrets })
    }

    fn grantee(&self, name: &ProfileName, waits: bool) -> Arc<Grantee> {
        let mut flags = if ProfileName::usual().contains(name) { String::new() } else { format!(" --profile {name}") };
        if let Some(path) = self.config_path.as_ref().and_then(|path| std::path::absolute(path).ok()) {
            flags += &format!(" --config {}", shell_word(&path.display().to_string()));
        }
        Arc::new(Grantee { profile: name.to_string(), flags, waits })
    }

    /// With no `grantee`, the profile takes no hosts from the configuration.
    fn egress(
        &mut self,
        permissions: &Permissions,
        grantee: Option<Arc<Grantee>>,
        config: &Config,
    ) -> Result<EgressPolicy, Error> {
        let base = match &permissions.egress {
            Some(Egress::Policy(path)) => return self.policy(path, EgressPolicy::parse),
            None | Some(Egress::None) => Reach::Nothing,
            Some(Egress::Public) => Reach::Public,
            Some(Egress::PublicAndLoopback) => Reach::PublicAndLoopback,
        };
        let Some(grantee) = grantee else {
            return Ok(match base {
                Reach::Nothing => EgressPolicy::deny_all_advising(self.egress_remedy),
                _ => EgressPolicy::public_only(base == Reach::PublicAndLoopback),
            });
        };
        let granted = permissions.hosts.iter().map(|(Parsed(pattern), entry)| HostGrant {
            pattern: pattern.clone(),
            methods: entry.methods.iter().flatten().map(|method| method.0.0.clone()).collect(),
            is_private: entry.private,
            limiter: entry.rate.as_ref().map(|rate| Limiter::new(rate.0, &pattern.to_string(), &config.beside(RATES))),
        });
        let revoked = permissions.revoked.iter().map(|host| host.0.clone()).collect();
        Ok(self.guard(permissions, config)?(HostGrants { grantee, base, granted: granted.collect(), revoked }))
    }

    /// Makes a policy of grants, within the profile's ceiling and without the service's own port.
    fn guard(
        &mut self,
        permissions: &Permissions,
        config: &Config,
    ) -> Result<impl Fn(HostGrants) -> EgressPolicy + use<>, Error> {
        let ceiling = permissions.ceiling.as_ref().map(|path| self.policy(path, EgressPolicy::parse)).transpose()?;
        let service_port = self.files.text_if_any(CONFIG_FILE, &config.beside(SERVICE_PORT))?.trim().parse().ok();
        Ok(move |grants| EgressPolicy::granting(grants, ceiling.clone()).without_service_port(service_port))
    }

    fn commands(&mut self, permissions: &Permissions) -> Result<Commands, Error> {
        Ok(match &permissions.exec_policy {
            Some(path) => Commands::Policy(self.policy(path, ExecPolicy::parse)?.into()),
            None => {
                Commands::Granted(permissions.commands.iter().map(|(words, entry)| entry.grant(&words.0)).collect())
            }
        })
    }

    fn policy<T>(&mut self, path: &Path, parse: fn(&[u8]) -> Result<T, Problems>) -> Result<T, Error> {
        for problem in flowstate_yaml::warnings(&self.files.bytes(POLICY_FILE, path)?, |_, _| None) {
            (self.on_notice)(Notice::Warning { path: path.into(), problem });
        }
        self.files.parse(POLICY_FILE, path, parse)
    }

    fn read_servers(&mut self, path: &Path) -> Result<Vec<ServerConfig>, Error> {
        read_servers(path, &mut self.files)
    }

    fn add_servers(
        &mut self,
        mut tasks: Tasks,
        path: &Path,
        servers: Vec<ServerConfig>,
        spec: &Spec,
    ) -> Result<Tasks, Error> {
        for config in servers {
            if tasks
                .catalog()
                .plugins()
                .is_some_and(|all| all.plugins.iter().any(|plugin| plugin.name == config.prefix))
            {
                return Err(Error::ServerNamedAsPlugin { path: path.into(), name: config.prefix });
            }
            let server = self.children.server(config);
            if self.starts_servers && self.specs.iter().any(|own| own.name == spec.name) {
                let starting = server.clone();
                tokio::spawn(async move { drop(starting.tasks().await) });
            }
            tasks = tasks.with_provider(server);
        }
        Ok(tasks)
    }
}

/// The servers of an `mcpServers` file.
pub(crate) fn read_servers(path: &Path, files: &mut Files) -> Result<Vec<ServerConfig>, Error> {
    let folder = std::path::absolute(path).unwrap_or_else(|_| path.into()).with_file_name("");
    let folder = dunce::canonicalize(&folder).unwrap_or(folder);
    let variable = |name: &str| std::env::var(name).ok();
    let bytes = files.bytes("an MCP configuration", path)?;
    let mut read = |path: &Path| files.text("an `envFile`", path).map_err(|error| error.to_string().into());
    let servers = mcp::Config::parse(&bytes, &folder, &variable, &mut read);
    servers.map(|mcp::Config(servers)| servers).map_err(|problems| Error::Invalid { path: path.into(), problems })
}

fn rules_and_limits(auth_policy: &[u8]) -> Result<(Option<Access>, TenantLimits), Problems> {
    flowstate_yaml::read(auth_policy, Options { aliases: true }, |reader, root| {
        let file = reader.mapping(root, "the auth policy", &AUTH_POLICY_KEYS);
        let section = |key| file?.get(key);
        let limits = section("limits").map(|section| TenantLimits::read(reader, section));
        (section("secrets").map(|section| Access::read(reader, section)), limits.unwrap_or_default())
    })
}

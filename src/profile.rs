//! The profile that a command works under.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use flowstate_backend::Tenant;
use flowstate_plugins::PluginError;
use flowstate_runtime::ServerFacts;
use flowstate_runtime::notify::Sender;
use flowstate_runtime::{
    Egress, Error, ExecutorMode, Notice, Operator, Options, Permissions, ProfileName, Report, Role, Runtime, Selection,
    Setting, Store, StoreOptions, VAULT_TOKEN_VARIABLE,
};
use flowstate_server::{AuthPolicy, Authenticator, Console, Services};
use flowstate_tasks::{Live, Tasks};
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Outcome};
use crate::files::{self, File, Limit, absolute};
use crate::flags::{Db, PolicyWords};
use crate::{runtime, terminal};

pub(crate) struct Profile {
    pub(crate) runtime: Runtime,
    /// The auth policy as it was at the start.
    pub(crate) auth: Option<AuthPolicy>,
    /// What gives another command the same profile.
    pub(crate) words: PolicyWords,
    role: Role,
    /// Its name in the configuration file, unless it is a profile of policy flags.
    pub(crate) name: Option<ProfileName>,
    /// That file, unless it is the default one.
    pub(crate) config: Option<PathBuf>,
}

impl Profile {
    /// Its plugins and MCP servers run until the command ends.
    pub(crate) fn start(role: Role, profile: Selection, config: Option<PathBuf>, words: PolicyWords) -> Outcome<Self> {
        let name = match &profile {
            Selection::Default => Some(role.default_profile()),
            Selection::Named(name) => Some(name.clone()),
            _ => None,
        };
        let is_of_flags = name.is_none();
        let options = Options {
            role,
            profile,
            config: config.clone(),
            egress_remedy: "the operator must start it with --egress-policy FILE",
            on_notice: Arc::new(tell),
            child_log: terminal::child_log(),
        };
        runtime::block_on(async {
            let started = Runtime::start(options).await.map_err(|error| failure(error, is_of_flags))?;
            let stopping = started.clone();
            runtime::at_exit(async move { stopping.stop().await });
            let auth = match started.permissions().auth_policy {
                Some(path) => {
                    let bytes = started.file(&path).await?.to_vec();
                    Some(File { name: path.display().to_string(), bytes }.parse(AuthPolicy::parse)?)
                }
                None => None,
            };
            Ok(Self { runtime: started, auth, words, role, name, config })
        })
    }

    /// One that permits nothing and reads no file, for a command that accepts and executes nothing in a store.
    pub(crate) fn closed() -> Outcome<Self> {
        let permissions = Permissions { egress: Some(Egress::None), ..Permissions::default() }.into();
        let selection = Selection::Own { name: String::new(), permissions };
        Self::start(Role::Terminal, selection, None, PolicyWords::default())
    }

    pub(crate) fn tasks(&self) -> Live<Tasks> {
        self.runtime.tasks()
    }

    /// The tasks of local runs, whose `state` starts as `db` has it.
    pub(crate) fn local_tasks(&self, db: &Db) -> Live<Tasks> {
        db.path().map_or_else(|_| self.tasks(), |path| self.runtime.local_tasks(path))
    }

    /// Opens the store, whose notices then quote commands that reach it with this profile.
    pub(crate) fn open_store(
        &self,
        db: &Db,
        mode: ExecutorMode,
        report: Arc<dyn Fn(Report) + Send + Sync>,
    ) -> Outcome<Arc<Store>> {
        let worker_command = self.words.command(&format!("{}{}", self.executor(), db.words()?));
        let service_command = self.service_command(db)?;
        Ok(self.runtime.open_store(StoreOptions { path: db.path()?, mode, worker_command, service_command, report })?)
    }

    /// The service's profile, as the person at its console has it.
    pub(crate) fn as_console(&self) -> Self {
        let runtime = self.runtime.for_console();
        Self {
            runtime,
            auth: None,
            words: PolicyWords::default(),
            role: Role::Terminal,
            name: None,
            config: self.config.clone(),
        }
    }

    /// The console of a process that listens at `url`. Until `stop`, it also sends the notifications of `store`.
    pub(crate) fn console(
        &self,
        services: Services,
        store: Option<Arc<Store>>,
        team: Authenticator,
        url: &str,
        stop: &CancellationToken,
    ) -> Console {
        // Nothing can connect to the address that stands for all of them.
        let url = url.replace("//0.0.0.0:", "//localhost:").replace("//[::]:", "//localhost:");
        let outboxes = services.backend().outboxes();
        for outbox in outboxes.iter().cloned() {
            let warn = Arc::new(|cause| tracing::warn!(cause, "a notification was not sent"));
            tokio::spawn(Sender { outbox, config: self.config.clone(), url: url.clone(), warn }.run(stop.clone()));
        }
        let has_secret_rules = self.auth.as_ref().is_some_and(|policy| policy.secrets.is_some());
        let server = (self.role == Role::Server).then_some(ServerFacts { has_secret_rules });
        Console {
            services,
            operator: Operator { config: self.config.clone(), store, outboxes, tenant: Tenant::default(), server },
            url,
            team,
        }
    }

    /// The command that starts the service for `db`, with this profile's configuration.
    pub(crate) fn service_command(&self, db: &Db) -> Outcome<String> {
        let config = self.config.as_ref().map(|path| format!(" --config {}", terminal::shell_word(&absolute(path))));
        Ok(format!("flow up{}{}", db.words()?, config.unwrap_or_default()))
    }

    /// The command, after `flow`, that executes what was accepted under this profile.
    fn executor(&self) -> &'static str {
        match self.role {
            _ if !self.bars_workers() => "worker",
            Role::Agent => "mcp",
            _ => "watch ID",
        }
    }

    /// Refuses secret providers that no rule guards, where they would serve anybody's workflows.
    pub(crate) fn insist_on_secret_rules(&self) -> Outcome {
        if !self.bars_workers() && !self.runtime.has_unguarded_server_secrets() {
            return Ok(());
        }
        Err(Failure::new(
            "a worker or a server runs anybody's workflows, so its secret providers need rules: pass --auth-policy \
             with a `secrets:` section, such as `secrets: {allow: ['secret.name == \"API_TOKEN\"']}`",
        ))
    }

    /// Whether `flow worker` would refuse these policy flags. They give secrets with no access rules, and a worker's
    /// flags also apply to a server's runs.
    fn bars_workers(&self) -> bool {
        self.name.is_none() && self.runtime.has_unguarded_secrets()
    }
}

/// Has `authenticator` trust the issuers that the file at `path` names, as it is edited.
pub(crate) fn follow_auth_policy(path: PathBuf, authenticator: Authenticator) {
    files::follow("the auth policy", vec![path.clone()], move || {
        authenticator.follow(&read_auth_policy(&path)?).map_err(Failure::new)
    });
}

pub(crate) fn read_auth_policy(path: &Path) -> Outcome<AuthPolicy> {
    File::open(path, Limit { what: "a policy file", mebibytes: 1 })?.parse(AuthPolicy::parse)
}

fn tell(notice: Notice) {
    /// Several of a process's profiles may name one file.
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let text = notice.to_string();
    match notice {
        Notice::Warning { .. } | Notice::UnknownProfile(_)
            if !WARNED.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone()) => {}
        Notice::Warning { .. } | Notice::UnknownProfile(_) | Notice::BrokenEdit(_) => terminal::warn(&text),
        Notice::Reloaded if tracing::dispatcher::has_been_set() => tracing::info!("{text}"),
        Notice::Reloaded => terminal::note(&text),
    }
}

/// Names the flags at fault, if the profile came from flags.
fn failure(error: Error, is_of_flags: bool) -> Failure {
    match error {
        Error::Setting { setting, reason } if is_of_flags => {
            let flag = match setting {
                Setting::EnvSecrets => "--secret-env",
                Setting::DirSecrets => "--secret-dir",
                Setting::CommandSecrets => "--secret-command",
                Setting::VaultAddress => "--secret-vault-addr",
                Setting::VaultSecrets => "--secret-vault-*",
                Setting::Plugins => "--plugin-dir",
            };
            Failure::new(format!("{flag}: {reason}"))
        }
        Error::NoVaultLogin if is_of_flags => Failure::new(format!(
            "there is no token for the vault; put one in {VAULT_TOKEN_VARIABLE} or in --secret-vault-token-file, or \
             pass --secret-vault-kubernetes-role"
        )),
        Error::Plugins(error) if is_of_flags => plugin_failure(error),
        other => other.into(),
    }
}

/// Adds the flag that mends `error`.
pub(crate) fn plugin_failure(error: PluginError) -> Failure {
    let remedy = match error {
        PluginError::Unsupported => ", with --mcp-config; leave out --plugin-dir, --plugin and FLOWSTATE_PLUGIN_DIR",
        PluginError::Missing(_) => "; name its directory with --plugin-dir",
        PluginError::Insecure(_) => ", or --allow-insecure-plugin-dir",
        PluginError::SchemeTaken { .. } => " with --plugin",
        PluginError::SchemeUnlisted { .. } => " (--plugin-scheme, --plugin)",
        PluginError::Unusable(_) => "",
    };
    Failure::new(format!("{error}{remedy}"))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Unreadable { path, source } => files::unreadable(&path.display().to_string(), &source),
            Error::Invalid { path, problems } => files::invalid(&path.display().to_string(), problems),
            other => Self::new(other),
        }
    }
}

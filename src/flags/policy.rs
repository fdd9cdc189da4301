//! All that the operator lets the tasks of a run do.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_server::AuthPolicy;
use flowstate_tasks::secrets::{Access, Guarded, Providers};
use flowstate_tasks::{TaskPolicy, Tasks};

use super::egress::{self, EgressFlags};
use super::secrets::SecretFlags;
use super::servers::ServerFlags;
use super::{PluginFlags, Settings, path_or};
use crate::failure::{Failure, Outcome};
use crate::unsupported::FEDERATION;

#[derive(Args)]
pub(crate) struct Policy {
    #[command(flatten)]
    egress: EgressFlags,

    /// A YAML file that says who may use which task [env: FLOWSTATE_TASK_POLICY]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Policies")]
    task_policy: Option<PathBuf>,

    /// A YAML file that says who may read which secret, and whose tokens a server accepts [env: FLOWSTATE_AUTH_POLICY]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Policies")]
    auth_policy: Option<PathBuf>,

    #[command(flatten)]
    secrets: SecretFlags,

    #[command(flatten)]
    plugins: PluginFlags,

    #[command(flatten)]
    servers: ServerFlags,
}

/// Whose workflows a process runs, which decides its defaults.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A person's, at a terminal.
    Person,
    /// An agent's. With no egress policy, `http` reaches nothing.
    Agent,
    /// Anybody's, as a worker or a server does. Secret providers need access rules.
    Shared,
    /// As `Shared`, in a server with webhooks. With no access rules, its providers serve only their keys.
    Receiver,
}

/// What a process lets its runs do.
pub(crate) struct Rights {
    pub(crate) tasks: Tasks,
    /// The secrets with no access rule before them, for the keys of webhooks.
    pub(crate) providers: Providers,
    pub(crate) auth: Option<AuthPolicy>,
    pub(crate) settings: Settings,
    /// The command that executes what was accepted under these rights.
    pub(crate) executor: &'static str,
}

impl Rights {
    pub(crate) fn no_egress() -> Self {
        let mut settings = Settings::default();
        let tasks = Tasks::new(egress::closed(&mut settings));
        Self { tasks, providers: Providers::default(), auth: None, settings, executor: "worker" }
    }
}

impl Policy {
    /// Reads every file that the flags and the environment name, and starts the plugins.
    pub(crate) fn rights(&self, role: Role) -> Outcome<Rights> {
        FEDERATION.refuse_variables()?;
        let mut settings = Settings::default();
        let mut tasks = Tasks::new(self.egress.load(role != Role::Agent, &mut settings)?);
        if let Some(path) = path_or(self.task_policy.as_ref(), "FLOWSTATE_TASK_POLICY") {
            tasks = tasks.with_policy(settings.policy("--task-policy", "tasks", &path, TaskPolicy::parse)?);
        }
        let auth = self.auth_file().map(|path| settings.policy("--auth-policy", "auth", &path, AuthPolicy::parse));
        let auth = auth.transpose()?;
        let access = auth.as_ref().and_then(|auth| auth.secrets.clone());
        let access = access.or_else(|| (role == Role::Receiver).then(Access::default));
        let mut providers = self.secrets.load(&mut settings)?;
        let tasks = self.plugins.load(tasks, &mut providers, &mut settings)?;
        self.secrets.refuse_unused(&providers)?;
        let executor = executor(role, &providers, access.is_some())?;
        let tasks = self.servers.load(tasks, role, &mut settings)?;
        let tasks = tasks.with_secrets(Guarded { providers: providers.clone(), access });
        Ok(Rights { tasks, providers, auth, settings, executor })
    }

    /// The egress policy file in force.
    pub(crate) fn egress_file(&self) -> Option<PathBuf> {
        self.egress.file()
    }

    /// The auth policy file in force.
    pub(crate) fn auth_file(&self) -> Option<PathBuf> {
        path_or(self.auth_policy.as_ref(), "FLOWSTATE_AUTH_POLICY")
    }
}

/// A worker does not start with secrets that no rule guards, so such runs are left to the kind of command that
/// accepted them.
fn executor(role: Role, providers: &Providers, has_rules: bool) -> Outcome<&'static str> {
    match role {
        _ if has_rules || providers.is_empty() => Ok("worker"),
        Role::Person => Ok("watch ID"),
        Role::Agent => Ok("mcp"),
        Role::Shared | Role::Receiver => Err(Failure::new(
            "a worker or a server runs anybody's workflows, so its secret providers need rules: pass --auth-policy \
             with a `secrets:` section, such as `secrets: {allow: ['secret.name == \"API_TOKEN\"']}`",
        )),
    }
}

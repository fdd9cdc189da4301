//! The flags that say what the tasks of a run may do.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_runtime::{CLOSED_PROFILE, Permissions, Role};

use super::egress::EgressFlags;
use super::secrets::SecretFlags;
use super::servers::ServerFlags;
use super::{PluginFlags, PolicyWords, ProfileFlags, path_or};
use crate::failure::Outcome;
use crate::profile::Profile;
use crate::unsupported::FEDERATION;

#[derive(Args)]
pub(crate) struct Policy {
    #[command(flatten)]
    profile: ProfileFlags,

    #[command(flatten)]
    egress: EgressFlags,

    /// A YAML file that says who may use which task [env: FLOWSTATE_TASK_POLICY]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Policies")]
    task_policy: Option<PathBuf>,

    /// A YAML file that says what `exec` steps may run [env: FLOWSTATE_EXEC_POLICY]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Policies")]
    exec_policy: Option<PathBuf>,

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

impl Policy {
    /// Loads the profile that the flags and the environment ask for, and starts its plugins.
    pub(crate) fn start(&self, role: Role) -> Outcome<Profile> {
        let (permissions, words) = self.read(role)?;
        self.checked(self.profile.start(role, permissions, words)?)
    }

    /// As [`Self::start`], for a command that uses no store.
    pub(crate) fn start_local(&self) -> Outcome<Profile> {
        let (permissions, words) = self.read(Role::Terminal)?;
        self.checked(self.profile.start_local(permissions, words)?)
    }

    fn checked(&self, profile: Profile) -> Outcome<Profile> {
        self.secrets.refuse_unused(&profile.runtime.secret_providers()).map(|()| profile)
    }

    fn read(&self, role: Role) -> Outcome<(Permissions, PolicyWords)> {
        FEDERATION.refuse_variables()?;
        let mut words = PolicyWords::default();
        let permissions = Permissions {
            egress: self.egress.egress(role, &mut words),
            task_policy: path_or(self.task_policy.as_ref(), "FLOWSTATE_TASK_POLICY")
                .map(|path| words.add_path("--task-policy", &path)),
            auth_policy: path_or(self.auth_policy.as_ref(), "FLOWSTATE_AUTH_POLICY")
                .map(|path| words.add_path("--auth-policy", &path)),
            secrets: self.secrets.config(&mut words)?,
            plugins: self.plugins.config(&mut words)?,
            mcp_config: self.servers.file(&mut words),
            exec_policy: path_or(self.exec_policy.as_ref(), "FLOWSTATE_EXEC_POLICY")
                .map(|path| words.add_path("--exec-policy", &path)),
            ..Permissions::default()
        };
        if role == Role::Agent && permissions.egress.is_none() && !words.profile_name().is_empty() {
            // No other command has that default.
            words.prepend(CLOSED_PROFILE);
        }
        Ok((permissions, words))
    }
}

//! `--profile` and `--config`, and the choice between a named profile and one of policy flags.

use clap::Args;
use flowstate_runtime::{CLOSED_PROFILE, Permissions, ProfileName, Role, Selection};

use super::{ConfigFlag, PolicyWords, refuse_ignored};
use crate::failure::{Failure, Outcome};
use crate::profile::Profile;

#[derive(Args)]
#[command(next_help_heading = "Profile")]
pub(crate) struct ProfileFlags {
    /// Use this profile of the configuration file [default: agent for `flow mcp`, else terminal]
    #[arg(long, value_name = "NAME")]
    profile: Option<ProfileName>,

    #[command(flatten)]
    file: ConfigFlag,
}

impl ProfileFlags {
    /// Starts the profile of the policy flags that gave `permissions` and `words`, or with none, the named one.
    pub(super) fn start(&self, role: Role, permissions: Permissions, mut words: PolicyWords) -> Outcome<Profile> {
        let name = words.profile_name();
        let config = self.file.path();
        if role == Role::Server {
            refuse_ignored(self.profile.as_ref().map(|_| "--profile"), "here: the profile is always `server`")?;
        }
        if name.is_empty() {
            let profile = self.profile.clone().unwrap_or_else(|| role.default_profile());
            if profile != Role::Worker.default_profile() {
                words.add(&["--profile", &profile.to_string()]);
            }
            config.iter().for_each(|path| drop(words.add_path("--config", path)));
            return Profile::start(
                role,
                self.profile.clone().map_or(Selection::Default, Selection::Named),
                config,
                words,
            );
        }
        if let Some(profile) = &self.profile {
            return Err(Failure::new(format!(
                "--profile {profile} cannot be combined with policy flags or their variables ({name}); put those \
                 settings in the configuration file, or leave out --profile"
            )));
        }
        if role == Role::Terminal || role == Role::Agent {
            let reads_config = name == CLOSED_PROFILE;
            let unused = self.file.config.as_ref().filter(|_| !reads_config).map(|_| "--config");
            refuse_ignored(unused, &format!("beside policy flags or their variables ({name}); give one or the other"))?;
        }
        Profile::start(role, Selection::Own { name, permissions: permissions.into() }, config, words)
    }

    /// As [`Self::start`], for a command that executes nothing in a store.
    pub(super) fn start_local(&self, permissions: Permissions, words: PolicyWords) -> Outcome<Profile> {
        if words.profile_name() == CLOSED_PROFILE && self.profile.is_none() && self.file.config.is_none() {
            return Profile::closed();
        }
        self.start(Role::Terminal, permissions, words)
    }
}

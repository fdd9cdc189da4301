//! `--config`, and the profiles that a grant is for.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_runtime::{Config, Editor, ProfileName, Role, Selection};

use super::{PolicyWords, path_or};
use crate::failure::Outcome;
use crate::profile::Profile;

#[derive(Args)]
pub(crate) struct ConfigFlag {
    /// The file of profiles [env: FLOWSTATE_CONFIG] [default: flowstate/config.toml in your configuration folder]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Profile")]
    pub(super) config: Option<PathBuf>,
}

impl ConfigFlag {
    /// The file, unless it is the default one.
    pub(crate) fn path(&self) -> Option<PathBuf> {
        path_or(self.config.as_ref(), "FLOWSTATE_CONFIG")
    }

    pub(crate) fn read(&self) -> Outcome<Config> {
        Ok(Config::open(self.path().as_deref())?)
    }

    pub(crate) fn edit(&self) -> Outcome<Editor> {
        Ok(Editor::open(self.path().as_deref())?)
    }

    /// Loads what the service executes runs with.
    pub(crate) fn start_service(&self) -> Outcome<Profile> {
        let mut words = PolicyWords::default();
        words.add(&["--profile", &Role::Agent.default_profile().to_string()]);
        self.path().iter().for_each(|path| drop(words.add_path("--config", path)));
        Profile::start(Role::Service, Selection::Default, self.path(), words)
    }
}

#[derive(Args)]
pub(crate) struct Grantees {
    /// Change only this profile; repeat for more [default: agent and terminal]
    #[arg(long, value_name = "NAME", help_heading = "Profile")]
    profile: Vec<ProfileName>,

    #[command(flatten)]
    pub(crate) config: ConfigFlag,
}

impl Grantees {
    pub(crate) fn profiles(&self) -> Vec<ProfileName> {
        ProfileName::or_usual(&self.profile)
    }

    pub(crate) fn named(&self) -> &[ProfileName] {
        &self.profile
    }

    /// Such as `agent and terminal`.
    pub(crate) fn listed(&self) -> String {
        Vec::from_iter(self.profiles().iter().map(ProfileName::to_string)).join(" and ")
    }
}

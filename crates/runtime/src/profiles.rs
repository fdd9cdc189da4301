//! Which profiles a process works under, and where the permissions of each come from.

use std::fmt;
use std::str::FromStr;

use flowstate_sqlite::{Actor, PROGRAM_PREFIX, SERVER_PROFILE, is_named_profile};
use flowstate_tasks::Tasks;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::config::Config;
use crate::{Egress, Permissions};

const MAX_NAME_BYTES: usize = 64;
/// The name of a profile in the configuration file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct ProfileName(String);

/// Text that cannot name a profile.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} cannot name a profile; start with a lower-case letter, use up to {MAX_NAME_BYTES} of those, digits, `-` and \
     `_`, and do not begin with `{PROGRAM_PREFIX}`"
)]
pub struct BadProfileName(String);

impl TryFrom<String> for ProfileName {
    type Error = BadProfileName;

    fn try_from(name: String) -> Result<Self, BadProfileName> {
        let is_valid = name.len() <= MAX_NAME_BYTES && (is_named_profile(&name) || name == SERVER_PROFILE);
        if is_valid { Ok(Self(name)) } else { Err(BadProfileName(name)) }
    }
}

impl ProfileName {
    /// The profiles that a grant is for, unless it names one.
    pub fn usual() -> [Self; 2] {
        [Role::Agent, Role::Terminal].map(Role::default_profile)
    }

    /// `named`, or the usual ones if it is empty.
    pub fn or_usual(named: &[Self]) -> Vec<Self> {
        if named.is_empty() { Self::usual().into() } else { named.into() }
    }

    /// Whether it is some role's default.
    pub(crate) fn is_built_in(&self) -> bool {
        [Role::Terminal, Role::Agent, Role::Server].into_iter().any(|role| role.default_profile() == *self)
    }
}

impl FromStr for ProfileName {
    type Err = BadProfileName;

    fn from_str(name: &str) -> Result<Self, BadProfileName> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for ProfileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a process is for, which decides its default profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A person's command. It starts an MCP server only when a workflow needs it.
    Terminal,
    /// It serves an agent.
    Agent,
    /// It executes what the terminal and servers accepted.
    Worker,
    /// It accepts or executes anybody's workflows, under the `server` profile.
    Server,
    /// It executes every named profile, and starts an MCP server only when a workflow needs it.
    Service,
}

impl Role {
    pub(crate) fn actor(self) -> Actor {
        match self {
            Self::Terminal => Actor::Person,
            Self::Agent => Actor::Agent,
            Self::Service => Actor::Service,
            Self::Worker | Self::Server => Actor::Other,
        }
    }

    /// The profile that it has unless told otherwise.
    pub fn default_profile(self) -> ProfileName {
        let name = match self {
            Self::Terminal | Self::Worker | Self::Service => "terminal",
            Self::Agent => "agent",
            Self::Server => SERVER_PROFILE,
        };
        ProfileName(name.into())
    }
}

/// The profile that a process accepts work under.
#[derive(Clone)]
pub enum Selection {
    /// Its role's.
    Default,
    /// One in the configuration file.
    Named(ProfileName),
    /// One of its own. A [`Role::Server`] lays these permissions over the `server` profile instead.
    Own {
        /// What runs record. It must differ whenever `permissions` do.
        name: String,
        /// With no `egress`, an agent gets none and the other roles get public addresses.
        permissions: Box<Permissions>,
    },
    /// An embedder's.
    Program {
        /// The program's name, which stands for what its functions can do.
        name: String,
        /// Its functions, and its egress policy unless it names a profile.
        tasks: Tasks,
        /// The profile in the configuration file that gives it its permissions.
        profile: Option<ProfileName>,
    },
}

/// One profile of a process.
#[derive(Clone)]
pub(crate) struct Spec {
    /// What runs record.
    pub(crate) name: String,
    /// Its section of the configuration file.
    pub(crate) section: Option<ProfileName>,
    /// Permissions that override that section's. With neither a section nor overrides, `base` is used as it is.
    pub(crate) overrides: Option<Permissions>,
    /// The tasks to add to.
    pub(crate) base: Option<Tasks>,
    default_egress: Egress,
}

/// The stored name of the profile that permits nothing, whatever the configuration says. A process with this profile
/// also executes runs of the `agent` profile, with no network. A process with the `agent` profile also executes runs of
/// this one.
pub const CLOSED_PROFILE: &str = "--no-egress";

impl Spec {
    /// The profile that a process accepts work under, and then the others that it executes.
    pub(crate) fn all(role: Role, selection: Selection) -> Vec<Self> {
        let server = || Self::named(Role::Server.default_profile());
        match selection {
            Selection::Default => match role {
                Role::Terminal | Role::Server => vec![Self::named(role.default_profile())],
                Role::Agent => {
                    vec![Self::named(role.default_profile()), Self::own(role, CLOSED_PROFILE.into(), closed())]
                }
                Role::Service => ProfileName::usual().map(Self::named).into(),
                Role::Worker => vec![Self::named(role.default_profile()), server()],
            },
            Selection::Named(name) => vec![Self::named(name)],
            Selection::Own { permissions, .. } if role == Role::Server => vec![server().overridden(*permissions)],
            Selection::Own { name, permissions } => {
                let executes_agent = name == CLOSED_PROFILE;
                let mut all = vec![Self::own(role, name, (*permissions).clone())];
                all.extend((role == Role::Worker).then(|| server().overridden(*permissions)));
                all.extend(executes_agent.then(|| Self::named(Role::Agent.default_profile()).overridden(closed())));
                all
            }
            Selection::Program { name, tasks, profile } => {
                // Runs store the name, so it must be made the same way in every release.
                let permissions =
                    profile.as_ref().map_or(tasks.egress_statement().into(), |it| format!("profile {it}"));
                let digest = Sha256::new().chain_update(Sha256::digest(name)).chain_update(permissions).finalize();
                let name = format!("{PROGRAM_PREFIX}{}", hex::encode(&digest[..16]));
                let default_egress = profile.as_ref().map_or(Egress::None, default_egress);
                vec![Self { name, section: profile, overrides: None, base: Some(tasks), default_egress }]
            }
        }
    }

    pub(crate) fn named(name: ProfileName) -> Self {
        Self {
            name: name.0.clone(),
            default_egress: default_egress(&name),
            section: Some(name),
            overrides: None,
            base: None,
        }
    }

    fn own(role: Role, name: String, permissions: Permissions) -> Self {
        Self { name, section: None, ..Self::named(role.default_profile()).overridden(permissions) }
    }

    fn overridden(self, permissions: Permissions) -> Self {
        Self { overrides: Some(permissions), ..self }
    }

    /// Whether its runs may be anybody's.
    pub(crate) fn is_server(&self) -> bool {
        self.name == SERVER_PROFILE
    }

    pub(crate) fn permissions(&self, config: &Config) -> Option<Permissions> {
        let configured = self.section.as_ref().map(|name| config.profile(name));
        let defaults = Permissions { egress: Some(self.default_egress.clone()), ..Permissions::default() };
        let given = [self.overrides.clone(), configured].into_iter().flatten().reduce(Permissions::or)?;
        Some(given.or(defaults))
    }
}

fn closed() -> Permissions {
    Permissions { egress: Some(Egress::None), ..Permissions::default() }
}

pub(crate) fn default_egress(name: &ProfileName) -> Egress {
    let is_open = [Role::Terminal, Role::Server].into_iter().any(|role| role.default_profile() == *name);
    if is_open { Egress::Public } else { Egress::None }
}

//! What a person has granted a named profile: hosts, and secrets that are bound to hosts.

mod hosts;
mod pattern;
mod rate;

use flowstate_api::shell_word;
use flowstate_engine::{Need, NeedKind};

pub use self::hosts::{HostGrant, HostGrants, Reach};
pub use self::pattern::HostPattern;
pub use self::rate::{Limiter, Rate};

/// A profile that takes grants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grantee {
    /// Its name.
    pub profile: String,
    /// What a `flow` command needs to reach it, with a space before each word.
    pub flags: String,
    /// Whether its durable runs wait for what it lacks. If not, they fail.
    pub waits: bool,
}

impl Grantee {
    fn need(&self, kind: NeedKind, name: &str, command: &str) -> Need {
        Need {
            kind,
            name: name.into(),
            profile: self.profile.clone(),
            method: String::new(),
            is_private: false,
            command: format!("flow {command}{}", self.flags),
        }
    }

    /// The need for the secret `name`, to be sent to `hosts`.
    pub(crate) fn secret<'a>(&self, name: &str, hosts: impl IntoIterator<Item = &'a HostPattern>) -> Need {
        let hosts = String::from_iter(hosts.into_iter().map(|host| format!(" --for {}", host.word())));
        self.need(NeedKind::Secret, name, &format!("secret set {}{hosts}", shell_word(name)))
    }

    /// The need for the MCP server `name`.
    pub(crate) fn server(&self, name: &str) -> Need {
        let mut need = self.need(NeedKind::Tool, name, &format!("tools add {}", shell_word(name)));
        need.command += " -- COMMAND";
        need
    }
}

//! What a person has granted a named profile: hosts, rates and budgets, and the needs that ask for more.

mod budget;
mod counter;
mod hosts;
mod pattern;
mod rate;

use flowstate_api::shell_word;
use flowstate_engine::{CommandCall, ErrorKind, Need, NeedKind, TaskError};

pub(crate) use self::budget::DailyBudget;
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
            call: None,
            command: format!("flow {command}{}", self.flags),
        }
    }

    /// The need for the secret `name`, to be sent to `hosts`.
    pub(crate) fn secret<'a>(&self, name: &str, hosts: impl IntoIterator<Item = &'a HostPattern>) -> Need {
        let hosts = String::from_iter(hosts.into_iter().map(|host| format!(" --for {}", host.word())));
        self.need(NeedKind::Secret, name, &format!("secret set {}{hosts}", shell_word(name)))
    }

    /// The failure of an attempt that has this `need`. `other_remedy` ends its message.
    pub(crate) fn lacks(&self, need: Need, other_remedy: &str) -> TaskError {
        let cause = format!(
            "the profile `{}` lacks {need}; a person can grant it, with: {}{other_remedy}",
            self.profile, need.command
        );
        TaskError { need: self.waits.then(|| need.into()), ..TaskError::new(ErrorKind::PolicyDenied, cause) }
    }

    /// The need to run `call`. It asks for the program with its first argument, unless that is an option.
    pub(crate) fn command(&self, call: &CommandCall) -> Need {
        let words = call.argv.iter().take(2).take_while(|word| !word.starts_with('-'));
        let name = Vec::from_iter(words.map(|word| flowstate_api::posix_word(word))).join(" ");
        let dir = if call.dir.is_empty() { "DIR".into() } else { shell_word(&call.dir) };
        let variables = String::from_iter(call.variables.iter().map(|name| format!(" --env {}", shell_word(name))));
        let command = format!("allow --command {} --in {dir}{variables}", shell_word(&name));
        Need { call: Some(call.clone()), ..self.need(NeedKind::Command, &name, &command) }
    }

    pub(crate) fn model(&self, name: &str) -> Need {
        self.need(NeedKind::Model, name, &format!("model add {} --api API --url URL --id ID", shell_word(name)))
    }

    /// The need for the MCP server `name`.
    pub(crate) fn server(&self, name: &str) -> Need {
        let mut need = self.need(NeedKind::Tool, name, &format!("tools add {}", shell_word(name)));
        need.command += " -- COMMAND";
        need
    }
}

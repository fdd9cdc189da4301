//! Something that a task needs, and that its profile lacks until a person grants it.

use std::fmt;

use flowstate_api::pb;

/// What a person is asked to grant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    /// What `name` is the name of.
    pub kind: NeedKind,
    /// A host with any port, the first words of a command, or the name of a secret, an MCP server or a model.
    pub name: String,
    /// The profile that lacks it.
    pub profile: String,
    /// The method, if the host is allowed for other methods only.
    pub method: String,
    /// Whether the host is on this machine or on a private network.
    pub is_private: bool,
    /// The command that grants it.
    pub command: String,
    /// For a command, all that a grant must cover.
    pub call: Option<CommandCall>,
}

/// What an `exec` step asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommandCall {
    /// The program's name and its arguments.
    pub argv: Vec<String>,
    /// Where it is to run.
    pub dir: String,
    /// The names under its `env`.
    pub variables: Vec<String>,
}

/// The kinds of thing that can be granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NeedKind {
    /// Requests to a host.
    Host,
    /// A `user:` secret.
    Secret,
    /// The tools of an MCP server.
    Tool,
    /// Running a program.
    Command,
    /// A language model.
    Model,
}

impl NeedKind {
    /// Its name in answers.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Secret => "secret",
            Self::Tool => "tool",
            Self::Command => "command",
            Self::Model => "model",
        }
    }
}

impl From<Need> for pb::Need {
    fn from(Need { kind, name, profile, command, method, is_private, .. }: Need) -> Self {
        Self { kind: kind.as_str().into(), name, profile, command, note: String::new(), private: is_private, method }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.kind == NeedKind::Tool { "MCP server" } else { self.kind.as_str() };
        write!(f, "the {noun} {}", self.name)
    }
}

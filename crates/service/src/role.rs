//! What a caller may do in their tenant.

use std::fmt;
use std::str::FromStr;

use flowstate_api::{Code, Refusal, Status, descriptor};

/// Each role may do all that the ones before it may.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallerRole {
    /// Reads runs, workflows and schedules, without their sensitive values.
    Viewer,
    /// Also sends signals to runs.
    Approver,
    /// Calls all of `WorkflowService`.
    #[default]
    Author,
    /// Also calls `OperatorService`.
    Operator,
}

impl CallerRole {
    /// All of them, from the least.
    pub const ALL: [Self; 4] = [Self::Viewer, Self::Approver, Self::Author, Self::Operator];

    /// Its name in commands and files.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Approver => "approver",
            Self::Author => "author",
            Self::Operator => "operator",
        }
    }

    /// The least that may call a method of `WorkflowService`.
    pub fn least_for(method: &str) -> Self {
        descriptor::method(method).and_then(|method| method.serving.role.parse().ok()).unwrap_or_default()
    }

    /// Refuses `action`, such as a method's name, if this role is less than `least`.
    pub fn require(self, least: Self, action: &str) -> Result<(), Status> {
        if self >= least {
            return Ok(());
        }
        let message = format!("{action} needs the role {least}, and yours is {self}; ask whoever runs this server");
        Err(Status::new(Code::PermissionDenied, message))
    }
}

impl fmt::Display for CallerRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for CallerRole {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let known = Self::ALL.into_iter().find(|role| role.as_str() == text);
        known.ok_or_else(|| "a role is one of viewer, approver, author and operator".into())
    }
}

//! The one error of the public API.

use std::fmt;

use flowstate_api::{Code, Status};

/// What an embedder's own code may fail with.
pub(crate) type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// Why something was refused or failed. Its text names the cause and, where there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) Status);

impl Error {
    pub(crate) fn invalid(reason: impl ToString) -> Self {
        Self(Status::new(Code::InvalidArgument, reason.to_string()))
    }

    /// The kind of failure, as the Connect protocol spells it: `invalid_argument`, `not_found`, `unavailable` and so on.
    pub fn code(&self) -> String {
        self.0.code.to_string()
    }
}

#[doc(hidden)]
impl From<flowstate_runtime::Error> for Error {
    fn from(error: flowstate_runtime::Error) -> Self {
        let code =
            if matches!(error, flowstate_runtime::Error::NoThread(_)) { Code::Internal } else { Code::InvalidArgument };
        Self(Status::new(code, error.to_string()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

//! How a command fails, and the exit code that goes with it.

use std::fmt::Display;
use std::process::ExitCode;

use crate::terminal::{self, ERROR, Safe};

/// The result of anything that can end a command.
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// Why a command did not succeed.
#[derive(Debug)]
pub(crate) enum Failure {
    /// A refusal, as one line for each reason. Exit 1.
    Refused(Vec<String>),
    /// A finding that the command has already shown. Exit 1.
    Shown,
    /// A command line that cannot be understood. Exit 2.
    Usage(clap::Error),
}

impl Failure {
    pub(crate) fn new(reason: impl Display) -> Self {
        Self::Refused(vec![reason.to_string()])
    }

    pub(crate) fn no_thread(error: impl Display) -> Self {
        Self::new(format!("cannot start a thread: {error}; close other programs, or raise the limit on processes"))
    }

    /// Adds what came of the failure, or its remedy.
    pub(crate) fn and(mut self, more: &str) -> Self {
        if let Self::Refused(reasons) = &mut self {
            reasons.push(more.into());
        }
        self
    }

    /// Its reasons as one line.
    pub(crate) fn reason(self) -> String {
        match self {
            Self::Refused(reasons) => reasons.join("; "),
            Self::Shown => "stderr says why".into(),
            Self::Usage(error) => error.to_string(),
        }
    }

    pub(crate) fn report(self) -> ExitCode {
        match self {
            Self::Refused(reasons) => {
                for reason in reasons {
                    terminal::tell(format_args!("{ERROR}error:{ERROR:#} {}", Safe(&reason)));
                }
                ExitCode::FAILURE
            }
            Self::Shown => ExitCode::FAILURE,
            Self::Usage(error) => {
                terminal::tell(error.render().ansi().to_string().trim_end());
                ExitCode::from(2)
            }
        }
    }
}

impl From<flowstate_api::Refusal> for Failure {
    fn from(refusal: flowstate_api::Refusal) -> Self {
        Self::new(refusal)
    }
}

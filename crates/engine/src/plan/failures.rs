//! Named failures, and the lists of kinds that a step tolerates or retries.

use flowstate_api::{Refusal, pb};

use super::Operand;
use crate::ErrorKind;

/// A `fail` step.
#[derive(Debug)]
pub(crate) struct Fail {
    pub(crate) kind: ErrorKind,
    pub(crate) message: Option<Operand>,
}

/// The failures after which a step's list goes on.
#[derive(Debug, PartialEq)]
pub(crate) enum Tolerance {
    Any,
    /// It is empty for a step with no `continue_on_error`.
    Only(Vec<ErrorKind>),
}

impl Tolerance {
    pub(super) fn new(policy: &pb::StepPolicy) -> Result<Self, Refusal> {
        match (policy.continue_on_error, &policy.tolerated_kinds[..]) {
            (true, []) => Ok(Self::Any),
            (false, [_, ..]) => Err("`tolerated_kinds` needs `continue_on_error`".into()),
            (_, kinds) => Ok(Self::Only(kinds.iter().map(|kind| kind.as_str().into()).collect())),
        }
    }

    pub(crate) fn covers(&self, kind: &ErrorKind) -> bool {
        match self {
            _ if matches!(kind.as_str(), ErrorKind::PLUGIN_CONTRACT_MISMATCH | ErrorKind::WOULD_REPEAT) => false,
            Self::Any => true,
            Self::Only(kinds) => kinds.contains(kind),
        }
    }
}

/// For each of [`ErrorKind::RETRIED`], whether a step retries it.
pub(super) fn retried_kinds(only: &[String]) -> Result<[bool; 4], Refusal> {
    if let Some(other) = only.iter().find(|kind| !ErrorKind::from(kind.as_str()).is_retried()) {
        return Err(format!("`retry.only` names {other:?}, which is never retried").into());
    }
    Ok(ErrorKind::RETRIED.map(|kind| only.is_empty() || only.iter().any(|name| name == kind.as_str())))
}

/// Refuses a declared error that could be taken for one of ours.
pub(super) fn check_declared(workflow: &pb::Workflow) -> Result<(), Refusal> {
    match workflow.declared_errors.iter().find(|error| ErrorKind::built_in().any(|kind| kind == error.name)) {
        Some(error) => Err(format!("the error {:?} is a built-in kind; choose another name", error.name).into()),
        None => Ok(()),
    }
}

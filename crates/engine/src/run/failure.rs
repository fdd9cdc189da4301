//! A failure as it propagates up from a step, and its error messages.

use std::fmt::Display;

use super::state::Verdict;
use crate::plan::Name;
use crate::{Address, ErrorKind, Status, TaskError};

const FAIL: &str = "fail";

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) kind: ErrorKind,
    /// The blocks and steps that it has passed through, outermost first.
    pub(crate) path: String,
    /// The task that failed, if one did.
    pub(crate) task: Option<Name>,
    pub(crate) cause: String,
    pub(crate) address: Option<Address>,
}

impl Failure {
    fn new(kind: ErrorKind, cause: String) -> Self {
        Self { kind, path: String::new(), task: None, cause, address: None }
    }

    pub(crate) fn internal(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, cause.into())
    }

    pub(crate) fn expression(error: impl Display) -> Self {
        Self::new(ErrorKind::Expression, format!("evaluate expression: {error}"))
    }

    pub(crate) fn task(name: &Name, error: TaskError) -> Self {
        Self { task: Some(name.clone()), ..Self::new(error.kind, error.cause) }
    }

    /// What a `fail` step raises. It reads as a task's failure does, and always shows its kind.
    pub(crate) fn raised(kind: &ErrorKind, message: &str) -> Self {
        Self { task: Some(FAIL.into()), ..Self::new(kind.clone(), format!("task {FAIL:?} failed ({kind}): {message}")) }
    }

    /// Puts `place` at the front of the path.
    pub(crate) fn within(mut self, place: impl Display) -> Self {
        self.path = format!("{place}: {}", self.path);
        self
    }

    /// The text of `steps.<id>.error`. A task's failure reads the same at any depth.
    pub(crate) fn recorded(&self) -> String {
        match &self.task {
            Some(task) if !self.names_its_task(task) => format!("task {task:?} failed ({}): {}", self.kind, self.cause),
            Some(_) => self.cause.clone(),
            None => format!("{}{}", self.path, self.cause),
        }
    }

    pub(crate) fn into_verdict(self) -> Verdict {
        let message = match &self.task {
            Some(task) if !self.names_its_task(task) => format!("{}task {task:?}: {}", self.path, self.cause),
            _ => format!("{}{}", self.path, self.cause),
        };
        Verdict { status: Status::Failed, message, kind: Some(self.kind), address: self.address }
    }

    /// Whether the message already names the task, as a task policy's denial does, and so needs no prefix.
    fn names_its_task(&self, task: &str) -> bool {
        self.kind == ErrorKind::PolicyDenied && self.cause.starts_with(&format!("task {task:?} refused by"))
            || task == FAIL && self.cause.starts_with(&format!("task {FAIL:?} failed ("))
    }
}

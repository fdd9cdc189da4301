//! What a task provides.

use flowstate_cel::Map;
use flowstate_engine::{Catalog, ErrorKind, TaskError, TaskRequest, TaskSchema};
use futures_util::future::BoxFuture;

use crate::Attempt;

/// Something that a step can run.
pub trait Task: Send + Sync + 'static {
    /// Its name, inputs and outputs.
    fn schema(&self) -> TaskSchema;

    /// Whether an attempt whose outcome is unknown may safely be made again.
    fn is_repeatable(&self, request: &TaskRequest) -> bool;

    /// Whether `request` changes nothing outside, so that no failure of it has a side effect.
    fn is_read_only(&self, _request: &TaskRequest) -> bool {
        false
    }

    /// Whether a success changes anything outside the run. A resume repeats such a task only when it is told to.
    #[doc(hidden)]
    fn has_effect(&self, request: &TaskRequest) -> bool {
        !self.is_read_only(request)
    }

    /// What ends the message of an attempt that was cancelled, or ran out of time.
    #[doc(hidden)]
    fn stopped(&self, _is_out_of_time: bool) -> &'static str {
        ""
    }

    /// Makes one attempt, whose inputs fit the schema, and returns the outputs.
    ///
    /// The future is dropped at the deadline or on cancellation, so it must not block.
    fn run(&self, attempt: &Attempt<'_>) -> impl Future<Output = Result<Map, TaskError>> + Send;
}

/// A [`Task`] behind a pointer.
pub(crate) trait AnyTask: Send + Sync {
    fn is_repeatable(&self, request: &TaskRequest) -> bool;
    fn is_read_only(&self, request: &TaskRequest) -> bool;
    fn has_effect(&self, request: &TaskRequest) -> bool;
    fn stopped(&self, is_out_of_time: bool) -> &'static str;
    fn run<'a>(&'a self, attempt: &'a Attempt<'_>) -> BoxFuture<'a, Result<Map, TaskError>>;
}

impl<T: Task> AnyTask for T {
    fn is_repeatable(&self, request: &TaskRequest) -> bool {
        Task::is_repeatable(self, request)
    }

    fn is_read_only(&self, request: &TaskRequest) -> bool {
        Task::is_read_only(self, request)
    }

    fn has_effect(&self, request: &TaskRequest) -> bool {
        Task::has_effect(self, request)
    }

    fn stopped(&self, is_out_of_time: bool) -> &'static str {
        Task::stopped(self, is_out_of_time)
    }

    fn run<'a>(&'a self, attempt: &'a Attempt<'_>) -> BoxFuture<'a, Result<Map, TaskError>> {
        // Called inside the future, so that a panic before the first await is caught like any other.
        Box::pin(async move { Task::run(self, attempt).await })
    }
}

pub(crate) fn builtin_schema(name: &str) -> TaskSchema {
    Catalog::builtin().task(name).expect("the engine describes every built-in task").clone()
}

pub(crate) fn invalid_input(cause: impl Into<String>) -> TaskError {
    TaskError::new(ErrorKind::InvalidInput, cause)
}

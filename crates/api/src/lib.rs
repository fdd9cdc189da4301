//! The Flowstate schema and its wire forms. Internal to Flowstate: its API may change in any release.
//!
//! The .proto files under `proto/` are the one description of the API. The types in [`pb`] and the
//! [`WorkflowService`] trait are generated from them; [`json`] and [`rules`] work from their [`descriptor`]s, so a
//! new field or method needs no code here.

pub mod descriptor;
pub mod expr;
pub mod json;
mod path;
pub mod pb;
mod reflect;
mod refusal;
pub mod rules;
mod service;
mod status;
mod terminal;
pub mod time;
pub mod value;
pub mod wire;

pub use flowstate_cel::nearest;
pub use path::quoted;
pub use refusal::Refusal;
pub use service::{Reply, WorkflowService, dispatch};
pub use status::{Code, Status};
pub use terminal::{is_active, posix_word, shell_word};
pub use {buffa, buffa_types};

/// The stack of every thread that runs our code. Each recursion over input is bounded to fit in it.
pub const STACK_BYTES: usize = 16 << 20;

/// The most `files` that a request takes. The .proto files give the same number.
pub const MAX_SOURCE_FILES: usize = 64;

/// A value or expression on the wire that has no CEL counterpart.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConvertError(String);

impl ConvertError {
    fn new(reason: &str) -> Self {
        Self(reason.to_owned())
    }
}

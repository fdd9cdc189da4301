//! Drivers that run a workflow in this process. Internal to Flowstate: its API may change in any release.

pub mod debug;
pub mod inspect;
mod local;
mod redaction;
pub mod testing;

pub use local::{LocalRun, Progress};
pub use redaction::Redaction;

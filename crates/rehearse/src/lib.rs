//! Drivers that run a workflow in this process. Internal to Flowstate: its API may change in any release.

pub mod debug;
mod local;
pub mod testing;
mod veil;

pub use local::{LocalRun, Progress};
pub use veil::Veil;

//! What the RPCs of `WorkflowService` do. Internal to Flowstate: its API may change in any release.
//!
//! A [`Service`] checks what a [`Caller`] asks and decides what they may see. A [`Backend`](flowstate_backend::Backend) keeps and executes runs.

mod authoring;
mod catalog;
mod compiled;
mod control;
mod definition;
mod durable;
pub mod effort;
mod gate;
mod get;
mod list;
mod manual;
mod needs;
mod reach;
mod recorded;
mod resume;
mod role;
mod saved;
mod schedules;
mod service;
mod start;
mod steps;
mod submission;
mod webhook;

pub use definition::{SOURCE_NAME, compile_source};
pub use durable::Caller;
pub use gate::GateRef;
pub use role::CallerRole;
pub use service::Service;
pub use webhook::Delivered;

//! What the RPCs of `WorkflowService` do. Internal to Flowstate: its API may change in any release.
//!
//! A [`Service`] checks what a [`Caller`] asks and decides what they may see. A [`Backend`] keeps and executes runs.

mod authoring;
mod backend;
mod cache;
mod catalog;
mod compiled;
mod control;
mod definition;
mod durable;
pub mod effort;
mod get;
mod list;
mod manual;
mod recorded;
mod resume;
mod schedules;
mod service;
mod start;
mod submission;
pub mod timeline;
mod timeline_page;
mod webhook;

pub use backend::{
    Backend, How, Listed, NewRun, NewSchedule, RequestKey, RunRef, ScheduleChange, ScheduleRef, Started, StoredRun,
    Tenant, Until,
};
pub use cache::Cache;
pub use definition::{Definition, SOURCE_NAME};
pub use durable::Caller;
pub use flowstate_schedule::Cadence;
pub use recorded::Recorded;
pub use resume::ResumedRun;
pub use service::Service;
pub use timeline_page::TimelinePage;
pub use webhook::Delivered;

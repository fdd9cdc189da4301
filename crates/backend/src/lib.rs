//! The [`Backend`] trait, and the code that both back ends share. Internal to Flowstate: its API may change in any release.
//!
//! A back end stores runs and schedules. It moves a run with a [`Driver`], and carries out each task with an [`Attempt`].

mod attempt;
pub mod audit;
mod backend;
mod cache;
mod driver;
mod file_watch;
mod metrics;
mod milestone;
pub mod notification;
mod outbox;
mod resume;
mod runs;
mod saved;
mod schedules;
mod selection;
mod slot;
pub mod timeline;
mod timeline_page;
pub mod traces;

pub use attempt::{Attempt, Ended, NO_ROOM, Requester, handed_back, lost};
pub use audit::AuditLine;
pub use backend::Backend;
pub use cache::Cache;
pub use driver::{Applied, Driver, Moved};
pub use file_watch::FileWatch;
pub use flowstate_schedule::Cadence;
pub use metrics::{Census, RUN_METRICS};
pub use milestone::{Milestone, failure_of};
pub use notification::{ENTITY_PREFIX, Topic, asks_a_person};
pub use outbox::{Outbox, Subscription, Unsent, is_unanswered};
pub use resume::{Corrected, Recorded, ResumedRun};
pub use runs::{Definition, How, Listed, NewRun, RequestKey, RunRef, Started, StoredRun, Tenant, Until};
pub use saved::{NewVersion, Saver, Version, WorkflowRef};
pub use schedules::{NewSchedule, ScheduleChange, ScheduleRef};
pub use selection::{Group, MAX_IN_STATUS, RECENT, Selection, has_failed, trim_status};
pub use slot::Slot;
pub use timeline_page::TimelinePage;

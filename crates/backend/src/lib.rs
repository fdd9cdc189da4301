//! The [`Backend`] trait, and the code that both back ends share. Internal to Flowstate: its API may change in any release.
//!
//! A back end stores runs and schedules. It moves a run with a [`Driver`], and carries out each task with an [`Attempt`].

mod attempt;
mod backend;
mod cache;
mod driver;
mod milestone;
pub mod notification;
mod resume;
mod runs;
mod saved;
mod schedules;
mod selection;
mod slot;
pub mod timeline;
mod timeline_page;

pub use attempt::{Attempt, Ended, NO_ROOM, Requester, handed_back, lost};
pub use backend::Backend;
pub use cache::Cache;
pub use driver::{Applied, Driver, Moved};
pub use flowstate_schedule::Cadence;
pub use milestone::{Milestone, failure_of};
pub use notification::{ENTITY_PREFIX, Topic, asks_a_person};
pub use resume::{Corrected, Recorded, ResumedRun};
pub use runs::{Definition, How, Listed, NewRun, RequestKey, RunRef, Started, StoredRun, Tenant, Until};
pub use saved::{NewVersion, Saver, Version, WorkflowRef};
pub use schedules::{NewSchedule, ScheduleChange, ScheduleRef};
pub use selection::{Group, RECENT, Selection};
pub use slot::Slot;
pub use timeline_page::TimelinePage;

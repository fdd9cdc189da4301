//! How schedules are named, created and changed.

use std::sync::Arc;

use flowstate_api::{Code, Status, pb};
use flowstate_cel::Timestamp;
use flowstate_engine::Run;

use crate::{Cadence, Definition, Tenant};

/// Names a schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScheduleRef {
    /// Whose it is.
    pub tenant: Tenant,
    /// Its name.
    pub name: String,
}

impl ScheduleRef {
    /// The error for a schedule that is absent, or another tenant's.
    pub fn missing(&self) -> Status {
        Status::new(Code::NotFound, format!("no such schedule {:?}; list the schedules to see their names", self.name))
    }

    /// The error for a name that is taken.
    pub fn taken(&self) -> Status {
        let message = format!("a schedule named {:?} already exists; replace it, or choose another name", self.name);
        Status::new(Code::AlreadyExists, message)
    }
}

/// A schedule that has passed every check of its submission.
#[derive(Clone, Debug)]
pub struct NewSchedule {
    /// Its tenant and name.
    pub id: ScheduleRef,
    /// Its workflow.
    pub definition: Arc<Definition>,
    /// The run that each firing copies, and gives new ids.
    pub template: Run,
    /// When it fires.
    pub cadence: Cadence,
    /// Whether it starts out paused.
    pub paused: bool,
    /// Why it is created, which is its first note.
    pub reason: String,
    /// Past times to fire for now, each under an overlap policy.
    pub backfill: Vec<(Timestamp, pb::schedule_trigger::Overlap)>,
    /// Whether it takes the place of a schedule of its name, and keeps that one's history.
    pub replaces: bool,
    /// Set if it is created by the name of a saved workflow.
    pub saver: Option<crate::Saver>,
}

/// Something done to a schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScheduleChange {
    /// Stop firing, with this note.
    Pause(String),
    /// Fire again from now on, with this note.
    Resume(String),
    /// Fire once now, even if paused, for this reason.
    Trigger(String),
    /// Forget it, and leave its runs alone.
    Delete,
}

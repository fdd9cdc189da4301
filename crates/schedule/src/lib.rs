//! Checks a schedule, and gives its times. Internal to Flowstate: its API may change in any release.
//!
//! [`Cadence::checked`] is the one definition of a valid schedule. It also resolves the cron lines and `every` into
//! `resolved_cron`, which is stored with the schedule. [`Cadence::new`] reads what was stored, and applies none of
//! the rules for new schedules, so a stored schedule keeps its times.

mod ambiguity;
mod cadence;
mod calendar;
mod check;
mod cron;
mod error;
mod export;
mod transitions;
mod utc;

pub use cadence::Cadence;
pub use error::{Fault, Part, ScheduleError};
pub use export::{Interval, PlainSchedule};

//! Starting the run that goes on from one that stopped.

use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_backend::{Cadence, ResumedRun, RunRef, ScheduleRef, timeline};
use flowstate_engine::Event;

use super::Batch;
use crate::error::Result;
use crate::tables::inbox::Posted;
use crate::tables::runs;
use crate::tables::{ScheduleKey, journal, schedules, summaries};

impl Batch<'_> {
    pub(crate) fn resume(&mut self, resumed: &ResumedRun) -> Result<()> {
        let ResumedRun { stopped: named, run_id, resumption, by, reason, .. } = resumed;
        let stopped = runs::named(self.db, named)?;
        if runs::find(self.db, &RunRef { run_id: None, ..named.clone() })? != Some(stopped.key) {
            return Err(named.superseded().into());
        }
        // By name, since the schedule may have been deleted and created again.
        let name = resumption.run.origin().trigger.name.clone();
        let schedule = match stopped.schedule {
            Some(_) => schedules::find(self.db, &ScheduleRef { tenant: named.tenant.clone(), name })?,
            None => None,
        };
        schedule.map(|schedule| self.check_overlap(named, schedule)).transpose()?;
        let noted = timeline::of_resume(self.now.timestamp(), named, by);
        let head = journal::begin(self.db, self.now, resumption.run.snapshot(), vec![noted])?;
        let key = runs::insert_successor(self.db, stopped.key, run_id, reason, self.now, head)?;
        schedule.map(|schedule| runs::set_schedule(self.db, key, schedule)).transpose()?;
        self.follow(key)?;
        self.advance(key, vec![Posted::new(self.now, Event::Started)])
    }

    /// A resumed run counts as one of its schedule's, so it may not overlap another unless they all may.
    fn check_overlap(&self, named: &RunRef, key: ScheduleKey) -> Result<()> {
        let Some(&open) = runs::open_of(self.db, key, 1)?.first() else { return Ok(()) };
        let cadence = Cadence::new(&schedules::read(self.db, key)?.description.trigger);
        if cadence.is_ok_and(|cadence| cadence.overlap() == Overlap::OVERLAP_ALLOW_ALL) {
            return Ok(());
        }
        let other = summaries::one(self.db, open)?.workflow_id;
        let why =
            format!("its schedule lets no two runs overlap, and {other:?} is open; resume it once that has ended");
        Err(named.unresumable(why).into())
    }
}

//! Creating and changing schedules.

use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_api::{Code, Status, pb, value};
use flowstate_backend::{Cadence, NewSchedule, ScheduleChange, ScheduleRef};

use super::Batch;
use crate::error::Result;
use crate::tables::schedules::{self, Firing, Queue, Schedule};
use crate::tables::{Moment, ScheduleKey, executors, runs, workflows};

impl Batch<'_> {
    pub(crate) fn create_schedule(&mut self, new: &NewSchedule) -> Result<()> {
        if schedules::find(self.db, &new.id)?.is_some() {
            return Err(new.id.taken().into());
        }
        executors::note_profile(self.db, &self.shared.config)?;
        workflows::store(self.db, &new.definition)?;
        let description = pb::ScheduleDescription {
            workflow_name: new.definition.workflow.name.clone(),
            trigger: new.cadence.trigger().clone().into(),
            inputs: value::named(&new.template.shown_inputs()),
            ..Default::default()
        };
        let next_at = new.cadence.next_after(self.now.timestamp()).map(Moment::from);
        let key = schedules::insert(self.db, new, &description, self.profile(), next_at)?;
        // The open runs of a deleted schedule of this name count for its overlap policy.
        let prefix = super::firing::run_prefix(&new.id.tenant, &new.id.name);
        for (run, workflow_id) in runs::of_deleted_schedules(self.db, &new.id.tenant)? {
            if workflow_id.strip_prefix(&prefix).is_some_and(|time| time.parse::<flowstate_cel::Timestamp>().is_ok()) {
                runs::set_schedule(self.db, run, key)?;
            }
        }
        new.backfill.iter().try_for_each(|&(nominal, overlap)| self.fire_by_hand(key, nominal.into(), overlap))
    }

    pub(crate) fn change_schedule(&mut self, named: &ScheduleRef, change: ScheduleChange) -> Result<()> {
        let key = schedules::named(self.db, named)?;
        let mut schedule = schedules::read(self.db, key)?;
        match change {
            ScheduleChange::Delete => schedules::delete(self.db, key),
            ScheduleChange::Pause(note) => schedules::set_paused(self.db, key, true, &note),
            ScheduleChange::Resume(note) => {
                let cadence = usable_cadence(&schedule)?;
                if schedule.description.paused {
                    schedule.next_at = cadence.next_after(self.now.timestamp()).map(Moment::from);
                }
                schedules::set_paused(self.db, key, false, &note)?;
                schedules::update(self.db, &schedule, Some(Moment::AT_ONCE))
            }
            ScheduleChange::Trigger(_) => {
                self.fire_by_hand(key, self.now, usable_cadence(&schedule)?.overlap())?;
                schedules::set_wake(self.db, key, Some(Moment::AT_ONCE))
            }
        }
    }

    fn fire_by_hand(&self, key: ScheduleKey, nominal: Moment, overlap: Overlap) -> Result<()> {
        schedules::push(self.db, key, Queue::Fresh, Firing { nominal, due: nominal, overlap, manual: true })
    }
}

fn usable_cadence(schedule: &Schedule) -> Result<Cadence, Status> {
    Cadence::new(&schedule.description.trigger).map_err(|fault| {
        Status::new(
            Code::FailedPrecondition,
            format!("the schedule cannot fire: {fault}; delete it, and create it again"),
        )
    })
}

//! Creating and changing schedules.

use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_api::{Code, Status, pb, value};
use flowstate_backend::{Cadence, NewSchedule, ScheduleChange, ScheduleRef, WorkflowRef};

use super::Batch;
use crate::Rights;
use crate::error::Result;
use crate::tables::schedules::{self, Firing, Ownership, Queue, Schedule};
use crate::tables::{Moment, ScheduleKey, executors, runs, saved, workflows};

impl Batch<'_> {
    pub(crate) fn create_schedule(&mut self, new: &NewSchedule) -> Result<()> {
        let config = &self.shared.config;
        let rights = config.rights_for(new.saver.as_ref())?;
        let old = self.schedule_to_replace(new)?;
        let id = WorkflowRef { tenant: new.id.tenant.clone(), name: new.definition.workflow.name.clone() };
        let ownership = Ownership {
            creator: Some(config.profile.name.clone()).filter(|own| *own != rights.profile),
            saved: saved::find(self.db, &id)?.filter(|_| new.saver.is_some()).map(|saved| saved.key),
            is_trigger: false,
        };
        self.write_schedule(new, old, &rights, &ownership)
    }

    /// The schedule that has the name of `new`, if there is one and `new` may take its place.
    pub(super) fn schedule_to_replace(&self, new: &NewSchedule) -> Result<Option<Schedule>> {
        let Some(key) = schedules::find(self.db, &new.id)? else { return Ok(None) };
        if !new.replaces {
            return Err(new.id.taken().into());
        }
        self.own_schedule(key).map(Some)
    }

    fn own_schedule(&self, key: ScheduleKey) -> Result<Schedule> {
        let schedule = schedules::read(self.db, key)?;
        self.shared
            .config
            .check_owner(format_args!("the schedule {:?}", schedule.description.name), schedule.owner())?;
        Ok(schedule)
    }

    pub(super) fn write_schedule(
        &mut self,
        new: &NewSchedule,
        old: Option<Schedule>,
        rights: &Rights,
        ownership: &Ownership,
    ) -> Result<()> {
        executors::note_profile(self.db, &self.shared.config)?;
        workflows::store(self.db, &new.definition)?;
        let mut next_at = new.cadence.next_after(self.now.timestamp()).map(Moment::from);
        let mut history = pb::ScheduleDescription::default();
        if let Some(old) = old {
            if old.rights != *rights {
                // What the last owner asked for must not run with the rights of the new one.
                schedules::clear_firings(self.db, old.key)?;
            } else if *old.description.trigger == *new.cadence.trigger() {
                // A time that has come and not fired yet is still owed.
                next_at = old.next_at;
            }
            history = old.description;
        }
        let keeps_note = new.reason.is_empty() || history.paused && !new.paused;
        let description = pb::ScheduleDescription {
            workflow_name: new.definition.workflow.name.clone(),
            trigger: new.cadence.trigger().clone().into(),
            inputs: value::named(&new.template.shown_inputs()),
            paused: new.paused || history.paused,
            note: if keeps_note { history.note.clone() } else { new.reason.clone() },
            ..history
        };
        let key = schedules::write(self.db, new, &description, rights, ownership, next_at)?;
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
        let mut schedule = self.own_schedule(key)?;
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

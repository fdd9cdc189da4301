//! Saving and deleting workflows. Each makes all its checks before it writes anything.

use flowstate_backend::{NewVersion, ScheduleRef, WorkflowRef};

use super::Batch;
use crate::error::Result;
use crate::tables::saved::{self, Saved};
use crate::tables::schedules::{self, Ownership, Schedule};
use crate::tables::{executors, workflows};
use crate::{Actor, is_named_profile};

impl Batch<'_> {
    /// Says whether it added a version.
    pub(crate) fn save_workflow(&mut self, new: &NewVersion) -> Result<bool> {
        let config = &self.shared.config;
        if new.is_offered && !(config.actor == Actor::Person && is_named_profile(self.profile())) {
            return Err(NewVersion::cannot_offer().into());
        }
        let old = self.own_workflow(&new.id)?;
        if old.is_none() {
            NewVersion::check_room(saved::count(self.db, &new.id.tenant)? as usize)?;
        }
        let old_schedule =
            new.schedule.as_ref().map(|schedule| self.schedule_to_replace(schedule)).transpose()?.flatten();
        old_schedule.iter().try_for_each(|old| new.check_replaces(&old.description))?;
        let latest =
            old.as_ref().map(|old| saved::version(self.db, old.key, old.summary.version)).transpose()?.flatten();
        let is_changed = latest
            .is_none_or(|(digest, attachments)| digest != new.definition.digest || attachments != new.attachments);
        let mut summary = old.as_ref().map(|old| old.summary.clone()).unwrap_or_default();
        if is_changed {
            summary = new.summary(summary.version + 1, self.now.message());
        }
        executors::note_profile(self.db, config)?;
        workflows::store(self.db, &new.definition)?;
        let key = saved::write(self.db, new, self.profile(), &summary)?;
        if is_changed {
            saved::add_version(self.db, key, summary.version, new)?;
        }
        if !new.is_offered || old.is_some_and(|old| old.saver.profile != self.profile()) {
            schedules::withdraw_offer(self.db, key)?;
        }
        match &new.schedule {
            Some(schedule) => {
                let ownership = Ownership { creator: None, saved: Some(key), is_trigger: true };
                self.write_schedule(schedule, old_schedule, &config.rights_for(None)?, &ownership)?;
            }
            None => self.delete_trigger(&new.id)?,
        }
        Ok(is_changed)
    }

    pub(crate) fn delete_workflow(&mut self, id: &WorkflowRef) -> Result<()> {
        let old = self.own_workflow(id)?.ok_or_else(|| id.missing())?;
        self.delete_trigger(id)?;
        schedules::withdraw_offer(self.db, old.key)?;
        saved::delete(self.db, old.key)
    }

    fn own_workflow(&self, id: &WorkflowRef) -> Result<Option<Saved>> {
        let Some(old) = saved::find(self.db, id)? else { return Ok(None) };
        self.shared.config.check_owner(format_args!("the saved workflow {:?}", id.name), &old.saver.profile)?;
        Ok(Some(old))
    }

    /// Deletes the schedule that saving the workflow made, unless another profile has adopted it.
    fn delete_trigger(&self, id: &WorkflowRef) -> Result<()> {
        let is_own = |schedule: &Schedule| self.shared.config.check_owner(format_args!(""), schedule.owner()).is_ok();
        trigger_of(self.db, id)?.filter(is_own).map_or(Ok(()), |schedule| schedules::delete(self.db, schedule.key))
    }
}

/// The schedule that saving a workflow made.
pub(crate) fn trigger_of(db: &rusqlite::Connection, id: &WorkflowRef) -> Result<Option<Schedule>> {
    let key = schedules::find(db, &ScheduleRef { tenant: id.tenant.clone(), name: id.name.clone() })?;
    Ok(key.map(|key| schedules::read(db, key)).transpose()?.filter(|schedule| schedule.ownership.is_trigger))
}

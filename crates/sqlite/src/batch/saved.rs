//! Saving and deleting workflows. Each makes all its checks before it writes anything.

use flowstate_api::{Code, Status, pb};
use flowstate_backend::{NewVersion, ScheduleRef, WorkflowRef};

use super::Batch;
use crate::error::Result;
use crate::tables::saved::{self, Saved};
use crate::tables::schedules::{self, Ownership, Schedule};
use crate::tables::{executors, workflows};
use crate::{Actor, is_named_profile};

/// The most workflows that one tenant may have saved.
const MAX_SAVED: u32 = 10_000;

impl Batch<'_> {
    /// Says whether it added a version.
    pub(crate) fn save_workflow(&mut self, new: &NewVersion) -> Result<bool> {
        let config = &self.shared.config;
        let refuse = |code, message: String| Err(Status::new(code, message).into());
        if new.is_offered && !(config.actor == Actor::Person && is_named_profile(self.profile())) {
            return refuse(
                Code::PermissionDenied,
                "only `flow save` under a named profile can offer a workflow".into(),
            );
        }
        let old = self.own_workflow(&new.id)?;
        if old.is_none() && saved::count(self.db, &new.id.tenant)? >= MAX_SAVED {
            return refuse(
                Code::ResourceExhausted,
                format!("{MAX_SAVED} workflows are saved, which is the limit; delete some"),
            );
        }
        let old_schedule =
            new.schedule.as_ref().map(|schedule| self.schedule_to_replace(schedule)).transpose()?.flatten();
        if let Some(other) =
            old_schedule.as_ref().map(|it| &it.description).filter(|it| it.workflow_name != new.id.name)
        {
            let (name, workflow) = (&other.name, &other.workflow_name);
            let message =
                format!("the schedule {name:?} runs the workflow {workflow:?}; delete it, or rename this workflow");
            return refuse(Code::AlreadyExists, message);
        }

        let latest =
            old.as_ref().map(|old| saved::version(self.db, old.key, old.summary.version)).transpose()?.flatten();
        let is_changed = latest
            .is_none_or(|(digest, attachments)| digest != new.definition.digest || attachments != new.attachments);
        let mut summary = old.as_ref().map(|old| old.summary.clone()).unwrap_or_default();
        if is_changed {
            summary = describe(new, summary.version + 1, self.now.message());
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

fn describe(new: &NewVersion, version: i32, now: pb::Timestamp) -> pb::SavedWorkflow {
    let workflow = &new.definition.workflow;
    pb::SavedWorkflow {
        description: workflow.description.clone().unwrap_or_default(),
        version,
        saved_at: now.into(),
        webhooks: workflow
            .triggers
            .webhooks
            .iter()
            .map(|hook| format!("/webhooks/{}/{}", workflow.name, hook.name))
            .collect(),
        ..Default::default()
    }
}

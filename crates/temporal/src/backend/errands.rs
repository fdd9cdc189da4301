//! Doing the [errands](crate::errands) that ask for a run's turn, and that tell what it has done.

use flowstate_api::pb::Enumeration;
use flowstate_api::pb::concurrency::OnConflict;
use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_api::{Status, pb};
use flowstate_backend::{RUN_METRICS, ScheduleChange, ScheduleRef, StoredRun, Tenant, Topic};

use super::Cluster;
use super::lines::{Entry, Place, Standing};
use crate::errands::{Ask, News, Sender, Told, Turn};
use crate::rpc::found;
use crate::time;

// `activity` names the errand, so that a repeat tells nothing twice.
impl Cluster {
    pub(crate) async fn answer_ask(
        &self,
        Ask { run, on_conflict, overlap, has_waited }: &Ask,
        activity: &[u8],
    ) -> Result<Turn, Status> {
        let tenant = run.tenant();
        let place = Place::new(&run.ticket, &run.workflow_id, &run.run_id);
        if overlap.is_some()
            && !has_waited
            && let Some(most) = self.exceeded_limit(&tenant, Some(&run.workflow_id)).await?
        {
            return self.miss(run, &Tenant::too_many_runs(most).message, activity).await;
        }
        if overlap.is_some_and(|overlap| overlap != Overlap::OVERLAP_ALLOW_ALL as i32)
            && let Some(resumed) = self.leave(&self.schedule_line(&tenant, &run.schedule), None).await?
        {
            let cause = format!("the resumed run {:?} of its schedule is open", resumed.workflow_id);
            if *overlap == Some(Overlap::OVERLAP_SKIP as i32) {
                return Ok(skipped(&cause));
            }
            // It must not keep a place meanwhile, since the resumed run may be behind it.
            if !run.slot.is_empty() {
                self.leave(&self.slot_line(&tenant, &run.slot), Some(&place)).await?;
            }
            return Ok(Turn { notice: format!("it waits for its turn: {cause}"), ..Turn::default() });
        }
        if run.slot.is_empty() {
            return Ok(Turn { may_start: true, ..Turn::default() });
        }
        // A server has told a caller that a run with a ticket was accepted, so that one waits even if it lost its place.
        let on_conflict = OnConflict::from_i32(*on_conflict).filter(|_| run.ticket.is_empty());
        let entry = Entry::under(on_conflict.unwrap_or(OnConflict::ON_CONFLICT_QUEUE));
        Ok(match self.enter(&self.slot_line(&tenant, &run.slot), &place, entry).await? {
            Standing::First => Turn { may_start: true, ..Turn::default() },
            Standing::Behind { holder, runs_ahead } => Turn {
                notice: StoredRun::queued_behind(&holder.workflow_id),
                runs_ahead: runs_ahead.try_into().unwrap_or(u32::MAX),
                ..Turn::default()
            },
            Standing::Refused(holder) => skipped(&format!("run {:?} had its concurrency key", holder.workflow_id)),
            Standing::Superseded => Turn::default(),
        })
    }

    /// Turns a firing away, and tells of that.
    async fn miss(&self, run: &Sender, cause: &str, activity: &[u8]) -> Result<Turn, Status> {
        let notification = pb::Notification {
            time: flowstate_api::time::timestamp(time::now()).into(),
            tenant: run.tenant.clone(),
            workflow: run.workflow.clone(),
            schedule: run.schedule.clone(),
            text: format!("A firing of the schedule {} started no run: {cause}.", run.schedule),
            ..Default::default()
        };
        self.notify(&run.tenant(), &[Told::new(Topic::ScheduleMissed, &notification)], activity).await?;
        RUN_METRICS.count_dropped_firings(1, 0);
        Ok(unstarted(cause))
    }

    pub(crate) async fn take_news(&self, news: &News, activity: &[u8]) -> Result<(), Status> {
        let News { run, notifications, has_ended } = news;
        let tenant = run.tenant();
        if *has_ended {
            let place = Place::new(&run.ticket, &run.workflow_id, &run.run_id);
            self.leave(&self.slot_line(&tenant, &run.slot), Some(&place)).await?;
        }
        if notifications.iter().any(|told| told.topic == Topic::RunHeld.as_str()) {
            self.pause_for_held(run).await?;
        }
        self.notify(&tenant, notifications, activity).await
    }

    /// Temporal pauses a schedule for a run that closes as failed, which a held run does not.
    async fn pause_for_held(&self, run: &Sender) -> Result<(), Status> {
        if run.schedule.is_empty() {
            return Ok(());
        }
        let id = ScheduleRef { tenant: run.tenant(), name: run.schedule.clone() };
        let policies = self.describe_any(&id).await?.and_then(|found| found.schedule?.policies);
        if policies.is_some_and(|policies| policies.pause_on_failure) {
            let note = format!("paused because run {} failed", run.workflow_id);
            found(self.change(&id, ScheduleChange::Pause(note)).await)?;
        }
        Ok(())
    }
}

fn skipped(cause: &str) -> Turn {
    RUN_METRICS.count_dropped_firings(0, 1);
    unstarted(cause)
}

fn unstarted(cause: &str) -> Turn {
    Turn { is_skipped: true, notice: format!("it was skipped, and ran no step: {cause}"), ..Turn::default() }
}

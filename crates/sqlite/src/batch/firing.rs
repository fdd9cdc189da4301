//! Firing a schedule. A firing is taken and its run started in one transaction, so it happens once.

use std::time::Duration;

use flowstate_api::pb;
use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_backend::{AuditLine, Cadence, RunRef, Tenant, Topic};
use flowstate_cel::Timestamp;
use flowstate_engine::{Event, Origin, Run};
use uuid::Uuid;

use super::Batch;
use crate::Report;
use crate::error::{Error, Result};
use crate::tables::inbox::Posted;
use crate::tables::runs::{self, Header, NewRow};
use crate::tables::schedules::{self, Firing, Kind, Queue, Schedule};
use crate::tables::{Moment, ScheduleKey, pruned, saved};

/// The most due times that one batch examines, and the most firings that it handles, so that catching up after an
/// outage delays no other work.
const MAX_TIMES: usize = 2000;
const MAX_FIRINGS: usize = 64;
/// Up to this many missed times are counted one by one.
const MAX_COUNTED: u128 = 100_000;
const RECENT_RUNS: usize = 10;
const MONTH: Duration = Duration::from_hours(31 * 24);

/// A schedule while it fires.
struct Firer {
    schedule: Schedule,
    cadence: Cadence,
    template: Run,
}

impl Firer {
    fn run_for(&self, firing: Firing) -> RunRef {
        let tenant = Tenant::of(&self.template.origin().identity);
        let workflow_id =
            format!("{}{}", run_prefix(&tenant, &self.schedule.description.name), firing.nominal.timestamp());
        RunRef { tenant, workflow_id, run_id: None }
    }
}

/// What the workflow ids of a schedule's runs start with. The nominal time follows.
pub(super) fn run_prefix(tenant: &Tenant, schedule: &str) -> String {
    format!("flowstate-schedule-{}_{schedule}-", tenant.0)
}

/// How many firings have started no run, for each reason.
fn dropped(Schedule { description, .. }: &Schedule) -> [(i64, &'static str); 2] {
    [
        (
            description.num_actions_missed_catchup_window,
            "missed, because nothing executed it within its `catchup_window`",
        ),
        (description.num_actions_skipped_overlap, "skipped under its `overlap` policy or its concurrency key"),
    ]
}

impl Batch<'_> {
    pub(super) fn fire(&mut self, key: ScheduleKey) -> Result<()> {
        let schedule = schedules::read(self.db, key)?;
        let name = schedule.description.name.clone();
        let workflow = schedule.description.workflow_name.clone();
        let missed =
            |text| pb::Notification { workflow: workflow.clone(), schedule: name.clone(), text, ..Default::default() };
        let mut firer = match self.firer(schedule) {
            Ok(firer) => firer,
            Err(Error::Unreadable(cause)) => {
                let note = format!("paused because it cannot be read back: {cause}");
                self.after.reports.push(Report::Trouble(format!("schedule {name}: {note}")));
                self.notify(Topic::ScheduleMissed, missed(format!("The schedule is {note}")))?;
                schedules::set_paused(self.db, key, true, &note)?;
                return schedules::set_wake(self.db, key, None);
            }
            Err(error) => return Err(error),
        };
        let before = dropped(&firer.schedule);
        let next_due = self.queue_due_times(&mut firer)?;
        for _ in 0..MAX_FIRINGS {
            let Some((queue, kind)) = self.next_queue(&firer.schedule)? else { break };
            if let Some(firing) = schedules::pop(self.db, key, queue, kind)? {
                self.judge(&mut firer, firing)?;
            }
        }
        for ((before, why), (after, _)) in before.into_iter().zip(dropped(&firer.schedule)) {
            if after > before {
                self.after
                    .reports
                    .push(Report::Trouble(format!("schedule {name}: {} firing(s) {why}", after - before)));
            }
        }
        let count = firer.schedule.description.num_actions_missed_catchup_window - before[0].0;
        self.after.missed_firings += count;
        self.after.skipped_firings += firer.schedule.description.num_actions_skipped_overlap - before[1].0;
        if count > 0 {
            let text = format!("Nothing was executing the schedule {name} in time for {count} of its firings.");
            let tenant = Tenant::of(&firer.template.origin().identity).0;
            self.notify(Topic::ScheduleMissed, pb::Notification { tenant, ..missed(text) })?;
        }
        let wake_at = if self.next_queue(&firer.schedule)?.is_some() { Some(self.now) } else { next_due };
        schedules::update(self.db, &firer.schedule, wake_at)
    }

    fn firer(&self, schedule: Schedule) -> Result<Firer> {
        let cadence = Cadence::new(&schedule.description.trigger).map_err(Error::unreadable)?;
        let plan = self.shared.plans.get(self.db, &schedule.workflow).map_err(Error::localized)?;
        let template = Run::restore(plan, &schedules::template(self.db, schedule.key)?).map_err(Error::unreadable)?;
        Ok(Firer { schedule, cadence, template })
    }

    /// Queues a firing for each time that has come, and says when the next is due.
    fn queue_due_times(&self, Firer { schedule, cadence, .. }: &mut Firer) -> Result<Option<Moment>> {
        if schedule.description.paused {
            return Ok(None);
        }
        let now = self.now.timestamp();
        // If the clock has been set back, the next time that was worked out before may be too far ahead.
        if let Some(next) = cadence.next_after(now).map(Moment::from) {
            schedule.next_at = Some(schedule.next_at.map_or(next, |stored| stored.min(next)));
        }
        let Some(first) = schedule.next_at else { return Ok(None) };
        // Laptops sleep, so a saved workflow's newest time is never too late, unless its file says when it is.
        let runs_late = schedule.ownership.is_trigger && cadence.trigger().catchup_window.is_unset();
        let description = &mut schedule.description;
        let is_missed = |due| now.since(due) > cadence.catchup_window();
        for _ in 0..MAX_TIMES {
            let Some(nominal) = schedule.next_at else { return Ok(None) };
            let due = cadence.due(&description.name, nominal.timestamp());
            if due > now {
                return Ok(Some(due.into()));
            }
            let next = cadence.next_after(nominal.timestamp());
            let is_superseded = next.is_some_and(|next| cadence.due(&description.name, next) <= now);
            if is_missed(due) && (is_superseded || !runs_late) {
                description.num_actions_missed_catchup_window += 1;
                description.last_missed_time = flowstate_api::time::timestamp(due).into();
            } else if is_superseded && cadence.overlap() == Overlap::OVERLAP_SKIP {
                description.num_actions_skipped_overlap += 1;
            } else {
                let firing = Firing { nominal, due: due.into(), overlap: cadence.overlap(), manual: false };
                schedules::push(self.db, schedule.key, Queue::Fresh, firing)?;
            }
            schedule.next_at = next.map(Moment::from);
        }
        // After a clock that was years behind there can be billions. They are counted at the pace of those just seen.
        if let Some(next) = schedule.next_at.map(Moment::timestamp) {
            let pace = next.since(first.timestamp()).as_nanos() / MAX_TIMES as u128;
            let end = cadence.end().map_or(now, |end| end.min(now));
            let margin = if runs_late { cadence.longest_gap().unwrap_or(MONTH) } else { Duration::ZERO };
            let gap = end.since(next).saturating_sub(cadence.catchup_window() * 2 + margin).as_nanos();
            let count = gap.checked_div(pace).unwrap_or(0);
            if count > MAX_COUNTED {
                description.num_actions_missed_catchup_window += count as i64;
                let resume_at = Timestamp::from_unix_nanos(next.unix_nanos() + (count * pace).cast_signed() - 1);
                schedule.next_at = resume_at.and_then(|at| cadence.next_after(at)).map(Moment::from);
            }
        }
        Ok(Some(self.now))
    }

    /// The queue with the next firing to handle. `Held` comes first, but only once the schedule has no open run.
    /// While the schedule is paused, its own firings stay where they are.
    fn next_queue(&self, schedule: &Schedule) -> Result<Option<(Queue, Kind)>> {
        let key = schedule.key;
        let kind = if schedule.description.paused { Kind::Manual } else { Kind::Any };
        if schedules::has_any(self.db, key, Queue::Held, kind)? && runs::open_of(self.db, key, 1)?.is_empty() {
            return Ok(Some((Queue::Held, kind)));
        }
        Ok(schedules::has_any(self.db, key, Queue::Fresh, kind)?.then_some((Queue::Fresh, kind)))
    }

    /// Starts, holds or drops a firing, as its overlap policy says.
    fn judge(&mut self, firer: &mut Firer, firing: Firing) -> Result<()> {
        let key = firer.schedule.key;
        // After the clock was set back, a time comes a second time.
        let named = firer.run_for(firing);
        if !firing.manual && (runs::find(self.db, &named)?.is_some() || pruned::find(self.db, &named)?.is_some()) {
            return Ok(());
        }
        if firing.overlap == Overlap::OVERLAP_ALLOW_ALL || runs::open_of(self.db, key, 1)?.is_empty() {
            return self.start_firing(firer, firing);
        }
        let skipped = &mut firer.schedule.description.num_actions_skipped_overlap;
        match firing.overlap {
            Overlap::OVERLAP_BUFFER_ONE if !schedules::has_any(self.db, key, Queue::Held, Kind::Any)? => {}
            Overlap::OVERLAP_BUFFER_ALL => {}
            Overlap::OVERLAP_CANCEL_OTHER => {
                // This firing takes the place of one that was already waiting for the cancelled run to end.
                let kind = if firing.manual { Kind::Any } else { Kind::Timed };
                *skipped += i64::from(schedules::pop(self.db, key, Queue::Held, kind)?.is_some());
                for open in self.open_runs(key)? {
                    self.advance(open.key, vec![Posted::new(self.now, Event::Cancel)])?;
                }
            }
            Overlap::OVERLAP_TERMINATE_OTHER => {
                for open in self.open_runs(key)? {
                    self.terminate(&open, "its schedule fired again".into())?;
                }
                return self.start_firing(firer, firing);
            }
            _ => {
                *skipped += 1;
                return Ok(());
            }
        }
        schedules::push(self.db, key, Queue::Held, firing)
    }

    fn open_runs(&self, schedule: ScheduleKey) -> Result<Vec<Header>> {
        let keys = runs::open_of(self.db, schedule, usize::MAX)?;
        keys.into_iter().filter_map(|key| runs::header(self.db, key).transpose()).collect()
    }

    fn start_firing(&mut self, firer: &mut Firer, firing: Firing) -> Result<()> {
        let named = firer.run_for(firing);
        let Firer { schedule, template, .. } = firer;
        let description = &mut schedule.description;
        // Two runs are never open under one id.
        match self.open_run(&named) {
            Ok(_) => {
                description.num_actions_skipped_overlap += 1;
                return Ok(());
            }
            Err(Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
        let mut origin =
            Origin { workflow_id: named.workflow_id, run_id: Uuid::now_v7().to_string(), ..template.origin().clone() };
        origin.trigger.scheduled_at = Some(firing.nominal.timestamp());
        let run = template.with_origin(origin);
        match self.check_room(&run) {
            Err(Error::Refused(why)) => {
                let (schedule, workflow) = (description.name.clone(), description.workflow_name.clone());
                self.after
                    .reports
                    .push(Report::Trouble(format!("schedule {schedule}: a firing started no run: {}", why.message)));
                let text = format!("A firing of the schedule {schedule} started no run: {}.", why.message);
                let missed =
                    pb::Notification { tenant: named.tenant.0, workflow, schedule, text, ..Default::default() };
                self.after.missed_firings += 1;
                return self.notify(Topic::ScheduleMissed, missed);
            }
            other => other?,
        }
        let row = NewRow {
            origin: run.origin(),
            workflow: &schedule.workflow,
            rights: &schedule.rights,
            schedule: Some(schedule.key),
            reason: "",
            request: None,
        };
        if !self.add_for_later(&run, &row)? {
            description.num_actions_skipped_overlap += 1;
            return Ok(());
        }
        self.audit(|| AuditLine::of_firing(&run))?;
        if schedule.ownership.saved.is_some() {
            saved::note_run(self.db, &named.tenant, &description.workflow_name, &run.origin().workflow_id)?;
        }
        description.num_actions += 1;
        description.recent_runs.drain(..description.recent_runs.len().saturating_sub(RECENT_RUNS - 1));
        description.recent_runs.push(pb::ScheduleActionResult {
            schedule_time: firing.due.message().into(),
            actual_time: self.now.message().into(),
            workflow_id: run.origin().workflow_id.clone(),
            run_id: run.origin().run_id.clone(),
        });
        Ok(())
    }
}

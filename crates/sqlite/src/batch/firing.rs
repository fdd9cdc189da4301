//! Firing a schedule. A firing is taken and its run started in one transaction, so it happens once.

use flowstate_api::pb;
use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_backend::{Cadence, RunRef, Tenant};
use flowstate_engine::{Event, Origin, Run};
use uuid::Uuid;

use super::Batch;
use crate::Report;
use crate::error::{Error, Result};
use crate::tables::inbox::{self, Posted};
use crate::tables::runs::{self, Header, NewRow};
use crate::tables::schedules::{self, Firing, Queue, Schedule};
use crate::tables::{Moment, ScheduleKey};

/// How many times one batch looks at, and how many firings it judges, so that a long outage holds nothing up.
const MAX_TIMES: usize = 2000;
const MAX_FIRINGS: usize = 64;
const RECENT_RUNS: usize = 10;

/// A schedule while it fires.
struct Firer {
    schedule: Schedule,
    cadence: Cadence,
    template: Run,
}

impl Batch<'_> {
    pub(super) fn fire(&mut self, key: ScheduleKey) -> Result<()> {
        let schedule = schedules::read(self.db, key)?;
        let name = schedule.description.name.clone();
        let mut firer = match self.firer(schedule) {
            Ok(firer) => firer,
            Err(Error::Unreadable(cause)) => {
                let note = format!("paused because it cannot be read back: {cause}");
                self.after.reports.push(Report::Trouble(format!("schedule {name}: {note}")));
                schedules::set_paused(self.db, key, true, &note)?;
                return schedules::set_wake(self.db, key, None);
            }
            Err(error) => return Err(error),
        };
        let next_due = self.queue_due_times(&mut firer)?;
        for _ in 0..MAX_FIRINGS {
            let Some(queue) = self.next_queue(key)? else { break };
            if let Some(firing) = schedules::pop(self.db, key, queue)? {
                self.judge(&mut firer, firing)?;
            }
        }
        let wake_at = if self.next_queue(key)?.is_some() { Some(self.now) } else { next_due };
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
        for _ in 0..MAX_TIMES {
            let Some(nominal) = schedule.next_at else { return Ok(None) };
            let due = cadence.due(&schedule.description.name, nominal.timestamp());
            if due > now {
                return Ok(Some(due.into()));
            }
            if now.since(due) > cadence.catchup_window() {
                schedule.description.num_actions_missed_catchup_window += 1;
            } else {
                let firing = Firing { nominal, due: due.into(), overlap: cadence.overlap(), manual: false };
                schedules::push(self.db, schedule.key, Queue::Fresh, firing)?;
            }
            schedule.next_at = cadence.next_after(nominal.timestamp()).map(Moment::from);
        }
        Ok(Some(self.now))
    }

    /// Where the next firing to deal with is: a held one goes first, but only once no run is open.
    fn next_queue(&self, key: ScheduleKey) -> Result<Option<Queue>> {
        if schedules::has_any(self.db, key, Queue::Held)? && runs::open_of(self.db, key, 1)?.is_empty() {
            return Ok(Some(Queue::Held));
        }
        Ok(schedules::has_any(self.db, key, Queue::Fresh)?.then_some(Queue::Fresh))
    }

    /// Starts, holds or drops a firing, as its overlap policy says.
    fn judge(&mut self, firer: &mut Firer, firing: Firing) -> Result<()> {
        let key = firer.schedule.key;
        if firer.schedule.description.paused && !firing.manual {
            return Ok(());
        }
        if firing.overlap == Overlap::OVERLAP_ALLOW_ALL || runs::open_of(self.db, key, 1)?.is_empty() {
            return self.start_firing(firer, firing);
        }
        let skipped = &mut firer.schedule.description.num_actions_skipped_overlap;
        match firing.overlap {
            Overlap::OVERLAP_BUFFER_ONE if !schedules::has_any(self.db, key, Queue::Held)? => {}
            Overlap::OVERLAP_BUFFER_ALL => {}
            Overlap::OVERLAP_CANCEL_OTHER => {
                // This firing takes the place of one that was already waiting for the cancelled run to end.
                *skipped += i64::from(schedules::pop(self.db, key, Queue::Held)?.is_some());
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

    fn start_firing(&mut self, Firer { schedule, template, .. }: &mut Firer, firing: Firing) -> Result<()> {
        let description = &mut schedule.description;
        let tenant = Tenant::of(&template.origin().identity);
        let workflow_id =
            format!("flowstate-schedule-{}_{}-{}", tenant.0, description.name, firing.nominal.timestamp());
        // Backfills can name one time twice, and two runs are never open under one id.
        match self.open_run(&RunRef { tenant, workflow_id: workflow_id.clone(), run_id: None }) {
            Ok(_) => {
                description.num_actions_skipped_overlap += 1;
                return Ok(());
            }
            Err(Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
        let origin = Origin { workflow_id, run_id: Uuid::now_v7().to_string(), ..template.origin().clone() };
        let run = template.with_origin(origin);
        let row = NewRow {
            origin: run.origin(),
            workflow: &schedule.workflow,
            profile: &schedule.profile,
            schedule: Some(schedule.key),
            reason: "",
            request: None,
        };
        let key = self.create(&run, &row)?;
        inbox::post(self.db, key, Posted::new(self.now, Event::Started))?;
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

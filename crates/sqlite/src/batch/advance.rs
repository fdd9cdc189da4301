//! Moving one run on, and writing down where that leaves it.

use std::time::Duration;

use flowstate_api::pb::{self, run_response};
use flowstate_backend::{Applied, Milestone, StoredRun, Topic, failure_of, traces};
use flowstate_engine::{Address, Effect, Event, Run, Status, TaskError};

use super::Batch;
use crate::attempts::{Finished, Launch};
use crate::error::{self, Error, Result};
use crate::loaded::{Encoded, Loaded, Moved};
use crate::tables::inbox::{self, Posted};
use crate::tables::journal::Entry;
use crate::tables::requests::Decisions;
use crate::tables::runs::{self, Header, NewRow, RunState};
use crate::tables::{ExecutorId, Moment, RunKey, ScheduleKey, journal, queued, requests, schedules, state, summaries};
use crate::turn::Turn;
use crate::{Report, StateKey};

impl Batch<'_> {
    /// Records the result of one of this process's attempts.
    pub(crate) fn record(&mut self, finished: &Finished) -> Result<()> {
        *self.after.results.entry(finished.run).or_default() += 1;
        if finished.was_queued {
            queued::clear(self.db, finished.run, finished.address())?;
        }
        let mut posted = finished.posted.clone();
        if let Some(event) = &finished.stored {
            if runs::header(self.db, finished.run)?.is_some_and(|header| !header.is_closed()) {
                inbox::post_encoded(self.db, finished.run, posted.at, event, posted.logs)?;
            }
            return self.advance(finished.run, Vec::new());
        }

        if let (Some(staged), Event::TaskFinished { result, .. }) = (&finished.staged, &mut posted.event)
            && !self.write_state(finished, staged)?
        {
            *result = Err(TaskError::deferred("another write to its key came first", Duration::ZERO));
        }
        self.advance(finished.run, vec![posted])
    }

    /// Makes the write of a `state` step, if its run still waits for the result and its key is as the step read it.
    fn write_state(&self, finished: &Finished, staged: &StateKey) -> Result<bool> {
        let Some(header) = runs::header(self.db, finished.run)?.filter(|header| !header.is_closed()) else {
            return Ok(false);
        };
        // A large run is not read here. An open run waits for each result until it is recorded, and the key's version
        // stops a write from being made twice.
        let is_awaited = header.large.is_some()
            || match self.copy_of(&header) {
                Err(Error::Unreadable(_)) => false,
                loaded => loaded?.run().tasks_in_flight().any(|request| finished.is_of(&request)),
            };
        Ok(is_awaited && state::write(self.db, &staged.scope, &staged.key, &staged.entry)?)
    }

    /// Gives a run `events`, and all else that is due. If it is not this process's to move, they go to its inbox.
    pub(super) fn advance(&mut self, key: RunKey, events: Vec<Posted>) -> Result<()> {
        let Some(header) = runs::header(self.db, key)? else {
            self.abandon(key);
            return Ok(());
        };
        if header.is_closed() {
            self.abandon(key);
            if self.other_owner(&header).is_some() {
                return Ok(());
            }
            let state = RunState { owner: ExecutorId::NOBODY, wake_at: None, ..header.state.clone() };
            return runs::update(self.db, &header, header.head, &state);
        }
        if !self.executor.may_execute(&self.shared.config, &header) {
            return self.leave(&header, events);
        }
        if header.large.is_some() {
            return self.send_off(&header, events, None);
        }
        match self.take_turn(&header, &events) {
            Ok((turn, _)) if turn.loaded.run().size() >= self.shared.host.large_run_bytes() => {
                self.send_off(&header, events, Some(turn))
            }
            Ok((mut turn, had_mail)) => {
                if had_mail {
                    inbox::clear(self.db, key)?;
                }
                let encoded = turn.loaded.encode(&turn.moved, true);
                self.write(&header, turn, encoded)
            }
            Err(Error::Unreadable(cause)) => self.stall(&header, events, cause),
            Err(error) => Err(error),
        }
    }

    /// Also says whether the run's inbox had events.
    fn take_turn(&mut self, header: &Header, events: &[Posted]) -> Result<(Turn, bool)> {
        let cached = self.executor.runs.remove(header.key).filter(|loaded| loaded.head.id == header.head);
        // Posting wakes a run at once, and whatever undoes that without taking the events drops the run from the cache.
        let may_have_mail =
            cached.is_none() || header.state.stalled.is_some() || header.state.wake_at == Some(Moment::AT_ONCE);
        let turn = match cached {
            Some(loaded) => Turn::of(loaded),
            None => {
                Turn::read(self.db, self.shared, header, |request| self.executor.attempts.has(header.key, request))?
            }
        };
        let mut waiting = if may_have_mail { inbox::read(self.db, header.key, inbox::ALL, None)? } else { Vec::new() };
        let had_mail = !waiting.is_empty();
        waiting.extend_from_slice(events);
        Ok((turn.take(self.now, waiting)?, had_mail))
    }

    /// As [`write`](Self::write), for an event that ends a run whoever executes it.
    pub(super) fn write_end(&mut self, header: &Header, mut loaded: Loaded, moved: Moved) -> Result<()> {
        let encoded = loaded.encode(&moved, true);
        self.write(header, Turn { moved, ..Turn::of(loaded) }, encoded)
    }

    /// Appends what a run did to its journal, and brings its row up to date.
    pub(super) fn write(&mut self, header: &Header, turn: Turn, encoded: Encoded) -> Result<()> {
        let Turn { mut loaded, moved, orphans } = turn;
        orphans.unbegun.iter().try_for_each(|address| queued::clear(self.db, header.key, address))?;
        for orphan in orphans.undecided {
            let mut launch = Launch::new(header, Decisions::default(), loaded.run(), orphan);
            launch.is_lost = true;
            self.after.launches.push(launch);
        }
        let has_requests = self.update_requests(header, loaded.run(), &moved)?;
        let decisions =
            if header.has_decisions { requests::decisions(self.db, header.key)? } else { Decisions::default() };
        for (Applied { at, extra: logs, effects, timeline, .. }, event) in moved.applied.into_iter().zip(encoded.events)
        {
            let entry = Entry { at: at.into(), event, effects: effects.finish(), timeline, logs };
            self.report_logs(loaded.run(), &entry);
            loaded.head = journal::append(self.db, header.key, loaded.head, entry)?;
        }
        if let Some(snapshot) = &encoded.snapshot {
            journal::save_snapshot(self.db, header.key, loaded.head.id, snapshot)?;
        }
        for effect in moved.effects {
            self.report_milestone(loaded.run(), Milestone::of_effect(loaded.run(), &effect));
            self.notify_of_effect(header, loaded.run(), &effect)?;
            match effect {
                Effect::StartTask(request) => {
                    self.after.launches.push(Launch::new(header, decisions.clone(), loaded.run(), request))
                }
                Effect::CancelTask(address) => self.stop(header.key, Some(address)),
                Effect::GateOpened(_)
                | Effect::SetTimer(_)
                | Effect::CancelTimer(_)
                | Effect::Held
                | Effect::Finished => {}
            }
        }
        let run = loaded.run();
        if run.has_ended() {
            let head = loaded.head.id;
            let state = RunState { has_requests: has_requests || header.state.has_requests, ..header.state.clone() };
            self.close(&Header { head, state, ..header.clone() }, run.status(), run.now().into(), Some(run))?;
            self.start_next_run(header, run)?;
            self.executor.runs.evicted.extend(loaded.large.is_some().then_some(loaded));
            return Ok(());
        }
        let state = RunState {
            owner: self.executor.id.filter(|_| !loaded.is_parked()).unwrap_or(ExecutorId::NOBODY),
            wake_at: if loaded.driver.has_yielded() {
                Some(self.now)
            } else {
                loaded.driver.next_due().map(Moment::from)
            },
            gates: encoded.gates,
            stalled: None,
            has_requests,
            ..header.state.clone()
        };
        runs::update(self.db, header, loaded.head.id, &state)?;
        let is_held = run.held().is_some();
        if is_held != header.is_held {
            runs::set_failure(self.db, header.key, failure_of(run))?;
            header.schedule.filter(|_| is_held).map(|schedule| self.note_failure(schedule, run)).transpose()?;
        }
        self.after.notable.extend(
            (state.gates.is_some() || has_requests || is_held).then(|| (run.origin().workflow_id.clone(), None)),
        );
        self.executor.runs.insert(header.key, loaded);
        Ok(())
    }

    /// Starts the run that takes the SignalWithStart signals which `ended` left unread, if there are any.
    fn start_next_run(&mut self, header: &Header, ended: &Run) -> Result<()> {
        let Some(next) = ended.next_run(&uuid::Uuid::now_v7().to_string()) else { return Ok(()) };
        let row = NewRow {
            origin: next.origin(),
            workflow: &header.workflow,
            rights: &header.rights,
            schedule: None,
            reason: "",
            request: None,
        };
        self.add_for_later(&next, &row).map(drop)
    }

    /// Marks a run as ended at `header.head`. Only a stalled run is ended without its state.
    pub(super) fn close(&mut self, header: &Header, status: Status, at: Moment, run: Option<&Run>) -> Result<()> {
        // Another executor that has tasks of the run in flight is woken, to stop them.
        let other = self.other_owner(header);
        let state = RunState {
            status: run_response::Status::from(status).into(),
            closed_at: Some(at),
            owner: other.unwrap_or(ExecutorId::NOBODY),
            wake_at: other.map(|_| Moment::AT_ONCE),
            gates: None,
            stalled: None,
            has_requests: false,
        };
        runs::update(self.db, header, header.head, &state)?;
        if header.state.has_requests || header.has_decisions {
            requests::clear(self.db, header.key)?;
        }
        let failure = run.and_then(failure_of);
        if failure.is_some() || header.is_held {
            runs::set_failure(self.db, header.key, failure)?;
        }
        self.note_end(header.key, run)?;
        self.after.ended.push(status);
        if let Some(run) = run.filter(|_| traces::is_enabled()) {
            self.after.traced.push((run.clone(), runs::resumes(self.db, header.key)?.is_some()));
        }
        header.slot.map(|slot| self.pass_on(&slot)).transpose()?;
        let Some(schedule) = header.schedule else { return Ok(()) };
        if let Some(run) = run.filter(|_| matches!(status, Status::Failed | Status::TimedOut) && !header.is_held) {
            self.note_failure(schedule, run)?;
        }
        schedules::set_wake(self.db, schedule, Some(Moment::AT_ONCE))
    }

    fn note_failure(&self, schedule: ScheduleKey, run: &Run) -> Result<()> {
        schedules::pause_if_failures_pause_it(
            self.db,
            schedule,
            &format!("paused because run {} failed", run.origin().workflow_id),
        )
    }

    /// The executor that owns the run, unless that is this process. Only the owner can stop the run's tasks, so only it
    /// releases the run.
    fn other_owner(&self, header: &Header) -> Option<ExecutorId> {
        Some(header.state.owner).filter(|&owner| owner != ExecutorId::NOBODY && Some(owner) != self.executor.id)
    }

    /// Passes the ended run to the requests that wait for it. Reading it back from the store would cost as much as
    /// several steps.
    fn note_end(&mut self, key: RunKey, run: Option<&Run>) -> Result<()> {
        let workflow_id = match run {
            Some(run) => run.origin().workflow_id.clone(),
            None => summaries::one(self.db, key)?.workflow_id,
        };
        let ended = match run.filter(|_| self.shared.watchers.is_watched(&workflow_id)).cloned() {
            None => None,
            run => Some((key, StoredRun { summary: summaries::one(self.db, key)?, run, notice: String::new() })),
        };
        self.after.notable.push((workflow_id, ended));
        Ok(())
    }

    /// Puts `events` in the inbox for another executor. If this process still owns the run, it releases it after its
    /// last attempt ends.
    fn leave(&mut self, header: &Header, events: Vec<Posted>) -> Result<()> {
        events.into_iter().try_for_each(|posted| inbox::post(self.db, header.key, posted))?;
        let loaded = self.executor.runs.remove(header.key);
        self.executor.runs.evicted.extend(loaded);
        if Some(header.state.owner) != self.executor.id {
            return Ok(());
        }
        let (owner, wake_at) = match self.has_attempts_of(header.key) {
            true => (header.state.owner, None),
            false => (ExecutorId::NOBODY, Some(Moment::AT_ONCE)),
        };
        runs::set_state(self.db, header.key, header.head, &RunState { owner, wake_at, ..header.state.clone() })
    }

    /// Marks a run that cannot be loaded as *stalled*. Its events are kept for a later release that can load it.
    pub(super) fn stall(&mut self, header: &Header, events: Vec<Posted>, cause: String) -> Result<()> {
        events.into_iter().try_for_each(|posted| inbox::post(self.db, header.key, posted))?;
        let pb::RunSummary { workflow_id, run_id, name: workflow, .. } = summaries::one(self.db, header.key)?;
        let text = error::stalled(&cause);
        self.after.reports.push(Report::Trouble(format!("{workflow_id}: {text}")));
        if header.state.stalled.is_none() {
            self.notify(
                Topic::RunStalled,
                pb::Notification { workflow, workflow_id, run_id, text, ..Default::default() },
            )?;
        }
        let owner = if self.has_attempts_of(header.key) { header.state.owner } else { ExecutorId::NOBODY };
        let state = RunState { owner, wake_at: None, gates: None, stalled: Some(cause), ..header.state.clone() };
        runs::set_state(self.db, header.key, header.head, &state)
    }

    /// Whether this process will still have attempts of the run, or its job, in flight after this batch.
    fn has_attempts_of(&self, key: RunKey) -> bool {
        self.executor.jobs.contains_key(&key)
            || self.executor.attempts.count_of(key) > self.after.results.get(&key).copied().unwrap_or(0)
            || self.after.launches.iter().any(|launch| launch.is_for(key, None))
    }

    /// Drops all that this process has of a run that is over.
    pub(super) fn abandon(&mut self, key: RunKey) {
        let loaded = self.executor.runs.remove(key);
        self.executor.runs.evicted.extend(loaded);
        self.executor.jobs.remove(&key);
        self.stop(key, None);
    }

    /// Stops an attempt, or all of a run's. One that this very batch asked for never begins.
    fn stop(&mut self, key: RunKey, address: Option<Address>) {
        for launch in self.after.launches.iter_mut().filter(|launch| launch.is_for(key, address.as_ref())) {
            launch.stopped = true;
        }
        self.after.stops.push((key, address));
    }

    pub(super) fn report_milestone(&mut self, run: &Run, milestone: Option<Milestone>) {
        let report = |milestone| Report::Milestone { workflow_id: run.origin().workflow_id.clone(), milestone };
        self.after.reports.extend(milestone.map(report));
    }

    fn report_logs(&mut self, run: &Run, entry: &Entry) {
        for mut record in entry.logs.iter().cloned() {
            let revealed = (!run.sensitive_inputs().is_empty()).then(|| record.clone().into());
            run.redactor().log(&mut record.message, &mut record.fields);
            self.after.reports.push(Report::Log { workflow_id: run.origin().workflow_id.clone(), record, revealed });
        }
    }
}

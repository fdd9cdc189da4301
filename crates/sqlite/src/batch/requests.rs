//! Starting, signalling, cancelling and terminating a run. Each makes all its checks before it writes anything for the
//! request.

use flowstate_api::pb::concurrency::OnConflict;
use flowstate_backend::{How, NewRun, RunRef, Slot, Started, Tenant, timeline};
use flowstate_engine::{Address, Delivery, Disclosure, Event, Rejection, Run, Status};

use super::Batch;
use super::slots::Added;
use crate::ExecutorMode;
use crate::error::{Error, Result};
use crate::large::Beginning;
use crate::loaded::{Loaded, Moved, guarded};
use crate::tables::inbox::{self, Posted};
use crate::tables::runs::{self, Header, NewRow};
use crate::tables::{ExecutorId, RunKey, executors, pruned, saved, summaries, workflows};

/// A signal is refused if the run's inbox already holds this many events, because checking a signal replays the whole inbox.
/// A large run that is being executed is exempt, since its results pass through there too.
const MAX_POSTED: u32 = 1024;

impl Batch<'_> {
    pub(crate) fn start(&mut self, new: NewRun, beginning: Option<Beginning>) -> Result<Started> {
        let origin = new.run.origin();
        let named =
            RunRef { tenant: Tenant::of(&origin.identity), workflow_id: origin.workflow_id.clone(), run_id: None };
        if let Some(started) = self.join(&named, &new)? {
            return Ok(started);
        }
        let NewRun { definition, run, reason, request, signal, saver } = &new;
        self.check_room(run)?;
        let rights = &self.shared.config.rights_for(saver.as_ref())?;
        executors::note_profile(self.db, &self.shared.config)?;
        workflows::store(self.db, definition)?;
        self.shared.plans.remember(definition.digest, &definition.plan, definition.encoded.len());
        let row = NewRow { origin, workflow: &definition.digest, rights, schedule: None, reason, request: *request };
        let (key, start) = match self.add(run, &row, beginning)? {
            Added::Ready(key, loaded) => {
                loaded.into_iter().for_each(|loaded| self.executor.runs.hold(key, *loaded));
                (key, Some(Posted::new(self.now, Event::Started)))
            }
            Added::Queued(key) => (key, None),
            Added::Refused(holder) => return self.meet_holder(holder, run),
        };
        if saver.is_some() {
            saved::note_run(self.db, &named.tenant, &definition.workflow.name, &origin.workflow_id)?;
        }
        self.follow(key)?;
        let events = signal.iter().map(|delivery| self.accepted(delivery.clone(), None));
        self.advance(key, events.chain(start).collect())?;
        Ok(Started::created(origin.run_id.clone()))
    }

    /// Answers with the run that has the concurrency key of `refused`.
    fn meet_holder(&mut self, holder: RunKey, refused: &Run) -> Result<Started> {
        let joins = Slot::of(refused).is_some_and(|slot| slot.on_conflict == OnConflict::ON_CONFLICT_JOIN);
        if joins {
            self.follow(holder)?;
        }
        let summary = summaries::one(self.db, holder)?;
        let how = if joins { How::Joined } else { How::Busy };
        Ok(Started { holder: Some(summary.workflow_id), run_id: summary.run_id, status: Status::Running.into(), how })
    }

    /// The existing run to return in place of starting `new`, if there is one.
    fn join(&mut self, named: &RunRef, new: &NewRun) -> Result<Option<Started>> {
        let Some(key) = runs::find(self.db, named)? else {
            return Ok(pruned::find(self.db, named)?.filter(|_| new.request.is_some()));
        };
        self.follow(key)?;
        // Apply what is due first. That may end the run, which frees the id for a new one.
        if runs::header(self.db, key)?.and_then(|run| run.state.wake_at).is_some_and(|at| at <= self.now) {
            self.advance(key, Vec::new())?;
        }
        let latest = runs::named(self.db, named)?;
        let (run_id, request) = runs::identity(self.db, latest.key)?;
        let mut how = match request.zip(new.request).filter(|(first, second)| first.id == second.id) {
            Some((first, second)) if first == second => How::Reused,
            Some(_) => How::Conflicts,
            // Under the id that a concurrency key gives, `on_conflict` decides.
            None if latest.is_closed()
                || Slot::of(&new.run).and_then(Slot::workflow_id).as_ref() == Some(&named.workflow_id) =>
            {
                return Ok(None);
            }
            None => How::Joined,
        };
        if let Some(delivery) = &new.signal {
            match self.try_signal(named, Delivery { starts_run: true, ..delivery.clone() }, None)? {
                Err(Rejection::Ended) => how = How::Ending,
                verdict => verdict.map_err(|rejection| named.rejected(&rejection))?,
            }
        }
        Ok(Some(Started { holder: None, run_id, status: latest.state.status.as_known().unwrap_or_default(), how }))
    }

    /// Under `ExecutorMode::One`, makes `key` the run that this process executes.
    pub(crate) fn follow(&mut self, key: RunKey) -> Result<()> {
        let Some(id) = self.executor.id.filter(|_| self.executor.mode == ExecutorMode::One) else { return Ok(()) };
        self.executor.followed = Some(key);
        executors::register(self.db, id, &self.shared.config, Some(key))
    }

    pub(crate) fn signal(&mut self, named: &RunRef, delivery: Delivery, gate: Option<Address>) -> Result<()> {
        Ok(self.try_signal(named, delivery, gate)?.map_err(|rejection| named.rejected(&rejection))?)
    }

    fn try_signal(
        &mut self,
        named: &RunRef,
        delivery: Delivery,
        gate: Option<Address>,
    ) -> Result<Result<(), Rejection>> {
        let header = self.open_run(named)?;
        if inbox::len(self.db, header.key)? >= MAX_POSTED
            && (header.large.is_none() || header.state.owner == ExecutorId::NOBODY)
        {
            let reason = format!("{MAX_POSTED} events wait for a process to execute the run; start `flow worker`");
            return Ok(Err(Rejection::TooMuch { name: delivery.name, reason }));
        }
        let caught_up = self.copy_of(&header)?.dry_run(self.db, self.shared, &header, self.now)?;
        if let Err(rejection) = guarded(|| Ok(caught_up.run().admit(&delivery, gate.as_ref())))? {
            return Ok(Err(rejection));
        }
        let accepted = self.accepted(delivery, gate);
        // The caller hides the answered gates of a large run.
        if header.large.is_some() || self.executor.may_execute(&self.shared.config, &header) {
            // Drop the copy first. While it shares the run's state, advancing the run would have to clone all of that state.
            drop(caught_up);
            return self.advance(header.key, vec![accepted]).map(Ok);
        }
        self.advance(header.key, vec![accepted.clone()])?;
        self.hide_answered_gates(header.key, caught_up, accepted).map(Ok)
    }

    /// Stops listing the gates that will be closed once a signal in the inbox is applied, so nobody answers them again.
    fn hide_answered_gates(&self, key: RunKey, mut caught_up: Loaded, signal: Posted) -> Result<()> {
        let still_open = guarded(|| {
            caught_up.catch_up(self.now, vec![signal], &mut Moved::default());
            Ok(caught_up.run().pending_waits(Disclosure::Redacted))
        });
        summaries::keep_gates(self.db, key, still_open.unwrap_or_default())
    }

    pub(super) fn copy_of(&self, header: &Header) -> Result<Loaded> {
        match self.executor.runs.get(header.key).filter(|loaded| loaded.head.id == header.head) {
            Some(loaded) => Ok(loaded.clone()),
            None => Loaded::read(self.db, self.shared, header),
        }
    }

    fn accepted(&self, mut delivery: Delivery, gate: Option<Address>) -> Posted {
        delivery.sender.accepted_at = Some(self.now.timestamp());
        Posted::new(self.now, Event::Accepted { delivery, gate })
    }

    pub(crate) fn open_run(&self, named: &RunRef) -> Result<Header> {
        let header = runs::named(self.db, named)?;
        if header.is_closed() { Err(named.rejected(&Rejection::Ended).into()) } else { Ok(header) }
    }

    pub(crate) fn cancel(&mut self, header: &Header) -> Result<()> {
        match &header.state.stalled {
            Some(cause) => Err(Error::unreadable(cause)),
            None => {
                // Its gates take no more answers, even if the request has to wait for an executor.
                runs::set_gates(self.db, header.key, Vec::new())?;
                self.advance(header.key, vec![Posted::new(self.now, Event::Cancel)])
            }
        }
    }

    /// Terminating starts no task, so any process may do it, whatever its profile and whoever has the run.
    pub(crate) fn terminate(&mut self, header: &Header, reason: String) -> Result<()> {
        let terminated = self.copy_of(header).and_then(|mut loaded| {
            let unapplied = inbox::read(self.db, header.key, inbox::ALL, self.shared.values_of(header).as_ref())?;
            guarded(|| {
                // Do not apply the inbox, since that would advance the run. But keep its timeline entries and the logs
                // of finished tasks.
                let told = Vec::from_iter(
                    unapplied
                        .iter()
                        .filter_map(|posted| timeline::of_event(loaded.run(), posted.at.timestamp(), &posted.event)),
                );
                let (now, mut moved) = (self.now.timestamp(), Moved::default());
                let logs = unapplied.iter().flat_map(|posted| posted.logs.clone()).collect();
                loaded.driver.apply_with(now, Event::Terminate(reason), logs, &mut moved);
                for posted in unapplied {
                    if let Event::Accepted { delivery, .. } = posted.event {
                        loaded.driver.apply(now, Event::Unread(delivery), &mut moved);
                    }
                }
                if let Some(entry) = moved.applied.first_mut() {
                    entry.timeline.splice(..0, told);
                }
                Ok((loaded, moved))
            })
        });
        inbox::clear(self.db, header.key)?;
        self.abandon(header.key);
        match terminated {
            Ok((loaded, moved)) => self.write_end(header, loaded, moved),
            Err(Error::Unreadable(_)) => self.close(header, Status::Terminated, self.now, None),
            Err(error) => Err(error),
        }
    }
}

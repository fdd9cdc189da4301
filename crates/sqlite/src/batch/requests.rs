//! Starting, signalling, cancelling and terminating a run. Each refuses before it writes anything.

use flowstate_engine::{Address, Delivery, Event, Rejection, Run, Status};
use flowstate_service::{How, NewRun, RunRef, Started, Tenant};

use super::Batch;
use crate::Duty;
use crate::error::{Error, Result};
use crate::loaded::{Loaded, Moved, guarded};
use crate::tables::inbox::{self, Posted};
use crate::tables::journal::{self, Entry};
use crate::tables::runs::{self, Header, NewRow};
use crate::tables::{RunKey, executors, workflows};

impl Batch<'_> {
    pub(crate) fn start(&mut self, new: NewRun) -> Result<Started> {
        let origin = new.run.origin();
        let named = RunRef { tenant: Tenant::of(&origin.identity), workflow_id: origin.workflow_id.clone(), run_id: None };
        if let Some(started) = self.join(&named, &new)? {
            return Ok(started);
        }
        let NewRun { definition, run, reason, request, signal } = &new;
        executors::note_settings(self.db, &self.shared.config.settings)?;
        workflows::store(self.db, definition)?;
        self.shared.plans.remember(definition.digest, &definition.plan, definition.encoded.len());
        let settings = self.settings();
        let row = NewRow { origin, workflow: &definition.digest, settings, schedule: None, reason, request: *request };
        let key = self.create(run, &row)?;
        self.follow(key)?;
        let events = signal.iter().map(|delivery| self.accepted(delivery.clone(), None));
        self.advance(key, events.chain([Posted::new(self.now, Event::Started)]).collect())?;
        Ok(Started { run_id: origin.run_id.clone(), status: Status::Running.into(), how: How::Created })
    }

    /// The run that answers `new` in place of a new one, if there is one.
    fn join(&mut self, named: &RunRef, new: &NewRun) -> Result<Option<Started>> {
        let Some(latest) = runs::find(self.db, named)?.map(|key| runs::header(self.db, key)).transpose()?.flatten() else {
            return Ok(None);
        };
        let (run_id, request) = runs::identity(self.db, latest.key)?;
        let how = match request.zip(new.request).filter(|(first, second)| first.id == second.id) {
            Some((first, second)) if first == second => How::Reused,
            Some(_) => How::Conflicts,
            None if latest.is_closed() => return Ok(None),
            None => How::Joined,
        };
        if let Some(delivery) = &new.signal {
            self.signal(named, delivery.clone(), None)?;
        }
        self.follow(latest.key)?;
        Ok(Some(Started { run_id, status: latest.standing.status.as_known().unwrap_or_default(), how }))
    }

    /// Writes the row and the first journal entry of a run that has not started.
    pub(super) fn create(&mut self, run: &Run, row: &NewRow<'_>) -> Result<RunKey> {
        let head = journal::append(self.db, None, Entry::first(self.now, run.snapshot()))?;
        runs::insert(self.db, row, self.now, head)
    }

    /// Makes `key` the one run of an executor that has only one.
    pub(crate) fn follow(&mut self, key: RunKey) -> Result<()> {
        let Some(id) = self.executor.id.filter(|_| self.executor.duty == Duty::One) else { return Ok(()) };
        self.executor.followed = Some(key);
        executors::register(self.db, id, self.settings(), Some(key))
    }

    pub(crate) fn signal(&mut self, named: &RunRef, delivery: Delivery, gate: Option<Address>) -> Result<()> {
        let header = self.open_run(named)?;
        let verdict = self.foresee(&header)?.admit(&delivery, gate.as_ref());
        verdict.map_err(|rejection| named.rejected(&rejection))?;
        self.advance(header.key, vec![self.accepted(delivery, gate)])
    }

    /// The run as its executor will have it, once that has applied all that has been accepted and is due.
    fn foresee(&self, header: &Header) -> Result<Run> {
        let mut loaded = self.copy_of(header)?;
        let waiting = inbox::read(self.db, header.key)?;
        guarded(|| {
            loaded.catch_up(self.now, waiting, &mut Moved::default());
            Ok(loaded.run)
        })
    }

    fn copy_of(&self, header: &Header) -> Result<Loaded> {
        match self.executor.runs.get(&header.key).filter(|loaded| loaded.head == header.head) {
            Some(loaded) => Ok(loaded.clone()),
            None => Loaded::read(self.db, &self.shared.plans, header),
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
        match &header.standing.stalled {
            Some(cause) => Err(Error::unreadable(cause)),
            None => self.advance(header.key, vec![Posted::new(self.now, Event::Cancel)]),
        }
    }

    /// Terminating starts no task, so any process may do it, whatever its settings and whoever has the run.
    pub(crate) fn terminate(&mut self, header: &Header, reason: String) -> Result<()> {
        let terminated = self.copy_of(header).and_then(|mut loaded| {
            guarded(|| {
                let mut moved = Moved::default();
                loaded.apply(self.now, Event::Terminate(reason), Vec::new(), &mut moved);
                Ok((loaded, moved))
            })
        });
        inbox::clear(self.db, header.key)?;
        self.abandon(header.key);
        match terminated {
            Ok((loaded, moved)) => self.write(header, loaded, moved),
            Err(Error::Unreadable(_)) => self.close(header, Status::Terminated, self.now, None),
            Err(error) => Err(error),
        }
    }
}

//! The one thread of a process that writes: it gathers work, commits it together, and then acts on it.

mod open;

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use flowstate_api::Status;
use flowstate_backend::{RUN_METRICS, traces};
use tokio::sync::oneshot;

use self::open::Open;
use crate::attempts::{Attempts, Finished};
use crate::batch::{After, Batch, Executor};
use crate::cache::RunCache;
use crate::clock_watch::{ClockWatch, Correction};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::large::Returned;
use crate::store::Shared;
use crate::tables::{ExecutorId, Moment, RunKey, clock, executors, journal, runs};
use crate::{ExecutorMode, Report};

/// How often to look for what other processes wrote, and for timers that a jump of the clock made due.
const POLL: Duration = Duration::from_millis(40);
/// Once the store's files have not changed for `IDLE_AFTER`, the writer sleeps this long, or until `Command::Look`.
const IDLE_POLL: Duration = Duration::from_secs(2);
const IDLE_AFTER: Duration = Duration::from_secs(5);
/// How often to look for dead executors, and to try a store that is missing or failing.
const PATROL: Duration = Duration::from_millis(400);
/// How long a batch spends on each of requests, results and due work, so that none starves the others.
const SHARE: Duration = Duration::from_millis(10);
/// While commits follow one another, `next_wake` is refreshed only this often, to save a query on each. A new timer can
/// be this late.
const WAKE_LAG: Duration = Duration::from_millis(2);
const MAX_DUE: usize = 256;

pub(crate) enum Command {
    Request(Box<dyn Request>),
    Finished(Box<Finished>),
    Returned(Box<Returned>),
    /// The store's files may have changed.
    Look,
    /// Start nothing new, give the attempts in flight until then, and close.
    Close(Instant, Option<oneshot::Sender<()>>),
}

/// A write that somebody waits for.
pub(crate) trait Request: Send {
    /// Whether to create the store for it, if there is none.
    fn creates_store(&self) -> bool;
    /// Does the work, and keeps its answer. An error is the store's, and fails the whole batch.
    fn perform(&mut self, batch: &mut Batch<'_>) -> Result<()>;
    /// Sends the answer that `perform` kept, or else `failure`. If there is neither, it answers that the store does not
    /// exist.
    fn answer(self: Box<Self>, failure: Option<Status>);
}

pub(crate) struct Writer {
    shared: Arc<Shared>,
    commands: mpsc::Receiver<Command>,
    open: Option<Open>,
    executor: Executor,
    requests: VecDeque<Box<dyn Request>>,
    /// They stay here until they are on disk, through any number of failed commits.
    results: VecDeque<Finished>,
    returned: Vec<Returned>,
    /// For jobs to reach this writer.
    own_channel: mpsc::Sender<Command>,
    dead: Vec<ExecutorId>,
    clock: ClockWatch,
    /// They stay here until they are on disk.
    corrections: Vec<Correction>,
    next_wake: Option<Moment>,
    /// When `next_wake` first became stale through a commit.
    outdated_at: Option<Instant>,
    next_patrol: Instant,
    /// When this process last made a commit, or had a sign of one.
    active_at: Instant,
    /// The last thing that went wrong, until something goes right.
    trouble: Option<String>,
    close_by: Option<Instant>,
    closers: Vec<oneshot::Sender<()>>,
}

impl Writer {
    pub(crate) fn new(shared: Arc<Shared>, channel: (mpsc::Sender<Command>, mpsc::Receiver<Command>)) -> Self {
        let attempts = Attempts::new(shared.clone(), channel.0.clone());
        Self {
            executor: Executor {
                id: None,
                mode: shared.config.mode,
                followed: None,
                is_deferring: false,
                profiles: Vec::new(),
                runs: RunCache::default(),
                attempts,
                jobs: HashMap::new(),
                last_job: 0,
            },
            next_patrol: shared.host.instant(),
            active_at: shared.host.instant(),
            shared,
            commands: channel.1,
            open: None,
            requests: VecDeque::new(),
            results: VecDeque::new(),
            returned: Vec::new(),
            own_channel: channel.0,
            dead: Vec::new(),
            clock: ClockWatch::default(),
            corrections: Vec::new(),
            next_wake: None,
            outdated_at: None,
            trouble: None,
            close_by: None,
            closers: Vec::new(),
        }
    }

    pub(crate) fn run(mut self) {
        loop {
            self.turn();
            if self.is_done() {
                return self.close();
            }
            self.receive(self.patience());
        }
    }

    /// Whether it was told to close, and has nothing left to wait for or no time left to wait.
    pub(crate) fn is_done(&self) -> bool {
        let is_drained = self.executor.attempts.is_empty() && self.requests.is_empty();
        self.close_by.is_some_and(|limit| is_drained || self.shared.host.instant() >= limit)
    }

    /// How long until there may be something to do, if nothing is sent.
    fn patience(&self) -> Duration {
        let is_idle = self.close_by.is_none() && self.shared.host.instant() >= self.active_at + IDLE_AFTER;
        let poll = if is_idle { IDLE_POLL } else { POLL };
        match () {
            () if !self.requests.is_empty() => Duration::ZERO,
            () if self.trouble.is_some() => POLL,
            () if !self.results.is_empty() || self.outdated_at.is_some() => Duration::ZERO,
            () => self.next_wake.map_or(poll, |at| at.timestamp().since(self.shared.host.now().timestamp()).min(poll)),
        }
    }

    /// Waits up to `patience` for a command, and takes in all that have been sent.
    pub(crate) fn receive(&mut self, patience: Duration) {
        let first = self.commands.recv_timeout(patience).ok();
        for command in first.into_iter().chain(self.commands.try_iter()) {
            match command {
                Command::Request(request) => self.requests.push_back(request),
                Command::Finished(finished) => self.results.push_back(*finished),
                Command::Returned(returned) => self.returned.push(*returned),
                Command::Look => self.active_at = self.shared.host.instant(),
                Command::Close(limit, closer) => {
                    self.executor.mode = ExecutorMode::None;
                    self.executor.attempts.closing.cancel();
                    self.close_by = Some(self.close_by.map_or(limit, |earlier| earlier.min(limit)));
                    self.closers.extend(closer);
                }
            }
        }
    }

    pub(crate) fn turn(&mut self) {
        let on_patrol = self.shared.host.instant() >= self.next_patrol;
        if on_patrol {
            self.next_patrol = self.shared.host.instant() + PATROL;
            self.executor.runs.expire();
            self.executor.runs.evicted.extend(self.shared.copies.expire());
            self.drop_evicted();
        } else if self.requests.is_empty() && (self.trouble.is_some() || self.open.is_none()) {
            return;
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| self.work(on_patrol))).unwrap_or(Err(Error::Panicked));
        let Err(error) = outcome else {
            self.trouble = None;
            return;
        };
        if let Some(open) = self.open.as_ref().filter(|open| !open.db.is_autocommit()) {
            let _already_failing = open.db.execute_batch("ROLLBACK");
            open.turnstile.sign_out();
        }
        self.executor.runs = RunCache::default();
        self.executor.jobs.clear();
        self.returned.clear();
        // A run whose job was given up has no time to wake, so only a review finds it.
        if let Some(open) = &mut self.open {
            open.is_commit_unknown |= self.executor.last_job > 0;
        }
        let status = error.status(&self.shared.config.path);
        if self.requests.is_empty() && self.trouble.as_ref() != Some(&status.message) {
            (self.shared.config.report)(Report::Trouble(status.message.clone()));
        }
        self.requests.drain(..).for_each(|request| request.answer(Some(status.clone())));
        self.trouble = Some(status.message);
        self.next_patrol = self.shared.host.instant() + PATROL;
    }

    fn work(&mut self, on_patrol: bool) -> Result<()> {
        if self.open.is_none() {
            self.open = self.connect()?;
        }
        let Some(open) = &mut self.open else {
            self.requests.drain(..).for_each(|request| request.answer(None));
            return Ok(());
        };
        let changed_elsewhere = open.has_changed()?;
        if changed_elsewhere || open.is_commit_unknown {
            self.shared.watchers.wake_all();
            self.active_at = self.shared.host.instant();
        }
        if on_patrol && open.life.is_some() {
            open.has_reserve = open.has_reserve || open.locks.keep_reserve(&self.shared.config.path);
            let others = executors::all(&open.db)?.into_iter().filter(|&id| Some(id) != self.executor.id);
            self.dead = others.filter(|&id| !open.locks.is_alive(id)).collect();
        }
        if (on_patrol || changed_elsewhere || self.executor.profiles.is_empty()) && open.life.is_some() {
            open.find_profiles(&self.shared.config, &mut self.executor)?;
        }
        if open.life.is_some() {
            self.corrections.extend(self.clock.read(&*self.shared.host, journal::newest(&open.db)?));
        }
        let is_clock_back = on_patrol && open.life.is_some() && clock::was_set_back(&open.db, self.shared.host.now())?;
        let must_write = is_clock_back || open.is_commit_unknown || (open.life.is_some() && !open.registered);
        let has_work = !(self.requests.is_empty()
            && self.results.is_empty()
            && self.returned.is_empty()
            && self.dead.is_empty()
            && self.corrections.is_empty());
        let is_outdated = self.outdated_at.is_some_and(|at| !has_work || self.shared.host.instant() >= at + WAKE_LAG);
        if changed_elsewhere || on_patrol || is_outdated {
            self.find_next_wake()?;
        }
        let is_due = self.next_wake.is_some_and(|at| at <= self.shared.host.now());
        if is_due || must_write || has_work {
            self.commit_batch()?;
            self.active_at = self.shared.host.instant();
            self.outdated_at.get_or_insert_with(|| self.shared.host.instant());
        }
        Ok(())
    }

    fn connect(&mut self) -> Result<Option<Open>> {
        let creates = self.requests.iter().any(|request| request.creates_store());
        let open = Open::connect(&self.shared.config.path, creates, self.executor.mode)?;
        if let Some(open) = &open {
            self.executor.id = open.life.as_ref().map(|life| life.id);
            self.next_patrol = self.shared.host.instant();
        }
        Ok(open)
    }

    fn find_next_wake(&mut self) -> Result<()> {
        let Some(open) = &self.open else { return Ok(()) };
        let sleepers = self.executor.sleepers(&open.db, &self.shared.config, Moment(i64::MAX), 1)?;
        (self.next_wake, self.outdated_at) = (sleepers.first().map(|&(at, _)| at), None);
        Ok(())
    }

    fn commit_batch(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let shared = self.shared.clone();
        let _writing = shared.writing.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        open.begin()?;
        if let Some(life) = open.life.as_ref().filter(|_| !open.registered) {
            let config = &self.shared.config;
            // Until it has a run to follow, register `RunKey(0)`, which matches no run.
            let only_run = matches!(self.executor.mode, ExecutorMode::One | ExecutorMode::None).then_some(RunKey(0));
            executors::register(&open.db, life.id, config, only_run)?;
            self.executor.profiles.iter().try_for_each(|profile| runs::wake_stalled(&open.db, profile))?;
        }
        self.dead.iter().try_for_each(|&id| executors::retire(&open.db, id))?;

        let host = &*self.shared.host;
        self.corrections.iter().try_for_each(|&correction| clock::correct(&open.db, correction))?;
        clock::note(&open.db, host.now())?;
        let mut batch = Batch::new(&open.db, &self.shared, &mut self.executor);
        if open.is_commit_unknown {
            batch.review()?;
        }
        self.returned.drain(..).try_for_each(|returned| batch.take_back(returned))?;
        let recorded = for_a_share(host, &self.results, |finished| batch.record(finished))?;
        let performed = for_a_share(host, &mut self.requests, |request| request.perform(&mut batch))?;
        if self.next_wake.is_some_and(|at| at <= host.now()) {
            for_a_share(host, batch.due(MAX_DUE)?, |(_, sleeper)| batch.wake(sleeper))?;
        }
        let after = batch.finish()?;
        let committed = host.commit(&open.db);
        open.turnstile.sign_out();
        committed.inspect_err(|_| open.is_commit_unknown = true)?;

        (open.registered, open.is_commit_unknown) = (true, false);
        self.dead.drain(..).for_each(|id| open.locks.bury(id));
        self.corrections.clear();
        self.results.drain(..recorded).for_each(|finished| self.executor.attempts.forget(&finished));
        self.carry_out(after);
        self.requests.drain(..performed).for_each(|request| request.answer(None));
        Ok(())
    }

    fn carry_out(&mut self, after: After) {
        let attempts = &mut self.executor.attempts;
        after.stops.iter().for_each(|(run, address)| attempts.stop(*run, address.as_ref()));
        after.launches.into_iter().for_each(|launch| attempts.launch(launch));
        after.jobs.into_iter().for_each(|job| job.spawn(self.shared.clone(), self.own_channel.clone()));
        after.ended.into_iter().for_each(|status| RUN_METRICS.count_end(status));
        after.traced.iter().for_each(|(run, is_resumed)| traces::end_run(run, *is_resumed));
        RUN_METRICS.count_dropped_firings(after.missed_firings, after.skipped_firings);
        after.reports.into_iter().for_each(&*self.shared.config.report);
        after.notable.into_iter().for_each(|(workflow_id, ended)| self.shared.watchers.wake(&workflow_id, ended));
        self.shared.watchers.note_commit();
        self.drop_evicted();
    }

    fn drop_evicted(&mut self) {
        let mut evicted = std::mem::take(&mut self.executor.runs.evicted);
        evicted.retain(|loaded| loaded.large.is_some());
        if !evicted.is_empty() {
            self.shared.host.spawn_blocking(Box::new(move || drop(evicted)));
        }
    }

    /// Releases this process's runs. If that fails, other executors still take them over once they see that its lock is free.
    pub(crate) fn close(mut self) {
        self.executor.attempts.stop_all();
        if let (Some(open), Some(id), None) = (&self.open, self.executor.id, &self.trouble) {
            let _moves_anyway = open
                .begin()
                .and_then(|()| executors::retire(&open.db, id))
                .and_then(|()| self.shared.host.commit(&open.db));
            open.turnstile.sign_out();
        }
        self.shared.readers.close();
        self.open = None;
        let closed = Error::Closed.status(&self.shared.config.path);
        self.requests.drain(..).for_each(|request| request.answer(Some(closed.clone())));
    }
}

/// Works through `items` until they run out or `SHARE` has passed. Returns how many it did.
fn for_a_share<T>(
    host: &dyn Host,
    items: impl IntoIterator<Item = T>,
    mut work: impl FnMut(T) -> Result<()>,
) -> Result<usize> {
    let began = host.instant();
    let mut done = 0;
    for item in items {
        work(item)?;
        done += 1;
        if host.instant() - began >= SHARE {
            break;
        }
    }
    Ok(done)
}

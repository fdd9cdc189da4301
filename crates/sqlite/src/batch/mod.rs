//! The work of one transaction. Nothing here has side effects outside the database. Those go in [`After`], and follow
//! the commit.

mod adopt;
mod advance;
mod firing;
mod large;
mod notify;
mod permissions;
mod requests;
mod resume;
mod review;
pub(crate) mod saved;
mod schedules;
mod slots;

use std::collections::{BTreeSet, HashMap};

use flowstate_engine::{Address, Run, Status};
use rusqlite::Connection;

use crate::attempts::{Attempts, Launch};
use crate::cache::RunCache;
use crate::error::Result;
use crate::large::{Job, JobId, Start};
use crate::store::Shared;
use crate::tables::runs::Header;
use crate::tables::{self, ExecutorId, Moment, RunKey, ScheduleKey, inbox, runs};
use crate::watchers::Ended;
use crate::{Config, ExecutorMode, Report, is_named_profile};

/// How many of each tenant's due runs one batch reads, while it has more due than it can wake.
const TURNS_PER_TENANT: usize = 32;

pub(crate) struct Batch<'a> {
    pub(crate) db: &'a Connection,
    shared: &'a Shared,
    executor: &'a mut Executor,
    /// Read once the write lock was held, so it is no earlier than that of any batch before, in any process.
    pub(crate) now: Moment,
    after: After,
}

/// What this process knows as an executor, between transactions.
pub(crate) struct Executor {
    /// Set once this process has taken an executor's lock.
    pub(crate) id: Option<ExecutorId>,
    pub(crate) mode: ExecutorMode,
    /// The one run that this process executes under [`ExecutorMode::One`].
    pub(crate) followed: Option<RunKey>,
    /// Whether it leaves the named profiles to the service, which is up.
    pub(crate) is_deferring: bool,
    /// The profiles whose sleeping runs and schedules it wakes.
    pub(crate) profiles: Vec<String>,
    /// The runs in memory. A failed commit empties this cache.
    pub(crate) runs: RunCache,
    pub(crate) attempts: Attempts,
    /// The large runs that are taking a turn. A failed commit empties this too.
    pub(crate) jobs: HashMap<RunKey, JobId>,
    /// The latest job, or 0 if there has been none.
    pub(crate) last_job: JobId,
}

/// What is to be done once a batch is on disk.
#[derive(Default)]
pub(crate) struct After {
    pub(crate) launches: Vec<Launch>,
    pub(crate) jobs: Vec<Job>,
    /// Attempts to stop: one of a run's, or all.
    pub(crate) stops: Vec<(RunKey, Option<Address>)>,
    /// The workflow ids of the runs that have ended, are held or have an open gate.
    pub(crate) notable: Vec<(String, Option<Ended>)>,
    pub(crate) reports: Vec<Report>,
    /// The status of each run that the batch ended.
    pub(crate) ended: Vec<Status>,
    /// Those runs, if traces are sent, and whether each was resumed from another.
    pub(crate) traced: Vec<(Run, bool)>,
    pub(crate) missed_firings: i64,
    pub(crate) skipped_firings: i64,
    /// How many results of each run's attempts the batch holds.
    results: HashMap<RunKey, usize>,
}

/// A run or a schedule that has a time to wake.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sleeper {
    Run(RunKey),
    Schedule(ScheduleKey),
}

impl<'a> Batch<'a> {
    pub(crate) fn new(db: &'a Connection, shared: &'a Shared, executor: &'a mut Executor) -> Self {
        Self { db, shared, executor, now: shared.host.now(), after: After::default() }
    }

    pub(crate) fn finish(mut self) -> Result<After> {
        // A job also takes the events that this batch posted after sending it.
        for job in self.after.jobs.iter_mut().filter(|job| !matches!(job.start, Start::Taken(_))) {
            job.events = inbox::len(self.db, job.header.key)?;
        }
        Ok(self.after)
    }

    /// What is due, in the order in which to wake it. That is by time, unless more than `count` are due. Then the
    /// tenants take turns, so that one tenant's backlog delays no other's runs.
    pub(crate) fn due(&self, count: usize) -> Result<Vec<(Moment, Sleeper)>> {
        let by_time = self.executor.sleepers(self.db, &self.shared.config, self.now, count)?;
        if by_time.len() < count || self.executor.mode != ExecutorMode::All {
            return Ok(by_time);
        }
        let mut turns = Vec::new();
        for profile in &self.executor.profiles {
            for tenant in runs::parked_tenants(self.db, profile)? {
                let due = runs::parked_of(self.db, profile, &tenant, self.now, TURNS_PER_TENANT)?;
                turns.extend(due.into_iter().enumerate().map(|(turn, (at, key))| (turn, at, Sleeper::Run(key))));
            }
        }
        // The earliest of all get turns too. They include the schedules, and the runs that are busy.
        turns.extend(by_time.into_iter().enumerate().map(|(turn, (at, sleeper))| (turn, at, sleeper)));
        turns.sort();
        let mut seen = BTreeSet::new();
        Ok(turns.into_iter().filter(|(.., sleeper)| seen.insert(*sleeper)).map(|(_, at, it)| (at, it)).collect())
    }

    pub(crate) fn wake(&mut self, sleeper: Sleeper) -> Result<()> {
        match sleeper {
            Sleeper::Run(key) => self.advance(key, Vec::new()),
            Sleeper::Schedule(key) => self.fire(key),
        }
    }

    fn profile(&self) -> &'a str {
        &self.shared.config.profile.name
    }
}

impl Executor {
    /// Whether this process may move the run now.
    fn may_execute(&self, config: &Config, run: &Header) -> bool {
        let is_mine = match self.mode {
            ExecutorMode::All => true,
            ExecutorMode::One => self.followed == Some(run.key),
            ExecutorMode::None => false,
        };
        let is_free = self.id.is_some_and(|id| [id, ExecutorId::NOBODY].contains(&run.state.owner));
        is_mine && is_free && self.executes(config, &run.rights.profile)
    }

    pub(crate) fn executes(&self, config: &Config, profile: &str) -> bool {
        config.may_load(profile) && !(self.is_deferring && is_named_profile(profile))
    }

    /// What this process has to wake by `until`, earliest first.
    pub(crate) fn sleepers(
        &self,
        db: &Connection,
        config: &Config,
        until: Moment,
        count: usize,
    ) -> Result<Vec<(Moment, Sleeper)>> {
        let Some(id) = self.id else { return Ok(Vec::new()) };
        let mut runs = runs::owned_by(db, id, until, count)?;
        let mut schedules = Vec::new();
        match (self.mode, self.followed) {
            (ExecutorMode::All, _) => {
                for profile in &self.profiles {
                    runs.extend(runs::parked(db, profile, until, count)?);
                    schedules.extend(tables::schedules::waking(db, profile, until, count)?);
                }
            }
            (ExecutorMode::One, Some(key)) => {
                let parked =
                    runs::header(db, key)?.filter(|run| run.state.owner != id && self.may_execute(config, run));
                runs.extend(parked.and_then(|run| run.state.wake_at).filter(|&at| at <= until).map(|at| (at, key)));
            }
            (ExecutorMode::One, None) | (ExecutorMode::None, _) => {}
        }
        let runs = runs.into_iter().map(|(at, key)| (at, Sleeper::Run(key)));
        let mut sleepers: Vec<_> =
            runs.chain(schedules.into_iter().map(|(at, key)| (at, Sleeper::Schedule(key)))).collect();
        sleepers.sort();
        Ok(sleepers)
    }
}

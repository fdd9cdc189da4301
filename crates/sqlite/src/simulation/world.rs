//! All that is outside the processes: time, the disk's faults, and the system that tasks act on.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fastrand::Rng;
use flowstate_cel::{Map, Timestamp};
use flowstate_engine::{ErrorKind, TaskError, TaskRequest};
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::clock::Clock;
use super::oracle::{AttemptId, Commit, Oracle};
use super::scenario::Scenario;
use super::work::Outcome;
use super::{Tally, Verdict};
use crate::error::Result;

/// The cause of every fault of the disk. An error without it is the store's own.
pub(super) const INJECTED: &str = "the simulated disk failed";

/// One life of a process. A restart has a new one.
pub(super) type ProcessId = usize;

/// A fault at the commit of this number, from 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Planned {
    pub(super) commit: usize,
    pub(super) fault: Fault,
}

/// Whether a fault strikes before a commit is on disk, or after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Before,
    After,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// The process is told that the commit failed, and goes on.
    Error(Side),
    Crash(Side),
}

/// What came of playing a scenario once.
pub(super) struct Played {
    pub(super) verdict: Verdict,
    pub(super) trace: Vec<String>,
    pub(super) tally: Tally,
    pub(super) commits: usize,
}

#[derive(Clone)]
pub(super) struct SharedWorld(Arc<Mutex<World>>);

pub(super) struct World {
    pub(super) rng: Rng,
    pub(super) clock: Clock,
    pub(super) oracle: Oracle,
    /// The percentage of commits that meet a fault.
    pub(super) bad_commits: u8,
    pub(super) commits: usize,
    /// The processes that crashed at a commit.
    pub(super) crashed: BTreeSet<ProcessId>,
    /// The first broken promise. It is stored, because the writer would catch a panic and carry on.
    pub(super) verdict: Verdict,
    planned: Option<Planned>,
    streak: usize,
    bad_attempts: u8,
    is_slow: bool,
    is_large: bool,
    running: Vec<(AttemptId, oneshot::Sender<Outcome>)>,
}

impl SharedWorld {
    pub(super) fn new(scenario: &Scenario, path: &Path, planned: Option<Planned>) -> Self {
        Self(Arc::new(Mutex::new(World {
            rng: Rng::with_seed(scenario.choices),
            clock: Clock::new(),
            oracle: Oracle::new(scenario, path),
            bad_commits: scenario.bad_commits,
            commits: 0,
            crashed: BTreeSet::new(),
            verdict: Ok(()),
            planned,
            streak: scenario.streak,
            bad_attempts: scenario.bad_attempts,
            is_slow: scenario.is_slow,
            is_large: scenario.is_large,
            running: Vec::new(),
        })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }
}

impl World {
    pub(super) fn judge(&mut self, check: impl FnOnce(&mut Oracle) -> Verdict) {
        if self.verdict.is_ok() {
            self.notice_stops();
            self.verdict = check(&mut self.oracle);
        }
    }

    pub(super) fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// On a slow machine, time passes between one look at the clock and the next.
    pub(super) fn instant(&mut self) -> Instant {
        if self.is_slow {
            self.clock.instant += Duration::from_millis(self.rng.u64(..15));
        }
        self.clock.instant
    }

    /// Commits for `process`, or fails to. A crash is an error that the process does not outlive.
    pub(super) fn commit(&mut self, process: ProcessId, db: &Connection) -> Result<()> {
        let fault = self.draw_fault();
        let what = match fault {
            None => "commits",
            Some(Fault::Error(Side::Before)) => "commits that failed",
            Some(Fault::Error(Side::After)) => "commits that failed, yet took effect",
            Some(Fault::Crash(Side::Before)) => "crashes just before a commit",
            Some(Fault::Crash(Side::After)) => "crashes just after a commit",
        };
        self.oracle.log.count(what, format_args!("p{process}, commit {}", self.commits));
        self.commits += 1;
        if let Some(Fault::Crash(_)) = fault {
            self.crashed.insert(process);
        }
        if !matches!(fault, Some(Fault::Error(Side::Before) | Fault::Crash(Side::Before))) {
            db.prepare_cached("COMMIT")?.execute([])?;
            let earliest = if self.is_large { Timestamp::UNIX_EPOCH } else { self.clock.now };
            let commit = Commit {
                process,
                now: self.clock.now,
                earliest,
                latest: self.clock.latest,
                was_denied: fault.is_some(),
            };
            self.judge(|oracle| oracle.committed(&commit));
        } else if self.rng.bool() {
            // SQLite rolls back by itself after some errors, and not after others.
            db.execute_batch("ROLLBACK")?;
        }
        fault.map_or(Ok(()), |_| Err(io::Error::other(INJECTED).into()))
    }

    fn draw_fault(&mut self) -> Option<Fault> {
        let strikes = |planned: &Planned| (planned.commit..planned.commit + self.streak).contains(&self.commits);
        if let Some(planned) = self.planned.filter(strikes) {
            return Some(planned.fault);
        }
        let side = if self.rng.bool() { Side::Before } else { Side::After };
        let fault = if self.chance(30) { Fault::Crash(side) } else { Fault::Error(side) };
        self.chance(self.bad_commits).then_some(fault)
    }

    pub(super) fn begin_attempt(
        &mut self,
        process: ProcessId,
        run_id: &str,
        request: &TaskRequest,
    ) -> oneshot::Receiver<Outcome> {
        let (reply, outcome) = oneshot::channel();
        let mut began = None;
        self.judge(|oracle| oracle.began(process, run_id, request).map(|id| began = Some(id)));
        self.running.extend(began.map(|id| (id, reply)));
        outcome
    }

    /// Ends any one attempt, and says whether there was one. One that is to stop ends only if `even_stopping`.
    pub(super) fn finish_attempt(&mut self, even_stopping: bool) -> bool {
        self.notice_stops();
        let may_end = |&index: &usize| even_stopping || !self.oracle.is_to_stop(&self.running[index].0);
        let candidates = Vec::from_iter((0..self.running.len()).filter(may_end));
        let Some(index) = self.rng.choice(candidates) else { return false };
        let (id, reply) = self.running.remove(index);
        let mark = self.rng.i64(..);
        let outcome = if self.chance(self.bad_attempts) {
            let kind = if self.chance(30) { ErrorKind::InvalidInput } else { ErrorKind::Upstream };
            Err(TaskError::new(kind, format!("failure {mark}")))
        } else {
            // Later steps branch on how many outputs there are.
            Ok(["a", "b", "c"].into_iter().take(self.rng.usize(1..=3)).map(|name| (name, mark.into())).collect::<Map>())
        };
        self.oracle.ended(&id, Some(outcome.clone()));
        reply.send(outcome).unwrap();
        true
    }

    /// An attempt that was stopped, or whose process has gone, no longer listens for its outcome.
    fn notice_stops(&mut self) {
        self.running.extract_if(.., |(_, reply)| reply.is_closed()).for_each(|(id, _)| self.oracle.ended(&id, None));
    }

    pub(super) fn played(&mut self) -> Played {
        let log = std::mem::take(&mut self.oracle.log);
        Played { verdict: self.verdict.clone(), trace: log.trace, tally: log.tally, commits: self.commits }
    }
}

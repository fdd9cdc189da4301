//! What a store takes from the machine: clocks, threads and the commit. The simulation stands in for it.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::{Instant, SystemTime};

use flowstate_cel::Timestamp;
use rusqlite::Connection;
use tokio::runtime::Handle;

use crate::error::Result;
use crate::tables::Moment;

pub(crate) type Job = Pin<Box<dyn Future<Output = ()> + Send>>;

pub(crate) trait Host: Send + Sync {
    /// The time of day, which may jump either way.
    fn now(&self) -> Moment;
    /// The time that only goes forward.
    fn instant(&self) -> Instant;
    fn spawn(&self, job: Job);
    /// As `spawn`, but the job may run on this thread until it first waits.
    fn begin(&self, job: Job) {
        self.spawn(job);
    }
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);
    /// The size from which a run moves off the writer's thread.
    fn large_run_bytes(&self) -> u64 {
        crate::large::LARGE_RUN_BYTES
    }

    /// Ends the transaction that `db` is in. After an error it may be on disk or not.
    fn commit(&self, db: &Connection) -> Result<()>;
}

/// The real machine, with the threads of a Tokio runtime.
impl Host for Handle {
    fn now(&self) -> Moment {
        Timestamp::from(SystemTime::now()).into()
    }

    fn instant(&self) -> Instant {
        Instant::now()
    }

    fn spawn(&self, job: Job) {
        Handle::spawn(self, job);
    }

    fn begin(&self, mut job: Job) {
        let _for_its_timers = self.enter();
        if job.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            Handle::spawn(self, job);
        }
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        Handle::spawn_blocking(self, work);
    }

    fn commit(&self, db: &Connection) -> Result<()> {
        db.prepare_cached("COMMIT")?.execute([])?;
        Ok(())
    }
}

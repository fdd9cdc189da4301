//! One process: the real service and store, on a host that the simulation runs by hand.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use flowstate_backend::Tenant;
use flowstate_engine::Identity;
use flowstate_service::{Caller, Service};
use rusqlite::Connection;

use super::scenario::Scenario;
use super::work;
use super::world::{INJECTED, ProcessId, SharedWorld};
use crate::error::Result;
use crate::host::{Host, Job};
use crate::tables::Moment;
use crate::writer::Writer;
use crate::{Config, ExecutorMode, Report, Store};

pub(super) struct Process {
    pub(super) id: ProcessId,
    pub(super) mode: ExecutorMode,
    pub(super) service: Service,
    /// When its grace ends, once it has been told to stop.
    pub(super) stop_by: Option<Instant>,
    store: Arc<Store>,
    writer: Writer,
    host: Arc<Simulated>,
}

struct Simulated {
    world: SharedWorld,
    process: ProcessId,
    is_large: bool,
    /// Attempts and requests under way.
    jobs: Mutex<Vec<Job>>,
}

impl Process {
    pub(super) fn start(
        world: &SharedWorld,
        scenario: &Scenario,
        id: ProcessId,
        path: &Path,
        mode: ExecutorMode,
    ) -> Self {
        world.lock().oracle.log.count("processes", format_args!("p{id}, mode {mode:?}"));
        let tasks = work::tasks(world.clone(), id);
        let hearer = world.clone();
        let service =
            Service::new(tasks.catalog().clone()).holding(Tenant::of(&Identity::local()), scenario.definition.clone());
        let report = Arc::new(move |report: Report| match report {
            Report::Trouble(trouble) if !trouble.contains(INJECTED) => hearer.lock().judge(|_| Err(trouble)),
            Report::Trouble(_) | Report::Log { .. } | Report::Milestone { .. } => {}
        });
        let host = Arc::new(Simulated {
            world: world.clone(),
            process: id,
            is_large: scenario.is_large,
            jobs: Mutex::default(),
        });
        let (store, writer) = Store::on(host.clone(), Config { mode, report, ..Config::new(path, "simulated", tasks) });
        let store = Arc::new(store);
        let service = service.durable(store.clone(), Caller::local(Identity::local()));
        Self { id, mode, service, stop_by: None, store, writer, host }
    }

    /// Begins a request.
    pub(super) fn serve(&self, job: Job) {
        self.host.spawn(job);
        self.poll();
    }

    /// Lets each attempt and request go as far as it can.
    pub(super) fn poll(&self) {
        let mut jobs = self.host.take_jobs();
        jobs.retain_mut(|job| job.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        self.host.jobs.lock().unwrap().splice(..0, jobs);
    }

    /// Gives the writer one turn. Returns `None` if the process crashed during it, or has finished shutting down.
    pub(super) fn turn(mut self) -> Option<Self> {
        self.writer.receive(Duration::ZERO);
        self.writer.turn();
        let world = self.host.world.clone();
        if world.lock().crashed.contains(&self.id) {
            // Poll once more, as its other threads would have run until the crash. Any work that was started too early
            // then takes effect.
            self.poll();
            self.kill();
        } else if self.writer.is_done() {
            let was_in_time = self.stop_by.is_some_and(|limit| world.lock().clock.instant < limit);
            self.writer.close();
            drop(self.host.take_jobs());
            world.lock().oracle.gone(self.id, !was_in_time);
        } else {
            return Some(self);
        }
        None
    }

    pub(super) fn stop(&mut self, grace: Duration) {
        let store = self.store.clone();
        let now = self.host.world.lock().clock.instant;
        self.stop_by = self.stop_by.into_iter().chain([now + grace]).min();
        self.serve(Box::pin(async move { store.close(grace).await }));
    }

    pub(super) fn kill(self) {
        drop(self.host.take_jobs());
        self.host.world.lock().oracle.gone(self.id, true);
    }
}

impl Simulated {
    fn take_jobs(&self) -> Vec<Job> {
        std::mem::take(&mut self.jobs.lock().unwrap())
    }
}

impl Host for Simulated {
    fn now(&self) -> Moment {
        self.world.lock().clock.now.into()
    }

    fn instant(&self) -> Instant {
        self.world.lock().instant()
    }

    fn spawn(&self, job: Job) {
        self.jobs.lock().unwrap().push(job);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        work();
    }

    fn large_run_bytes(&self) -> u64 {
        if self.is_large { 0 } else { crate::large::LARGE_RUN_BYTES }
    }

    fn commit(&self, db: &Connection) -> Result<()> {
        self.world.lock().commit(self.process, db)
    }
}

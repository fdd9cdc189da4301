//! A simulated machine on which two processes share a store, and whose `http` task only records what it is asked.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use fastrand::Rng;
use flowstate_cel::{Map, Value};
use flowstate_engine::{Catalog, ErrorKind, Identity, TaskError, TaskRequest, TaskSchema};
use flowstate_service::{Caller, Service};
use flowstate_tasks::{Attempt, EgressPolicy, Task, Tasks};
use rusqlite::Connection;
use rusqlite::types::FromSql;
use tempfile::TempDir;

use crate::error::Result;
use crate::host::{Host, Job};
use crate::simulation::clock::Clock;
use crate::simulation::world::INJECTED;
use crate::tables::Moment;
use crate::writer::Writer;
use crate::{Config, Store};

/// What is outside the processes.
pub(super) struct Outside {
    pub(super) rng: Rng,
    pub(super) clock: Clock,
    /// The percentage of commits that crash their process, and of requests that are refused.
    pub(super) faults: u8,
    /// The URL of each request that took effect.
    pub(super) effects: Vec<String>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Outside>>);

pub(super) struct Machine {
    outside: Shared,
    pub(super) path: PathBuf,
    pub(super) profile: String,
    processes: [Option<Process>; 2],
    _folder: TempDir,
}

struct Process {
    store: Arc<Store>,
    writer: Writer,
    host: Arc<Simulated>,
}

struct Simulated {
    outside: Shared,
    jobs: Mutex<Vec<Job>>,
    has_crashed: Mutex<bool>,
}

impl Machine {
    pub(super) fn new(seed: u64) -> Self {
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let outside = Outside { rng: Rng::with_seed(seed), clock: Clock::new(), faults: 0, effects: Vec::new() };
        Self {
            outside: Shared(Arc::new(Mutex::new(outside))),
            path: folder.path().join("flowstate.db"),
            profile: "simulated".into(),
            processes: [None, None],
            _folder: folder,
        }
    }

    pub(super) fn outside(&self) -> MutexGuard<'_, Outside> {
        self.outside.0.lock().unwrap()
    }

    /// The first column of each row, as another program reads it.
    pub(super) fn query<T: FromSql>(&self, sql: &str) -> Vec<T> {
        let db = Connection::open(&self.path).unwrap();
        let mut statement = db.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    pub(super) fn number(&self, sql: &str) -> i64 {
        self.query(sql)[0]
    }

    pub(super) fn kill(&mut self, place: usize) {
        if let Some(process) = self.processes[place].take() {
            process.host.jobs.lock().unwrap().clear();
        }
    }

    /// Gives one process a turn, after starting it if need be. Says whether it survived.
    pub(super) fn step(&mut self, place: usize) -> bool {
        let process = self.process(place);
        let mut jobs = std::mem::take(&mut *process.host.jobs.lock().unwrap());
        jobs.retain_mut(|job| job.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        process.host.jobs.lock().unwrap().extend(jobs);
        process.writer.receive(Duration::ZERO);
        process.writer.turn();
        let has_crashed = *process.host.has_crashed.lock().unwrap();
        if has_crashed {
            self.kill(place);
        }
        !has_crashed
    }

    /// Lets `length` pass in steps of `stride`, with both processes at work.
    pub(super) fn work_for(&mut self, length: Duration, stride: Duration) {
        for _ in 0..length.as_millis() / stride.as_millis() {
            self.outside().clock.pass(stride);
            for place in [0, 1, 0, 1] {
                self.step(place);
            }
        }
    }

    /// Makes a request of one process. It has no answer if the process crashes.
    pub(super) fn ask<T>(&mut self, place: usize, request: impl AsyncFnOnce(Arc<Store>, Service) -> T) -> Option<T> {
        let store = self.process(place).store.clone();
        let service = Service::new(Catalog::builtin()).durable(store.clone(), Caller::local(Identity::local()));
        let mut answer = pin!(request(store, service));
        loop {
            if let Poll::Ready(answer) = answer.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return Some(answer);
            }
            if !self.step(place) {
                return None;
            }
        }
    }

    fn process(&mut self, place: usize) -> &mut Process {
        self.processes[place].get_or_insert_with(|| {
            let outside = self.outside.clone();
            let tasks = Tasks::new(EgressPolicy::deny_all()).with(outside.clone());
            let host = Arc::new(Simulated { outside, jobs: Mutex::default(), has_crashed: Mutex::default() });
            let (store, writer) = Store::on(host.clone(), Config::new(&self.path, &self.profile, tasks));
            Process { store: store.into(), writer, host }
        })
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.kill(0);
        self.kill(1);
    }
}

impl Outside {
    fn is_unlucky(&mut self) -> bool {
        self.rng.u8(..100) < self.faults
    }
}

impl Task for Shared {
    fn schema(&self) -> TaskSchema {
        Catalog::builtin().task("http").unwrap().clone()
    }

    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        false
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        let mut outside = self.0.lock().unwrap();
        if outside.is_unlucky() || outside.is_unlucky() {
            return Err(TaskError::new(ErrorKind::InvalidInput, "refused"));
        }
        outside.effects.push(attempt.value("url").and_then(Value::as_str).unwrap().into());
        Ok(Map::from_iter([("json", Value::Map(Map::from_iter([("id", 1_i64.into())])))]))
    }
}

impl Host for Simulated {
    fn now(&self) -> Moment {
        self.outside.0.lock().unwrap().clock.now.into()
    }

    fn instant(&self) -> Instant {
        self.outside.0.lock().unwrap().clock.instant
    }

    fn spawn(&self, job: Job) {
        self.jobs.lock().unwrap().push(job);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        work();
    }

    fn commit(&self, db: &Connection) -> Result<()> {
        let mut outside = self.outside.0.lock().unwrap();
        let crashes = outside.is_unlucky();
        db.execute_batch(if crashes && outside.rng.bool() { "ROLLBACK" } else { "COMMIT" })?;
        *self.has_crashed.lock().unwrap() |= crashes;
        if crashes { Err(std::io::Error::other(INJECTED).into()) } else { Ok(()) }
    }
}

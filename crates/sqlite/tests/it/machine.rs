//! One store, and processes that use it.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flowstate_contract::{Client, Work};
use flowstate_sqlite::{Config, ExecutorMode, Report, Store};
use rusqlite::Connection;
use tempfile::TempDir;

pub(crate) struct Machine {
    folder: TempDir,
    /// Shared by the processes, as an outside system would be.
    pub(crate) work: Work,
    pub(crate) troubles: Arc<Mutex<Vec<String>>>,
}

pub(crate) struct Process {
    pub(crate) store: Arc<Store>,
    client: Client,
}

impl Machine {
    pub(crate) fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), work: Work::default(), troubles: Arc::default() }
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().join("flowstate.db")
    }

    pub(crate) fn config(&self, profile: &str, mode: ExecutorMode) -> Config {
        let troubles = self.troubles.clone();
        Config {
            worker_command: format!("flow worker --{profile}"),
            mode,
            report: Arc::new(move |report| {
                if let Report::Trouble(trouble) = report {
                    troubles.lock().unwrap().push(trouble);
                }
            }),
            ..Config::new(self.path(), profile, self.work.tasks())
        }
    }

    pub(crate) fn process(&self, profile: &str, mode: ExecutorMode) -> Process {
        self.open(self.config(profile, mode))
    }

    /// A process that acts for a person, who may change any profile's schedules.
    pub(crate) fn person(&self, profile: &str, mode: ExecutorMode) -> Process {
        self.open(Config { actor: flowstate_sqlite::Actor::Person, ..self.config(profile, mode) })
    }

    pub(crate) fn open(&self, config: Config) -> Process {
        let store = Arc::new(Store::open(config).unwrap());
        Process { client: Client::new(store.clone(), self.work.clone()), store }
    }

    pub(crate) fn worker(&self) -> Process {
        self.process("usual", ExecutorMode::All)
    }

    pub(crate) fn terminal(&self) -> Process {
        self.process("usual", ExecutorMode::None)
    }

    /// A connection that goes behind the store's back.
    pub(crate) fn sql(&self) -> Connection {
        Connection::open(self.path()).unwrap()
    }

    pub(crate) fn count(&self, table: &str) -> i64 {
        self.sql().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
    }
}

impl Process {
    /// Ends it at once, with whatever it has in flight.
    pub(crate) async fn stop(self) {
        self.store.close(Duration::ZERO).await;
    }
}

impl Deref for Process {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

//! A Temporal server, a back end on it, and workers.

use std::sync::Arc;
use std::time::Duration;

use flowstate_contract::{Client, Work};
use flowstate_tasks::Tasks;
use flowstate_temporal::{Cluster, Connection, DEFAULT_TASK_QUEUE, Layout, Target, Worker, WorkerOptions};
use flowstate_testkit::temporal::DevServer;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

pub(crate) struct Site {
    pub(crate) temporal: DevServer,
    pub(crate) connection: Connection,
    pub(crate) work: Work,
}

/// A worker, which stops when this is dropped.
pub(crate) struct Working(DropGuard, JoinHandle<Result<(), flowstate_temporal::Error>>);

impl Site {
    pub(crate) async fn new() -> Self {
        Self::on(DevServer::start(None)).await
    }

    pub(crate) async fn on(temporal: DevServer) -> Self {
        let connection = connect(&temporal, "default").await;
        Self { temporal, connection, work: Work::default() }
    }

    pub(crate) fn cluster(&self, layout: Layout) -> Arc<Cluster> {
        Cluster::new(self.connection.clone(), layout, self.work.tasks().into()).into()
    }

    pub(crate) fn client(&self, layout: Layout) -> Client {
        Client::new(self.cluster(layout), self.work.clone())
    }

    pub(crate) async fn worker(&self) -> Working {
        Working::start(&self.connection, options(self.work.tasks())).await
    }

    /// Temporal's own rows for the segments under this id, once they have all closed.
    pub(crate) async fn segments(&self, id: &str) -> Vec<Value> {
        let query = format!("WorkflowId = '{id}'");
        flowstate_contract::eventually("the index to catch up", async || {
            let rows = self.temporal.ask(&["workflow", "list", "--query", &query]).as_array()?.clone();
            let count = |status: &str| {
                rows.iter().filter(|row| row["status"] == format!("WORKFLOW_EXECUTION_STATUS_{status}")).count()
            };
            (count("RUNNING") == 0 && count("CONTINUED_AS_NEW") + 1 == rows.len()).then_some(rows)
        })
        .await
    }
}

impl Working {
    pub(crate) async fn start(connection: &Connection, options: WorkerOptions) -> Self {
        let worker = Worker::new(connection, options).await.unwrap();
        let stop = CancellationToken::new();
        Self(stop.clone().drop_guard(), tokio::spawn(worker.run(stop)))
    }

    pub(crate) async fn stop(self) {
        drop(self.0);
        self.1.await.unwrap().unwrap();
    }
}

pub(crate) async fn connect(temporal: &DevServer, namespace: &str) -> Connection {
    let target =
        Target { address: Some(temporal.address.clone()), namespace: Some(namespace.into()), ..Target::default() };
    Connection::open(target).await.unwrap()
}

pub(crate) fn options(tasks: Tasks) -> WorkerOptions {
    let task_queue = DEFAULT_TASK_QUEUE.into();
    let grace = Duration::from_secs(60);
    WorkerOptions { task_queue, tenant: None, version: None, tasks: tasks.into(), grace, on_log: Arc::new(|_, _| ()) }
}

pub(crate) fn every(max_steps: u32) -> Layout {
    Layout { max_steps, ..Layout::default() }
}

/// The run once it has ended, however many waits that takes. The limit is there to end a hang.
pub(crate) async fn ended(client: &Client, id: &str) -> Value {
    for _ in 0..40 {
        let run = client.ended(id).await;
        if run["status"] != "STATUS_RUNNING" {
            return run;
        }
    }
    panic!("{id} never ended");
}

pub(crate) async fn timeline(client: &Client, id: &str) -> Vec<Value> {
    let page = client.call("GetTimeline", json!({"workflowId": id, "maxEntries": 5000})).await;
    page["entries"].as_array().unwrap().clone()
}

//! Starting one run in a store, and following it.

use std::time::Duration;

use flowstate_api::pb::get_response::Kind;
use flowstate_api::pb::run_response::Status::STATUS_RUNNING;
use flowstate_api::{Code, Status, WorkflowService, json, pb, time, value};
use flowstate_cel::json::{Numbers, from_json};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Store;
use crate::tools::workflow::NO_STEP;
use crate::{Error, Workflow};

/// The most that one Get may wait.
const LONGEST_WAIT: Duration = Duration::from_secs(50);

impl Store {
    /// Starts a run, which is on disk once this returns. `inputs` is anything that serializes to an object, or `()`.
    ///
    /// # Errors
    /// If the inputs do not fit the workflow, it needs a task that this store lacks, or the file cannot be written.
    pub async fn start(&self, workflow: &Workflow, inputs: impl Serialize) -> Result<Run, Error> {
        let started = self.run(workflow.request(&object(inputs, "inputs")?)).await.map_err(Error)?;
        Ok(self.attach(started.workflow_id))
    }

    /// The run with this [id](Run::id), whichever process started it. If there is none, its methods say so.
    pub fn attach(&self, id: impl Into<String>) -> Run {
        Run { store: self.clone(), id: id.into() }
    }
}

/// A handle on a durable run. The run goes on if this is dropped.
#[derive(Clone)]
pub struct Run {
    store: Store,
    id: String,
}

impl Run {
    /// The `workflowId` that tools and `flow` know it by.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Sends the signal `name`, which waits in the run until a step takes it. `payload` is anything that serializes to
    /// an object, or `()`; its numbers become doubles, except for whole ones that a double cannot hold.
    ///
    /// # Errors
    /// If the run has ended, nothing in it waits for that name, or its policy refuses the sender.
    pub async fn signal(&self, name: &str, payload: impl Serialize) -> Result<(), Error> {
        let payload = from_json(&object(payload, "payload")?.into(), Numbers::Doubles);
        let payload = pb::node::Outputs { named_values: payload.as_map().map(value::named).unwrap_or_default() };
        let workflow_id = self.id.clone();
        let name = name.into();
        let request = pb::SignalRequest { workflow_id, name, payload: payload.into(), ..Default::default() };
        self.store.signal(request).await.map(drop).map_err(Error)
    }

    /// Asks the run to stop and undo its steps.
    ///
    /// # Errors
    /// If it has ended.
    pub async fn cancel(&self) -> Result<(), Error> {
        let request = pb::CancelRequest { workflow_id: self.id.clone(), ..Default::default() };
        self.store.cancel(request).await.map(drop).map_err(Error)
    }

    /// Waits for the run to end, however long that takes, and gives its declared outputs, sensitive ones included.
    ///
    /// # Errors
    /// With the code `failed_precondition` if it did not complete, nothing is executing it or the store is closed; or if its outputs do not
    /// fit `T`.
    pub async fn outputs<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let unfinished = |why| Error(Status::new(Code::FailedPrecondition, format!("run {} {why}", self.id)));
        let mut run = self.read(None, false).await?;
        while run.status == STATUS_RUNNING && run.notice.is_empty() {
            let later = self.store.0.closed.run_until_cancelled(self.read(Some(LONGEST_WAIT), false)).await;
            run = later.ok_or_else(|| unfinished("is still open, and the store was closed".into()))??;
        }
        match &run.kind {
            Some(Kind::Outputs(_)) => {}
            Some(Kind::Error(error)) => return Err(unfinished(format!("ended as {}: {}", run.status, error.message))),
            None => return Err(unfinished(format!("is {}: {}", run.status, run.notice))),
        }
        // Asked for only now, so that an error never shows a sensitive value.
        let outputs = json::Document::of(&*self.read(None, true).await?.run_outputs).plain().to_value();
        T::deserialize(outputs)
            .map_err(|error| Error::invalid(format!("the outputs of run {} do not fit: {error}", self.id)))
    }

    async fn read(&self, wait: Option<Duration>, reveal_sensitive: bool) -> Result<pb::GetResponse, Error> {
        let request = pb::GetRequest {
            workflow_id: self.id.clone(),
            wait: wait.map(time::duration).into(),
            wait_for_end: true,
            steps: vec![NO_STEP.into()],
            reveal_sensitive,
            ..Default::default()
        };
        self.store.get(request).await.map_err(Error)
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Run").field(&self.id).finish()
    }
}

fn object(given: impl Serialize, what: &str) -> Result<Map<String, Value>, Error> {
    match serde_json::to_value(given).map_err(|error| Error::invalid(format!("{what}: {error}")))? {
        Value::Object(members) => Ok(members),
        Value::Null => Ok(Map::new()),
        _ => Err(Error::invalid(format!("{what}: expected values by name; give a struct, a map or `()`"))),
    }
}

//! Run and SignalWithStart: who may start a run, and under which id.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::buffa::Message;
use flowstate_api::{Code, Status, pb, value};
use flowstate_cel::Map;
use flowstate_engine::{Delivery, Origin, Rejection, Run, Trigger};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::durable::{Durable, invalid};
use crate::effort::announce_long_work;
use crate::manual::Action;
use crate::submission::Submission;
use flowstate_backend::{Definition, How, NewRun, RequestKey, Saver, Slot, Started, Until};

/// How often, and for how long, SignalWithStart waits for a run that is ending.
const ENDING_TRIES: usize = 10;
const ENDING_WAIT: std::time::Duration = std::time::Duration::from_secs(2);

impl Durable {
    pub(crate) async fn run(&self, request: pb::RunRequest) -> Result<pb::RunResponse, Status> {
        let Submission { definition, as_submitted, saver } =
            self.submit(request.workflow.into_option(), request.source, request.files, &request.workflow_name).await?;
        if crate::definition::is_long_to_bind(&definition) {
            announce_long_work().await;
        }
        let request_id =
            request.request_id.map(|id| -> [u8; 32] { Sha256::digest(format!("{}\0{id}", self.tenant().0)).into() });
        let workflow_id = match (&request.entity_key, &request_id) {
            (Some(key), _) => self.entity_id(key),
            (None, Some(digest)) => format!("flowstate-request-{}", hex::encode(digest)),
            (None, None) => format!("flowstate-workflow-{}", Uuid::now_v7()),
        };
        let warnings = definition.warnings.clone();
        let mut new = self.new_run(definition, &workflow_id, &request.inputs, request.reason, saver)?;
        if let Some(workflow_id) = lock_id(&new.run, request.entity_key.is_some())? {
            new.run = new.run.with_origin(Origin { workflow_id, ..new.run.origin().clone() });
        }
        let workflow_id = new.run.origin().workflow_id.clone();
        let needs =
            self.needs(&new.definition.workflow, &new.definition.plan, new.run.inputs(), new.saver.as_ref()).await;
        new.request = request_id.map(|id| RequestKey { id, submission: submission_digest(&new) });
        let started = self.backend.start(new).await?;
        let workflow_id = answering_id(&started, workflow_id)?;
        if started.how == How::Conflicts {
            let message = format!(
                "this request id started run {workflow_id:?} with another workflow or other inputs; use a new id"
            );
            return Err(Status::new(Code::AlreadyExists, message));
        }
        let run = self.await_started(&workflow_id, &started.run_id, request.wait.into_option()).await;
        let status = run.as_ref().map_or(started.status.into(), |run| run.status);
        let is_open = status == pb::run_response::Status::STATUS_RUNNING;
        Ok(pb::RunResponse {
            workflow_id,
            run_id: started.run_id,
            status,
            needs,
            notice: if is_open { self.backend.lasting_notice().await } else { String::new() },
            kind: None,
            plan: None.into(),
            specification_as_submitted: Some(as_submitted && started.how == How::Created),
            joined: started.how == How::Joined,
            reused: started.how == How::Reused,
            run: run.into(),
            warnings,
        })
    }

    /// Reads a run that has just started, if the request has a `wait`. It never fails: an error would hide the run's
    /// id, and the caller might start a second run.
    pub(crate) async fn await_started(
        &self,
        workflow_id: &str,
        run_id: &str,
        wait: Option<pb::Duration>,
    ) -> Option<pb::GetResponse> {
        let request = pb::GetRequest {
            workflow_id: workflow_id.into(),
            run_id: Some(run_id.into()),
            wait: wait?.into(),
            ..Default::default()
        };
        Some(self.get(request).await.unwrap_or_else(|status| pb::GetResponse {
            workflow_id: workflow_id.into(),
            run_id: run_id.into(),
            status: pb::run_response::Status::STATUS_RUNNING.into(),
            redacted_by_declaration: true,
            notice: format!("the run has started, but could not be read: {}", status.message),
            ..Default::default()
        }))
    }

    pub(crate) async fn signal_with_start(
        &self,
        request: pb::SignalWithStartRequest,
    ) -> Result<pb::SignalWithStartResponse, Status> {
        let Submission { definition, as_submitted, saver } =
            self.submit(request.workflow.into_option(), request.source, request.files, &request.workflow_name).await?;
        if !flowstate_flowfile::itself_awaits(&definition.plan, &request.name) {
            return Err(invalid(format_args!(
                "no step of this workflow, outside its callees, waits for a signal named {:?}",
                request.name
            )));
        }
        let workflow_id = self.entity_id(&request.entity_key);
        let warnings = definition.warnings.clone();
        let new = self.new_run(definition, &workflow_id, &request.inputs, String::new(), saver)?;
        lock_id(&new.run, true)?;
        let delivery = self.delivery(request.name, &request.payload, request.from_agent)?;
        let started = match new.run.admit(&delivery, None) {
            Ok(()) => self.start_or_signal(NewRun { signal: Some(delivery), ..new }).await,
            Err(rejection) => self.signal_open_run(&workflow_id, delivery, &rejection).await,
        };
        let started = started?;
        let created = started.how == How::Created;
        Ok(pb::SignalWithStartResponse {
            workflow_id,
            run_id: started.run_id,
            created,
            specification_as_submitted: Some(as_submitted && created),
            warnings,
        })
    }

    /// Waits for a run that is ending to end, since its id is not free before that.
    async fn start_or_signal(&self, new: NewRun) -> Result<Started, Status> {
        let workflow_id = &new.run.origin().workflow_id;
        for _ in 0..ENDING_TRIES {
            let started = self.backend.start(new.clone()).await?;
            if started.how != How::Ending {
                return Ok(started);
            }
            self.backend.wait(&self.run_ref(workflow_id, &started.run_id), Until::Ended, ENDING_WAIT).await?;
        }
        let message = format!("run {workflow_id:?} is ending, and the signal was not taken; send it again shortly");
        Err(Status::new(Code::Unavailable, message))
    }

    /// Handles a signal that a new run would refuse. No run is started, but an open run that somebody else started may
    /// still admit it.
    async fn signal_open_run(
        &self,
        workflow_id: &str,
        delivery: Delivery,
        rejection: &Rejection,
    ) -> Result<Started, Status> {
        let named = self.run_ref(workflow_id, "");
        let open = match self.backend.read(&named).await {
            Ok(stored) if stored.summary.status == pb::run_response::Status::STATUS_RUNNING => stored.summary,
            Err(status) if status.code != Code::NotFound => return Err(status),
            _ => return Err(named.rejected(rejection)),
        };
        self.backend.signal(&self.run_ref(workflow_id, &open.run_id), delivery, None).await?;
        Ok(Started {
            holder: None,
            run_id: open.run_id,
            status: pb::run_response::Status::STATUS_RUNNING,
            how: How::Joined,
        })
    }

    pub(crate) fn entity_id(&self, key: &str) -> String {
        format!("{}{}_{key}", flowstate_backend::ENTITY_PREFIX, self.tenant().0)
    }

    fn new_run(
        &self,
        definition: Arc<Definition>,
        workflow_id: &str,
        inputs: &BTreeMap<String, pb::Value>,
        reason: String,
        saver: Option<Saver>,
    ) -> Result<NewRun, Status> {
        let run = self.bind(&definition, workflow_id, inputs, Trigger::default())?;
        let workflow = &definition.workflow;
        self.check_manual_rules(&workflow.name, &workflow.triggers.manual, Action::Start, &reason, run.inputs())?;
        Ok(NewRun { definition, run, reason, request: None, signal: None, saver })
    }

    /// A run of `definition` that the caller starts.
    pub(crate) fn bind(
        &self,
        definition: &Definition,
        workflow_id: &str,
        inputs: &BTreeMap<String, pb::Value>,
        trigger: Trigger,
    ) -> Result<Run, Status> {
        let inputs = value::from_named(inputs).map_err(|error| invalid(format_args!("inputs: {error}")))?;
        self.bind_values(definition, workflow_id, &inputs, trigger)
    }

    pub(crate) fn bind_values(
        &self,
        definition: &Definition,
        workflow_id: &str,
        inputs: &Map,
        trigger: Trigger,
    ) -> Result<Run, Status> {
        let identity = &self.caller.identity;
        let origin = Origin {
            workflow_id: workflow_id.into(),
            run_id: Uuid::now_v7().to_string(),
            local: false,
            identity: identity.clone(),
            starter: Some(identity.clone()),
            trigger: Trigger { principal: identity.subject.clone(), ..trigger },
        };
        Run::new(definition.plan.clone(), inputs, origin).map_err(invalid)
    }
}

/// The workflow id that the run's concurrency key gives it, if any.
fn lock_id(run: &Run, has_entity_key: bool) -> Result<Option<String>, Status> {
    match Slot::of(run).and_then(Slot::workflow_id) {
        Some(_) if has_entity_key => Err(invalid(
            "this workflow's `concurrency` gives each run its id, so it takes no entity key; leave that out, or use `on_conflict: queue`",
        )),
        id => Ok(id),
    }
}

/// The workflow id of the run that answers a request to start one under `asked`.
pub(crate) fn answering_id(started: &Started, asked: String) -> Result<String, Status> {
    let id = started.holder.clone().unwrap_or(asked);
    if started.how == How::Busy {
        let message = format!("run {id:?} has the same concurrency key; wait for it to end, or cancel it");
        return Err(Status::new(Code::AlreadyExists, message));
    }
    Ok(id)
}

fn submission_digest(new: &NewRun) -> [u8; 32] {
    let inputs = pb::RunOutputs { values: value::named(new.run.inputs()) };
    Sha256::new().chain_update(new.definition.sent_digest).chain_update(inputs.encode_to_vec()).finalize().into()
}

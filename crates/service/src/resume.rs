//! ResumeRun: who may have a stopped run go on, and when.

use flowstate_api::{Code, Status, pb};
use flowstate_engine::{Identity, Origin, Resumption, TaskRequest, Unresumable};
use uuid::Uuid;

use crate::RunRef;
use crate::durable::Durable;

/// A run that is to go on from one that stopped.
#[derive(Clone, Debug)]
pub struct ResumedRun {
    /// The one that stopped, with its run id.
    pub stopped: RunRef,
    /// The run id of the new one.
    pub run_id: String,
    /// The new one.
    pub resumption: Resumption,
    /// Whether a task may be tried again although it may have had its effect.
    pub is_confirmed: bool,
    /// Who resumes it.
    pub by: Identity,
    /// Why they do.
    pub reason: String,
}

impl ResumedRun {
    /// Refuses it if it could repeat an effect, unless that is confirmed.
    pub fn check_outcomes(&self, is_repeatable: impl Fn(&TaskRequest) -> bool) -> Result<(), Status> {
        const MAX_NAMED: usize = 10;
        let unknown = self.resumption.unknown_outcomes.iter();
        let unsafe_to_repeat = unknown.filter(|outcome| outcome.is_reported || !is_repeatable(&outcome.request));
        let mut steps = Vec::from_iter(unsafe_to_repeat.map(|outcome| format!("`{}`", outcome.request.address)));
        if self.is_confirmed || steps.is_empty() {
            return Ok(());
        }
        if steps.len() > MAX_NAMED {
            let more = steps.drain(MAX_NAMED..).count();
            steps.push(format!("{more} more"));
        }
        Err(self.stopped.unresumable(format_args!(
            "the outcome of {} is unknown, so trying again could repeat an effect; if that is safe, confirm it with \
             `confirm_unknown_outcome` (--confirm-unknown-outcome)",
            steps.join(", ")
        )))
    }
}

impl Durable {
    pub(crate) async fn resume_run(&self, request: pb::ResumeRunRequest) -> Result<pb::RunResponse, Status> {
        let pb::ResumeRunRequest { workflow_id, confirm_unknown_outcome, wait, run_id, reason } = request;
        let reading = self.read_journal(&workflow_id, &run_id).await?;
        let stopped = reading.run.clone();
        self.check_resumer(&reading.workflow, reading.journal.start.origin(), &reason)?;
        Unresumable::check(reading.journal.status).map_err(|why| stopped.unresumable(why))?;
        let resumption = reading.review(|review, _, _| Some(review.resume())).await?;
        let resumption = resumption.map_err(|why| stopped.unresumable(why))?;
        let (run_id, by) = (Uuid::now_v7().to_string(), self.caller.identity.clone());
        let resumed = ResumedRun {
            stopped,
            run_id: run_id.clone(),
            resumption,
            is_confirmed: confirm_unknown_outcome,
            by,
            reason,
        };
        self.backend.resume(resumed).await?;
        let run = self.await_started(&workflow_id, &run_id, wait.into_option()).await;
        Ok(pb::RunResponse {
            status: run.as_ref().map_or(pb::run_response::Status::STATUS_RUNNING.into(), |run| run.status),
            workflow_id,
            run_id,
            run: run.into(),
            ..Default::default()
        })
    }

    /// `manual: denied` is no bar: a resumer chooses no workflow and no input, and such runs fail in the night too.
    fn check_resumer(&self, workflow: &pb::Workflow, origin: &Origin, reason: &str) -> Result<(), Status> {
        let (manual, caller) = (&workflow.triggers.manual, &self.caller.identity);
        let is_allowed = self.caller.is_allowed_by(manual) || origin.identity.principal() == caller.principal();
        let refusal = if !is_allowed {
            let (subject, advice) = (&caller.subject, self.caller.issuer_advice(manual));
            format!(
                "cannot be resumed by {subject:?}, who is neither the run's starter nor among its \
                 `allowed_principals`{advice}"
            )
        } else if manual.require_reason && reason.trim().is_empty() {
            "requires a reason to start or resume a run; give `reason`".to_owned()
        } else {
            return Ok(());
        };
        Err(Status::new(Code::PermissionDenied, format!("workflow {:?} {refusal}", workflow.name)))
    }
}

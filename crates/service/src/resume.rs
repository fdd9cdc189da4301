//! ResumeRun: who may have a stopped run go on, and when.

use flowstate_api::{Code, Status, pb};
use flowstate_engine::{Run, Unresumable};
use uuid::Uuid;

use crate::durable::Durable;
use flowstate_backend::ResumedRun;

impl Durable {
    pub(crate) async fn resume_run(&self, request: pb::ResumeRunRequest) -> Result<pb::RunResponse, Status> {
        let pb::ResumeRunRequest { workflow_id, confirm_unknown_outcome, wait, run_id, reason } = request;
        let reading = self.read_journal(&workflow_id, &run_id).await?;
        let stopped = reading.run.clone();
        self.check_resumer(&reading.workflow, &reading.journal.start, &reason)?;
        if !reading.workflow.holds_on_failure {
            Unresumable::check(reading.journal.status).map_err(|why| stopped.unresumable(why))?;
        }
        let resumption = reading.review(|review, _, _| Some(review.resume())).await?;
        let resumption = resumption.map_err(|why| stopped.unresumable(why))?;
        let run_id = Uuid::now_v7().to_string();
        let by = self.caller.identity.clone();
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

    /// A run can be resumed even if its workflow has `manual: denied`, because resuming chooses no workflow and no input.
    fn check_resumer(&self, workflow: &pb::Workflow, run: &Run, reason: &str) -> Result<(), Status> {
        let manual = &workflow.triggers.manual;
        let caller = &self.caller.identity;
        let is_allowed = self.caller.is_allowed_by(manual) && self.check_allow(manual, run.inputs()).is_ok()
            || run.origin().identity.principal() == caller.principal();
        let refusal = if !is_allowed {
            let subject = &caller.subject;
            let advice = self.caller.issuer_advice(manual);
            format!(
                "cannot be resumed by {subject:?}, who is neither the run's starter nor among its \
`allowed_principals` or admitted by its `allow`{advice}"
            )
        } else if manual.require_reason && reason.trim().is_empty() {
            "requires a reason to start or resume a run; give `reason`".to_owned()
        } else {
            return Ok(());
        };
        Err(Status::new(Code::PermissionDenied, format!("workflow {:?} {refusal}", workflow.name)))
    }
}

//! ResumeRun: who may have a stopped run go on, and when.

mod account;
mod correction;

use std::time::SystemTime;

use flowstate_api::{Code, Status, pb};
use flowstate_backend::ResumedRun;
use flowstate_engine::{Changes, Edit, Run, Unresumable};

use crate::durable::{Durable, invalid};

impl Durable {
    pub(crate) async fn resume_run(&self, request: pb::ResumeRunRequest) -> Result<pb::RunResponse, Status> {
        let reading = self.read_journal(&request.workflow_id, &request.run_id).await?;
        self.check_resumer(&reading.workflow, &reading.journal.start, &request.reason)?;
        let corrected = self.correction(&request, &reading).await?;
        let pb::ResumeRunRequest { workflow_id, confirm_unknown_outcome, wait, reason, rerun, dry_run, .. } = request;
        let by = self.caller.identity.clone();
        let is_confirmed = confirm_unknown_outcome || !rerun.is_empty();
        let edit = corrected.as_ref().map(|it| Edit { plan: it.definition.plan.clone(), by: by.clone() });
        let changes = Changes { edit, rerun, confirms_unknown_outcomes: confirm_unknown_outcome };
        let stopped = reading.run.clone();
        let warnings = corrected.iter().flat_map(|it| correction::warnings(&reading.workflow, it)).collect();
        let mut response = pb::RunResponse { workflow_id, warnings, ..Default::default() };

        // Only the server that has a task can say whether it may be repeated, and it may still be starting.
        reading.tasks.catalogs().for_request(&reading.workflow).await;
        let reviewed = reading.review(move |review, reading, _| {
            let now = SystemTime::now().into();
            Some((review.effects(&reading.tasks), review.resume(&changes, &reading.tasks, now)))
        });
        let (effects, resumption) = reviewed.await?;
        let mut plan = resumption.as_ref().map(account::plan).unwrap_or_default();
        let mut run_id = String::new();
        let mut refusal = None;
        match resumption {
            Err(Unresumable::Unfit(fault)) => {
                return Err(invalid(stopped.unresumable(fault).message + ". " + &account::of_effects(&effects)));
            }
            Err(why) => plan.blockers.push(why.to_string()),
            Ok(resumption) => {
                if let Some(it) = &corrected {
                    let definition = &it.definition;
                    response.needs = self
                        .needs(&definition.workflow, &definition.plan, resumption.run.inputs(), it.saver.as_ref())
                        .await;
                }
                let resumed = ResumedRun {
                    stopped: stopped.clone(),
                    run: resumption.run,
                    corrected: corrected.clone(),
                    is_confirmed,
                    is_dry_run: dry_run || !plan.blockers.is_empty(),
                    by,
                    reason,
                };
                match self.backend.resume(resumed).await {
                    Err(status) if status.code == Code::FailedPrecondition => refusal = Some(status),
                    other => run_id = other?.run_id,
                }
            }
        }
        if dry_run {
            plan.blockers.extend(refusal.map(|refusal| refusal.message));
            plan.effects = account::names(&effects);
            return Ok(pb::RunResponse { plan: plan.into(), ..response });
        }
        if let Some(mut refusal) =
            refusal.or_else(|| (!plan.blockers.is_empty()).then(|| stopped.unresumable(plan.blockers.join(". Also, "))))
        {
            refusal.message += &format!(". {}", account::of_effects(&effects));
            return Err(refusal);
        }

        let run = self.await_started(&response.workflow_id, &run_id, wait.into_option()).await;
        let status = run.as_ref().map_or(pb::run_response::Status::STATUS_RUNNING.into(), |run| run.status);
        let mut notices = Vec::new();
        if !plan.asks_again.is_empty() {
            notices.push(format!(
                "what was approved has changed, so these gates ask again: {}",
                plan.asks_again.join(", ")
            ));
        }
        if let Some(corrected) = &corrected {
            notices.extend(self.unsaved_notice(corrected).await);
        }

        Ok(pb::RunResponse { run_id, status, notice: notices.join("; "), run: run.into(), ..response })
    }

    fn is_starter(&self, run: &Run) -> bool {
        run.origin().identity.principal() == self.caller.identity.principal()
    }

    /// `manual: denied` does not stop a resume, which chooses no inputs.
    fn check_resumer(&self, workflow: &pb::Workflow, run: &Run, reason: &str) -> Result<(), Status> {
        let manual = &workflow.triggers.manual;
        let caller = &self.caller.identity;
        let is_allowed =
            self.caller.is_allowed_by(manual) && self.check_allow(manual, run.inputs()).is_ok() || self.is_starter(run);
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

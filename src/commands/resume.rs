//! `flow resume`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_api::pb::run_response::Status;
use flowstate_api::{WorkflowService, json, pb};
use flowstate_runtime::{ExecutorMode, Role};
use flowstate_service::SOURCE_NAME;

use super::run::Launch;
use crate::deployment::{Deployment, Purpose, TargetFlags};
use crate::failure::{Failure, Outcome};
use crate::files::Bundle;
use crate::flags::{Format, Given, Policy};
use crate::terminal::{self, SUCCESS, Safe};

/// Have a failed, held or terminated run go on, and follow it to its end
///
/// Recorded results are kept, so no finished step runs again. The run keeps its id, its starter and its profile: give
/// the --profile or the policy flags that it was started with for this command to execute it. With a corrected
/// workflow it becomes yours, and runs under this command's profile. It is refused once any `undo` has run.
#[derive(Args)]
pub(crate) struct Resume {
    /// The run's workflow id, as `flow run` or `flow list` gave it
    #[arg(value_name = "ID", required_unless_present = "filter")]
    workflow_id: Option<String>,

    /// An earlier run under that id, in place of the latest
    #[arg(long, value_name = "UUID")]
    run_id: Option<String>,

    /// Resume every failed or held run for which this condition holds, as in `flow list`, oldest first
    #[arg(long, value_name = "CEL", conflicts_with_all = ["workflow_id", "run_id", "confirm_unknown_outcome"])]
    filter: Option<String>,

    /// Go on with this corrected Flowfile
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    workflow: Option<PathBuf>,
    /// Go on with the latest version of this saved workflow
    #[arg(long, conflicts_with = "workflow")]
    name: Option<String>,
    /// Run this step again, even if it had an effect: an id or an address. Repeatable
    #[arg(long, value_name = "STEP")]
    rerun: Vec<String>,
    /// Say what would be kept, what would run first and what blocks it, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Try again a step that may already have had its effect
    #[arg(long)]
    confirm_unknown_outcome: bool,

    /// Why it is resumed; a workflow may require this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,

    #[command(flatten)]
    policy: Given<Policy>,

    #[command(flatten)]
    launch: Launch,

    #[command(flatten)]
    target: TargetFlags,
}

impl Resume {
    pub(crate) fn run(self) -> Outcome {
        let target = self.target.choose()?;
        let profile = || target.profile(&self.policy, Role::Terminal);
        let read = |file| Ok::<_, Failure>(Bundle::read(file, &target.catalog_for(file, &profile()?)?)?.1);
        let bundle = self.workflow.as_deref().map(read).transpose()?.unwrap_or_default();
        let request = pb::ResumeRunRequest {
            workflow_id: self.workflow_id.clone().unwrap_or_default(),
            run_id: self.run_id.clone().unwrap_or_default(),
            confirm_unknown_outcome: self.confirm_unknown_outcome,
            reason: self.reason.clone(),
            workflow: bundle.compiled.into(),
            source: bundle.source,
            files: bundle.files,
            workflow_name: self.name.clone().unwrap_or_default(),
            rerun: self.rerun.clone(),
            dry_run: self.dry_run,
            ..Default::default()
        };
        if self.filter.is_none() && !self.dry_run {
            return self
                .launch
                .go(&target, profile()?, "resumed", async |deployment| self.resume(deployment, request).await);
        }
        // Nothing executes here yet, since to start one run would interrupt the one before it.
        let purpose = Purpose::with(profile()?, ExecutorMode::None);
        let (resumed, refused) = Deployment::with(&target, purpose, async |deployment| match &self.filter {
            Some(filter) => self.resume_all(deployment, filter, &request).await,
            None => Ok((vec![self.resume(deployment, request).await?], 0)),
        })?;
        if !self.dry_run {
            terminal::tell(format_args!("{SUCCESS}resumed{SUCCESS:#} {}", terminal::count(resumed.len(), "run")));
            self.launch.go_with_all(&target, profile()?, &resumed)?;
        }
        match refused + resumed.iter().filter(|run| !run.plan.blockers.is_empty()).count() {
            0 => Ok(()),
            count => Err(Failure::new(format!("{} cannot be resumed", terminal::count(count, "run")))),
        }
    }

    async fn resume(&self, deployment: &Deployment<'_>, request: pb::ResumeRunRequest) -> Outcome<pb::RunResponse> {
        let response = deployment.service.resume_run(request).await?;
        // The warnings about the file itself were shown when it was read.
        let warnings = response.warnings.iter().filter(|warning| !warning.starts_with(SOURCE_NAME));
        warnings.chain([&response.notice]).filter(|note| !note.is_empty()).for_each(|note| terminal::note(note));
        match self.launch.format() {
            _ if !self.dry_run => {}
            Format::Text => show_plan(&response)?,
            format => format.print(&json::Document::of(&response))?,
        }
        Ok(response)
    }

    /// Gives the runs that were resumed, and how many were refused. One refusal does not stop the others.
    async fn resume_all(
        &self,
        deployment: &Deployment<'_>,
        filter: &str,
        template: &pb::ResumeRunRequest,
    ) -> Outcome<(Vec<pb::RunResponse>, usize)> {
        let mut stopped = Vec::new();
        let mut request = pb::ListRequest { filter: filter.into(), ..Default::default() };
        loop {
            let page = deployment.service.list(request.clone()).await?;
            stopped.extend(
                page.runs.into_iter().filter(|run| run.held || run.status == Status::STATUS_FAILED && !run.resumed),
            );
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        let (mut resumed, mut refused) = (Vec::new(), 0);
        for run in stopped.into_iter().rev() {
            let request = pb::ResumeRunRequest { workflow_id: run.workflow_id, run_id: run.run_id, ..template.clone() };
            match self.resume(deployment, request).await {
                Ok(run) => resumed.push(run),
                Err(refusal) => {
                    refusal.report();
                    refused += 1;
                }
            }
        }
        Ok((resumed, refused))
    }
}

fn show_plan(response: &pb::RunResponse) -> Outcome {
    let pb::ResumePlan { kept, first, asks_again, blockers, failure, effects } = &*response.plan;
    terminal::answer(Safe(&response.workflow_id))?;
    let lists = [("keeps", kept), ("runs first", first), ("asks again", asks_again), ("had effects", effects)];
    let lines =
        lists.map(|(label, steps)| (label, steps.join(", "))).into_iter().chain([("would fail", failure.clone())]);
    for (label, text) in lines.chain(blockers.iter().map(|why| ("blocked", why.clone()))) {
        if !text.is_empty() {
            terminal::answer(format_args!("  {label:<12} {}", Safe(&text)))?;
        }
    }
    terminal::show_needs(&response.needs);
    Ok(())
}

//! What `flow run` and `flow resume` do with the run that they start: follow it, or leave it to others.

use clap::Args;
use flowstate_api::{json, pb};
use flowstate_runtime::ExecutorMode;

use crate::deployment::{Deployment, Purpose, Target};
use crate::failure::{Failure, Outcome};
use crate::flags::{Following, Format, Output, View};
use crate::follow::Follower;
use crate::profile::Profile;
use crate::runtime;
use crate::terminal::{self, SUCCESS, Safe};

#[derive(Args)]
pub(crate) struct Launch {
    /// Print the run's id and leave, for the service, `flow worker` or `flow watch` to execute it
    #[arg(long, help_heading = None, conflicts_with_all = ["interval", "plain", "raw", "reveal_sensitive"])]
    detach: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    following: Following,

    #[command(flatten)]
    view: View,
}

impl Launch {
    pub(crate) fn format(&self) -> Format {
        self.output.format
    }

    /// `verb` says what `start` has done, if a new run began.
    pub(crate) fn go(
        &self,
        target: &Target<'_>,
        profile: Profile,
        verb: &'static str,
        start: impl AsyncFnOnce(&Deployment<'_>) -> Outcome<pb::RunResponse>,
    ) -> Outcome {
        let format = self.output.format;
        if self.detach {
            return Deployment::with(target, Purpose::with(profile, ExecutorMode::None), async |deployment| {
                show_detached(deployment, &start(deployment).await?, format).await
            });
        }
        let (mut follower, purpose) = Follower::new(&self.following, format, &self.view, profile);
        Deployment::with(target, purpose, async |deployment| {
            let leave = runtime::leave_on_interrupt()?;
            let started = start(deployment).await?;
            let verb = found(&started).unwrap_or(verb);
            terminal::tell(format_args!("{SUCCESS}{verb}{SUCCESS:#} {}", Safe(&started.workflow_id)));
            let request =
                pb::GetRequest { workflow_id: started.workflow_id, run_id: Some(started.run_id), ..Default::default() };
            follower.follow(deployment, request, &leave).await
        })
    }

    /// Shows runs that have all been accepted, or follows each in turn. It fails unless all of those complete.
    pub(crate) fn go_with_all(&self, target: &Target<'_>, profile: Profile, runs: &[pb::RunResponse]) -> Outcome {
        let format = self.output.format;
        if self.detach {
            return Deployment::with(target, Purpose::with(profile, ExecutorMode::None), async |deployment| {
                for run in runs {
                    show_detached(deployment, run, format).await?;
                }
                Ok(())
            });
        }
        let (mut follower, purpose) = Follower::new(&self.following, format, &self.view, profile);
        Deployment::with(target, purpose, async |deployment| {
            let leave = runtime::leave_on_interrupt()?;
            let mut outcome = Ok(());
            for run in runs {
                let run_id = Some(run.run_id.clone());
                deployment.help_with(&run.workflow_id, run_id.clone()).await?;
                let request = pb::GetRequest { workflow_id: run.workflow_id.clone(), run_id, ..Default::default() };
                if let Err(failure) = follower.follow(deployment, request, &leave).await {
                    failure.report();
                    outcome = Err(Failure::Shown);
                }
                if leave.is_cancelled() {
                    break;
                }
            }
            outcome
        })
    }
}

/// If the request returned an existing run and started none, says why.
fn found(started: &pb::RunResponse) -> Option<&'static str> {
    started.joined.then_some("joined").or(started.reused.then_some("already started"))
}

async fn show_detached(deployment: &Deployment<'_>, started: &pb::RunResponse, format: Format) -> Outcome {
    match format {
        Format::Text => terminal::answer(Safe(&started.workflow_id))?,
        Format::Json | Format::Jsonl => format.print(&json::Document::of(started))?,
    }
    if let Some(found) = found(started) {
        terminal::note(&format!("{found}: no new run began"));
    }
    terminal::show_needs(&started.needs);
    deployment.tell_notice(&started.workflow_id).await;
    Ok(())
}

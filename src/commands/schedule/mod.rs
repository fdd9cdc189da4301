//! `flow schedule`.

mod create;
mod show;

use clap::{Args, Subcommand};
use flowstate_api::{Reply, WorkflowService, json, pb};

use crate::deployment::{AnyService, Deployment, TargetFlags};
use crate::failure::{Failure, Outcome};
use crate::flags::{Format, Output};
use crate::terminal::{self, Receipt};

/// Start runs at set times
///
/// A schedule fires while the service is up (`flow up`), or a `flow worker` or `flow mcp` with its profile. One that was
/// created through a server fires while a server or a worker is up.
#[derive(Args)]
pub(crate) struct Schedule {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Create(Box<create::Create>),
    /// List the schedules, and when each fires next
    List(Common),
    /// Show one schedule: its cadence, its next firings and its recent runs
    Describe {
        /// Print only the Flowfile that it runs
        #[arg(long, conflicts_with = "format")]
        source: bool,
        #[command(flatten)]
        named: Named,
    },
    /// Delete a schedule; the runs that it started go on
    Delete(Named),
    /// Stop a schedule from firing; what it misses is not made up
    Pause(Noted),
    /// Let a paused schedule fire again
    Resume(Noted),
    /// Fire a schedule once, now, even if it is paused
    Trigger(Reasoned),
}

#[derive(Args)]
struct Common {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Args)]
struct Named {
    /// The schedule's name
    name: String,

    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Noted {
    /// Why; it is kept with the schedule
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    note: String,

    #[command(flatten)]
    named: Named,
}

#[derive(Args)]
struct Reasoned {
    /// Why, for a workflow whose `manual:` rules require a reason
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,

    #[command(flatten)]
    named: Named,
}

impl Schedule {
    pub(crate) fn run(self) -> Outcome {
        match self.action {
            Action::Create(command) => command.run(),
            Action::List(common) => list(&common),
            Action::Describe { source, named: Named { name, common } } => {
                let request = pb::DescribeScheduleRequest { name, include_source: source };
                let described = common.call(|service| service.describe_schedule(request))?;
                match described.schedule.source.as_str() {
                    _ if !source => {
                        show::description(&described.schedule, &json::to_json(&described), common.output.format)
                    }
                    "" => Err(Failure::new(
                        "no Flowfile is kept for this schedule, as it was created from a compiled workflow",
                    )),
                    text => terminal::answer_source(text),
                }
            }
            Action::Delete(named) => named.change("schedule delete", "applied", |service, name| {
                service.delete_schedule(pb::DeleteScheduleRequest { name })
            }),
            Action::Pause(Noted { note, named }) => named.change("schedule pause", "applied", |service, name| {
                service.pause_schedule(pb::PauseScheduleRequest { name, note })
            }),
            Action::Resume(Noted { note, named }) => named.change("schedule resume", "applied", |service, name| {
                service.resume_schedule(pb::ResumeScheduleRequest { name, note })
            }),
            Action::Trigger(Reasoned { reason, named }) => {
                named.change("schedule trigger", "requested", |service, name| {
                    service.trigger_schedule(pb::TriggerScheduleRequest { wait: None.into(), name, reason })
                })
            }
        }
    }
}

impl Common {
    fn call<T>(&self, call: impl FnOnce(&AnyService) -> Reply<'_, T>) -> Outcome<T> {
        Deployment::visit(&self.target, async |deployment| Ok(call(&deployment.service).await?))
    }
}

impl Named {
    fn change<T>(&self, verb: &str, result: &str, call: impl FnOnce(&AnyService, String) -> Reply<'_, T>) -> Outcome {
        self.common.call(|service| call(service, self.name.clone()))?;
        Receipt { verb, result, schedule_name: &self.name, ..Receipt::default() }.print(self.common.output.format)
    }
}

fn list(common: &Common) -> Outcome {
    let listing = common.call(|service| service.list_schedules(pb::ListSchedulesRequest {}))?;
    if listing.truncated {
        terminal::note("there are more schedules than one listing shows");
    }
    match common.output.format {
        Format::Json => Format::Json.print(&json::Document::of(&listing)),
        Format::Jsonl => {
            listing.schedules.iter().try_for_each(|schedule| Format::Jsonl.print(&json::Document::of(schedule)))
        }
        Format::Text => show::summaries(&listing.schedules),
    }
}

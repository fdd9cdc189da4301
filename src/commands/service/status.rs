//! `flow status`.

use clap::Args;
use flowstate_api::{WorkflowService, json, pb};

use crate::deployment::{Deployment, Purpose, Target, TargetFlags};
use crate::failure::Outcome;
use crate::flags::{Format, Output};
use crate::service::Folder;
use crate::terminal::{self, STRONG, Safe, count, moment, shell_word};

/// Show whether the service is up, what waits for a person, what failed or was missed, and what nothing executes
#[derive(Args)]
pub(crate) struct Status {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: TargetFlags,
}

impl Status {
    pub(crate) fn run(self) -> Outcome {
        let target = self.target.choose()?;
        let folder = if let Target::Store(flags) = target { Some(Folder::beside(&flags.db.path()?)) } else { None };
        Deployment::with(&target, Purpose::client()?, async |deployment| {
            let status = deployment.service.get_status(pb::GetStatusRequest {}).await?;
            if self.output.format != Format::Text {
                return self.output.format.print(&json::Document::of(&status));
            }
            folder.iter().try_for_each(|folder| terminal::answer(Safe(&service_line(&status, folder, deployment))))?;
            let sections = sections(&status, deployment);
            if sections.iter().all(|(_, items)| items.is_empty()) {
                return terminal::answer("Nothing needs you.");
            }
            for (title, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
                terminal::answer(format_args!("\n{STRONG}{title}{STRONG:#}"))?;
                items
                    .iter()
                    .flat_map(|item| item.lines())
                    .try_for_each(|line| terminal::answer(format_args!("  {line}")))?;
            }
            if status.truncated {
                terminal::note("there is more; `flow list --filter` and `flow schedule list` show all of it");
            }
            Ok(())
        })
    }
}

fn service_line(status: &pb::GetStatusResponse, folder: &Folder, deployment: &Deployment<'_>) -> String {
    let log = Some(folder.log()).filter(|log| log.exists()).map(|log| format!(" Its log is {}", log.display()));
    let state = match folder.state() {
        Some(state) => format!("up at {}, as version {} in process {}.", state.url, state.version, state.pid),
        None if status.service_up => "up.".into(),
        None => format!("not up; `{}` starts it.", deployment.service_command()),
    };
    format!("The service is {state}{}", log.unwrap_or_default())
}

/// Each title, with its items. They are safe to print.
fn sections(status: &pb::GetStatusResponse, deployment: &Deployment<'_>) -> [(&'static str, Vec<String>); 5] {
    let flags = &deployment.flags;
    let safe = |text: String| Safe(&text).to_string();
    let waiting = status.waiting.iter().map(|run| {
        let requests = run.pending_permissions.iter().map(|it| terminal::request_lines(&run.workflow_id, it, flags));
        let gates = run.pending_waits.iter().map(|gate| deployment.gate_lines(&run.workflow_id, gate));
        let lines = Vec::from_iter(requests.chain(gates)).join("\n").replace('\n', "\n  ");
        format!("{}\n  {lines}", safe(format!("{} ({})", run.name, run.workflow_id)))
    });
    let failed = status.failed.iter().map(|run| {
        let when = if run.held {
            "is held, with nothing undone".into()
        } else {
            format!("at {}", moment(run.close_time.as_option()))
        };
        let what = format!("{} {when}: {}", run.name, run.failure);
        format!(
            "{}\n  {}",
            safe(what),
            safe(format!(
                "To see why: flow debug run {0}{flags}; to go on, if a task failed: flow resume {0}{flags}",
                shell_word(&run.workflow_id)
            ))
        )
    });
    let schedules = status.schedules.iter().map(|schedule| {
        let missed =
            schedule.last_missed_time.as_option().map(|time| format!("missed a firing at {}", moment(Some(time))));
        let last = schedule.last_run.as_option().map(|run| format!("last run {}", terminal::result(run)));
        safe(format!("{}: {}", schedule.name, Vec::from_iter(missed.into_iter().chain(last)).join("; ")))
    });
    let unattended = status.unattended.iter().map(|work| {
        let [runs, schedules] =
            [(work.runs, "run"), (work.schedules, "schedule")].map(|(n, noun)| count(n as usize, noun));
        safe(format!("{runs} and {schedules} of the profile `{}`. {}", work.profile, work.remedy))
    });
    let stuck = status.stuck_channels.iter().map(|channel| {
        let waiting = count(channel.waiting as usize, "notification");
        safe(format!("{}: {waiting}, since {}; {}", channel.name, moment(channel.since.as_option()), channel.error))
    });
    [
        ("Notifications that are not getting through", stuck.collect()),
        ("Waiting for a person", waiting.collect()),
        ("Failed in the last seven days", failed.collect()),
        ("Schedules", schedules.collect()),
        ("Nothing is executing", unattended.collect()),
    ]
}

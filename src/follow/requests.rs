//! Shows the permissions that a followed run waits for, and asks about hosts on a terminal.

use flowstate_api::pb;
use flowstate_mcp::internal::Choice;
use tokio::task::JoinHandle;

use crate::deployment::Deployment;
use crate::terminal::{self, Safe};

#[derive(Default)]
pub(super) struct Requests {
    shown: Vec<pb::PendingPermission>,
    /// The request that a question is open about.
    asked: Option<pb::PendingPermission>,
    /// A read cannot be interrupted, so one that outlasts its question serves the next.
    reply: Option<JoinHandle<String>>,
}

impl Requests {
    pub(super) fn is_asking(&self) -> bool {
        self.asked.is_some()
    }

    /// Shows the requests that are new, up to the first that the person is asked about.
    pub(super) fn update(&mut self, run: &pb::GetResponse, deployment: &Deployment<'_>) {
        let open = &run.pending_permissions;
        self.shown.retain(|request| open.iter().any(|it| is_same(it, request)));
        if self.asked.take_if(|asked| !open.iter().any(|it| is_same(it, asked))).is_some() {
            terminal::tell("decided elsewhere");
        }
        for request in open {
            if self.is_asking() || self.shown.iter().any(|it| is_same(it, request)) {
                continue;
            }
            self.shown.push(request.clone());
            terminal::tell(terminal::request_lines(&run.workflow_id, request, &deployment.flags));
            if request.kind == "host" && deployment.grants().is_some() && terminal::can_ask() {
                let wanted = terminal::wanted(request);
                terminal::ask(&format!(
                    "Allow {}? [r] this run, [a] always, [n] no, Enter to decide later:",
                    Safe(&wanted)
                ));
                self.asked = Some(request.clone());
                if self.reply.as_ref().is_none_or(JoinHandle::is_finished) {
                    self.reply = Some(tokio::task::spawn_blocking(terminal::read_reply));
                }
            }
        }
    }

    /// Waits for the person's reply, for ever if nothing was asked. It can be dropped and called again.
    pub(super) async fn reply(&mut self) -> (pb::PendingPermission, String) {
        let (Some(_), Some(reading)) = (&self.asked, &mut self.reply) else { return std::future::pending().await };
        let reply = reading.await.unwrap_or_default();
        self.reply = None;
        (self.asked.take().unwrap_or_default(), reply)
    }
}

/// Carries out a reply. Any other word than those offered leaves the request open.
pub(super) async fn carry_out(
    deployment: &Deployment<'_>,
    workflow_id: &str,
    request: &pb::PendingPermission,
    reply: &str,
) {
    let choice = match reply {
        "r" | "run" | "this run" | "y" | "yes" => Choice::ThisRun,
        "a" | "always" => Choice::Always,
        "n" | "no" => Choice::No,
        _ => return terminal::note("the run waits; the commands above decide it"),
    };
    if let Some(grants) = deployment.grants()
        && let Err(why) = grants.decide(workflow_id, request, choice).await
    {
        terminal::warn(&format!("the run still waits: {why}"));
    }
}

fn is_same(one: &pb::PendingPermission, other: &pb::PendingPermission) -> bool {
    (&one.command, &one.profile) == (&other.command, &other.profile)
}

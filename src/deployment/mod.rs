//! The runs and schedules that one command works on: those of the embedded store, or those of a server.

mod embedded;
mod grants;
mod submitted;
mod target;

use std::sync::Arc;

use flowstate_api::{Reply, Status, WorkflowService, pb};
use flowstate_server::Client;

pub(crate) use self::embedded::{Embedded, Purpose, log_report};
use self::grants::Grants;
pub(crate) use self::submitted::Submitted;
pub(crate) use self::target::{Target, TargetFlags, insist_on_db, insist_on_store};
use crate::failure::{Failure, Outcome};
use crate::runtime;
use crate::terminal::{self, FAINT, Safe, shell_word};

pub(crate) struct Deployment<'a> {
    pub(crate) service: AnyService,
    /// The flags that another `flow` command needs to reach the same runs.
    pub(crate) flags: String,
    place: Place<'a>,
}

enum Place<'a> {
    Store(&'a Embedded),
    Server(&'a Client),
}

impl Deployment<'_> {
    /// Does `work` that reads, signals or stops what is there.
    pub(crate) fn visit<T>(flags: &TargetFlags, work: impl AsyncFnOnce(&Deployment<'_>) -> Outcome<T>) -> Outcome<T> {
        Self::with(&flags.choose()?, Purpose::client()?, work)
    }

    /// Tells the user whether the store or a server is used, and does `work` there. Only the store needs the `purpose`.
    pub(crate) fn with<T>(
        target: &Target<'_>,
        purpose: Purpose,
        work: impl AsyncFnOnce(&Deployment<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        match target {
            Target::Store(flags) => Embedded::with(flags, purpose, async |embedded| work(&embedded.deployment()).await),
            Target::Server(client, flags) => {
                terminal::tell(format_args!("{FAINT}server: {}{FAINT:#}", Safe(&client.url().to_string())));
                let service = AnyService(Arc::new(client.clone()));
                let flags = flags.repeated(client.url());
                runtime::block_on(work(&Deployment { service, flags, place: Place::Server(client) }))
            }
        }
    }

    /// The server's address, unless this is the store.
    pub(crate) fn address(&self) -> Option<String> {
        if let Place::Server(client) = self.place { Some(client.url().to_string()) } else { None }
    }

    /// Has this process execute a run of the store, if it may. A server's runs are the server's to execute.
    pub(crate) async fn help_with(&self, workflow_id: &str, run_id: Option<String>) -> Outcome {
        if let Place::Store(embedded) = self.place {
            embedded.store.follow(&embedded.run_ref(workflow_id, run_id)).await?;
        }
        Ok(())
    }

    /// Says so if nothing is executing a run. What was asked of the run is done, so this cannot fail the command.
    pub(crate) async fn tell_notice(&self, workflow_id: &str) {
        let run = self.service.get(pb::GetRequest { workflow_id: workflow_id.into(), ..Default::default() }).await;
        if let Some(run) = run.ok().filter(|run| !run.notice.is_empty()) {
            terminal::note(&run.notice);
        }
    }

    /// What carries out a person's choices, if this is the store and the process has a named profile.
    pub(crate) fn grants(&self) -> Option<Arc<Grants>> {
        if let Place::Store(embedded) = self.place { embedded.grants.clone() } else { None }
    }

    pub(crate) fn service_command(&self) -> &str {
        if let Place::Store(embedded) = self.place { &embedded.service_command } else { "flow up" }
    }

    /// A gate, with the command that answers it.
    pub(crate) fn gate_lines(&self, workflow_id: &str, gate: &pb::PendingWait) -> String {
        let sender = match self.place {
            Place::Store(_) => "name one with the --as-* flags",
            Place::Server(_) => "the sender is whoever the token names",
        };
        terminal::open_gate_lines(workflow_id, gate, &self.flags, sender)
    }

    /// The command that follows a run as this one does.
    pub(crate) fn watch_command(&self, workflow_id: &str) -> String {
        let watch = format!("watch {}{}", shell_word(workflow_id), self.flags);
        match self.place {
            Place::Store(embedded) => embedded.words.command(&watch),
            Place::Server(_) => format!("flow {watch}"),
        }
    }
}

/// The service of either place.
#[derive(Clone)]
pub(crate) struct AnyService(Arc<dyn WorkflowService>);

macro_rules! pass_on {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
        impl WorkflowService for AnyService {
            fn serves(&self, method: &str) -> bool {
                self.0.serves(method)
            }

            $(fn $method(&self, request: pb::$request) -> Reply<'_, pb::$response> {
                self.0.$method(request)
            })*
        }
    };
}

flowstate_api::rpcs!(pass_on);

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self::new(status.message)
    }
}

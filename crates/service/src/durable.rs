//! What the RPCs about runs and schedules share: the caller, the back end, and the form of their errors.

use std::fmt::Display;
use std::sync::Arc;

use flowstate_api::{Code, Status};
use flowstate_engine::{Identity, Sender};
use flowstate_tasks::{Catalogs, Live};

use crate::CallerRole;
use crate::compiled::Compiled;
use crate::submission::Held;
use flowstate_backend::{Backend, RunRef, ScheduleRef, Tenant};

/// Who is asking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// Their identity. Its namespace is their tenant.
    pub identity: Identity,
    /// Whether the identity was only claimed by a local process, and not authenticated.
    pub local: bool,
    /// Whether the deployment also trusts other issuers, so that a subject alone does not say who this is.
    pub has_other_issuers: bool,
    /// What they may do. Whoever serves them checks it.
    pub role: CallerRole,
}

impl Caller {
    /// A caller on this machine, whom nobody authenticated.
    pub fn local(identity: Identity) -> Self {
        Self { identity, local: true, has_other_issuers: false, role: CallerRole::Operator }
    }
}

/// The durable half of the service, for one caller.
#[derive(Clone)]
pub(crate) struct Durable {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) catalogs: Live<Catalogs>,
    pub(crate) held: Arc<Held>,
    pub(crate) compiled: Arc<Compiled>,
    pub(crate) caller: Caller,
}

impl Durable {
    pub(crate) fn tenant(&self) -> Tenant {
        Tenant::of(&self.caller.identity)
    }

    pub(crate) fn run_ref(&self, workflow_id: &str, run_id: &str) -> RunRef {
        let run_id = Some(run_id.to_ascii_lowercase()).filter(|id| !id.is_empty());
        RunRef { tenant: self.tenant(), workflow_id: workflow_id.into(), run_id }
    }

    pub(crate) fn schedule_ref(&self, name: &str) -> ScheduleRef {
        ScheduleRef { tenant: self.tenant(), name: name.into() }
    }

    pub(crate) fn sender(&self, is_agent: bool) -> Sender {
        Sender { identity: self.caller.identity.clone(), accepted_at: None, local: self.caller.local, is_agent }
    }
}

pub(crate) fn invalid(reason: impl Display) -> Status {
    Status::new(Code::InvalidArgument, reason.to_string())
}

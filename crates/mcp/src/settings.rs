//! What the operator of a server decided.

use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_engine::{Disclosure, Identity};
use flowstate_tasks::{EgressPolicy, Live, Tasks};

use crate::ask::Granter;
use crate::{RunDocument, SignalsFrom};

/// How long `flowstate_run_local` lets a run take, unless
/// [`Builder::run_local_timeout`](crate::Builder::run_local_timeout) says otherwise. Many hosts give up on a call after
/// a minute, and the agent would then never learn what became of the run.
pub const DEFAULT_RUN_LOCAL_TIMEOUT: Duration = Duration::from_secs(50);

/// How long a call that runs tests may take, unless [`Builder::test_timeout`](crate::Builder::test_timeout) says
/// otherwise.
pub const DEFAULT_TEST_TIMEOUT: Duration = Duration::from_secs(50);

/// How long a workflow's tool waits for its run to end, unless [`Builder::workflow_wait`](crate::Builder::workflow_wait)
/// says otherwise. Many hosts give up on a call after a minute.
pub const DEFAULT_WORKFLOW_WAIT: Duration = Duration::from_secs(30);

type Redactor = Box<dyn Fn(&mut RunDocument) + Send + Sync>;

/// Which of Flowstate's tools a server has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Surface {
    /// For one trusted user: all of them.
    Personal,
    /// For an agent that may run the operator's workflows and write none.
    OnlyWorkflows,
    /// For callers who may run nothing.
    LocalOnly,
    /// For many callers, each of whom acts as themselves. A local run would have the server's own identity.
    Shared,
}

pub(crate) struct ToolSettings {
    pub(crate) surface: Surface,
    pub(crate) tasks: Live<Tasks>,
    pub(crate) identity: Identity,
    pub(crate) run_local_timeout: Duration,
    pub(crate) test_timeout: Duration,
    pub(crate) workflow_wait: Duration,
    pub(crate) disclosure: Disclosure,
    pub(crate) redactors: Vec<Redactor>,
    pub(crate) signals_from: Option<SignalsFrom>,
    /// What a `flow` command needs to reach the same runs, quoted for a shell, with a space before each word.
    pub(crate) command_flags: String,
    /// The path of `flow`, if the person may not have that command.
    pub(crate) program: Option<String>,
    pub(crate) has_resources: bool,
    /// Set if the person may be asked, through the host, to allow a host.
    pub(crate) granter: Option<Arc<dyn Granter>>,
    /// The deployment that the service is a client of.
    pub(crate) address: Option<String>,
    /// Whether the service is an embedder's `Builder::client`. That only forwards requests: it answers and redacts
    /// nothing itself.
    pub(crate) has_client: bool,
}

impl ToolSettings {
    pub(crate) fn new(surface: Surface) -> Self {
        Self {
            surface,
            tasks: Tasks::new(EgressPolicy::deny_all()).into(),
            identity: Identity::local(),
            run_local_timeout: DEFAULT_RUN_LOCAL_TIMEOUT,
            test_timeout: DEFAULT_TEST_TIMEOUT,
            workflow_wait: DEFAULT_WORKFLOW_WAIT,
            disclosure: Disclosure::Redacted,
            redactors: Vec::new(),
            signals_from: None,
            command_flags: String::new(),
            program: None,
            has_resources: true,
            granter: None,
            address: None,
            has_client: false,
        }
    }

    pub(crate) fn signals_from(&self) -> SignalsFrom {
        let default = if self.surface == Surface::OnlyWorkflows { SignalsFrom::Card } else { SignalsFrom::Person };
        match self.signals_from.unwrap_or(default) {
            SignalsFrom::Card if !self.has_resources => SignalsFrom::Terminal,
            source => source,
        }
    }

    pub(crate) fn reveals(&self) -> bool {
        self.disclosure == Disclosure::Revealed
    }

    /// Every run that an answer holds passes through here, before anything is cut from it.
    pub(crate) fn redact(&self, run: pb::GetResponse) -> pb::GetResponse {
        let mut document = RunDocument(run);
        if self.has_client && !self.reveals() && !document.0.redacted_by_declaration {
            document.withhold_outputs(|_| true);
        }
        self.redactors.iter().for_each(|redact| redact(&mut document));
        document.0
    }
}

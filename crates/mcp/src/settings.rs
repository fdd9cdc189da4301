//! What the operator of a server decided.

use std::time::Duration;

use flowstate_engine::{Disclosure, Identity};
use flowstate_tasks::{EgressPolicy, Tasks};

use crate::SignalsFrom;

/// How long `flowstate_run_local` lets a run take, unless
/// [`Builder::run_local_timeout`](crate::Builder::run_local_timeout) says otherwise.
pub const DEFAULT_RUN_LOCAL_TIMEOUT: Duration = Duration::from_secs(120);

/// How long a call that runs tests may take, unless [`Builder::test_timeout`](crate::Builder::test_timeout) says
/// otherwise.
pub const DEFAULT_TEST_TIMEOUT: Duration = Duration::from_secs(120);

/// Which of Flowstate's tools a server has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Surface {
    /// For one trusted user: all of them.
    Personal,
    /// For callers who may run nothing.
    LocalOnly,
    /// For many callers, each of whom acts as themselves. A local run would have the server's own identity.
    Shared,
}

pub(crate) struct Settings {
    pub(crate) surface: Surface,
    pub(crate) tasks: Tasks,
    pub(crate) identity: Identity,
    pub(crate) run_local_timeout: Duration,
    pub(crate) test_timeout: Duration,
    pub(crate) disclosure: Disclosure,
    pub(crate) signals_from: Option<SignalsFrom>,
    pub(crate) has_resources: bool,
    /// The deployment that the service is a client of.
    pub(crate) address: Option<String>,
}

impl Settings {
    pub(crate) fn new(surface: Surface) -> Self {
        Self {
            surface,
            tasks: Tasks::new(EgressPolicy::deny_all()),
            identity: Identity::local(),
            run_local_timeout: DEFAULT_RUN_LOCAL_TIMEOUT,
            test_timeout: DEFAULT_TEST_TIMEOUT,
            disclosure: Disclosure::Redacted,
            signals_from: None,
            has_resources: true,
            address: None,
        }
    }

    pub(crate) fn signals_from(&self) -> SignalsFrom {
        match self.signals_from.unwrap_or(SignalsFrom::Agent) {
            SignalsFrom::Card if !self.has_resources => SignalsFrom::Terminal,
            source => source,
        }
    }
}

//! A real local run under the debugger.

use std::time::Instant;

use flowstate_api::Refusal;
use flowstate_engine::{Disclosure, Redactor, Run};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::debuggee::{Autopsy, Debuggee};
use crate::local::Driver;
use crate::testing::Advance;
use crate::{LocalRun, Progress};

/// A local run that takes its tasks one at a time, in written order, and starts nothing while it is held.
///
/// It blocks on its tasks and timers, so it belongs on a thread that is not one of the runtime's workers.
pub struct DebuggedLocalRun<R> {
    driver: Driver<R>,
    runtime: Handle,
    cancel: CancellationToken,
    still_since: Instant,
}

impl<R: FnMut(Progress) + Send> DebuggedLocalRun<R> {
    /// Starts `run`, whose tasks will run on `runtime`. A run with sensitive values is refused unless they are to be
    /// revealed, because an `inspect` expression could work around any redaction.
    pub fn start(settings: LocalRun, mut run: Run, runtime: Handle, report: R) -> Result<Self, Refusal> {
        if settings.disclosure == Disclosure::Redacted && run.plan().declares_sensitive() {
            let reason = "the workflow declares sensitive values, which the debugger would show";
            return Err(Refusal(reason.to_owned()));
        }
        run.trace();
        let cancel = settings.cancel.child_token();
        let driver = Driver::start(LocalRun { cancel: cancel.clone(), ..settings }, run, report);
        Ok(Self { driver, runtime, cancel, still_since: Instant::now() })
    }

    /// Gives the run back.
    pub fn into_run(self) -> Run {
        self.driver.run
    }
}

impl<R: FnMut(Progress) + Send> Debuggee for DebuggedLocalRun<R> {
    fn advance(&mut self) -> Advance {
        let trace = self.runtime.block_on(self.driver.next_trace(self.still_since.elapsed()));
        self.still_since = Instant::now();
        trace.map_or(Advance::Ended, Advance::Trace)
    }

    fn run(&self) -> &Run {
        &self.driver.run
    }

    fn redactor(&self) -> Redactor {
        Redactor::default()
    }

    fn fork(&self) -> Option<Self> {
        None
    }

    /// What the run has done is real, so it is cancelled, and compensates.
    fn abandon(&mut self) {
        self.cancel.cancel();
    }

    fn autopsy(&self) -> Option<Autopsy> {
        None
    }
}

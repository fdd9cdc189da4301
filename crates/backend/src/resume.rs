//! What a back end gives for a replay, and takes to resume a run.

use flowstate_api::{Status, pb};
use flowstate_engine::{Identity, Journal, Resumption, TaskRequest};

use crate::RunRef;

/// A run's journal, as a back end has it.
#[derive(Clone, Debug)]
pub struct Recorded {
    /// Which of the runs under the workflow id it is.
    pub run_id: String,
    /// Its workflow.
    pub workflow: pb::Workflow,
    /// Its events.
    pub journal: Journal,
}

/// A run that is to go on from one that stopped.
#[derive(Clone, Debug)]
pub struct ResumedRun {
    /// The one that stopped, with its run id.
    pub stopped: RunRef,
    /// The run id of the new one.
    pub run_id: String,
    /// The new one.
    pub resumption: Resumption,
    /// Whether a task may be tried again although it may have had its effect.
    pub is_confirmed: bool,
    /// Who resumes it.
    pub by: Identity,
    /// Why they do.
    pub reason: String,
}

impl ResumedRun {
    /// Refuses the resume if it could repeat a task's side effect, unless `is_confirmed` is set.
    pub fn check_outcomes(&self, is_repeatable: impl Fn(&TaskRequest) -> bool) -> Result<(), Status> {
        const MAX_NAMED: usize = 10;
        let unknown = self.resumption.unknown_outcomes.iter();
        let unsafe_to_repeat = unknown.filter(|outcome| outcome.is_reported || !is_repeatable(&outcome.request));
        let mut steps = Vec::from_iter(unsafe_to_repeat.map(|outcome| format!("`{}`", outcome.request.address)));
        if self.is_confirmed || steps.is_empty() {
            return Ok(());
        }
        if steps.len() > MAX_NAMED {
            let more = steps.drain(MAX_NAMED..).count();
            steps.push(format!("{more} more"));
        }
        Err(self.stopped.unresumable(format_args!(
            "the outcome of {} is unknown, so trying again could repeat an effect; if that is safe, confirm it with \
             `confirm_unknown_outcome`",
            steps.join(", ")
        )))
    }
}

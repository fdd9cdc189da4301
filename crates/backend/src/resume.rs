//! What a back end gives for a replay, and takes to resume a run.

use std::sync::Arc;

use flowstate_api::pb;
use flowstate_engine::{Identity, Journal, Run};
use flowstate_tasks::Tasks;

use crate::{Definition, RunRef, Saver};

/// A run's journal, as a back end has it.
#[derive(Clone)]
pub struct Recorded {
    /// Which of the runs under the workflow id it is.
    pub run_id: String,
    /// Its workflow.
    pub workflow: pb::Workflow,
    /// Its events.
    pub journal: Journal,
    /// The tasks of this process, which can say what its requests did.
    pub tasks: Tasks,
    /// False if it belongs to another profile, and no person is asking.
    pub is_own: bool,
}

/// A run that is to go on from one that stopped.
#[derive(Clone, Debug)]
pub struct ResumedRun {
    /// The one that stopped, with its run id.
    pub stopped: RunRef,
    /// The new one, which has not started.
    pub run: Run,
    /// Its workflow, if that was corrected. It then has the rights of whoever resumes it.
    pub corrected: Option<Corrected>,
    /// Whether it repeats a task that had its effect, or may have.
    pub is_confirmed: bool,
    /// Whether it is only to be checked.
    pub is_dry_run: bool,
    /// Who resumes it.
    pub by: Identity,
    /// Why they do.
    pub reason: String,
}

/// The workflow that a resumed run has in place of the stopped run's.
#[derive(Clone, Debug)]
pub struct Corrected {
    /// The workflow.
    pub definition: Arc<Definition>,
    /// Set if it was named as a saved workflow.
    pub saver: Option<Saver>,
}

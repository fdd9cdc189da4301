//! Audit lines: one for each change, each disclosure and each refusal, naming who.

use std::sync::OnceLock;

use flowstate_api::pb;
use flowstate_engine::{Address, Delivery, Identity, Run};
use serde::{Deserialize, Serialize};

use crate::metrics::RUN_METRICS;
use crate::{How, NewRun, NewSchedule, ResumedRun, RunRef, ScheduleChange, ScheduleRef, Started, WorkflowRef};

/// The `tracing` target of audit lines.
pub const TARGET: &str = "audit";
/// How much of a text that a caller wrote goes into a line.
const MAX_FIELD_BYTES: usize = 1024;

static LOG: OnceLock<Box<dyn Log>> = OnceLock::new();

/// The log of this process, which takes lines without waiting for its reader.
pub trait Log: Send + Sync {
    /// Waits a moment for the lines that it has taken to leave the process, and says whether they did.
    fn flush(&self) -> bool;

    /// How many lines it has had no room for.
    fn dropped(&self) -> u64;
}

/// Names the log that [`LogMark`] asks. Only the first call counts.
pub fn set_log(log: impl Log + 'static) {
    let _already_set = LOG.set(Box::new(log));
}

/// A point in the log.
#[derive(Clone, Copy)]
pub struct LogMark(u64);

impl LogMark {
    /// The end of the log.
    pub fn now() -> Self {
        Self(LOG.get().map_or(0, |log| log.dropped()))
    }

    /// Whether every line since this point has left the process. It may block for a second.
    pub fn is_written(self) -> bool {
        LOG.get().is_none_or(|log| log.flush() && log.dropped() == self.0)
    }

    /// The same, without blocking this thread.
    pub async fn written(self) -> bool {
        tokio::task::spawn_blocking(move || self.is_written()).await.unwrap_or(false)
    }
}

/// One line. It holds no token, input or payload, but the reason for refusing a webhook may quote a value. Empty
/// fields are left out, and docs/server.md says which action has which.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "the fields are those of the log line")]
pub struct AuditLine {
    /// Set if a store keeps the line, since it may then be written twice.
    pub id: String,
    /// When the change was made. Set with `id`, since the line may be written much later.
    pub at: String,
    pub action: String,
    pub principal: String,
    pub tenant: Option<String>,
    pub method: String,
    pub path: String,
    pub peer: String,
    pub workflow: String,
    pub workflow_id: String,
    pub run_id: String,
    pub schedule: String,
    pub signal: String,
    pub gate: String,
    pub reason: String,
    pub detail: String,
}

/// What a back end answers to a change.
pub trait Outcome: Send + 'static {
    /// The lines for a change that was asked for as `asked`, and had this outcome.
    fn lines(&self, asked: AuditLine) -> Vec<AuditLine> {
        vec![asked]
    }
}

impl Outcome for () {}
impl Outcome for bool {}
impl Outcome for String {}

impl Outcome for Started {
    fn lines(&self, mut line: AuditLine) -> Vec<AuditLine> {
        let signal = std::mem::take(&mut line.signal);
        line.run_id.clone_from(&self.run_id);
        line.workflow_id = self.holder.clone().unwrap_or(line.workflow_id);
        let bare = |action: &str| AuditLine {
            action: action.into(),
            workflow: String::new(),
            reason: String::new(),
            ..line.clone()
        };
        let signalled = (!signal.is_empty()).then(|| AuditLine { signal, ..bare("signal") });
        let first = match self.how {
            How::Created => line,
            How::Joined | How::Reused => bare("join"),
            How::Busy | How::Conflicts | How::Ending => return Vec::new(),
        };
        [first].into_iter().chain(signalled).collect()
    }
}

impl AuditLine {
    /// A line that has only its action.
    pub fn new(action: &str) -> Self {
        Self { action: action.into(), ..Self::default() }
    }

    /// The same line, naming `caller`.
    pub fn by(self, caller: &Identity) -> Self {
        Self { principal: caller.principal(), tenant: Some(caller.namespace.clone()), ..self }
    }

    /// For something done to `run`.
    pub fn of_run(action: &str, run: &RunRef) -> Self {
        let run_id = run.run_id.clone().unwrap_or_default();
        Self { workflow_id: run.workflow_id.clone(), run_id, tenant: Some(run.tenant.0.clone()), ..Self::new(action) }
    }

    /// For a request to start a run.
    pub fn of_start(new: &NewRun) -> Self {
        Self {
            workflow: new.definition.workflow.name.clone(),
            workflow_id: new.run.origin().workflow_id.clone(),
            reason: new.reason.clone(),
            signal: new.signal.as_ref().map(|delivery| delivery.name.clone()).unwrap_or_default(),
            ..Self::new("start")
        }
    }

    /// For a run that a schedule has started. It names whoever created the schedule.
    pub fn of_firing(run: &Run) -> Self {
        let origin = run.origin();
        Self {
            schedule: origin.trigger.name.clone(),
            workflow: run.plan().name().into(),
            workflow_id: origin.workflow_id.clone(),
            run_id: origin.run_id.clone(),
            ..Self::new("fire").by(&origin.identity)
        }
    }

    /// For a signal.
    pub fn of_signal(run: &RunRef, delivery: &Delivery, gate: Option<&Address>) -> Self {
        let gate = gate.map(Address::to_string).unwrap_or_default();
        Self { signal: delivery.name.clone(), gate, ..Self::of_run("signal", run) }
    }

    /// For a terminate.
    pub fn of_terminate(run: &RunRef, reason: &str) -> Self {
        Self { reason: reason.into(), ..Self::of_run("terminate", run) }
    }

    /// For a resume.
    pub fn of_resume(resumed: &ResumedRun) -> Self {
        let detail = match (resumed.corrected.is_some(), resumed.is_confirmed) {
            (false, false) => "",
            (false, true) => "repeats confirmed",
            (true, false) => "workflow corrected",
            (true, true) => "workflow corrected, repeats confirmed",
        };
        Self { reason: resumed.reason.clone(), detail: detail.into(), ..Self::of_run("resume", &resumed.stopped) }
    }

    /// For creating a schedule.
    pub fn of_new_schedule(new: &NewSchedule) -> Self {
        Self {
            schedule: new.id.name.clone(),
            workflow: new.definition.workflow.name.clone(),
            reason: new.reason.clone(),
            ..Self::new("create_schedule")
        }
    }

    /// For any other change to a schedule.
    pub fn of_schedule(schedule: &ScheduleRef, change: &ScheduleChange) -> Self {
        let (action, reason) = match change {
            ScheduleChange::Pause(note) => ("pause_schedule", note.as_str()),
            ScheduleChange::Resume(note) => ("resume_schedule", note.as_str()),
            ScheduleChange::Trigger(reason) => ("trigger_schedule", reason.as_str()),
            ScheduleChange::Delete => ("delete_schedule", ""),
        };
        Self { schedule: schedule.name.clone(), reason: reason.into(), ..Self::new(action) }
    }

    /// For something done to a saved workflow.
    pub fn of_workflow(action: &str, workflow: &WorkflowRef) -> Self {
        Self { workflow: workflow.name.clone(), ..Self::new(action) }
    }

    /// For an entry that the configuration file has gained or lost.
    pub fn of_grant(pb::Grant { profile, kind, name, detail }: &pb::Grant, is_added: bool) -> Self {
        // An entry of the kind `revoked` takes a host away.
        let (kind, is_granted) = if kind == "revoked" { ("host", !is_added) } else { (kind.as_str(), is_added) };
        let limits = if detail.is_empty() { String::new() } else { format!(" ({detail})") };
        let detail = format!("{kind} {name}{limits}, for the profile {profile}");
        Self { detail, ..Self::new(if is_granted { "grant" } else { "revoke" }) }
    }

    /// Gives it to the log. Texts go as strings, never with `%`, so that every log format quotes and escapes them.
    pub fn write(&self) {
        RUN_METRICS.count_audit_line(&self.action);
        tracing::info!(
            target: TARGET,
            action = self.action,
            principal = cut(&self.principal),
            tenant = self.tenant,
            method = cut(&self.method),
            path = cut(&self.path),
            peer = cut(&self.peer),
            workflow = cut(&self.workflow),
            workflow_id = cut(&self.workflow_id),
            run_id = cut(&self.run_id),
            schedule = cut(&self.schedule),
            signal = cut(&self.signal),
            gate = cut(&self.gate),
            reason = cut(&self.reason),
            detail = cut(&self.detail),
            id = cut(&self.id),
            at = cut(&self.at),
        );
    }
}

fn cut(text: &str) -> Option<&str> {
    (!text.is_empty()).then(|| &text[..text.floor_char_boundary(MAX_FIELD_BYTES)])
}

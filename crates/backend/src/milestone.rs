//! The moments of a run that every process which executes it logs.

use flowstate_api::pb;
use flowstate_engine::{Disclosure, Effect, Event, Run, Status};

/// A line for a log. It is redacted.
#[derive(Clone, Debug)]
pub struct Milestone {
    /// Whether somebody should act on it.
    pub needs_attention: bool,
    /// What happened, such as `run of triage completed`.
    pub text: String,
}

impl Milestone {
    /// The end of `run`, or the opening of a gate, if `effect` is one.
    pub fn of_effect(run: &Run, effect: &Effect) -> Option<Self> {
        match effect {
            Effect::Finished => Some(Self::of_end(run)),
            Effect::Held => Some(Self::about(run, true, &format!("is held: {}", failure_of(run)?))),
            Effect::GateOpened(address) => Some(Self::of_gate(run, &run.pending_wait(address, Disclosure::Redacted)?)),
            _ => None,
        }
    }

    /// The end of `run`.
    pub fn of_end(run: &Run) -> Self {
        let how = match run.status() {
            Status::Running | Status::Completed => "completed".into(),
            Status::Canceled => "was cancelled".into(),
            Status::Terminated => "was terminated".into(),
            Status::Failed | Status::TimedOut => format!("failed: {}", failure_of(run).unwrap_or_default()),
        };
        Self::about(run, failure_of(run).is_some(), &how)
    }

    /// The opening of `gate`.
    pub fn of_gate(run: &Run, gate: &pb::PendingWait) -> Self {
        let prompt = if gate.prompt.is_empty() { String::new() } else { format!(": {}", gate.prompt) };
        Self::about(run, false, &format!("waits at `{}` for the signal {:?}{prompt}", gate.address, gate.signal_name))
    }

    /// The request that `event` opened, if any.
    pub fn of_request(run: &Run, event: &Event) -> Option<Self> {
        let Event::TaskFinished { address, .. } = event else { return None };
        let need = run.request_at(address)?.need;
        Some(Self::about(run, true, &run.redactor().text(&format!("waits for {need}; to grant it: {}", need.command))))
    }

    fn about(run: &Run, needs_attention: bool, what: &str) -> Self {
        Self { needs_attention, text: format!("run of {} {what}", run.plan().name()) }
    }
}

/// The start of the redacted message of a run that failed or is held.
pub fn failure_of(run: &Run) -> Option<String> {
    const MAX_BYTES: usize = 512;
    let verdict =
        run.verdict().or(run.held()).filter(|verdict| matches!(verdict.status, Status::Failed | Status::TimedOut))?;
    let mut message = run.redactor().text(&verdict.message);
    if message.len() > MAX_BYTES {
        message.replace_range(message.floor_char_boundary(MAX_BYTES).., "…");
    }
    Some(message)
}

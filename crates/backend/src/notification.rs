//! The events that a person is told of.

use std::fmt;
use std::str::FromStr;

use flowstate_api::{Refusal, pb, quoted, shell_word};
use flowstate_engine::{Disclosure, Effect, Run, Status};

use crate::{Tenant, failure_of};

/// What the workflow id of a run with an entity key starts with.
pub const ENTITY_PREFIX: &str = "flowstate-entity-";

/// A notification has the start of a prompt. The gate's page has all of it.
const MAX_PROMPT_BYTES: usize = 1024;

/// A kind of event that a channel can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// A gate that [asks a person](asks_a_person) has opened.
    GateOpened,
    /// A run waits for a grant.
    PermissionRequested,
    /// A run has failed or timed out.
    RunFailed,
    /// A run has failed, and is held.
    RunHeld,
    /// A run cannot be loaded.
    RunStalled,
    /// A schedule's time passed with no run.
    ScheduleMissed,
    /// A run has completed.
    RunCompleted,
}

impl Topic {
    /// Every one.
    pub const ALL: [Self; 7] = [
        Self::GateOpened,
        Self::PermissionRequested,
        Self::RunFailed,
        Self::RunHeld,
        Self::RunStalled,
        Self::ScheduleMissed,
        Self::RunCompleted,
    ];

    /// Such as `gate.opened`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::GateOpened => "gate.opened",
            Self::PermissionRequested => "permission.requested",
            Self::RunFailed => "run.failed",
            Self::RunHeld => "run.held",
            Self::RunStalled => "run.stalled",
            Self::ScheduleMissed => "schedule.missed",
            Self::RunCompleted => "run.completed",
        }
    }

    /// Whether a run is waiting for whoever is told.
    pub fn is_question(self) -> bool {
        matches!(self, Self::GateOpened | Self::PermissionRequested)
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Topic {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        Self::ALL.into_iter().find(|topic| topic.as_str() == text.trim()).ok_or_else(|| {
            format!("{} is no event; they are {}", quoted(text), Self::ALL.map(Self::as_str).join(", ")).into()
        })
    }
}

/// Whether a person should hear of `gate`. One that has no question, and is in a loop or an entity, waits for a program.
pub fn asks_a_person(workflow_id: &str, gate: &pb::PendingWait) -> bool {
    gate.is_question() || !(gate.gathers || gate.address.contains('[') || workflow_id.starts_with(ENTITY_PREFIX))
}

/// What to tell of `effect`, which `run` has given. `was_held` is from before the effect.
pub fn of_effect(run: &Run, effect: &Effect, was_held: bool) -> Option<(Topic, pb::Notification)> {
    match (effect, run.status()) {
        (Effect::GateOpened(address), _) => {
            let gate = run.pending_wait(address, Disclosure::Redacted)?;
            asks_a_person(&run.origin().workflow_id, &gate).then(|| (Topic::GateOpened, of_gate(run, gate)))
        }
        (Effect::Held, Status::Running) => Some((Topic::RunHeld, of_failure(run))),
        // The failure of a held run was told when it was held.
        (Effect::Finished, Status::Failed | Status::TimedOut) if !was_held => Some((Topic::RunFailed, of_failure(run))),
        (Effect::Finished, Status::Completed) => Some((Topic::RunCompleted, of_run(run))),
        _ => None,
    }
}

/// For an open gate of `run`, as that shows it redacted.
fn of_gate(run: &Run, gate: pb::PendingWait) -> pb::Notification {
    let mut text = gate.prompt;
    if text.is_empty() {
        text = format!("It waits for the signal {:?}.", gate.signal_name);
    } else if text.len() > MAX_PROMPT_BYTES {
        text.replace_range(text.floor_char_boundary(MAX_PROMPT_BYTES).., "…");
    }
    pb::Notification { address: gate.address, text, deadline: gate.deadline, ..of_run(run) }
}

/// For a request of `run`, as that shows it redacted.
pub fn of_request(run: &Run, request: pb::PendingPermission) -> pb::Notification {
    let pb::PendingPermission { kind, name, command, address, deadline, .. } = request;
    let kind = if kind == "tool" { "MCP server" } else { &kind };
    pb::Notification { address, text: format!("It needs the {kind} {name}."), command, deadline, ..of_run(run) }
}

/// For a run that has failed or is held.
fn of_failure(run: &Run) -> pb::Notification {
    let command = format!("flow resume {}", shell_word(&run.origin().workflow_id));
    pb::Notification { text: failure_of(run).unwrap_or_default(), command, ..of_run(run) }
}

/// One that only names `run`.
fn of_run(run: &Run) -> pb::Notification {
    let origin = run.origin();
    pb::Notification {
        tenant: Tenant::of(&origin.identity).0,
        workflow: run.plan().name().into(),
        workflow_id: origin.workflow_id.clone(),
        run_id: origin.run_id.clone(),
        ..Default::default()
    }
}

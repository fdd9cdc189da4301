//! Who may answer a run's gates, and what an agent is told about that.

use std::fmt;
use std::str::FromStr;

use flowstate_api::{pb, shell_word};

use crate::Error;
use crate::settings::ToolSettings;

/// A longer command is left out of an answer, which has a size limit. `flow get` prints it.
const MAX_COMMAND_BYTES: usize = 512;

/// Who may send signals through a server. A workflow's own `signals:` policy applies on top of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SignalsFrom {
    /// A gate with a `prompt` is a person's: on the approval card, in a form that the host shows, or with `flow signal`.
    /// `flowstate_signal` asks them, or says how they can answer. Every other signal is the agent's.
    Person,
    /// The agent, and a person on the approval card.
    Agent,
    /// Only the approval card. `flowstate_signal` is offered only to MCP Apps views, and only if the client declares
    /// the Apps extension. This relies on the host to hide that tool from its model.
    Card,
    /// Nobody. A person answers with `flow signal`.
    Terminal,
}

impl SignalsFrom {
    const NAMES: [(Self, &str); 4] =
        [(Self::Person, "person"), (Self::Agent, "agent"), (Self::Card, "card"), (Self::Terminal, "terminal")];

    /// Who answers, for an agent that has no tool for it.
    pub(crate) fn who_answers(self) -> Option<&'static str> {
        match self {
            Self::Agent | Self::Person => None,
            Self::Card => Some(
                "Only the user can answer a gate: on the card that the host shows for flowstate_get, or else with \
                 `flow signal` in a terminal.",
            ),
            Self::Terminal => Some("Only the user can answer a gate, with `flow signal` in a terminal."),
        }
    }

    /// A note on how a gate gets answered, for a result that reports an open gate and shows no card.
    pub(crate) fn pointer(self) -> String {
        let then = self.who_answers().unwrap_or("Hosts that can do so show its answer as a card for approving.");
        format!("A gate is open: call flowstate_get with the run's `workflowId` to put it to the user. {then}")
    }
}

impl ToolSettings {
    /// Advice on answering an open gate of `run`, for a result that shows no card.
    pub(crate) fn gate_advice(&self, run: &pb::GetResponse) -> String {
        let pointer = self.signals_from().pointer();
        self.answer_commands(run).map_or_else(|| pointer.clone(), |commands| format!("{pointer} {commands}"))
    }

    /// The commands that answer the first open gate, for an agent that cannot and must pass them on to the user.
    pub(crate) fn answer_commands(&self, run: &pb::GetResponse) -> Option<String> {
        let gate = run.progress.pending_waits.first()?;
        let is_agents = self.signals_from() == SignalsFrom::Agent
            || self.signals_from() == SignalsFrom::Person && gate.prompt.is_empty();
        if is_agents || run.workflow_id.is_empty() {
            return None;
        }
        self.commands_for(&run.workflow_id, gate)
    }

    /// The commands that answer `gate`.
    pub(crate) fn commands_for(&self, workflow_id: &str, gate: &pb::PendingWait) -> Option<String> {
        let [id, signal, address] = [workflow_id, &gate.signal_name, &gate.address].map(shell_word);
        let command =
            |data: &str| format!("flow signal {id} {signal} --gate {address} --data '{data}'{}", self.command_flags);
        let answer = gate.answer_template();
        if command(&answer).len() > MAX_COMMAND_BYTES {
            return None;
        }
        if !gate.is_question() {
            return Some(format!("To answer: `{}`", command(&answer)));
        }
        let [approve, reject] = [&answer, r#"{"approved": false}"#].map(command);
        Some(format!("To approve: `{approve}` To reject: `{reject}`"))
    }
}

impl fmt::Display for SignalsFrom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES.iter().find(|(source, _)| source == self).map_or("", |(_, name)| name))
    }
}

/// Reads `person`, `agent`, `card` or `terminal`.
impl FromStr for SignalsFrom {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let found = Self::NAMES.into_iter().find(|(_, name)| *name == text);
        found.map(|(source, _)| source).ok_or_else(|| Error::invalid("write person, agent, card or terminal"))
    }
}

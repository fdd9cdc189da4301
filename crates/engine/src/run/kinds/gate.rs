//! `wait_for_signal`: takes one delivery, or parks until one comes or the time is up.

use flowstate_cel::{Map, Value};

use super::Begun;
use super::sleep::produced;
use crate::plan::{Gate, Operand};
use crate::run::Stepper;
use crate::run::failure::Failure;
use crate::run::ledger::Bytes;
use crate::run::response::MAX_PROMPT_BYTES;
use crate::run::state::{ActiveId, Outgoing};
use crate::{Address, Delivery, Identity, Sender, TimerKind};

/// The kind of failure of a gate whose question was answered with `approved: false`.
const REJECTED: &str = "Rejected";
/// The kind of failure of a gate whose question was not answered in time.
const UNANSWERED: &str = "Unanswered";

impl Stepper<'_> {
    pub(super) fn begin_gate(&mut self, id: ActiveId, gate: &Gate) -> Begun {
        let deadline = gate.timeout.as_ref().map(|delay| self.deadline(id, delay, "wait_for_signal timeout"));
        let deadline = deadline.transpose()?;
        let delivery = self.take_queued(id, gate);
        if delivery.is_some() || deadline.is_some_and(|due| due <= self.state.now) {
            return self.gate_outputs(id, gate, delivery, None).map(Some);
        }
        let prompt = self.prompt(id, gate)?;
        let address = self.park(id, deadline, TimerKind::Gate, prompt);
        self.state.outbox.push_back(Outgoing::GateOpened(address));
        Ok(None)
    }

    fn prompt(&self, id: ActiveId, gate: &Gate) -> Result<String, Failure> {
        let place = "wait_for_signal prompt";
        match gate.prompt.as_ref().map(|prompt| self.evaluate_timed(id, prompt, place)).transpose()? {
            None => Ok(String::new()),
            Some(Value::String(text)) => Ok(text.to_string()),
            Some(other) => Err(produced(place, &other, "a string")),
        }
    }

    /// What a gate records, given its delivery, or none if it timed out. `shown` is its prompt, if it was open.
    pub(super) fn gate_outputs(
        &mut self,
        id: ActiveId,
        gate: &Gate,
        delivery: Option<Delivery>,
        shown: Option<&str>,
    ) -> Result<Map, Failure> {
        if let Some(delivery) = &delivery {
            self.answered(id, delivery);
            self.received(&delivery.payload);
        }
        if gate.prompt.is_some() {
            // From now on, a signal must name its gate, or a late answer could reach the wrong question. After a
            // time-out that is not needed if every gate for this signal asks the same question.
            let has_closed = delivery.is_some() || shown.is_some() && !self.always_asks_the_same(&gate.signal);
            if has_closed && !self.state.origin.local && !self.state.is_answered(&gate.signal) {
                self.state.answered.push(gate.signal.clone());
            }
            self.check_approval(id, gate, delivery.as_ref(), shown)?;
        }
        let timed_out = delivery.is_none();
        let (payload, sender) = match delivery {
            Some(delivery) => (delivery.payload, delivery.sender),
            None => (Map::default(), Sender::local(Identity::default())),
        };
        let names = [
            ("now", self.state.now.into()),
            ("payload", payload.into()),
            ("sender", sender.to_value()),
            ("timed_out", timed_out.into()),
        ];
        if gate.outputs.is_empty() {
            return Ok(names.into_iter().filter(|(name, _)| *name != "now").collect());
        }
        self.evaluate_all(&gate.outputs, &self.scope(id).with(&names), |name| format!("evaluating outputs.{name}"))
    }

    fn always_asks_the_same(&self, signal: &str) -> bool {
        let mut prompts = self.plan.gates_for(signal).filter_map(|(_, gate)| gate.prompt.as_ref());
        let Some(Operand::Literal(first)) = prompts.next() else { return false };
        prompts.all(|prompt| matches!(prompt, Operand::Literal(other) if other == first))
    }

    /// Fails on a rejection or a time-out that no expression reads, since the run would go on as if approved.
    fn check_approval(
        &self,
        id: ActiveId,
        gate: &Gate,
        delivery: Option<&Delivery>,
        shown: Option<&str>,
    ) -> Result<(), Failure> {
        let reads = self.plan.answer_reads(self.state.actives[id].step);
        let question = || {
            let prompt = shown.map_or_else(|| self.prompt(id, gate).unwrap_or_default(), str::to_owned);
            // A long prompt is left out, not truncated, since half of a sensitive value would escape redaction.
            let is_quoted = (1..=MAX_PROMPT_BYTES).contains(&prompt.len());
            if is_quoted { format!("the question \"{prompt}\"") } else { "the question".to_owned() }
        };
        let (kind, cause) = match delivery {
            _ if reads.payload => return Ok(()),
            None if !reads.timed_out => (
                UNANSWERED,
                format!(
                    "nobody answered {} in time; to go on after a time-out, read the gate's `timed_out`",
                    question()
                ),
            ),
            Some(Delivery { payload, sender, .. }) if matches!(payload.field("approved"), Some(Value::Bool(false))) => {
                let principal = sender.identity.principal();
                let who = if principal.is_empty() { "an anonymous sender" } else { &principal };
                let remedy = "to go on after a rejection, read the gate's `payload.approved`";
                (REJECTED, format!("{} was rejected by {who}; {remedy}", question()))
            }
            _ => return Ok(()),
        };
        Err(Failure { kind: kind.into(), ..Failure::internal(cause) })
    }

    /// Gives an admitted signal to the gate at `target`, or else the one that has waited longest, or queues it.
    ///
    /// The gate judges it again, since it may have opened after the signal was admitted.
    pub(in crate::run) fn deliver(&mut self, delivery: Delivery, target: Option<&Address>) {
        let plan = self.plan;
        let state = &*self.state;
        let open = state.gate_for(plan, &delivery.name, target);
        let taker = open
            .filter(|(_, wait, gate)| state.check_at_gate(&state.rules_of(plan, wait.owner, gate), &delivery).is_ok())
            .map(|(address, _, gate)| (address.clone(), gate));
        let Some(((address, wait), gate)) =
            taker.and_then(|(address, gate)| Some((self.state.waits.remove_entry(&address)?, gate)))
        else {
            let size = delivery.payload.measure().bytes;
            self.state.inbox.bytes += size;
            self.state.held += Bytes::kept(size);
            self.state.inbox.deliveries.push_back(delivery);
            return;
        };
        if wait.deadline.is_some() {
            self.state.outbox.push_back(Outgoing::CancelTimer(address));
        }
        let result = self.gate_outputs(wait.owner, gate, Some(delivery), Some(&wait.prompt));
        self.finish(wait.owner, result);
    }

    /// Takes the oldest queued signal that this gate admits. The others stay for other gates.
    fn take_queued(&mut self, id: ActiveId, gate: &Gate) -> Option<Delivery> {
        let state = &*self.state;
        // A queued signal named no gate, so it may not answer a second question.
        if gate.prompt.is_some() && state.is_answered(&gate.signal) {
            return None;
        }
        let mut rules = None;
        let position = state.inbox.deliveries.iter().position(|queued| {
            queued.name == gate.signal
                && state.check_at_gate(rules.get_or_insert_with(|| state.rules_of(self.plan, id, gate)), queued).is_ok()
        })?;
        let inbox = &mut self.state.inbox;
        let delivery = inbox.deliveries.remove(position)?;
        let size = delivery.payload.measure().bytes;
        inbox.bytes = inbox.bytes.saturating_sub(size);
        self.state.held -= Bytes::kept(size);
        Some(delivery)
    }
}

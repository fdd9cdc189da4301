//! `wait_for_signal`: takes one delivery, or parks until one comes or the time is up.

use flowstate_cel::{Map, Value, nearest};

use super::Begun;
use super::sleep::produced;
use crate::plan::{Gate, Work};
use crate::run::Turn;
use crate::run::failure::Failure;
use crate::run::ledger::{Bytes, MAX_STATE_BYTES};
use crate::run::state::{ActiveId, Outgoing, Phase, State, Wait};
use crate::{Address, Delivery, Identity, Plan, Rejection, Sender, TimerKind};

/// The most signals that wait in one run for a step to take them.
const MAX_QUEUED_SIGNALS: usize = 1024;
/// The most that their payloads hold together.
const MAX_QUEUED_BYTES: u64 = 1 << 20;

impl Turn<'_> {
    pub(super) fn begin_gate(&mut self, id: ActiveId, gate: &Gate) -> Begun {
        let deadline = gate.timeout.as_ref().map(|delay| self.deadline(id, delay, "wait_for_signal timeout"));
        let deadline = deadline.transpose()?;
        let delivery = self.take_queued(&gate.signal);
        if delivery.is_some() || deadline.is_some_and(|due| due <= self.state.now) {
            return self.gate_outputs(id, gate, delivery).map(Some);
        }
        let place = "wait_for_signal prompt";
        let prompt = match gate.prompt.as_ref().map(|prompt| self.evaluate_timed(id, prompt, place)).transpose()? {
            None => String::new(),
            Some(Value::String(text)) => text.to_string(),
            Some(other) => return Err(produced(place, &other, "a string")),
        };
        let address = self.park(id, deadline, TimerKind::Gate, prompt);
        self.state.outbox.push_back(Outgoing::GateOpened(address));
        Ok(None)
    }

    /// What a gate records, given its delivery, or none if it timed out.
    pub(super) fn gate_outputs(
        &mut self,
        id: ActiveId,
        gate: &Gate,
        delivery: Option<Delivery>,
    ) -> Result<Map, Failure> {
        let timed_out = delivery.is_none();
        let (payload, sender) = match delivery {
            Some(delivery) => {
                self.answered(id, &delivery);
                self.received(&delivery.payload);
                (delivery.payload, delivery.sender)
            }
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

    /// Gives an admitted signal to the gate at `target`, or else the one that has waited longest, or queues it.
    pub(in crate::run) fn deliver(&mut self, delivery: Delivery, target: Option<&Address>) {
        let Some((address, wait, gate)) = self.state.gate_for(self.plan, &delivery.name, target) else {
            let size = delivery.payload.measure().bytes;
            self.state.inbox.bytes += size;
            self.state.held += Bytes::kept(size);
            self.state.inbox.deliveries.push_back(delivery);
            return;
        };
        let (address, owner, has_timer) = (address.clone(), wait.owner, wait.deadline.is_some());
        self.state.waits.remove(&address);
        if has_timer {
            self.state.outbox.push_back(Outgoing::CancelTimer(address));
        }
        let result = self.gate_outputs(owner, gate, Some(delivery));
        self.finish(owner, result);
    }

    fn take_queued(&mut self, name: &str) -> Option<Delivery> {
        let inbox = &mut self.state.inbox;
        let delivery = inbox.deliveries.remove(inbox.deliveries.iter().position(|queued| queued.name == name)?)?;
        let size = delivery.payload.measure().bytes;
        inbox.bytes = inbox.bytes.saturating_sub(size);
        self.state.held -= Bytes::kept(size);
        Some(delivery)
    }
}

impl State {
    /// Whether there is still a run to take `delivery`, and the gate that it is for.
    pub(in crate::run) fn can_receive(
        &self,
        plan: &Plan,
        delivery: &Delivery,
        target: Option<&Address>,
    ) -> Result<(), Rejection> {
        match target {
            _ if !matches!(self.phase, Phase::New | Phase::Running) => Err(Rejection::Ended),
            Some(gate) if self.gate_for(plan, &delivery.name, target).is_none() => {
                Err(Rejection::GateClosed { name: delivery.name.clone(), gate: gate.to_string() })
            }
            _ => Ok(()),
        }
    }

    /// Whether the run would take `delivery` now.
    pub(in crate::run) fn admit(
        &self,
        plan: &Plan,
        delivery: &Delivery,
        target: Option<&Address>,
    ) -> Result<(), Rejection> {
        let name = || delivery.name.clone();
        self.can_receive(plan, delivery, target)?;
        if !plan.awaits(&delivery.name) {
            return Err(Rejection::UnknownSignal { name: name(), advice: advise(plan, &delivery.name) });
        }
        if let Some(policy) = self.policies.get(&delivery.name) {
            let verdict = policy.judge(&delivery.sender.identity, self.origin.starter.as_ref());
            let sender = || {
                Some(delivery.sender.identity.principal())
                    .filter(|who| !who.is_empty())
                    .unwrap_or_else(|| "anonymous".into())
            };
            verdict.map_err(|reason| Rejection::Denied { name: name(), sender: sender(), reason })?;
        }
        let size = delivery.payload.measure().bytes;
        let reason = if size > MAX_QUEUED_BYTES {
            format!("its payload is {size} bytes, over the limit of {MAX_QUEUED_BYTES}")
        } else if self.gate_for(plan, &delivery.name, target).is_some() {
            return Ok(());
        } else if self.inbox.deliveries.len() >= MAX_QUEUED_SIGNALS {
            format!("{MAX_QUEUED_SIGNALS} signals are already queued; send it again once the run has taken some")
        } else if self.inbox.bytes + size > MAX_QUEUED_BYTES {
            format!("queued signals would pass {MAX_QUEUED_BYTES} bytes; send it again once the run has taken some")
        } else if self.held.kept + size > MAX_STATE_BYTES {
            format!("the run's state would pass {MAX_STATE_BYTES} bytes; send a smaller payload")
        } else {
            return Ok(());
        };
        Err(Rejection::TooMuch { name: name(), reason })
    }

    /// The open gates, in no useful order.
    pub(in crate::run) fn gates<'s, 'p>(
        &'s self,
        plan: &'p Plan,
    ) -> impl Iterator<Item = (&'s Address, &'s Wait, &'p Gate)> {
        self.waits.iter().filter_map(move |(address, wait)| match &plan[self.actives[wait.owner].step].work {
            Work::Gate(gate) => Some((address, wait, &**gate)),
            _ => None,
        })
    }

    fn gate_for<'s, 'p>(
        &'s self,
        plan: &'p Plan,
        signal: &str,
        target: Option<&Address>,
    ) -> Option<(&'s Address, &'s Wait, &'p Gate)> {
        let named = self.gates(plan).filter(|(.., gate)| gate.signal == signal);
        named
            .filter(|(address, ..)| target.is_none_or(|target| target == *address))
            .min_by_key(|(_, wait, _)| wait.owner)
    }
}

fn advise(plan: &Plan, name: &str) -> String {
    const MAX_LISTED: usize = 10;
    if let Some(near) = nearest(name, plan.awaited_signals()) {
        return format!("did you mean {near:?}?");
    }
    let names: Vec<_> = plan.awaited_signals().take(MAX_LISTED).map(|name| format!("{name:?}")).collect();
    if names.is_empty() {
        "it has no `wait_for_signal` step".into()
    } else {
        format!("it waits for {}", names.join(", "))
    }
}

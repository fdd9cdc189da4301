//! Which signals a run admits, and which of them a gate may take.

use flowstate_cel::{Map, nearest};

use super::ledger::MAX_STATE_BYTES;
use super::state::{ActiveId, Phase, Role, State, Wait};
use crate::plan::{Gate, PolicyTemplate, Work};

use crate::{Address, Delivery, Identity, OpenGate, Plan, Rejection, StepIndex};

/// The most signals that wait in one run for a step to take them.
const MAX_QUEUED_SIGNALS: usize = 1024;
/// The most that their payloads hold together.
const MAX_QUEUED_BYTES: u64 = 1 << 20;

impl State {
    /// Whether there is still a run to take `delivery`, and the gate that it is for.
    pub(super) fn can_receive(
        &self,
        plan: &Plan,
        delivery: &Delivery,
        target: Option<&Address>,
    ) -> Result<(), Rejection> {
        match target {
            _ if matches!(self.phase, Phase::Held(_)) => Err(Rejection::Held),
            _ if !matches!(self.phase, Phase::New | Phase::Running) => Err(Rejection::Ended),
            Some(gate) if self.gate_for(plan, &delivery.name, target).is_none() => {
                Err(Rejection::GateClosed { name: delivery.name.clone(), gate: gate.to_string() })
            }
            _ => Ok(()),
        }
    }

    /// Whether the run would take `delivery` now. `show` describes an open gate to the sender.
    pub(super) fn admit(
        &self,
        plan: &Plan,
        delivery: &Delivery,
        target: Option<&Address>,
        show: impl Fn(&Address) -> Option<OpenGate>,
    ) -> Result<(), Rejection> {
        let name = || delivery.name.clone();
        self.can_receive(plan, delivery, target)?;
        if plan.gates_for(&delivery.name).next().is_none() {
            return Err(Rejection::UnknownSignal { name: name(), advice: advise(plan, &delivery.name) });
        }
        match (self.policies.get(&delivery.name), plan.root().policies.get(&delivery.name)) {
            (Some(policy), _) => {
                self.as_each_starter(delivery, |starter| policy.judge(&delivery.sender.identity, starter))?
            }
            (None, template) => self.judge(template.map(|it| (it, Some(self.inputs_and_vars().0))), delivery)?,
        }
        if self.is_redelivery(delivery) {
            return Ok(());
        }
        let open = self.gate_for(plan, &delivery.name, target);
        if target.is_none() && self.needs_gate(plan, delivery, open.is_some()) {
            return Err(Rejection::GateRequired { name: name(), open: open.and_then(|(address, ..)| show(address)) });
        }
        let mut takers = match open {
            Some((_, wait, gate)) => vec![(self.actives[wait.owner].step, gate)],
            None => plan.gates_for(&delivery.name).collect(),
        };
        takers.retain(|(step, gate)| !gate.asks_once() || !gate.fields.is_empty() || plan.answer_reads(*step).payload);
        // Refuse a payload with no `approved`, such as the misspelt `{"approve": false}`. It would otherwise let the
        // run go on.
        if takers.is_empty() && !delivery.payload.is_empty() && delivery.payload.field("approved").is_none() {
            return Err(Rejection::ApprovedIsMissing { name: name() });
        }
        match open {
            Some((_, wait, gate)) => self.check_at_gate(plan, wait.owner, gate, delivery)?,
            None => self.check_ahead_of_gates(plan, delivery)?,
        }
        let size = delivery.payload.measure().bytes;
        let reason = if size > MAX_QUEUED_BYTES {
            format!("its payload is {size} bytes, over the limit of {MAX_QUEUED_BYTES}")
        } else if open.is_some() {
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

    /// Whether a signal of this name must name its gate, because it could otherwise answer a question that its sender
    /// did not mean.
    fn needs_gate(&self, plan: &Plan, delivery: &Delivery, has_open_gate: bool) -> bool {
        let name = delivery.name.as_str();
        let is_answer_queued = || {
            self.inbox.deliveries.iter().any(|queued| queued.name == name)
                && plan.gates_for(name).all(|(_, gate)| gate.asks_once())
        };
        let asks_several = || {
            let mut open = self.gates(plan).filter(|(.., gate)| gate.signal == name).map(|(_, wait, _)| &wait.prompt);
            open.next().is_some_and(|first| open.any(|other| other != first))
        };
        // A signal with an id comes from a webhook, which cannot name a gate. Its id shows that it is no repeat.
        let may_be_late = self.is_answered(name) && (delivery.id.is_empty() || !has_open_gate);
        may_be_late || !self.origin.local && if has_open_gate { asks_several() } else { is_answer_queued() }
    }

    /// Whether a gate with a prompt for this signal has already closed in a durable run. A late answer to it could
    /// still arrive.
    pub(super) fn is_answered(&self, name: &str) -> bool {
        self.answered.iter().any(|answered| answered == name)
    }

    pub(super) fn is_redelivery(&self, delivery: &Delivery) -> bool {
        !delivery.id.is_empty() && self.delivery_ids.contains(&delivery.id)
    }

    /// Checks a signal against the gate at the active step `id`, and the policies of the callees that hold it.
    pub(super) fn check_at_gate(
        &self,
        plan: &Plan,
        id: ActiveId,
        gate: &Gate,
        delivery: &Delivery,
    ) -> Result<(), Rejection> {
        let callees = self.ancestry(self.actives[id].block, None).filter_map(|(block, _)| {
            let Role::Workflow { inputs, .. } = &block.role else { return None };
            Some((callee_policy(plan, plan[block.list].owner?, &gate.signal)?, Some(inputs)))
        });
        self.judge(callees, delivery)?;
        check_answer(gate, delivery)
    }

    /// Checks a signal that arrives before its gate is open. It is refused only if no gate could ever take it.
    /// Otherwise it is queued, and each gate checks it on opening.
    fn check_ahead_of_gates(&self, plan: &Plan, delivery: &Delivery) -> Result<(), Rejection> {
        let mut verdicts = plan.gates_for(&delivery.name).map(|(step, gate)| {
            self.judge(
                callers(plan, step).filter_map(|call| Some((callee_policy(plan, call, &gate.signal)?, None))),
                delivery,
            )?;
            check_answer(gate, delivery)
        });
        let first = verdicts.next().unwrap_or(Ok(()));
        first.or_else(|refusal| verdicts.find(Result::is_ok).unwrap_or(Err(refusal)))
    }

    /// Each policy comes with the inputs of its run or call, if those are known.
    fn judge<'p>(
        &self,
        policies: impl IntoIterator<Item = (&'p PolicyTemplate, Option<&'p Map>)>,
        delivery: &Delivery,
    ) -> Result<(), Rejection> {
        policies.into_iter().try_for_each(|(policy, inputs)| {
            self.as_each_starter(delivery, |starter| policy.judge(&delivery.sender, starter, inputs))
        })
    }

    /// Applies a policy with the run's starter, and again with the sender as the starter if they were that before an edit.
    fn as_each_starter(
        &self,
        delivery: &Delivery,
        judge: impl Fn(Option<&Identity>) -> Result<(), &'static str>,
    ) -> Result<(), Rejection> {
        let sender = &delivery.sender.identity;
        let former = self.former_starters.iter().filter(|starter| starter.principal() == sender.principal());
        judge(self.origin.starter.as_ref())
            .and_then(|()| former.map(Some).try_for_each(&judge))
            .map_err(denied(delivery))
    }

    /// Whether any policy limits who may answer the gate at the active step `id`.
    pub(super) fn is_policed(&self, plan: &Plan, id: ActiveId, gate: &Gate) -> bool {
        plan.root().policies.contains_key(&gate.signal)
            || callers(plan, self.actives[id].step).any(|call| callee_policy(plan, call, &gate.signal).is_some())
    }

    /// The open gates, oldest first.
    pub(super) fn gates<'s, 'p>(&'s self, plan: &'p Plan) -> impl Iterator<Item = (&'s Address, &'s Wait, &'p Gate)> {
        self.waits.by_age().filter_map(move |(owner, address)| {
            let gate = self.gate_of(plan, owner)?;
            Some((address, self.waits.get(address)?, gate))
        })
    }

    fn gate_of<'p>(&self, plan: &'p Plan, id: ActiveId) -> Option<&'p Gate> {
        if let Work::Gate(gate) = &plan[self.actives[id].step].work { Some(gate) } else { None }
    }

    /// The open gate at `target`, or else the one that has waited longest.
    pub(super) fn gate_for<'s, 'p>(
        &'s self,
        plan: &'p Plan,
        signal: &str,
        target: Option<&Address>,
    ) -> Option<(&'s Address, &'s Wait, &'p Gate)> {
        let Some(target) = target else { return self.gates(plan).find(|(.., gate)| gate.signal == signal) };
        let (address, wait) = self.waits.get_key_value(target)?;
        Some((address, wait, self.gate_of(plan, wait.owner).filter(|gate| gate.signal == signal)?))
    }
}

fn denied(delivery: &Delivery) -> impl FnOnce(&'static str) -> Rejection {
    |reason| {
        let principal = delivery.sender.identity.principal();
        let sender = if principal.is_empty() { "anonymous".into() } else { principal };
        Rejection::Denied { name: delivery.name.clone(), sender, reason }
    }
}

fn check_answer(gate: &Gate, delivery: &Delivery) -> Result<(), Rejection> {
    let name = || delivery.name.clone();
    let has_prompt = gate.prompt.is_some();
    if has_prompt && delivery.sender.is_agent {
        return Err(Rejection::NeedsPerson { name: name() });
    }
    if let Some(approved) = delivery.payload.field("approved").filter(|_| has_prompt && delivery.approved().is_none()) {
        return Err(Rejection::ApprovedIsNoBool { name: name(), found: approved.type_name().to_string() });
    }
    gate.fit(delivery).map(drop).map_err(|fault| Rejection::Unfit { name: name(), fault: fault.0 })
}

/// The steps that hold `step`, among which are the calls that lead to it.
fn callers(plan: &Plan, step: StepIndex) -> impl Iterator<Item = StepIndex> {
    plan.and_ancestors(step).skip(1)
}

/// The policy for `signal` of the workflow that `step` calls, if it calls one.
fn callee_policy<'p>(plan: &'p Plan, step: StepIndex, signal: &str) -> Option<&'p PolicyTemplate> {
    let Work::Call(call) = &plan[step].work else { return None };
    plan[call.workflow].policies.get(signal)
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

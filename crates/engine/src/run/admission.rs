//! Which signals a run admits, and which of them a gate may take.

use flowstate_cel::{Budget, Map, Value, nearest};

use super::ledger::MAX_STATE_BYTES;
use super::state::{ActiveId, Phase, Role, State, Wait};
use crate::plan::{Gate, PolicyTemplate, Work};
use crate::signal::Policy;
use crate::{Address, Delivery, OpenGate, Plan, Rejection, StepIndex};

/// The most signals that wait in one run for a step to take them.
const MAX_QUEUED_SIGNALS: usize = 1024;
/// The most that their payloads hold together.
const MAX_QUEUED_BYTES: u64 = 1 << 20;

/// What one gate asks of a signal, beyond the policy of the workflow that was started.
pub(super) struct GateRules {
    has_prompt: bool,
    /// The policies of the callees that hold the gate.
    policies: Vec<Policy>,
}

impl State {
    /// Whether there is still a run to take `delivery`, and the gate that it is for.
    pub(super) fn can_receive(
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
        self.judge(self.policies.get(&delivery.name), delivery)?;
        let open = self.gate_for(plan, &delivery.name, target);
        if target.is_none() && self.needs_gate(plan, &delivery.name, open.is_some()) {
            return Err(Rejection::GateRequired { name: name(), open: open.and_then(|(address, ..)| show(address)) });
        }
        let mut takers = match open {
            Some((_, wait, gate)) => vec![(self.actives[wait.owner].step, gate)],
            None => plan.gates_for(&delivery.name).collect(),
        };
        takers.retain(|(step, gate)| gate.prompt.is_none() || plan.answer_reads(*step).payload);
        // Refuse a payload with no `approved`, such as the misspelt `{"approve": false}`. It would otherwise let the
        // run go on.
        if takers.is_empty() && !delivery.payload.is_empty() && delivery.payload.field("approved").is_none() {
            return Err(Rejection::ApprovedIsMissing { name: name() });
        }
        match open {
            Some((_, wait, gate)) => self.check_at_gate(&self.rules_of(plan, wait.owner, gate), delivery)?,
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
    fn needs_gate(&self, plan: &Plan, name: &str, has_open_gate: bool) -> bool {
        let is_answer_queued = || {
            self.inbox.deliveries.iter().any(|queued| queued.name == name)
                && plan.gates_for(name).all(|(_, gate)| gate.prompt.is_some())
        };
        let asks_several = || {
            let mut open = self.gates(plan).filter(|(.., gate)| gate.signal == name).map(|(_, wait, _)| &wait.prompt);
            open.next().is_some_and(|first| open.any(|other| other != first))
        };
        self.is_answered(name) || !self.origin.local && if has_open_gate { asks_several() } else { is_answer_queued() }
    }

    /// Whether a gate with a prompt for this signal has already closed in a durable run. A late answer to it could
    /// still arrive.
    pub(super) fn is_answered(&self, name: &str) -> bool {
        self.answered.iter().any(|answered| answered == name)
    }

    pub(super) fn check_at_gate(&self, rules: &GateRules, delivery: &Delivery) -> Result<(), Rejection> {
        self.judge(&rules.policies, delivery)?;
        if rules.has_prompt && delivery.sender.is_agent {
            return Err(Rejection::NeedsPerson { name: delivery.name.clone() });
        }
        match delivery.payload.field("approved") {
            Some(approved) if rules.has_prompt && !matches!(approved, Value::Bool(_)) => {
                Err(Rejection::ApprovedIsNoBool {
                    name: delivery.name.clone(),
                    found: approved.type_name().to_string(),
                })
            }
            _ => Ok(()),
        }
    }

    /// Checks a signal that arrives before its gate is open. It is refused only if no gate could ever take it.
    /// Otherwise it is queued, and each gate checks it on opening.
    fn check_ahead_of_gates(&self, plan: &Plan, delivery: &Delivery) -> Result<(), Rejection> {
        let mut verdicts = plan.gates_for(&delivery.name).map(|(step, gate)| {
            let templates = callers(plan, step).filter_map(|call| callee_policy(plan, call, &gate.signal));
            let policies = templates.map(|template| template.assuming_subject(&delivery.sender.identity)).collect();
            self.check_at_gate(&GateRules { has_prompt: gate.prompt.is_some(), policies }, delivery)
        });
        let first = verdicts.next().unwrap_or(Ok(()));
        first.or_else(|refusal| verdicts.find(Result::is_ok).unwrap_or(Err(refusal)))
    }

    fn judge<'p>(&self, policies: impl IntoIterator<Item = &'p Policy>, delivery: &Delivery) -> Result<(), Rejection> {
        let identity = &delivery.sender.identity;
        let verdict = policies.into_iter().try_for_each(|policy| policy.judge(identity, self.origin.starter.as_ref()));
        verdict.map_err(|reason| {
            let principal = identity.principal();
            let sender = if principal.is_empty() { "anonymous".into() } else { principal };
            Rejection::Denied { name: delivery.name.clone(), sender, reason }
        })
    }

    /// The rules for the gate at the active step `id`. A callee's computed subjects come from that call's inputs.
    pub(super) fn rules_of(&self, plan: &Plan, id: ActiveId, gate: &Gate) -> GateRules {
        let resolve = |(template, inputs): (&PolicyTemplate, &Map)| {
            template.resolve(inputs, &mut Budget::default()).unwrap_or_default()
        };
        let callees = self.ancestry(self.actives[id].block, None).filter_map(|(block, _)| {
            let Role::Workflow { inputs, .. } = &block.role else { return None };
            Some((callee_policy(plan, plan[block.list].owner?, &gate.signal)?, inputs))
        });
        GateRules { has_prompt: gate.prompt.is_some(), policies: callees.map(resolve).collect() }
    }

    /// Whether any policy limits who may answer the gate at the active step `id`.
    pub(super) fn is_policed(&self, plan: &Plan, id: ActiveId, gate: &Gate) -> bool {
        self.policies.contains_key(&gate.signal)
            || callers(plan, self.actives[id].step).any(|call| callee_policy(plan, call, &gate.signal).is_some())
    }

    /// The open gates, in no useful order.
    pub(super) fn gates<'s, 'p>(&'s self, plan: &'p Plan) -> impl Iterator<Item = (&'s Address, &'s Wait, &'p Gate)> {
        self.waits.iter().filter_map(move |(address, wait)| match &plan[self.actives[wait.owner].step].work {
            Work::Gate(gate) => Some((address, wait, &**gate)),
            _ => None,
        })
    }

    /// The open gate at `target`, or else the one that has waited longest.
    pub(super) fn gate_for<'s, 'p>(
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

/// The steps that hold `step`, among which are the calls that lead to it.
fn callers(plan: &Plan, step: StepIndex) -> impl Iterator<Item = StepIndex> {
    std::iter::successors(plan.parent(step), |&step| plan.parent(step))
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

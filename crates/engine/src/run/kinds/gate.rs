//! Gates: take the signals that are queued, or park until one comes or the time is up.

use flowstate_cel::{Map, Timestamp, Value};

use super::Begun;
use super::sleep::produced;
use crate::plan::{Gate, OnDemand, Operand};
use crate::run::Stepper;
use crate::run::failure::Failure;
use crate::run::ledger::Bytes;
use crate::run::state::{ActiveId, Ballot, Outgoing};
use crate::{Address, Delivery, ErrorKind, Identity, Sender, TimerKind};

/// How many ids of signals a run remembers, to know a redelivery.
const REMEMBERED_IDS: usize = 128;
/// A longer prompt is left out of an error.
const MAX_QUOTED_BYTES: usize = 2048;
/// The kind of failure of a gate whose question was answered with `approved: false`.
const REJECTED: &str = "Rejected";
/// The kind of failure of a gate whose question was not answered in time.
const UNANSWERED: &str = "Unanswered";

/// Why a gate closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Decision {
    /// It has its signal, its batch, or enough approvals.
    Answered,
    Vetoed,
    TimedOut,
}

impl Stepper<'_> {
    /// `cast` has the votes that the gate took before the run was resumed.
    pub(in crate::run) fn begin_gate(&mut self, id: ActiveId, gate: &Gate, cast: Vec<Delivery>) -> Begun {
        self.check_shown_whole(id, gate)?;
        let deadline = gate.timeout.as_ref().map(|delay| self.deadline(id, delay, "wait_for_signal timeout"));
        let deadline = deadline.transpose()?;
        let mut ballots = Vec::new();
        let has_lapsed = deadline.is_some_and(|due| due <= self.state.now);
        if let Some(decision) =
            self.take_signals(id, gate, &mut ballots, cast, true)?.or(has_lapsed.then_some(Decision::TimedOut))
        {
            return self.close_gate(id, gate, ballots, decision, None).map(Some);
        }
        let prompt = self.prompt(id, gate)?;
        let address = self.park(id, deadline, TimerKind::Gate, prompt);
        if let Some(wait) = self.state.waits.get_mut(&address) {
            wait.ballots = ballots;
        }
        self.state.outbox.push_back(Outgoing::GateOpened(address));
        Ok(None)
    }

    /// Nobody may approve an agent's call of which they would see only a part.
    fn check_shown_whole(&self, id: ActiveId, gate: &Gate) -> Result<(), Failure> {
        if self.state.sensitive.is_empty() || !self.plan.is_agents(self.state.actives[id].step) {
            return Ok(());
        }
        let prompt = self.prompt(id, gate)?;
        if self.state.new_redactor().text(&prompt) == prompt {
            return Ok(());
        }
        let cause = "The call was not made: a person must approve it, and cannot be shown the sensitive value in it. \
             Leave that value out.";
        Err(Failure { kind: ErrorKind::InvalidInput, ..Failure::internal(cause) })
    }

    /// What a gate records that took `signals` before the run was resumed, and closed at the moment `at`.
    pub(in crate::run) fn close_again(
        &mut self,
        id: ActiveId,
        gate: &Gate,
        at: Timestamp,
        signals: Vec<Delivery>,
    ) -> Result<Map, Failure> {
        let now = std::mem::replace(&mut self.state.now, at);
        let mut ballots = Vec::new();
        let decision = self.take_signals(id, gate, &mut ballots, signals, false);
        let outputs = decision
            .and_then(|decision| self.close_gate(id, gate, ballots, decision.unwrap_or(Decision::TimedOut), None));
        self.state.now = now;
        outputs
    }

    /// Takes `given`, and then with `takes_queued` the queued signals, into `ballots`, until the gate has enough or there are no more.
    fn take_signals(
        &mut self,
        id: ActiveId,
        gate: &Gate,
        ballots: &mut Vec<Ballot>,
        given: Vec<Delivery>,
        takes_queued: bool,
    ) -> Result<Option<Decision>, Failure> {
        let mut given = given.into_iter();
        while let Some(mut delivery) = given.next().or_else(|| takes_queued.then(|| self.take_queued(id, gate))?) {
            self.answered(id, &delivery);
            delivery.payload = gate.fit(&delivery).map_err(|fault| Failure::internal(fault.0))?;
            self.state.remember_sensitive(&gate.fields, &delivery.payload);
            self.received(&delivery.payload);
            if self.plan.names(OnDemand::AcceptedAt) {
                delivery.sender.accepted_at.get_or_insert(self.state.now);
            }
            if let Some(quorum) = gate.quorum() {
                self.hold(id, delivery.payload.measure());
                match self.vote(id, quorum, ballots, delivery)? {
                    None => continue,
                    decided => return Ok(decided),
                }
            }
            ballots.push(Ballot { delivery, counts: false });
            if ballots.len() >= gate.batch.as_ref().map_or(1, |batch| batch.max) {
                break;
            }
        }
        Ok((gate.quorum().is_none() && !ballots.is_empty()).then_some(Decision::Answered))
    }

    fn prompt(&self, id: ActiveId, gate: &Gate) -> Result<String, Failure> {
        let place = "wait_for_signal prompt";
        match gate.prompt.as_ref().map(|prompt| self.evaluate_timed(id, prompt, place)).transpose()? {
            None => Ok(String::new()),
            Some(Value::String(text)) => Ok(text.to_string()),
            Some(other) => Err(produced(place, &other, "a string")),
        }
    }

    /// What a gate records, given the signals that it took. `shown` is its prompt, if it was open.
    pub(super) fn close_gate(
        &mut self,
        id: ActiveId,
        gate: &Gate,
        mut ballots: Vec<Ballot>,
        decision: Decision,
        shown: Option<&str>,
    ) -> Result<Map, Failure> {
        if gate.is_question() {
            // From now on, a signal must name its gate, or a late answer could reach the wrong question. After a
            // time-out that is not needed if every gate for this signal asks the same question.
            let has_closed = !ballots.is_empty() || shown.is_some() && !self.always_asks_the_same(&gate.signal);
            if gate.prompt.is_some() && has_closed && !self.state.origin.local && !self.state.is_answered(&gate.signal)
            {
                self.state.answered.push(gate.signal.clone());
            }
            if decision != Decision::TimedOut {
                let said_no = gate.quorum().is_none()
                    && ballots.last().is_some_and(|last| last.delivery.approved() == Some(false));
                self.note_answer(id, said_no || decision == Decision::Vetoed);
            }
            self.check_approval(id, gate, ballots.last().map(|last| &last.delivery), decision, shown)?;
        }
        let mut names = match &gate.batch {
            Some(batch) => self.batch_outputs(batch, &ballots, decision),
            None => {
                let (payload, sender) = match ballots.pop() {
                    Some(Ballot { delivery, .. }) => (delivery.payload, delivery.sender),
                    None => (Map::default(), Sender::local(Identity::default())),
                };
                vec![("payload", payload.into()), ("sender", sender.to_value(self.plan))]
            }
        };
        names.push(("timed_out", (decision == Decision::TimedOut).into()));
        if gate.outputs.is_empty() {
            return Ok(names.into_iter().collect());
        }
        names.push(("now", self.state.now.into()));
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
        last: Option<&Delivery>,
        decision: Decision,
        shown: Option<&str>,
    ) -> Result<(), Failure> {
        let reads = self.plan.answer_reads(self.state.actives[id].step);
        let question = || {
            let prompt = shown.map_or_else(|| self.prompt(id, gate).unwrap_or_default(), str::to_owned);
            // A long prompt is left out, not truncated, since half of a sensitive value would escape redaction.
            let is_quoted = (1..=MAX_QUOTED_BYTES).contains(&prompt.len());
            if is_quoted { format!("the question \"{prompt}\"") } else { "the question".to_owned() }
        };
        let is_vote = gate.quorum().is_some();
        // Reading a declared field says nothing of whether the workflow expects a rejection.
        let reads_answer = reads.payload && (gate.fields.is_empty() || is_vote || self.plan.names(OnDemand::Approved));
        let (kind, cause) = match (decision, last) {
            (Decision::TimedOut, _) if !reads.timed_out && (is_vote || !reads_answer) => {
                let (who, output) =
                    if is_vote { ("too few approved", "decision") } else { ("nobody answered", "timed_out") };
                (
                    UNANSWERED,
                    format!("{who} {} in time; to go on after a time-out, read the gate's `{output}`", question()),
                )
            }
            (_, Some(last))
                if !reads_answer
                    && if is_vote { decision == Decision::Vetoed } else { last.approved() == Some(false) } =>
            {
                let principal = last.sender.identity.principal();
                let who = if principal.is_empty() { "an anonymous sender" } else { &principal };
                let output = if is_vote { "decision" } else { "payload.approved" };
                (
                    REJECTED,
                    format!(
                        "{} was rejected by {who}; to go on after a rejection, read the gate's `{output}`",
                        question()
                    ),
                )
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
        if !self.receive(&delivery) {
            return;
        }
        let state = &*self.state;
        let open = state.gate_for(plan, &delivery.name, target);
        let taker = open
            .filter(|(_, wait, gate)| state.check_at_gate(plan, wait.owner, gate, &delivery).is_ok())
            .map(|(address, _, gate)| (address.clone(), gate));
        let Some((mut wait, address, gate)) =
            taker.and_then(|(address, gate)| Some((self.state.waits.remove(&address)?, address, gate)))
        else {
            return self.queue(delivery);
        };
        let Some(decision) = self.take_signals(wait.owner, gate, &mut wait.ballots, vec![delivery], true).transpose()
        else {
            self.state.waits.insert(address, wait);
            return;
        };
        if wait.deadline.is_some() {
            self.state.outbox.push_back(Outgoing::CancelTimer(address));
        }
        let result =
            decision.and_then(|decision| self.close_gate(wait.owner, gate, wait.ballots, decision, Some(&wait.prompt)));
        self.finish(wait.owner, result);
    }

    /// Notes a signal's id and its sensitive fields. False for a redelivery.
    pub(in crate::run) fn receive(&mut self, delivery: &Delivery) -> bool {
        if self.state.is_redelivery(delivery) {
            return false;
        }
        let ids = &mut self.state.delivery_ids;
        ids.extend((!delivery.id.is_empty()).then(|| delivery.id.clone()));
        ids.drain(..ids.len().saturating_sub(REMEMBERED_IDS));
        for (_, gate) in self.plan.gates_for(&delivery.name) {
            self.state.remember_sensitive(&gate.fields, &delivery.payload);
        }
        true
    }

    pub(in crate::run) fn queue(&mut self, delivery: Delivery) {
        let size = delivery.payload.measure().bytes;
        self.state.inbox.bytes += size;
        self.state.held += Bytes::kept(size);
        self.state.inbox.deliveries.push_back(delivery);
    }

    /// Takes the oldest queued signal that this gate admits. The others stay for other gates.
    fn take_queued(&mut self, id: ActiveId, gate: &Gate) -> Option<Delivery> {
        let state = &*self.state;
        // A queued signal named no gate, so it may not answer a second question.
        if gate.prompt.is_some() && gate.is_question() && state.is_answered(&gate.signal) {
            return None;
        }
        let is_admitted =
            |queued: &Delivery| queued.name == gate.signal && state.check_at_gate(self.plan, id, gate, queued).is_ok();
        let position = state.inbox.deliveries.iter().position(is_admitted)?;
        let inbox = &mut self.state.inbox;
        let delivery = inbox.deliveries.remove(position)?;
        let size = delivery.payload.measure().bytes;
        inbox.bytes = inbox.bytes.saturating_sub(size);
        self.state.held -= Bytes::kept(size);
        Some(delivery)
    }
}

//! Reading a run without moving it.

use std::sync::Arc;

use flowstate_cel::{Map, Timestamp, Value};

use super::Run;
use super::scope::StepScope;
use super::state::{ActiveId, Phase, Progress, ROOT, Records, Role, Stage, State, Verdict};
use crate::{Address, Origin, Plan, Redactor, Status, StepIndex, TaskRequest, Timer};

/// A step under way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The occurrence.
    pub address: Address,
    /// The step.
    pub step: StepIndex,
}

impl Run {
    /// The plan that it follows.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Who started it, and how.
    pub fn origin(&self) -> &Origin {
        &self.state.origin
    }

    /// The time of the latest event.
    pub fn now(&self) -> Timestamp {
        self.state.now
    }

    /// When it started; for a resumed run, when the first did.
    pub fn started_at(&self) -> Option<Timestamp> {
        self.state.started_at
    }

    /// Where it stands. A run that is compensating is still running.
    pub fn status(&self) -> Status {
        match &self.state.phase {
            Phase::Completed(_) => Status::Completed,
            Phase::Unsuccessful(verdict) => verdict.status,
            _ => Status::Running,
        }
    }

    /// How many steps have completed, at any depth.
    pub fn completed_steps(&self) -> u64 {
        self.state.completed_steps
    }

    /// How much it has computed since the latest event, in cost units.
    pub fn work_done(&self) -> u64 {
        self.state.worked
    }

    /// About how many bytes its values take, with what is shared counted each time.
    pub fn size(&self) -> u64 {
        let outputs = self.outputs().map_or(0, |outputs| outputs.measure().bytes);
        self.state.held.kept.saturating_add(self.state.held.working).saturating_add(outputs)
    }

    /// Whether it has ended.
    pub fn has_ended(&self) -> bool {
        self.status() != Status::Running
    }

    /// Why it ended, if it did not complete. Not redacted.
    pub fn verdict(&self) -> Option<&Verdict> {
        match &self.state.phase {
            Phase::Unsuccessful(verdict) => Some(verdict),
            _ => None,
        }
    }

    /// Its failure, if it is open only to be resumed or cancelled. Not redacted.
    pub fn held(&self) -> Option<&Verdict> {
        if let Phase::Held(verdict) = &self.state.phase { Some(verdict) } else { None }
    }

    /// Its declared outputs, if it completed and declares any. Not redacted.
    pub fn outputs(&self) -> Option<&Map> {
        match &self.state.phase {
            Phase::Completed(outputs) => outputs.as_ref(),
            _ => None,
        }
    }

    /// Its bound inputs. Not redacted.
    pub fn inputs(&self) -> &Map {
        self.state.inputs_and_vars().0
    }

    /// The outputs of each top-level step so far, by id, with those of branches and arms. Not redacted.
    pub fn transcript(&self) -> Map {
        let records = [&self.state.blocks[ROOT].records].into_iter().chain(self.state.unmerged_records()).flatten();
        records.map(|(id, record)| (id.clone(), Value::Map(record.outputs.clone()))).collect()
    }

    /// The name and value of each sensitive input and output so far, callees' included.
    pub fn sensitive_inputs(&self) -> &[(String, Value)] {
        &self.state.sensitive
    }

    /// Whether it has sensitive values or may come to. A resumed run can have some that its workflow no longer declares.
    pub fn is_sensitive(&self) -> bool {
        !self.state.sensitive.is_empty() || self.state.has_untracked_sensitive || self.plan.declares_sensitive()
    }

    /// Why every step's value is hidden, if it is. The answer goes in a [marker](Redactor::marker).
    pub fn why_steps_are_hidden(&self) -> Option<&'static str> {
        if self.plan.has_sensitive_output() {
            return Some(Redactor::TRANSCRIPT);
        }
        self.state
            .has_untracked_sensitive
            .then_some("step transcript withheld: too many sensitive values to redact one by one")
    }

    /// Withholds the sensitive values so far.
    pub fn redactor(&self) -> &Arc<Redactor> {
        self.redactor.get_or_init(|| Arc::new(self.state.new_redactor()))
    }

    /// Its inputs as they are shown, with the marker of its own name for each that is sensitive.
    pub fn shown_inputs(&self) -> Map {
        let mut inputs = self.redactor().fields(self.inputs());
        for (name, _) in self.sensitive_inputs().iter().filter(|(name, _)| self.inputs().field(name).is_some()) {
            inputs.insert(name.as_str(), Redactor::marker(name).into());
        }
        inputs
    }

    /// Updates the cached redactor, if there is one, with new sensitive values. Building it from scratch is slow.
    pub(super) fn update_redactor(&mut self) {
        let sensitive = &self.state.sensitive;
        if let Some(redactor) = self.redactor.get_mut().filter(|redactor| redactor.len() < sensitive.len()) {
            let later = marked(&sensitive[redactor.len()..]);
            Arc::make_mut(redactor).extend(later);
        }
    }

    /// The attempts that have started and not been reported.
    pub fn tasks_in_flight(&self) -> impl Iterator<Item = TaskRequest> {
        let in_flight = self.state.calls.iter().filter(|(_, call)| call.stage == Stage::InFlight);
        in_flight.map(|(address, call)| call.request(&self.plan, address))
    }

    /// Whether any attempt has started and not been reported.
    pub fn has_tasks_in_flight(&self) -> bool {
        self.state.in_flight > 0
    }

    /// Whether the tasks in flight have been told to stop.
    pub fn is_stopping(&self) -> bool {
        matches!(self.state.phase, Phase::Stopping(_))
    }

    /// Whether it has accepted a signal with this id, among its latest.
    pub fn remembers_delivery(&self, id: &str) -> bool {
        self.state.delivery_ids.iter().any(|known| known == id)
    }

    /// Whether a gate is waiting for `signal`.
    pub fn has_open_gate(&self, signal: &str) -> bool {
        self.state.gates(&self.plan).any(|(.., gate)| gate.signal == signal)
    }

    /// The timers that are set.
    pub fn timers(&self) -> impl Iterator<Item = Timer> {
        self.state.waits.keys().chain(self.state.calls.keys()).filter_map(|address| self.timer(address))
    }

    /// The timer at `address`, if one is set.
    pub fn timer(&self, address: &Address) -> Option<Timer> {
        self.state.timer(&self.plan, address)
    }

    /// What the step under way at `address` sees. For any other address, such as a compensation's, the top level.
    pub fn scope(&self, address: &Address) -> StepScope<'_> {
        match self.state.find(&self.plan, address) {
            Some(active) => StepScope::of_step(&self.plan, &self.state, active),
            None => self.top_scope(),
        }
    }

    /// What a last top-level step would see now.
    pub fn top_scope(&self) -> StepScope<'_> {
        StepScope::of_block(&self.plan, &self.state, ROOT)
    }

    /// The step under way at `address` and the steps that hold it, outermost first.
    pub fn backtrace(&self, address: &Address) -> Vec<Frame> {
        let Some(active) = self.state.find(&self.plan, address) else { return Vec::new() };
        let frame = |id| Frame { address: self.state.address_of(&self.plan, id), step: self.state.actives[id].step };
        self.state.enclosing(active).into_iter().chain([active]).map(frame).collect()
    }
}

fn marked(inputs: &[(String, Value)]) -> impl Iterator<Item = (String, Value)> {
    inputs.iter().map(|(name, value)| (Redactor::marker(name), value.clone()))
}

impl State {
    pub(super) fn new_redactor(&self) -> Redactor {
        Redactor::new(marked(&self.sensitive))
    }

    pub(super) fn inputs_and_vars(&self) -> (&Map, &Map) {
        match &self.blocks[ROOT].role {
            Role::Workflow { inputs, vars } => (inputs, vars),
            _ => unreachable!("the root block is a workflow's"),
        }
    }

    /// The top-level step that began last.
    pub(super) fn current_step(&self, plan: &Plan) -> Option<StepIndex> {
        let root = &self.blocks[ROOT];
        plan[root.list].steps.get(root.next.checked_sub(1)? as usize).copied()
    }

    /// The records of `parallel` branches and `switch` arms that will be merged into the transcript, but have not been yet.
    pub(super) fn unmerged_records(&self) -> impl Iterator<Item = &Records> {
        let open = self.blocks.rows.values().filter(|block| block.lasting && block.parent.is_some());
        let lasting = self.actives.rows.values().filter(|active| self.blocks[active.block].lasting);
        let finished = lasting.filter_map(|active| match &active.progress {
            Progress::Parallel { branches, .. } => Some(branches.values()),
            _ => None,
        });
        finished.flatten().chain(open.map(|block| &block.records))
    }

    pub(super) fn timer_due(&self, address: &Address) -> Option<Timestamp> {
        match (self.waits.get(address), self.calls.get(address).map(|call| call.stage)) {
            (Some(wait), _) => wait.deadline,
            (None, Some(Stage::DelayedUntil(due))) => Some(due),
            _ => None,
        }
    }

    fn find(&self, plan: &Plan, address: &Address) -> Option<ActiveId> {
        if let Some(call) = self.calls.get(address) {
            return call.owner;
        }
        // Search from the newest, because a step that is stopped at its boundary is the newest.
        self.actives.rows.keys().rev().copied().find(|&id| self.address_of(plan, id) == *address)
    }
}

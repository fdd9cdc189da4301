//! Going through a list of steps: conditions, joins, records and failure.

use flowstate_cel::Map;

use super::Stepper;
use super::failure::Failure;
use super::ledger::{Bytes, FRAME, size_of_record};
use super::state::{Active, ActiveId, Block, BlockId, Launched, Outcome, Progress, Ready, Record, Records, Role};
use crate::plan::{ListIndex, OnDemand, Work};
use crate::{StepIndex, TraceKind};

/// The most async steps of one list that may be waiting to be joined.
const MAX_UNJOINED: usize = 100;

impl Stepper<'_> {
    /// Begins `list` as a block of the step `owner`.
    pub(super) fn open_block(&mut self, owner: ActiveId, list: ListIndex, role: Role) -> BlockId {
        let merges = matches!(role, Role::Branch(_) | Role::Arm(_));
        let lasting = merges && self.state.blocks[self.state.actives[owner].block].lasting;
        let id = self.state.blocks.insert(Block::new(Some(owner), list, role, lasting));
        self.charge_block(id, FRAME);
        self.state.ready.push(Ready::Block(id));
        id
    }

    /// Takes the block to its next step, or to its end.
    pub(super) fn advance_block(&mut self, id: BlockId) {
        let plan = self.plan;
        let block = &self.state.blocks[id];
        let next = plan[block.list].steps.get(block.next as usize).copied();
        if !block.launched.is_empty() && !self.join(id, next) {
            self.state.blocks[id].joining = true;
            return;
        }
        match next {
            Some(step) if self.state.blocks[id].failure.is_none() => self.reach(id, step),
            _ => self.close_block(id),
        }
    }

    /// Joins the async steps that `next` mentions, or all at the end of the list. False if one is still running.
    fn join(&mut self, id: BlockId, next: Option<StepIndex>) -> bool {
        let plan = self.plan;
        let is_due =
            |launched: &Launched| next.is_none_or(|next| plan[next].mentions.mentions(&plan[launched.step].id));
        loop {
            let block = &mut self.state.blocks[id];
            if block.failure.is_some() {
                // The block has failed, so the outcomes of its async steps are dropped. Still wait for them:
                // compensation must know what they did.
                return block.launched.iter().all(|launched| launched.outcome.is_some());
            }
            let Some(position) = block.launched.iter().position(is_due) else { return true };
            let Some(outcome) = block.launched[position].outcome.take() else { return false };
            let step = block.launched.remove(position).step;
            self.refund_block(id, Bytes::working(outcome.outputs.measure().bytes));
            self.settle(id, step, outcome);
        }
    }

    /// Evaluates the step's `if`. Skips the step, or makes it active in the `Entering` state.
    fn reach(&mut self, id: BlockId, index: StepIndex) {
        let step = &self.plan[index];
        self.state.blocks[id].next += 1;
        self.remember_sensitive_before(id, index);
        let mut holds =
            step.condition.as_ref().map_or(Ok(true), |test| self.evaluate_condition(test, &self.block_scope(id)));
        if matches!(holds, Ok(true)) && step.is_async() && self.state.blocks[id].launched.len() >= MAX_UNJOINED {
            holds = Err(Failure::internal(format!(
                "{MAX_UNJOINED} async steps are already waiting to be joined; read some of their outputs first"
            )));
        }
        match holds {
            Ok(true) => return self.enter(id, index),
            Ok(false) => self.trace(id, index, || TraceKind::Skipped),
            Err(failure) => {
                self.trace(id, index, || TraceKind::Failed { error: failure.recorded(), tolerated: false });
                self.fail_block(id, index, failure);
            }
        }
        self.state.ready.push(Ready::Block(id));
    }

    fn enter(&mut self, id: BlockId, step: StepIndex) {
        let block = &mut self.state.blocks[id];
        if self.plan[step].is_async() {
            block.launched.push(Launched { step, outcome: None });
            self.state.ready.push(Ready::Block(id));
        }
        let horizon = block.records.len() as u32;
        let vars = Map::default();
        let progress = Progress::Entering;
        let held = Bytes::default();
        let active = self.state.actives.insert(Active { block: id, step, horizon, vars, progress, held });
        self.charge(active, FRAME);
        self.state.ready.push(Ready::Active(active));
        self.trace(id, step, || TraceKind::Entering);
    }

    /// Ends a step, and hands its outcome to its block.
    pub(super) fn finish(&mut self, active: ActiveId, outcome: impl Into<Outcome>) {
        let outcome = outcome.into();
        self.note_wait(active, &outcome);
        let Active { block: id, step, .. } = self.take_active(active);
        if !self.plan[step].is_async() {
            self.settle(id, step, outcome);
            self.state.ready.push(Ready::Block(id));
            return;
        }
        self.charge_block(id, Bytes::working(outcome.outputs.measure().bytes));
        let block = &mut self.state.blocks[id];
        if let Some(launched) = block.launched.iter_mut().find(|launched| launched.step == step) {
            launched.outcome = Some(outcome);
        }
        if std::mem::take(&mut block.joining) {
            self.state.ready.push(Ready::Block(id));
        }
    }

    /// Records a step's outcome, and fails the block if nothing tolerates its failure.
    fn settle(&mut self, id: BlockId, index: StepIndex, Outcome { mut outputs, failure }: Outcome) {
        let step = &self.plan[index];
        self.state.completed_steps += 1;
        let Some(failure) = failure else {
            self.trace(id, index, || TraceKind::Completed(outputs.clone()));
            if !matches!(step.work, Work::Parallel(_)) {
                self.record(id, Record { step: index, order: 0, failed: false, outputs });
            }
            return;
        };
        let error = failure.recorded();
        let tolerated = step.tolerates.covers(&failure.kind);
        self.trace(id, index, || TraceKind::Failed { error: error.clone(), tolerated });
        if tolerated && self.plan.names(OnDemand::Failure) {
            let kind = &failure.kind;
            let fields = [
                ("kind", kind.as_str().into()),
                ("message", error.as_str().into()),
                ("retryable", kind.is_retried().into()),
            ];
            outputs.insert("failure", crate::origin::record(fields));
        }
        outputs.insert("error", error.into());
        self.record(id, Record { step: index, order: 0, failed: true, outputs });
        if !tolerated {
            self.fail_block(id, index, failure);
        }
    }

    fn fail_block(&mut self, id: BlockId, step: StepIndex, mut failure: Failure) {
        failure.address.get_or_insert_with(|| self.state.address(self.plan, id, step));
        self.state.blocks[id].failure = Some(failure.within(format_args!("step {:?}", self.plan[step].id)));
    }

    fn record(&mut self, id: BlockId, mut record: Record) {
        let name = &self.plan[record.step].id;
        let block = &mut self.state.blocks[id];
        let size = size_of_record(name, &record.outputs);
        let lasting = block.lasting;
        record.order = block.records.get(name).map_or(block.records.len() as u32, |earlier| earlier.order);
        let replaced = block.records.insert(name.clone(), record);
        self.charge_block(id, self.weigh(size, lasting));
        if let Some(replaced) = replaced {
            let size = size_of_record(name, &replaced.outputs);
            self.refund_block(id, if lasting { Bytes::heaviest(size, true) } else { Bytes::working(size.bytes) });
        }
    }

    /// Makes the records of a branch or an arm visible in the block around it.
    pub(super) fn merge(&mut self, id: BlockId, records: Records) {
        let mut records: Vec<_> = records.into_values().collect();
        records.sort_by_key(|record| record.order);
        for record in records {
            self.record(id, record);
        }
    }

    fn close_block(&mut self, id: BlockId) {
        self.remember_sensitive_outputs(id);
        let Some(owner) = self.state.blocks[id].parent else { return self.close_run() };
        let plan = self.plan;
        match &plan[self.state.actives[owner].step].work {
            Work::Switch(_) => self.close_arm(owner, id),
            Work::ForEach(_) => self.close_iteration(owner, id),
            Work::Loop(looping) => self.close_round(owner, id, looping),
            Work::Parallel(_) => self.close_branch(owner, id),
            Work::Call(call) => self.close_callee(owner, id, call),
            Work::Task(_) | Work::Value(_) | Work::Fail(_) | Work::Sleep(_) | Work::WaitUntil(_) | Work::Gate(_) => {
                unreachable!("only a step with a body owns a block")
            }
        }
    }
}

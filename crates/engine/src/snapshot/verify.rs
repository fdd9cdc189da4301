//! Checks that a restored state is one that its plan could have reached, so that going on with it cannot panic.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::Work;
use crate::run::state::{
    Active, ActiveId, Block, BlockId, Fan, Phase, Progress, ROOT, Ready, Records, Role, Stage, State,
};
use crate::{Plan, Status, StepIndex};

/// No run counts this high, so going on from a counter below it cannot overflow.
const MAX_COUNT: u64 = 1 << 56;

/// Counts the references to a step or a block. Whatever refers to one is what will advance it later.
#[derive(Default)]
struct Claims {
    ready: u32,
    /// A step's blocks, or a block's steps that are not async.
    children: u32,
    calls: u32,
    waits: u32,
}

struct Audit<'a> {
    plan: &'a Plan,
    state: &'a State,
    blocks: BTreeMap<BlockId, Claims>,
    actives: BTreeMap<ActiveId, Claims>,
    /// The async steps under way. A block has each at most once.
    launched: BTreeSet<(BlockId, StepIndex)>,
}

pub(super) fn is_coherent(plan: &Plan, state: &State) -> bool {
    let mut audit = Audit {
        plan,
        state,
        blocks: state.blocks.rows.keys().map(|&id| (id, Claims::default())).collect(),
        actives: state.actives.rows.keys().map(|&id| (id, Claims::default())).collect(),
        launched: BTreeSet::new(),
    };
    audit.count_claims().is_some()
        && audit.whole()
        && state.blocks.rows.iter().all(|(&id, block)| audit.block(id, block))
        && state.actives.rows.iter().all(|(&id, active)| audit.active(id, active))
}

impl Audit<'_> {
    /// Fails on a reference to something that does not exist, or on an async step that is under way twice.
    fn count_claims(&mut self) -> Option<()> {
        let state = self.state;
        for ready in &state.ready {
            match ready {
                Ready::Block(id) => self.blocks.get_mut(id)?.ready += 1,
                Ready::Active(id) => self.actives.get_mut(id)?.ready += 1,
            }
        }
        for active in state.actives.rows.values() {
            self.plan.has_step(active.step).then_some(())?;
            let is_async = self.plan[active.step].is_async();
            self.blocks.get_mut(&active.block)?.children += u32::from(!is_async);
            (!is_async || self.launched.insert((active.block, active.step))).then_some(())?;
        }
        for block in state.blocks.rows.values() {
            self.plan.has_list(block.list).then_some(())?;
            if let Some(owner) = block.parent {
                self.actives.get_mut(&owner)?.children += 1;
            }
        }
        for (owner, step) in state.calls.values().filter_map(|call| Some((call.owner?, call.step))) {
            self.actives.get_mut(&owner).filter(|_| state.actives[owner].step == step)?.calls += 1;
        }
        for wait in state.waits.values() {
            self.actives.get_mut(&wait.owner)?.waits += 1;
        }
        Some(())
    }

    fn whole(&self) -> bool {
        let state = self.state;
        let in_flight = state.calls.values().filter(|call| call.stage == Stage::InFlight).count();
        let queued = state.calls.iter().filter(|(_, call)| call.stage == Stage::Queued).map(|(address, _)| address);
        let is_still = state.ready.is_empty() && state.actives.rows.is_empty();
        let phase_fits = match &state.phase {
            Phase::Running => state.calls.values().all(|call| call.owner.is_some()),
            Phase::Stopping(verdict) => {
                state.ready.is_empty() && state.waits.is_empty() && verdict.status != Status::Running
            }
            Phase::Undoing(undoing) => is_still && undoing.verdict.status != Status::Running,
            Phase::New => {
                is_still && state.calls.is_empty() && state.blocks.rows.values().all(|root| root.launched.is_empty())
            }
            Phase::Completed(_) => is_still,
            Phase::Held(verdict) => is_still && state.calls.is_empty() && verdict.status == Status::Failed,
            Phase::Unsuccessful(verdict) => is_still && verdict.status != Status::Running,
        };
        phase_fits
            && self.blocks.contains_key(&ROOT)
            && [state.blocks.next, state.actives.next, state.completed_steps, state.inbox.bytes, state.held.kept]
                .iter()
                .all(|&count| count < MAX_COUNT)
            && in_flight == state.in_flight as usize
            && state.queue.iter().collect::<BTreeSet<_>>() == queued.collect()
            && state.queue.len() <= state.calls.len()
            && state.calls.values().all(|call| self.is_task(call.step) && call.spent <= call.budget && call.attempt > 0)
            && state.undo.values().all(|compensation| self.is_task(compensation.step))
    }

    fn block(&self, id: BlockId, block: &Block) -> bool {
        let plan = self.plan;
        let claims = &self.blocks[&id];
        let owner = block.parent.map(|owner| &self.state.actives[owner]);
        let role_fits = match (&block.role, owner.map(|owner| &owner.progress)) {
            (Role::Workflow { .. }, None) => id == ROOT && block.list == plan.root().steps,
            (Role::Workflow { .. }, Some(Progress::Parked))
            | (Role::Iteration { .. }, Some(Progress::ForEach { .. } | Progress::Loop(_)))
            | (Role::Branch(_), Some(Progress::Parallel { .. }))
            | (Role::Arm(_), Some(Progress::Switch(_))) => id != ROOT,
            _ => false,
        };
        role_fits
            && id.0 < self.state.blocks.next
            && plan[block.list].owner == owner.map(|owner| owner.step)
            && claims.ready + claims.children + u32::from(block.joining) <= 1
            && self.records(&block.records)
            && block.launched.iter().all(|launched| plan.has_step(launched.step))
    }

    fn active(&self, id: ActiveId, active: &Active) -> bool {
        let step = &self.plan[active.step];
        let block = &self.state.blocks[active.block];
        let Claims { ready, children, calls, waits } = self.actives[&id];
        let fan_fits = |fan: &Fan| calls + waits == 0 && fan.open == children && ready <= u32::from(fan.scheduled);
        let only = |claim: u32| ready + children + calls + waits == claim && claim <= 1;
        let progress_fits = match (&active.progress, &step.work) {
            (Progress::Entering, _) => only(ready),
            (Progress::Parked, Work::Task(_)) => only(calls),
            (Progress::Parked, Work::Sleep(_) | Work::WaitUntil(_) | Work::Gate(_)) => only(waits),
            (Progress::Parked, Work::Call(_))
            | (Progress::Switch(_), Work::Switch(_))
            | (Progress::Loop(_), Work::Loop(_)) => only(children),
            (Progress::ForEach { fan, .. }, Work::ForEach(_)) => fan_fits(fan),
            (Progress::Parallel { fan, branches }, Work::Parallel(_)) => {
                fan_fits(fan) && branches.values().all(|records| self.records(records))
            }
            _ => false,
        };
        let is_awaited = || {
            let mut launched = block.launched.iter().filter(|launched| launched.step == active.step);
            let is_behind = self.plan[block.list].steps.get(block.next as usize).is_none_or(|&next| active.step < next);
            is_behind && launched.next().is_some_and(|launched| launched.outcome.is_none())
        };
        progress_fits && id.0 < self.state.actives.next && step.list == block.list && (!step.is_async() || is_awaited())
    }

    fn records(&self, records: &Records) -> bool {
        records.values().all(|record| self.plan.has_step(record.step))
    }

    fn is_task(&self, step: StepIndex) -> bool {
        self.plan.has_step(step) && matches!(self.plan[step].work, Work::Task(_))
    }
}

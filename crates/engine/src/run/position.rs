//! Where in a run something is: its address, and its place in written order.

use std::fmt::Write;

use super::state::{ActiveId, BlockId, Role, State};
use crate::{Address, Plan, StepIndex, StepKind};

impl State {
    /// The address of `step` as it occurs in `block`.
    pub(crate) fn address(&self, plan: &Plan, block: BlockId, step: StepIndex) -> Address {
        let mut text = String::new();
        self.write_prefix(plan, block, &mut text);
        text.push_str(&plan[step].label);
        text.into()
    }

    pub(crate) fn address_of(&self, plan: &Plan, active: ActiveId) -> Address {
        let active = &self.actives[active];
        self.address(plan, active.block, active.step)
    }

    fn write_prefix(&self, plan: &Plan, block: BlockId, text: &mut String) {
        let block = &self.blocks[block];
        let Some(owner) = block.parent.map(|id| &self.actives[id]) else { return };
        self.write_prefix(plan, owner.block, text);
        let label = &plan[owner.step].label;
        let _infallible = match (&block.role, plan.kind(owner.step)) {
            (Role::Iteration { index, .. }, _) => write!(text, "{label}[{index}]/"),
            (Role::Branch(index), _) => write!(text, "{label}#{index}/"),
            (Role::Arm(Some(index)), _) => write!(text, "{label}?{index}/"),
            (Role::Arm(None), _) => write!(text, "{label}?default/"),
            (Role::Workflow { .. }, StepKind::Call(callee)) => write!(text, "{label}({callee})/"),
            (Role::Workflow { .. }, _) => write!(text, "{label}/"),
        };
    }

    /// A key that sorts step occurrences in the order in which they would run with no concurrency.
    pub(super) fn written_position(&self, active: ActiveId) -> Vec<u32> {
        let mut position = Vec::new();
        for (block, active) in self.ancestry(self.actives[active].block, Some(active)) {
            position.extend(active.map(|active| active.step.0));
            position.push(block.role.index());
        }
        position.reverse();
        position
    }

    /// The steps that hold `active`, outermost first.
    pub(super) fn enclosing(&self, active: ActiveId) -> Vec<ActiveId> {
        let mut owners: Vec<_> =
            self.ancestry(self.actives[active].block, None).filter_map(|(block, _)| block.parent).collect();
        owners.reverse();
        owners
    }
}

//! `parallel`: runs branches side by side, and shows their steps only if all succeed.

use std::collections::BTreeMap;

use flowstate_cel::Map;

use super::Begun;
use super::fan::Next;
use crate::plan::ListIndex;
use crate::run::Stepper;
use crate::run::ledger::size_of_records;
use crate::run::state::{ActiveId, BlockId, Fan, Progress, Role};

impl Stepper<'_> {
    pub(super) fn begin_parallel(&mut self, id: ActiveId) -> Begun {
        self.state.actives[id].progress = Progress::Parallel { fan: Fan::default(), branches: BTreeMap::new() };
        self.schedule_fan(id);
        Ok(None)
    }

    pub(super) fn advance_parallel(&mut self, id: ActiveId, lists: &[ListIndex]) {
        match self.advance_concurrent_blocks(id, lists.len() as u32, u32::MAX) {
            Next::Open(index) => {
                self.open_block(id, lists[index as usize], Role::Branch(index));
            }
            Next::Wait => {}
            Next::Finish(Some(failure)) => self.finish(id, Err(failure)),
            Next::Finish(None) => {
                self.release(id);
                let active = &mut self.state.actives[id];
                let Progress::Parallel { branches, .. } = &mut active.progress else { return };
                let block = active.block;
                for records in std::mem::take(branches).into_values() {
                    self.merge(block, records);
                }
                self.finish(id, Ok(Map::default()));
            }
        }
    }

    pub(in crate::run) fn close_branch(&mut self, id: ActiveId, branch: BlockId) {
        let branch = self.take_block(branch);
        let index = branch.role.index();
        self.charge(id, self.weigh(size_of_records(&branch.records), branch.lasting));
        if let Progress::Parallel { branches, .. } = &mut self.state.actives[id].progress {
            branches.insert(index, branch.records);
        }
        self.close_fanned(id, index, branch.failure.map(|failure| failure.within(format_args!("branch {index}"))));
    }
}

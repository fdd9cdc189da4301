//! `for_each`: runs a body once for each item of a list.

use flowstate_cel::Value;

use super::Begun;
use super::fan::Next;
use crate::plan::ForEach;
use crate::run::Stepper;
use crate::run::failure::Failure;
use crate::run::state::{ActiveId, BlockId, Fan, Progress, Results, Role};

const MAX_ITEMS: usize = 100_000;

impl Stepper<'_> {
    pub(super) fn begin_for_each(&mut self, id: ActiveId, each: &ForEach) -> Begun {
        let items = match self.evaluate(&each.items, &self.scope(id)).map_err(|f| f.within("evaluating items"))? {
            Value::List(items) => items,
            other => return Err(Failure::internal(format!("items must be a list, got {}", other.type_name()))),
        };
        if items.len() > MAX_ITEMS {
            return Err(Failure::internal(format!(
                "for_each resolved {} items, over the ceiling of {MAX_ITEMS} items; \
                 split them into batches, with a for_each over the batches",
                items.len()
            )));
        }
        self.hold(id, Value::List(items.clone()).measure());
        self.state.actives[id].progress = Progress::ForEach { fan: Fan::default(), items, results: Results::default() };
        self.schedule_fan(id);
        Ok(None)
    }

    pub(super) fn advance_for_each(&mut self, id: ActiveId, each: &ForEach) {
        let Progress::ForEach { items, .. } = &self.state.actives[id].progress else { return };
        let items = items.clone();
        match self.advance_concurrent_blocks(id, items.len() as u32, each.max_parallel) {
            Next::Open(index) => {
                self.open_block(id, each.body, Role::Iteration { index, binding: items.get(index as usize).cloned() });
            }
            Next::Wait => {}
            Next::Finish(Some(failure)) => self.finish(id, Err(failure)),
            Next::Finish(None) => {
                let outputs = self.take_results(id);
                self.finish(id, Ok(outputs));
            }
        }
    }

    pub(in crate::run) fn close_iteration(&mut self, id: ActiveId, iteration: BlockId) {
        let mut iteration = self.take_block(iteration);
        let index = iteration.role.index();
        let failure = iteration.failure.take().map(|failure| failure.within(format_args!("iteration {index}")));
        if failure.is_none() {
            self.add_result(id, iteration);
        }
        self.close_fanned(id, index, failure);
    }
}

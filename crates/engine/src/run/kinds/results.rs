//! The `results` of `for_each` and `loop`. Once they grow large, the entries that no expression can read are dropped.

use flowstate_cel::{Map, Measure, Value};

use super::one;
use crate::Plan;
use crate::plan::ResultsRead;
use crate::run::Stepper;
use crate::run::ledger::{Bytes, FRAME, size_of_records};
use crate::run::state::{Active, ActiveId, Block, Progress, Records, Results, Role};

/// How large `results` that no expression can read may grow before they are dropped.
const MAX_UNREAD_BYTES: u64 = 507_904;

impl Progress {
    fn results(&mut self) -> Option<&mut Results> {
        match self {
            Self::ForEach { results, .. } | Self::Loop(results) => Some(results),
            _ => None,
        }
    }
}

impl Stepper<'_> {
    /// Adds what the direct steps of a finished iteration recorded.
    pub(super) fn add_result(&mut self, id: ActiveId, iteration: Block) {
        let plan = self.plan;
        let active = &mut self.state.actives[id];
        let read = plan[active.step].results_read;
        let Some(results) = active.progress.results() else { return };
        if results.dropped && read == ResultsRead::Nothing {
            return;
        }
        let Role::Iteration { index, binding } = iteration.role else { return };
        let direct = iteration.records.into_iter().filter(|(_, record)| plan[record.step].list == iteration.list);
        let entry = direct.map(|(name, mut record)| {
            if let Some(item) = binding.as_ref().filter(|_| record.failed) {
                record.outputs.insert("item", item.clone());
            }
            (name, Value::Map(record.outputs))
        });
        let entry = Value::Map(entry.collect());
        let size = entry.measure();
        results.entries.insert(index, entry);
        results.bytes = results.bytes.saturating_add(size.bytes);
        let too_large = read != ResultsRead::All && (results.dropped || results.bytes > MAX_UNREAD_BYTES);
        self.charge(id, self.weigh(size, self.keeps_results(id)));
        if too_large {
            self.drop_results(id);
        }
    }

    /// The step's outputs, as far as `results` go.
    pub(super) fn take_results(&mut self, id: ActiveId) -> Map {
        match self.state.actives[id].progress.results().map(std::mem::take) {
            Some(results) if !results.dropped || !results.entries.is_empty() => {
                one("results", results.entries.into_values().collect::<Vec<_>>())
            }
            _ => Map::default(),
        }
    }

    /// Drops all `results` that nothing can read, so that they are never why a run fails.
    pub(in crate::run) fn shed_unread_results(&mut self) {
        let plan = self.plan;
        for id in Vec::from_iter(self.state.blocks.rows.keys().copied()) {
            let block = &mut self.state.blocks[id];
            let freed = Bytes::heaviest(shed(plan, &mut block.records), block.lasting);
            let freed = freed.leaving(block.held, FRAME.working + block.least_size());
            self.refund_block(id, freed);
        }
        for id in Vec::from_iter(self.state.actives.rows.keys().copied()) {
            let active = &mut self.state.actives[id];
            if let Progress::Parallel { branches, .. } = &mut active.progress {
                let freed = branches.values_mut().map(|records| shed(plan, records));
                let freed = freed.fold(Measure::default(), Measure::plus);
                let lasting = self.state.blocks[active.block].lasting;
                self.refund_results(id, Bytes::heaviest(freed, lasting));
            } else if plan[active.step].results_read != ResultsRead::All {
                self.drop_results(id);
            }
        }
    }

    fn drop_results(&mut self, id: ActiveId) {
        let active = &mut self.state.actives[id];
        let keeps_last = self.plan[active.step].results_read == ResultsRead::Last;
        let Some(results) = active.progress.results() else { return };
        let last = if keeps_last { results.entries.pop_last() } else { None };
        let bytes = last.as_ref().map_or(0, |(_, entry)| entry.measure().bytes);
        let dropped = std::mem::replace(results, Results { entries: last.into_iter().collect(), bytes, dropped: true });
        let size = dropped.entries.values().map(Value::measure).fold(Measure::default(), Measure::plus);
        self.refund_results(id, Bytes::heaviest(size, self.keeps_results(id)));
    }

    /// Refunds dropped results. What they were charged is not recorded, so this refunds up to `most`, but leaves the
    /// step charged for at least the size of what it still holds.
    fn refund_results(&mut self, id: ActiveId, most: Bytes) {
        let active = &self.state.actives[id];
        self.refund(id, most.leaving(active.held, FRAME.working + active.least_size()));
    }

    fn keeps_results(&self, id: ActiveId) -> bool {
        let active = &self.state.actives[id];
        self.state.blocks[active.block].lasting && self.plan[active.step].results_read == ResultsRead::All
    }
}

impl Block {
    fn least_size(&self) -> u64 {
        let given = match &self.role {
            Role::Workflow { inputs, vars } => inputs.measure().plus(vars.measure()),
            _ => Measure::default(),
        };
        given.plus(size_of_records(&self.records)).bytes
    }
}

impl Active {
    fn least_size(&self) -> u64 {
        let given = match &self.progress {
            Progress::ForEach { items, .. } => Value::List(items.clone()).measure(),
            Progress::Parallel { branches, .. } => {
                branches.values().map(size_of_records).fold(Measure::default(), Measure::plus)
            }
            _ => Measure::default(),
        };
        let results = match &self.progress {
            Progress::ForEach { results, .. } | Progress::Loop(results) => results.bytes,
            _ => 0,
        };
        given.plus(self.vars.measure()).bytes + results
    }
}

/// Removes unread `results` from `records`, and gives their size.
fn shed(plan: &Plan, records: &mut Records) -> Measure {
    let unread = records.values_mut().filter(|record| plan[record.step].results_read != ResultsRead::All);
    let freed = unread.map(|record| {
        let before = record.outputs.measure();
        if let Some(Value::List(results)) = record.outputs.remove("results")
            && plan[record.step].results_read == ResultsRead::Last
        {
            record.outputs.insert("results", Vec::from_iter(results.last().cloned()).into());
        }
        let after = record.outputs.measure();
        Measure { bytes: before.bytes - after.bytes, values: before.values - after.values, ..Measure::default() }
    });
    freed.fold(Measure::default(), Measure::plus)
}

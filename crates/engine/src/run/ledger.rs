//! How much a run holds, counted as it goes, and the bounds on that.
//!
//! Values count by their expanded size, so sharing cannot hide a value that doubles.

use std::ops::{AddAssign, SubAssign};

use flowstate_cel::Map;

use super::Turn;
use super::failure::Failure;
use super::state::{Active, ActiveId, Arguments, Block, BlockId, ROOT, Records};

/// The most that a run keeps: its vars, transcript, outputs, loop states, compensations and queued signals.
pub const MAX_STATE_BYTES: u64 = 2_031_616;

/// The most that the steps under way may be working with. These values mostly alias kept ones, so counting
/// them against [`MAX_STATE_BYTES`] would fail a run for sending one large body from a few branches.
pub(crate) const MAX_WORKING_BYTES: u64 = 64 << 20;

/// What a block or a step under way counts for, before its values.
pub(crate) const FRAME: Bytes = Bytes::working(128);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bytes {
    pub(crate) kept: u64,
    pub(crate) working: u64,
}

impl Bytes {
    pub(crate) const fn kept(bytes: u64) -> Self {
        Self { kept: bytes, working: 0 }
    }

    pub(crate) const fn working(bytes: u64) -> Self {
        Self { kept: 0, working: bytes }
    }

    pub(crate) const fn of(bytes: u64, kept: bool) -> Self {
        if kept { Self::kept(bytes) } else { Self::working(bytes) }
    }
}

impl AddAssign for Bytes {
    fn add_assign(&mut self, other: Self) {
        self.kept = self.kept.saturating_add(other.kept);
        self.working = self.working.saturating_add(other.working);
    }
}

impl SubAssign for Bytes {
    fn sub_assign(&mut self, other: Self) {
        self.kept = self.kept.saturating_sub(other.kept);
        self.working = self.working.saturating_sub(other.working);
    }
}

pub(crate) fn size_of_record(id: &str, outputs: &Map) -> u64 {
    outputs.measure().bytes.saturating_add(id.len() as u64)
}

pub(crate) fn size_of_records(records: &Records) -> u64 {
    records.iter().map(|(id, record)| size_of_record(id, &record.outputs)).fold(0, u64::saturating_add)
}

impl Arguments {
    pub(crate) fn size(&self) -> u64 {
        self.inputs.measure().bytes.saturating_add(self.captured.measure().bytes)
    }
}

impl Turn<'_> {
    pub(super) fn charge_block(&mut self, id: BlockId, bytes: Bytes) {
        self.state.blocks[id].held += bytes;
        self.state.held += bytes;
    }

    pub(super) fn refund_block(&mut self, id: BlockId, bytes: Bytes) {
        self.state.blocks[id].held -= bytes;
        self.state.held -= bytes;
    }

    pub(super) fn charge(&mut self, id: ActiveId, bytes: Bytes) {
        self.state.actives[id].held += bytes;
        self.state.held += bytes;
    }

    pub(super) fn refund(&mut self, id: ActiveId, bytes: Bytes) {
        self.state.actives[id].held -= bytes;
        self.state.held -= bytes;
    }

    pub(super) fn take_block(&mut self, id: BlockId) -> Block {
        let block = self.state.blocks.remove(id);
        self.state.held -= block.held;
        block
    }

    pub(super) fn take_active(&mut self, id: ActiveId) -> Active {
        let active = self.state.actives.remove(id);
        self.state.held -= active.held;
        active
    }

    /// Makes room by dropping what nothing can read, and says so if the run still holds too much.
    pub(super) fn check_size(&mut self) -> Result<(), Failure> {
        if self.state.held.kept > MAX_STATE_BYTES || self.state.held.working > MAX_WORKING_BYTES {
            self.shed_unread_results();
        }
        let Bytes { kept, working } = self.state.held;
        if kept > MAX_STATE_BYTES {
            return Err(Failure::internal(format!(
                "the run's state grew to {kept} bytes, over the limit of {MAX_STATE_BYTES}; \
                 keep less of each result, for example with `outputs:` on an http step"
            )));
        }
        if working > MAX_WORKING_BYTES {
            return Err(Failure::internal(format!(
                "the steps under way hold {working} bytes, over the limit of {MAX_WORKING_BYTES}; \
                 lower `max_parallel`, or give each step less"
            )));
        }
        Ok(())
    }

    /// Gives up the latest records of a run that failed for its size, so that what it leaves is within the bound.
    pub(super) fn trim_transcript(&mut self) {
        let records = &mut self.state.blocks[ROOT].records;
        let mut size = size_of_records(records);
        if size <= MAX_STATE_BYTES {
            return;
        }
        let mut by_order: Vec<_> = records.iter().map(|(id, record)| (record.order, id.clone())).collect();
        by_order.sort();
        while let Some((_, id)) = by_order.pop().filter(|_| size > MAX_STATE_BYTES) {
            size -= records.remove(&id).map_or(0, |record| size_of_record(&id, &record.outputs));
        }
    }
}

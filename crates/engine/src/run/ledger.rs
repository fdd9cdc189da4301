//! Counts how much memory a run holds, and enforces the limits on it.
//!
//! A value counts for its expanded size, with a shared part counted each time, so sharing cannot hide a value that
//! keeps doubling. But a small value has a size of a byte or two, and takes dozens in memory. So when steps under way
//! hold values that the run itself built, those are charged an estimate of their memory, called their *weight*. The
//! weight moves with the values: from a step to its block, and from a block to the step that owns it.

use std::ops::{AddAssign, SubAssign};

use flowstate_cel::{Map, Measure};

use super::Stepper;
use super::failure::Failure;
use super::state::{Active, ActiveId, Arguments, Block, BlockId, ROOT, Records};
use crate::Address;

/// The most that a run keeps: its vars, transcript, outputs, loop states, compensations and queued signals.
pub const MAX_STATE_BYTES: u64 = 256 << 20;

/// The most that the steps under way may be working with. These values mostly alias kept ones, so counting
/// them against [`MAX_STATE_BYTES`] would fail a run for sending one large body from a few branches.
pub(crate) const MAX_WORKING_BYTES: u64 = 512 << 20;
/// The most steps that are under way at once, with those that only hold others.
const MAX_UNDER_WAY: usize = 110_000;

/// The fixed charge for a block or a step under way, not counting its values.
pub(crate) const FRAME: Bytes = Bytes::working(256);
/// The fixed charge for a wait or a task call, including the driver's timer and timeline entry.
const PARKED: u64 = 768;
/// How many times a parked step's address is held: by the run, in a snapshot, and twice in a timeline entry.
const ADDRESS_COPIES: u64 = 4;
/// The weight of each value that an expression puts in a new list or map.
const MADE_VALUE: u64 = 32;
/// The minimum weight of each value that is kept, or that comes from a task or a signal. Ordinary JSON has at least this many bytes for each value,
/// so it is charged just its size.
const RECEIVED_VALUE: u64 = 8;
/// The maximum weight of a value, on top of its size. A map of one entry is three values (map, key, value), and takes
/// about this much for each.
const HEAVIEST_VALUE: u64 = 64;
/// What each byte of a sensitive value takes in a [`Redactor`](crate::Redactor).
const SEARCHED_BYTE: u64 = 32;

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

    /// For a wait or a call.
    pub(super) fn parked(address: &Address) -> Self {
        Self::working(PARKED + ADDRESS_COPIES * address.as_str().len() as u64)
    }

    /// For a sensitive value, which the run remembers until it ends.
    pub(super) fn sensitive(name: &str, size: Measure) -> Self {
        Self::working(size.bytes.saturating_mul(SEARCHED_BYTE).saturating_add(PARKED + name.len() as u64))
    }

    /// The highest possible charge for values of this size, which applies if none of their memory is shared.
    pub(super) fn heaviest(size: Measure, kept: bool) -> Self {
        if kept {
            Self::kept(kept_size(size))
        } else {
            Self::working(size.bytes.saturating_add(size.values.saturating_mul(HEAVIEST_VALUE)))
        }
    }

    /// Caps this refund, so that subtracting it from `held` leaves at least `floor` working bytes.
    pub(super) fn leaving(self, held: Self, floor: u64) -> Self {
        Self { working: self.working.min(held.working.saturating_sub(floor)), ..self }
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

/// What a value of this size counts for when it is kept.
pub(super) fn kept_size(size: Measure) -> u64 {
    size.bytes.max(size.values.saturating_mul(RECEIVED_VALUE))
}

pub(super) fn size_of_record(id: &str, outputs: &Map) -> Measure {
    outputs.measure().plus(Measure { bytes: id.len() as u64, ..Measure::default() })
}

pub(super) fn size_of_records(records: &Records) -> Measure {
    records.iter().map(|(id, record)| size_of_record(id, &record.outputs)).fold(Measure::default(), Measure::plus)
}

impl Arguments {
    pub(super) fn size(&self) -> Measure {
        self.inputs.measure().plus(self.captured.measure())
    }
}

impl Stepper<'_> {
    /// Notes that `count` values were put in new lists and maps.
    pub(super) fn made(&self, count: u64) {
        self.add_uncharged(count.saturating_mul(MADE_VALUE));
    }

    /// Notes that a task or a signal gave these values.
    pub(super) fn received(&self, values: &Map) {
        self.add_uncharged(values.measure().values.saturating_mul(RECEIVED_VALUE));
    }

    fn add_uncharged(&self, weight: u64) {
        self.uncharged.set(self.uncharged.get().saturating_add(weight));
    }

    /// The charge for holding values of this size. Kept values are charged their `kept_size`. Working values take their weight
    /// from `uncharged`: at least their size, and at most `Bytes::heaviest`.
    pub(super) fn weigh(&self, size: Measure, kept: bool) -> Bytes {
        let weight = self.uncharged.get().clamp(size.bytes, Bytes::heaviest(size, false).working);
        self.uncharged.set(self.uncharged.get().saturating_sub(weight));
        if kept { Bytes::kept(kept_size(size)) } else { Bytes::working(weight) }
    }

    /// Charges a step for values that it works with.
    pub(super) fn hold(&mut self, id: ActiveId, size: Measure) {
        self.charge(id, self.weigh(size, false));
    }

    /// Refunds all that a step holds. Its weight goes back to `uncharged`, to be charged to whatever holds the values next.
    pub(super) fn release(&mut self, id: ActiveId) {
        let held = self.state.actives[id].held;
        self.refund(id, held);
        self.add_uncharged(held.working);
    }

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
        self.add_uncharged(block.held.working);
        block
    }

    pub(super) fn take_active(&mut self, id: ActiveId) -> Active {
        let active = self.state.actives.remove(id);
        self.state.held -= active.held;
        self.add_uncharged(active.held.working);
        active
    }

    /// If the run is over a size limit, drops the `results` that nothing can read. Fails if it is still over.
    pub(super) fn check_size(&mut self) -> Result<(), Failure> {
        if self.state.held.kept > MAX_STATE_BYTES || self.state.held.working > MAX_WORKING_BYTES {
            self.shed_unread_results();
        }
        let Bytes { kept, working } = self.state.held;
        let largest = || self.state.largest_value(self.plan);
        if self.state.actives.rows.len() > MAX_UNDER_WAY {
            return Err(Failure::internal(format!(
                "more than {MAX_UNDER_WAY} steps are under way at once; lower `max_parallel`"
            )));
        }
        if kept > MAX_STATE_BYTES {
            return Err(Failure::internal(format!(
                "the run's state grew to {kept} bytes, over the limit of {MAX_STATE_BYTES}{}; \
                 keep less of each result, for example with `outputs:` in a task",
                largest()
            )));
        }
        if working > MAX_WORKING_BYTES {
            let sensitive = self.state.sensitive.iter().map(|(name, value)| Bytes::sensitive(name, value.measure()));
            let (largest, remedy) = match sensitive.map(|it| it.working).fold(0, u64::saturating_add) > working / 2 {
                true => (
                    String::new(),
                    "give callees fewer or smaller `sensitive` values, as the run remembers each to withhold it",
                ),
                false => (largest(), "lower `max_parallel`, or give each step less"),
            };
            return Err(Failure::internal(format!(
                "the steps under way hold {working} bytes, over the limit of {MAX_WORKING_BYTES}{largest}; {remedy}"
            )));
        }
        Ok(())
    }

    /// Drops the latest step records until the transcript fits `MAX_STATE_BYTES`. This is for a run that failed by
    /// growing too large.
    pub(super) fn trim_transcript(&mut self) {
        let records = &mut self.state.blocks[ROOT].records;
        let mut size = size_of_records(records).bytes;
        if size <= MAX_STATE_BYTES {
            return;
        }
        let mut by_order: Vec<_> = records.iter().map(|(id, record)| (record.order, id.clone())).collect();
        by_order.sort();
        while let Some((_, id)) = by_order.pop().filter(|_| size > MAX_STATE_BYTES) {
            size -= records.remove(&id).map_or(0, |record| size_of_record(&id, &record.outputs).bytes);
        }
    }
}

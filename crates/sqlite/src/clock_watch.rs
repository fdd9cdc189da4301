//! Noticing that the time of day was corrected, by comparing it with the clock that only goes forward.
//!
//! A jump ahead looks just like a machine that slept, so it counts as time that passed, unless it undoes a jump back.

use std::time::{Duration, Instant};

use flowstate_cel::Timestamp;
use flowstate_engine::CLOCK_TOLERANCE;

use crate::host::Host;
use crate::tables::EntryId;

/// A reading that took longer than this was interrupted, and its two clocks cannot be compared.
const MAX_READING: Duration = Duration::from_millis(100);

/// A correction of the clock. The times are those of `Event::ClockSet`.
#[derive(Clone, Copy)]
pub(crate) struct Correction {
    pub(crate) since: Timestamp,
    pub(crate) from: Timestamp,
    pub(crate) to: Timestamp,
    /// The newest journal entry that is known to come before it.
    pub(crate) last_entry: EntryId,
}

#[derive(Default)]
pub(crate) struct ClockWatch {
    previous: Option<(Instant, Timestamp, EntryId)>,
    /// Each jump ahead that no later one exceeds: where it landed, and its length. The first reading counts as one.
    jumps_ahead: Vec<(Timestamp, Duration)>,
    /// The latest jump back that was not undone: where it landed, and its length.
    jump_back: Option<(Timestamp, Duration)>,
}

impl ClockWatch {
    /// Reads both clocks. `last_entry` is the journal's newest entry, as read just before.
    pub(crate) fn read(&mut self, host: &dyn Host, last_entry: EntryId) -> Option<Correction> {
        let instant = host.instant();
        let to = host.now().timestamp();
        if host.instant() - instant > MAX_READING {
            return None;
        }
        let Some((earlier, shown, last_entry)) = self.previous.replace((instant, to, last_entry)) else {
            self.jumps_ahead.push((to, Duration::MAX));
            return None;
        };
        let from = shown.saturating_add(instant - earlier);
        let since = if from.since(to) > CLOCK_TOLERANCE {
            self.note_jump_back(to, from.since(to))
        } else if to.since(from) > CLOCK_TOLERANCE {
            self.note_jump_ahead(to, to.since(from))?
        } else {
            return None;
        };
        Some(Correction { since, from, to, last_entry })
    }

    /// The clock has been wrong since the latest jump ahead that was at least as long.
    fn note_jump_back(&mut self, to: Timestamp, length: Duration) -> Timestamp {
        while self.jumps_ahead.pop_if(|(_, ahead)| *ahead < length - CLOCK_TOLERANCE).is_some() {}
        let Some(&(landed, ahead)) = self.jumps_ahead.last() else { return to };
        if ahead.abs_diff(length) <= CLOCK_TOLERANCE {
            self.jumps_ahead.pop();
        } else {
            self.jump_back = Some((to, length));
        }
        if ahead == Duration::MAX { landed.min(to) } else { landed }
    }

    /// If this undoes a jump back, the clock has been wrong since that.
    fn note_jump_ahead(&mut self, to: Timestamp, length: Duration) -> Option<Timestamp> {
        let undone = self.jump_back.take_if(|(_, back)| back.abs_diff(length) <= CLOCK_TOLERANCE);
        if undone.is_none() {
            self.jumps_ahead.retain(|&(_, ahead)| ahead > length);
            self.jumps_ahead.push((to, length));
        }
        undone.map(|(landed, _)| landed)
    }
}

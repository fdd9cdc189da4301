//! What a segment keeps for readers: its timeline and journal, the run's latest logs, and the signals that it dropped.

use std::collections::VecDeque;

use flowstate_api::{pb, wire};
use flowstate_backend::Moved;
use flowstate_engine::JournalEntry;

use crate::payloads::{Dropped, SegmentInput, cut};

const MAX_LOGS: usize = 200;
const MAX_LOG_BYTES: usize = 128 << 10;

pub(crate) struct Notes {
    /// This segment's entries.
    pub(crate) timeline: Vec<pb::TimelineEntry>,
    /// This segment's events, if a reader has asked for them.
    pub(crate) journal: Option<Vec<JournalEntry>>,
    pub(super) logs: VecDeque<Vec<u8>>,
    /// The records of the latest workflow task.
    pub(super) fresh_logs: Vec<Vec<u8>>,
    pub(super) dropped: Option<Dropped>,
}

impl Notes {
    pub(super) fn take_from(carry: &mut SegmentInput) -> Self {
        let logs = std::mem::take(&mut carry.logs).into();
        let resumption = carry.resumption.as_deref().filter(|_| !carry.continued).and_then(|it| wire::decode(it).ok());
        Self {
            timeline: Vec::from_iter(resumption),
            journal: None,
            logs,
            fresh_logs: Vec::new(),
            dropped: carry.dropped.take(),
        }
    }

    /// Takes the events and the refusals out of `moved`.
    pub(super) fn record(&mut self, moved: &mut Moved) {
        for applied in moved.applied.drain(..) {
            self.timeline.extend(applied.timeline);
            if let Some(journal) = &mut self.journal {
                journal.push(JournalEntry {
                    at: applied.at,
                    event: applied.event.encode(),
                    effects: applied.effects.finish(),
                });
            }
        }
        self.refuse(moved.refusals.drain(..).map(|rejection| rejection.to_string()));
    }

    pub(super) fn log(&mut self, records: Vec<Vec<u8>>) {
        self.logs.extend(records.iter().cloned());
        self.fresh_logs = records;
        let mut bytes: usize = self.logs.iter().map(Vec::len).sum();
        while self.logs.len() > MAX_LOGS || (bytes > MAX_LOG_BYTES && self.logs.len() > 1) {
            bytes -= self.logs.pop_front().map_or(0, |oldest| oldest.len());
        }
    }

    pub(super) fn refuse(&mut self, causes: impl IntoIterator<Item = String>) {
        for cause in causes {
            let dropped = self.dropped.get_or_insert_default();
            *dropped = Dropped { count: dropped.count + 1, latest_cause: cut(&cause).into() };
        }
    }

    pub(crate) fn logs(&self) -> Vec<pb::LogRecord> {
        self.logs.iter().filter_map(|record| wire::decode(record).ok()).collect()
    }

    pub(crate) fn fresh_logs(&self) -> Vec<pb::LogRecord> {
        self.fresh_logs.iter().filter_map(|record| wire::decode(record).ok()).collect()
    }

    pub(crate) fn notice(&self) -> Option<String> {
        let Dropped { count, latest_cause } = self.dropped.as_ref()?;
        Some(format!("{count} accepted signal(s) had to be dropped; the latest: {latest_cause}"))
    }
}

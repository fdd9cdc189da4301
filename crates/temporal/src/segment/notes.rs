//! What a segment keeps for readers: its timeline, the run's latest logs, and the signals that it dropped.

use std::collections::VecDeque;

use flowstate_api::{pb, wire};

use crate::payloads::{Dropped, SegmentInput, cut};

const MAX_LOGS: usize = 200;
const MAX_LOG_BYTES: usize = 128 << 10;

pub(crate) struct Notes {
    /// This segment's entries.
    pub(crate) timeline: Vec<pb::TimelineEntry>,
    pub(super) logs: VecDeque<Vec<u8>>,
    /// The records of the latest workflow task.
    pub(super) fresh_logs: Vec<Vec<u8>>,
    pub(super) dropped: Option<Dropped>,
}

impl Notes {
    pub(super) fn take_from(carry: &mut SegmentInput) -> Self {
        let logs = std::mem::take(&mut carry.logs).into();
        Self { timeline: Vec::new(), logs, fresh_logs: Vec::new(), dropped: carry.dropped.take() }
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

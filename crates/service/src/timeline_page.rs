//! The part of a run's timeline that one call reads.

use std::collections::HashMap;
use std::ops::ControlFlow;

use flowstate_api::buffa::Message;
use flowstate_api::pb::{self, timeline_entry::Kind};
use flowstate_engine::Redactor;

const DEFAULT_ENTRIES: usize = 500;
const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_FAILURE_BYTES: usize = 1024;

/// Numbers a run's entries as a back end offers them, and keeps those that were asked for.
pub struct TimelinePage {
    after: i64,
    most: usize,
    last_id: i64,
    /// The entry that scheduled each step that has not completed, by its address.
    scheduled: HashMap<String, i64>,
    entries: Vec<pb::TimelineEntry>,
    has_more: bool,
    /// The run that the first entry says this one resumed.
    pub(crate) resumed_run_id: String,
}

impl TimelinePage {
    pub(crate) fn new(request: &pb::GetTimelineRequest) -> Self {
        let most = usize::try_from(request.max_entries).ok().filter(|&most| most > 0).unwrap_or(DEFAULT_ENTRIES);
        let (scheduled, entries, resumed_run_id) = Default::default();
        Self { after: request.after_event_id, most, last_id: 0, scheduled, entries, has_more: false, resumed_run_id }
    }

    /// Takes the next entry, and breaks if it needs no more. A back end that has lost the earliest entries numbers
    /// the first that it offers.
    pub fn offer(&mut self, mut entry: pb::TimelineEntry) -> ControlFlow<()> {
        if self.last_id == 0 {
            (self.last_id, self.resumed_run_id) = (entry.event_id.max(1) - 1, entry.resumed_run_id.clone());
        }
        self.last_id += 1;
        if entry.kind == Kind::KIND_STEP_SCHEDULED {
            self.scheduled.insert(entry.address.clone(), self.last_id);
        }
        let scheduled = match entry.kind == Kind::KIND_STEP_COMPLETED {
            true => self.scheduled.remove(&entry.address),
            false => self.scheduled.get(&entry.address).copied(),
        };
        if self.last_id <= self.after {
            return ControlFlow::Continue(());
        }
        if self.entries.len() == self.most {
            self.has_more = true;
            return ControlFlow::Break(());
        }
        entry.event_id = self.last_id;
        entry.scheduled_event_id = scheduled.filter(|_| entry.attempt > 0).unwrap_or_default();
        self.entries.push(entry);
        ControlFlow::Continue(())
    }

    /// The entries as a caller sees them, and whether there are more.
    pub(crate) fn shown(self, redactor: &Redactor) -> (Vec<pb::TimelineEntry>, bool) {
        let (mut shown, mut bytes) = (Vec::new(), 0);
        for mut entry in self.entries {
            entry.failure = redactor.text(&entry.failure);
            if entry.failure.len() > MAX_FAILURE_BYTES {
                entry.failure.replace_range(entry.failure.floor_char_boundary(MAX_FAILURE_BYTES).., "…(truncated)");
            }
            bytes += entry.encoded_len() as usize;
            if bytes > MAX_PAGE_BYTES && !shown.is_empty() {
                return (shown, true);
            }
            shown.push(entry);
        }
        (shown, self.has_more)
    }
}

//! The part of a run's timeline that one call reads.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use flowstate_api::buffa::Message;
use flowstate_api::pb::{self, timeline_entry::Kind};
use flowstate_engine::Redactor;

const DEFAULT_ENTRIES: usize = 500;
const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_FAILURE_BYTES: usize = 1024;

/// The entries that a caller asked for, as a back end fills them in.
pub struct TimelinePage {
    after: i64,
    most: usize,
    entries: Vec<pb::TimelineEntry>,
    has_more: bool,
    /// The run that this one goes on from, if it was resumed.
    pub resumed_run_id: String,
}

impl TimelinePage {
    /// An empty page for `request`.
    pub fn new(request: &pb::GetTimelineRequest) -> Self {
        let most = usize::try_from(request.max_entries).ok().filter(|&most| most > 0).unwrap_or(DEFAULT_ENTRIES);
        let after = request.after_event_id.max(0);
        Self { after, most, entries: Vec::new(), has_more: false, resumed_run_id: String::new() }
    }

    /// The ids of the entries that it needs: its own, and one more that tells whether another page follows.
    pub fn wanted(&self) -> RangeInclusive<i64> {
        self.after.saturating_add(1)..=self.after.saturating_add(self.most as i64 + 1)
    }

    /// Fills the page from `entries`, which must be in order and have their ids set. They must also include the earlier
    /// entries that scheduled the steps on this page.
    pub fn fill(&mut self, entries: impl IntoIterator<Item = pb::TimelineEntry>) {
        let mut scheduled = HashMap::new();
        for mut entry in entries {
            if entry.kind == Kind::KIND_STEP_SCHEDULED {
                scheduled.insert(entry.address.clone(), entry.event_id);
            }
            if entry.event_id <= self.after {
                continue;
            }
            if self.entries.len() == self.most {
                self.has_more = true;
                return;
            }
            if entry.attempt > 0 {
                entry.scheduled_event_id = scheduled.get(&entry.address).copied().unwrap_or_default();
            }
            self.entries.push(entry);
        }
    }

    /// The entries as a caller sees them, and whether there are more.
    pub fn shown(self, redactor: &Redactor) -> (Vec<pb::TimelineEntry>, bool) {
        let mut shown = Vec::new();
        let mut bytes = 0;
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

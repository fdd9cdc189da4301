//! A run's timeline and its journal, pieced together from its segments.

use std::sync::Arc;

use flowstate_api::buffa::Message;
use flowstate_api::{Status, pb, wire};
use flowstate_backend::{Cache, Recorded, RunRef, TimelinePage};
use flowstate_engine::{Journal, JournalEntry, Run};

use super::{Cluster, Reading};
use crate::rpc::found;

/// How far back a timeline or a journal goes.
const MAX_SEGMENTS: usize = 512;
const MAX_TIMELINE_BYTES: usize = 16 << 20;
const MAX_JOURNAL_BYTES: usize = 256 << 20;
const MAX_CACHED_BYTES: usize = 80 << 20;
/// What a segment, and an entry of its journal, count for beside what they hold.
const PIECE_BYTES: usize = 256;
const ENTRY_BYTES: usize = 128;

/// One segment's part of a timeline and of a journal.
struct Piece {
    timeline: Vec<pb::TimelineEntry>,
    timeline_bytes: usize,
    earlier_entries: i64,
    journal: Vec<JournalEntry>,
    journal_bytes: usize,
    /// In a run's first segment, the run before it started.
    start: Option<Run>,
    previous: Option<String>,
    /// Whether its history could be followed to its end.
    is_whole: bool,
}

/// A cache of the pieces of segments that have continued as new. They never change, so each history is read once.
pub(super) struct Pieces(Cache<String, Arc<Piece>>);

impl Piece {
    fn of(reading: &Reading) -> Option<Arc<Self>> {
        let segment = reading.so_far()?;
        let timeline = segment.notes.timeline.clone();
        let journal = segment.notes.journal.clone().unwrap_or_default();
        let start_bytes = reading.start.as_ref().map_or(0, |run| run.size() as usize + segment.carry.workflow.len());
        Some(Arc::new(Self {
            timeline_bytes: PIECE_BYTES + timeline.iter().map(|entry| entry.encoded_len() as usize).sum::<usize>(),
            journal_bytes: start_bytes + journal.iter().map(|entry| ENTRY_BYTES + entry.event.len()).sum::<usize>(),
            timeline,
            journal,
            earlier_entries: segment.carry.earlier_entries,
            start: reading.start.clone(),
            previous: reading.previous.clone(),
            is_whole: reading.segment().is_ok(),
        }))
    }
}

impl Default for Pieces {
    fn default() -> Self {
        Self(Cache::new(MAX_CACHED_BYTES))
    }
}

impl Cluster {
    /// Fills `page` from the latest entries, as far back as the limits and Temporal's retention reach.
    pub(super) async fn fill_timeline(&self, run: &RunRef, mut page: TimelinePage) -> Result<TimelinePage, Status> {
        let (_, reading) = self.examine(run).await?;
        let resumption = reading.so_far().and_then(|segment| segment.carry.resumption.as_deref());
        let resumption = resumption.and_then(|entry| wire::decode::<pb::TimelineEntry>(entry).ok());
        page.resumed_run_id = resumption.unwrap_or_default().resumed_run_id;
        let pieces = self.pieces(run, &reading, |piece| piece.timeline_bytes, MAX_TIMELINE_BYTES).await?;
        let first_id = pieces.first().map_or(0, |piece| piece.earlier_entries) + 1;
        let entries = pieces.iter().flat_map(|piece| piece.timeline.iter().cloned());
        page.fill(entries.zip(first_id..).map(|(entry, event_id)| pb::TimelineEntry { event_id, ..entry }));
        Ok(page)
    }

    pub(super) async fn recorded(&self, run: &RunRef) -> Result<Recorded, Status> {
        let (described, reading) = self.examine(run).await?;
        let pieces = self.pieces(run, &reading, |piece| piece.journal_bytes, MAX_JOURNAL_BYTES).await?;
        let segment = reading.segment().map_err(|cause| run.unreplayable(cause))?;
        if !pieces.iter().all(|piece| piece.is_whole) {
            return Err(run.unreplayable("an earlier segment does not fit this release; use the workers' release"));
        }
        let start = pieces.first().and_then(|piece| piece.start.clone()).ok_or_else(|| {
            run.unreplayable(format_args!(
                "its first segment is past the namespace's retention, or it has over {MAX_SEGMENTS} segments or \
                 {MAX_JOURNAL_BYTES} bytes of results; read its timeline, or start a new run"
            ))
        })?;
        let entries = pieces.iter().flat_map(|piece| piece.journal.iter().cloned()).collect();
        Ok(Recorded {
            run_id: described.summary.run_id,
            workflow: wire::decode(&segment.carry.workflow).map_err(|cause| run.unreplayable(cause))?,
            journal: Journal { start, entries, status: segment.run().status() },
            tasks: self.tasks.get(),
            is_own: true,
        })
    }

    /// The latest pieces, oldest first. It goes back until their sizes together pass `most`.
    async fn pieces(
        &self,
        run: &RunRef,
        latest: &Reading,
        size: fn(&Piece) -> usize,
        most: usize,
    ) -> Result<Vec<Arc<Piece>>, Status> {
        let mut pieces = Vec::new();
        let mut bytes = 0;
        let mut next = Piece::of(latest);
        while let Some(piece) = next.take() {
            bytes += size(&piece);
            if let Some(previous) = piece.previous.as_ref().filter(|_| pieces.len() + 1 < MAX_SEGMENTS && bytes < most)
            {
                next = self.piece(run, previous).await?;
            }
            pieces.push(piece);
        }
        pieces.reverse();
        Ok(pieces)
    }

    async fn piece(&self, run: &RunRef, segment_id: &str) -> Result<Option<Arc<Piece>>, Status> {
        let cache = &self.memory.pieces.0;
        if let Some(piece) = cache.get(&segment_id.into()) {
            return Ok(Some(piece));
        }
        let mut pages = self.pages(run, segment_id, 0);
        while !pages.is_over {
            if found(self.turn_page(&mut pages, None).await)?.is_none() {
                return Ok(None);
            }
        }
        let piece = Piece::of(&pages.reading);
        Ok(piece.inspect(|it| cache.insert(segment_id.into(), Arc::clone(it), it.timeline_bytes + it.journal_bytes)))
    }
}

//! A run's timeline, pieced together from its segments.

use std::sync::Arc;

use flowstate_api::buffa::Message;
use flowstate_api::{Status, pb};
use flowstate_backend::{Cache, RunRef};

use super::rpc::found;
use super::{Cluster, Reading};

/// How far back a timeline goes.
const MAX_SEGMENTS: usize = 256;
const MAX_BYTES: usize = 16 << 20;
const MAX_CACHED_BYTES: usize = 2 * MAX_BYTES;
/// What a segment counts for, before its entries.
const PIECE_BYTES: usize = 256;

/// One segment's part of a timeline.
struct Piece {
    entries: Vec<pb::TimelineEntry>,
    earlier_entries: i64,
    previous: Option<String>,
    bytes: usize,
}

/// A cache of the pieces of segments that have continued as new. They never change, so paging reads each history once.
pub(super) struct Pieces(Cache<String, Arc<Piece>>);

impl Piece {
    fn of(reading: &Reading) -> Option<Arc<Self>> {
        let segment = reading.so_far()?;
        let entries = segment.notes.timeline.clone();
        let bytes = PIECE_BYTES + entries.iter().map(|entry| entry.encoded_len() as usize).sum::<usize>();
        Some(
            Self { entries, earlier_entries: segment.carry.earlier_entries, previous: reading.previous.clone(), bytes }
                .into(),
        )
    }
}

impl Default for Pieces {
    fn default() -> Self {
        Self(Cache::new(MAX_CACHED_BYTES))
    }
}

impl Cluster {
    /// The latest entries, as far back as the limits and Temporal's retention reach.
    pub(super) async fn entries(&self, run: &RunRef) -> Result<Vec<pb::TimelineEntry>, Status> {
        let mut pieces = Vec::new();
        let mut bytes = 0;
        let mut next = Piece::of(&self.examine(run).await?.1);
        while let Some(piece) = next.take() {
            bytes += piece.bytes;
            if let Some(previous) =
                piece.previous.as_ref().filter(|_| pieces.len() + 1 < MAX_SEGMENTS && bytes < MAX_BYTES)
            {
                next = self.piece(run, previous).await?;
            }
            pieces.push(piece);
        }
        let mut entries = Vec::from_iter(pieces.iter().rev().flat_map(|piece| piece.entries.iter().cloned()));
        let earlier = pieces.last().map_or(0, |piece| piece.earlier_entries);
        (earlier + 1..).zip(&mut entries).for_each(|(id, entry)| entry.event_id = id);
        Ok(entries)
    }

    async fn piece(&self, run: &RunRef, segment_id: &str) -> Result<Option<Arc<Piece>>, Status> {
        if let Some(piece) = self.pieces.0.get(&segment_id.into()) {
            return Ok(Some(piece));
        }
        let mut pages = self.pages(run, segment_id, 0);
        while !pages.is_over {
            if found(self.turn_page(&mut pages, None).await)?.is_none() {
                return Ok(None);
            }
        }
        Ok(Piece::of(&pages.reading)
            .inspect(|piece| self.pieces.0.insert(segment_id.into(), piece.clone(), piece.bytes)))
    }
}

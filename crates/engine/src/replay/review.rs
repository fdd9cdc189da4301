//! What a whole replay learns of a run.

use std::sync::Arc;

use flowstate_cel::Timestamp;

use super::{Journal, Replay, Replayed, Unreplayable};
use crate::run::notes::Notes;
use crate::{Address, Attempt, Delivery, Event, Run, Status};

/// A journal that has been replayed to its end. Nothing in it is redacted.
#[derive(Clone, Debug)]
pub struct Review {
    journal: Journal,
    end: Run,
    pub(crate) notes: Notes,
    diverged_at: Option<usize>,
}

impl Review {
    /// Replays all of `journal`. Gives nothing if `is_cancelled` turns true first.
    pub fn of(journal: Journal, is_cancelled: impl Fn() -> bool) -> Option<Result<Self, Unreplayable>> {
        let mut replay = Replay::new(journal.clone());
        replay.run.notes = Some(Box::new(Notes { kept: (*journal.start.kept).clone(), ..Notes::default() }));
        loop {
            match replay.advance() {
                _ if is_cancelled() => return None,
                Ok(Replayed::Ended) => break,
                Ok(Replayed::Trace(_) | Replayed::Working) => {}
                Err(fault) => return Some(Err(fault)),
            }
        }
        let Replay { run: mut end, diverged_at, unused, .. } = replay;
        let mut ended = Run { notes: end.notes.take(), ..end.clone() };
        if journal.status == Status::Failed && !ended.has_ended() {
            // A failed run has no attempt in flight, so any call left here comes from a diverged replay and never really ran.
            Arc::make_mut(&mut ended.state).calls.clear();
        }
        // Terminate a copy of the run, so that the tasks and waits still under way are written to `notes`.
        let _already_ended = ended.apply(end.now(), Event::Terminate(String::new()));
        let mut notes = *ended.notes.unwrap_or_default();
        notes.kept.results.extend(unused.into_results());
        Some(Ok(Self { journal, end, notes, diverged_at }))
    }

    /// A sentence for whoever reads the replay, if this release does something other than what was recorded.
    pub fn divergence(&self) -> Option<String> {
        self.diverged_at.map(|event| {
            format!(
                "Another release executed this run, and did something else from event {event} on. The results of tasks \
                 and the signals are as recorded, and all else is as this release computes it."
            )
        })
    }

    /// What was replayed.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// The run after its last event.
    pub fn end(&self) -> &Run {
        &self.end
    }

    /// When it started; for a resumed run, when the first did.
    pub fn started_at(&self) -> Timestamp {
        self.end.state.started_at.unwrap_or(self.end.now())
    }

    /// Every attempt that ended, in the order of ending. From the runs before a resume, only each step's last attempt
    /// is included.
    pub fn attempts(&self) -> &[Attempt] {
        &self.notes.attempts
    }

    /// Each signal that a gate took, with the gate.
    pub fn answers(&self) -> &[(Address, Delivery)] {
        &self.notes.answers
    }

    /// The signals that were accepted and that no gate took.
    pub fn unread(&self) -> &[Delivery] {
        &self.notes.unread
    }
}

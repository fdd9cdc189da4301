//! What a whole replay learns of a run, and the run that would go on from it.

use std::sync::Arc;

use flowstate_cel::Timestamp;

use super::{Journal, Replay, Replayed, Unreplayable};
use crate::run::kept::Notes;
use crate::run::ledger::Bytes;
use crate::run::state::{Inbox, State};
use crate::{Address, Attempt, Delivery, Event, Run, Status, UnknownOutcome};

/// A journal that has been replayed to its end. Nothing in it is redacted.
#[derive(Clone, Debug)]
pub struct Review {
    journal: Journal,
    end: Run,
    notes: Notes,
    diverged_at: Option<usize>,
}

/// A run that goes on from one that stopped.
#[derive(Clone, Debug)]
pub struct Resumption {
    /// It has not started. Its origin is the first run's, so `run.run_id` stays what earlier steps saw.
    pub run: Run,
    /// The tasks that it tries again although they may have had their effect.
    pub unknown_outcomes: Vec<UnknownOutcome>,
}

/// Why a run cannot be resumed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unresumable {
    /// It has not ended.
    #[error("it is running, perhaps because it has been resumed already; read it to see where it stands")]
    Open,
    /// It has nothing left to do.
    #[error("it has completed")]
    Completed,
    /// It was cancelled, or timed out.
    #[error("it was cancelled, and only a failed or terminated run goes on; start a new run")]
    Canceled,
    /// Some `undo` has begun.
    #[error("compensation has run, so the results that it recorded no longer hold; start a new run")]
    Compensated,
    /// Its failure follows from what it recorded.
    #[error(
        "its failure came from the workflow itself and from no task or wait, so it would fail the same way again; \
         debug it, correct the workflow, and start a new run"
    )]
    Unmendable,
}

impl Unresumable {
    /// Refuses any status but those of a run that failed or was terminated.
    pub fn check(status: Status) -> Result<(), Self> {
        match status {
            Status::Failed | Status::Terminated => Ok(()),
            Status::Running => Err(Self::Open),
            Status::Completed => Err(Self::Completed),
            Status::Canceled | Status::TimedOut => Err(Self::Canceled),
        }
    }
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
        notes.kept.extend(unused.into_results());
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

    /// Builds the resumed run. It reuses every recorded result, and repeats the tasks and waits that stopped this run.
    pub fn resume(self) -> Result<Resumption, Unresumable> {
        let Self { journal, end, notes, .. } = self;
        if end.held().is_none() {
            Unresumable::check(journal.status)?;
        }
        if journal.entries.iter().any(|entry| entry.effects.starts_undo) {
            return Err(Unresumable::Compensated);
        }
        let failure = end.verdict().or(end.held()).filter(|verdict| verdict.status == Status::Failed);
        if failure.is_some_and(|failure| failure.address.as_ref().is_none_or(|at| !notes.fatal.contains(at))) {
            return Err(Unresumable::Unmendable);
        }
        // Carry the sensitive values over. The resumed run may show a kept result long before it reaches the callee
        // that marks the value as sensitive.
        let sensitive = end.state.sensitive.clone();
        let mut state = State { started_at: end.state.started_at, sensitive, ..State::clone(&journal.start.state) };
        state.usage = end.state.usage;
        state.answered.clone_from(&end.state.answered);
        state.delivery_ids.clone_from(&end.state.delivery_ids);
        let bytes = notes.unread.iter().map(|delivery| delivery.payload.measure().bytes).sum();
        state.held -= Bytes::kept(state.inbox.bytes);
        state.held += Bytes::kept(bytes);
        state.inbox = Inbox { deliveries: notes.unread.into(), bytes };
        let run = Run { kept: Arc::new(notes.kept), ..Run::from_state(end.plan, state) };
        Ok(Resumption { run, unknown_outcomes: notes.unknown_outcomes.into_values().collect() })
    }
}

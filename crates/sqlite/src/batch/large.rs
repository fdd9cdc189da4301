//! Sending a large run off to take its turn, and writing down what it comes back with.

use std::time::Duration;

use flowstate_engine::Event;

use super::Batch;
use crate::Report;
use crate::error::{Error, Result};
use crate::large::{Job, Returned, Start};
use crate::loaded::{Encoded, guarded};
use crate::tables::inbox::{self, Posted};
use crate::tables::runs::{self, Header, RunState};
use crate::tables::{ExecutorId, large};
use crate::turn::Turn;

/// How long a run waits after the store failed its job.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

impl Batch<'_> {
    /// Posts `events`, and sends the run off unless it is away already. `taken` is a turn that has applied them.
    pub(super) fn send_off(&mut self, header: &Header, events: Vec<Posted>, taken: Option<Turn>) -> Result<()> {
        let key = header.key;
        let has_posted = !events.is_empty();
        events.into_iter().try_for_each(|posted| inbox::post(self.db, key, posted))?;
        let owner = self.executor.id.unwrap_or(ExecutorId::NOBODY);
        // A time that is yet to come stays, so that a correction of the clock finds the run.
        let state =
            RunState { owner, wake_at: header.state.wake_at.filter(|&at| at > self.now), ..header.state.clone() };
        if has_posted || state != header.state {
            runs::set_state(self.db, key, header.head, &state)?;
        }
        if self.executor.jobs.contains_key(&key) {
            return Ok(());
        }
        let mut header = header.clone();
        let start = match (taken, self.executor.runs.remove(key).filter(|loaded| loaded.head.id == header.head)) {
            (Some(turn), _) => {
                large::mark(self.db, key, header.large.insert(turn.loaded.run().origin().run_id.clone()))?;
                Start::Taken(turn.into())
            }
            (None, Some(loaded)) => Start::InMemory(loaded.into()),
            (None, None) => Start::Stored(self.executor.attempts.keys_of(key)),
        };
        self.executor.last_job += 1;
        let id = self.executor.last_job;
        self.executor.jobs.insert(key, id);
        self.after.jobs.push(Job { id, header, now: self.now, events: inbox::len(self.db, key)?, start });
        Ok(())
    }

    pub(crate) fn take_back(&mut self, Returned { id, run, events, outcome }: Returned) -> Result<()> {
        let is_current = self.executor.jobs.get(&run) == Some(&id);
        if is_current {
            self.executor.jobs.remove(&run);
        }
        let may_write = |header: &Header| {
            is_current && !header.is_closed() && self.executor.may_execute(&self.shared.config, header)
        };
        let Some(header) = runs::header(self.db, run)?.filter(may_write) else {
            self.executor.runs.evicted.extend(outcome.ok().map(|(turn, _)| turn.loaded));
            return if is_current { self.advance(run, Vec::new()) } else { Ok(()) };
        };
        let written = match outcome {
            Ok((turn, encoded)) => guarded(|| self.write_turn(&header, events, turn, encoded)),
            Err(Error::Unreadable(cause)) => Err(Error::Unreadable(cause)),
            Err(error) => {
                self.after.reports.push(Report::Trouble(error.status(&self.shared.config.path).message));
                let wake_at = Some(self.now.timestamp().saturating_add(RETRY_PAUSE).into());
                return runs::set_state(self.db, run, header.head, &RunState { wake_at, ..header.state.clone() });
            }
        };
        match written {
            Err(Error::Unreadable(cause)) => self.stall(&header, Vec::new(), cause),
            Ok(()) if !inbox::is_empty(self.db, run)? => self.advance(run, Vec::new()),
            other => other,
        }
    }

    /// Writes a turn that took the first `events` of the inbox, unless it has to be taken again.
    fn write_turn(&mut self, header: &Header, events: u32, turn: Turn, encoded: Encoded) -> Result<()> {
        // A signal that came meanwhile was accepted by a run that had neither stopped nor worked on past a yield.
        let has_ended = turn.loaded.run().has_ended();
        let is_ahead = !turn.loaded.run().takes_signals()
            || turn.moved.applied.iter().any(|applied| applied.event == Event::Continue);
        if is_ahead && inbox::has(self.db, header.key, events, |event| matches!(event, Event::Accepted { .. }))? {
            self.executor.runs.evicted.push(turn.loaded);
            return Ok(());
        }
        self.write(header, turn, encoded)?;
        inbox::remove_first(self.db, header.key, if has_ended { inbox::ALL } else { events })
    }
}

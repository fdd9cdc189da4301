//! A large run's turn, off the writer's thread.

use std::collections::HashSet;
use std::sync::{Arc, mpsc};

use flowstate_engine::{Effect, TaskRequest, ValueDigest, load_whole};

use super::values;
use crate::attempts::{AttemptKey, key_of};
use crate::error::{Error, Result};
use crate::loaded::{Encoded, Loaded, guarded};
use crate::store::Shared;
use crate::tables::runs::Header;
use crate::tables::{Moment, RunKey, inbox};
use crate::turn::Turn;
use crate::writer::Command;

/// Tells a run's current job from one that was given up.
pub(crate) type JobId = u64;

pub(crate) struct Job {
    pub(crate) id: JobId,
    pub(crate) header: Header,
    /// The time of the batch that sent it. No signal from before then is missing from the inbox.
    pub(crate) now: Moment,
    /// How many events of the inbox it takes.
    pub(crate) events: u32,
    pub(crate) start: Start,
}

/// What a job begins with.
pub(crate) enum Start {
    /// The run is to be read. This process has these of its attempts in flight.
    Stored(HashSet<AttemptKey>),
    InMemory(Box<Loaded>),
    /// The turn in which the run became large, which is only to be encoded.
    Taken(Box<Turn>),
}

/// What a job came to. Its large values are on disk, and nothing else is.
pub(crate) struct Returned {
    pub(crate) id: JobId,
    pub(crate) run: RunKey,
    pub(crate) events: u32,
    pub(crate) outcome: Result<(Turn, Encoded)>,
}

impl Job {
    pub(crate) fn spawn(self, shared: Arc<Shared>, writer: mpsc::Sender<Command>) {
        shared.host.clone().spawn(Box::pin(async move {
            let _place = shared.jobs.acquire().await;
            let (id, run, events) = (self.id, self.header.key, self.events);
            let outcome = self.finish(&shared, &writer).await;
            let _store_closed = writer.send(Command::Returned(Returned { id, run, events, outcome }.into()));
        }));
    }

    async fn finish(self, shared: &Arc<Shared>, writer: &mpsc::Sender<Command>) -> Result<(Turn, Encoded)> {
        let owner = self.header.large.clone().unwrap_or_default();
        let for_thread = shared.clone();
        let work = move || {
            let mut turn = self.take_turn(&for_thread)?;
            guarded(|| Ok(encode(&mut turn))).map(|encoded| (turn, encoded))
        };
        let (turn, (encoded, new)) = shared.in_background(work).await?;
        values::store(writer, &owner, new).await.map(|()| (turn, encoded))
    }

    fn take_turn(self, shared: &Shared) -> Result<Turn> {
        let Self { header, now, events, start, .. } = self;
        let path = &shared.config.path;
        let turn = match start {
            Start::Taken(turn) => return Ok(*turn),
            Start::InMemory(loaded) => Turn::of(*loaded),
            Start::Stored(here) => {
                let is_here = |request: &TaskRequest| here.contains(&key_of(request));
                shared.readers.read(path, |db| Turn::read(db, shared, &header, is_here))?.ok_or(Error::Closed)?
            }
        };
        let events =
            shared.readers.read(path, |db| inbox::read(db, header.key, events, shared.values_of(&header).as_ref()))?;
        turn.take(now, events.ok_or(Error::Closed)?)
    }
}

/// Also gives the large values that are new.
fn encode(Turn { loaded, moved, .. }: &mut Turn) -> (Encoded, Vec<(ValueDigest, Vec<u8>)>) {
    // Tasks and notifications read these on threads that must not wait for the store.
    for effect in &moved.effects {
        if let Effect::StartTask(request) = effect {
            request.load_whole();
        }
    }
    loaded.run().outputs().into_iter().for_each(|outputs| load_whole(&outputs.clone().into()));
    loaded.large.get_or_insert_default().gather();
    let encoded = loaded.encode(moved, false);
    (encoded, loaded.large.get_or_insert_default().take_new())
}

//! One turn of a run: it takes its events and its due timers, and works until it waits or yields. Nothing is written.

use std::time::Duration;

use flowstate_backend::{NO_ROOM, handed_back};
use flowstate_engine::{Address, Event, TaskRequest};
use rusqlite::Connection;

use crate::attempts::lost_if_known;
use crate::error::Result;
use crate::loaded::{Loaded, Moved, guarded};
use crate::store::Shared;
use crate::tables::inbox::Posted;
use crate::tables::runs::Header;
use crate::tables::{Moment, queued};

pub(crate) struct Turn {
    pub(crate) loaded: Loaded,
    pub(crate) moved: Moved,
    pub(crate) orphans: Orphans,
}

/// The attempts that a run waits for, and that a process which is gone had.
#[derive(Default)]
pub(crate) struct Orphans {
    events: Vec<Event>,
    /// Those that never began, and are noted as queued.
    pub(crate) unbegun: Vec<Address>,
    /// Those whose task is not known yet. Only its server can say whether they may be repeated.
    pub(crate) undecided: Vec<TaskRequest>,
}

impl Turn {
    /// A turn of a run that is in memory.
    pub(crate) fn of(loaded: Loaded) -> Self {
        Self { loaded, moved: Moved::default(), orphans: Orphans::default() }
    }

    /// A turn of a run that has to be read. `is_here` says whether this process has an attempt in flight.
    pub(crate) fn read(
        db: &Connection,
        shared: &Shared,
        header: &Header,
        is_here: impl Fn(&TaskRequest) -> bool,
    ) -> Result<Self> {
        let loaded = Loaded::read(db, shared, header)?;
        let own = shared.config.profile_named(&header.rights.profile);
        let mut orphans = Orphans::default();
        guarded(|| {
            for orphan in loaded.run().tasks_in_flight().filter(|request| !is_here(request)) {
                if queued::has(db, header.key, &orphan.address)? {
                    orphans.events.push(handed_back(&orphan, NO_ROOM, Duration::ZERO));
                    orphans.unbegun.push(orphan.address);
                    continue;
                }
                match own.and_then(|own| lost_if_known(&own.tasks.get(), &orphan)) {
                    Some(event) => orphans.events.push(event),
                    None => orphans.undecided.push(orphan),
                }
            }
            Ok(())
        })?;
        Ok(Self { orphans, ..Self::of(loaded) })
    }

    pub(crate) fn take(mut self, now: Moment, mut events: Vec<Posted>) -> Result<Self> {
        let Self { loaded, moved, orphans } = &mut self;
        // Apply lost attempts last. The inbox may hold the real result of one, and the run takes whichever comes first.
        events.extend(orphans.events.drain(..).map(|event| Posted::new(now, event)));
        loaded.note_rebuilt_end(now, moved);
        guarded(|| {
            loaded.catch_up(now, events, moved);
            // A run that has used up its share of work leaves its other timers to the next batch.
            while loaded.driver.fire_timer(now.timestamp(), moved) && !loaded.driver.has_yielded() {}
            let must_go_on = loaded.driver.has_yielded() || loaded.run().is_ahead_of(now.timestamp());
            if must_go_on && moved.applied.is_empty() {
                loaded.driver.apply(now.timestamp(), Event::Continue, moved);
            }
            orphans.undecided.retain(|orphan| {
                loaded.run().tasks_in_flight().any(|it| (&it.address, it.attempt) == (&orphan.address, orphan.attempt))
            });
            Ok(())
        })?;
        Ok(self)
    }
}

//! Concurrency keys. Of the open runs with one key, exactly one has started, and the others wait in order of arrival.

use flowstate_api::pb::concurrency::OnConflict;

use flowstate_backend::{Slot, Tenant};
use flowstate_engine::{Event, Run};

use super::Batch;
use crate::error::Result;
use crate::large::Beginning;
use crate::loaded::Loaded;
use crate::tables::inbox::{self, Posted};
use crate::tables::runs::{self, NewRow};
use crate::tables::{RunKey, journal, large, slots};

/// What became of a run that was to be added to the store.
pub(super) enum Added {
    /// It is to be given `Event::Started`. Unless it is large, this is the run as it was written.
    Ready(RunKey, Option<Box<Loaded>>),
    /// It will be started when its turn comes.
    Queued(RunKey),
    /// It was not added, because this run has its key.
    Refused(RunKey),
}

impl Batch<'_> {
    /// Refuses `run` if its tenant has as many open runs as it may. One that its concurrency key will join to another,
    /// or put in place of another, adds none.
    pub(super) fn check_room(&self, run: &Run) -> Result<()> {
        let tenant = Tenant::of(&run.origin().identity);
        let Some(most) = self.shared.config.profile.tasks.get().limit_of(&tenant.0).open_runs else { return Ok(()) };
        let adds_none = match Slot::of(run) {
            Some(Slot { digest, on_conflict: OnConflict::ON_CONFLICT_LATEST }) => {
                slots::next(self.db, &digest)?.is_some()
            }
            Some(slot) if !slot.queues() => slots::holder(self.db, &slot.digest)?.is_some(),
            _ => false,
        };
        if adds_none || runs::count_open(self.db, &tenant, most)? < most {
            return Ok(());
        }
        Err(Tenant::too_many_runs(most).into())
    }

    /// Writes the row and the first journal entry of a run that has not started, as its `on_conflict` says.
    pub(super) fn add(&mut self, run: &Run, row: &NewRow<'_>, beginning: Option<Beginning>) -> Result<Added> {
        let slot = Slot::of(run);
        let mut holder = None;
        if let Some(Slot { digest, on_conflict }) = slot {
            if matches!(on_conflict, OnConflict::ON_CONFLICT_LATEST | OnConflict::ON_CONFLICT_TERMINATE_OTHER) {
                while let Some(waiting) = slots::next(self.db, &digest)? {
                    self.supersede(waiting)?;
                }
            }
            match (slots::holder(self.db, &digest)?, on_conflict) {
                (Some(other), OnConflict::ON_CONFLICT_TERMINATE_OTHER) => self.supersede(other)?,
                (Some(other), OnConflict::ON_CONFLICT_REJECT | OnConflict::ON_CONFLICT_JOIN) => {
                    return Ok(Added::Refused(other));
                }
                (other, _) => holder = other,
            }
        }
        let (snapshot, owner) = Beginning::or_whole(beginning, run);
        let snapshot_bytes = snapshot.len();
        let head = journal::begin(self.db, self.now, snapshot, Vec::new())?;
        let key = runs::insert(self.db, row, run.computed_labels().unwrap_or_default(), self.now, head)?;
        let loaded = owner.is_none().then(|| Loaded::begun(run.clone(), head, snapshot_bytes).into());
        owner.map(|owner| large::mark(self.db, key, &owner)).transpose()?;
        slot.map(|slot| slots::set(self.db, key, &slot.digest, holder.is_some())).transpose()?;
        Ok(if holder.is_some() { Added::Queued(key) } else { Added::Ready(key, loaded) })
    }

    /// As [`add`](Self::add), for a run that a later batch is to start. Says whether it was added.
    pub(super) fn add_for_later(&mut self, run: &Run, row: &NewRow<'_>) -> Result<bool> {
        match self.add(run, row, None)? {
            Added::Ready(key, _) => inbox::post(self.db, key, Posted::new(self.now, Event::Started)).map(|()| true),
            Added::Queued(_) => Ok(true),
            Added::Refused(_) => Ok(false),
        }
    }

    fn supersede(&mut self, key: RunKey) -> Result<()> {
        let Some(header) = runs::header(self.db, key)? else { return Ok(()) };
        self.terminate(&header, Slot::SUPERSEDED.into())
    }

    /// Starts the run that has waited longest for `slot`, unless some run still has that.
    pub(super) fn pass_on(&mut self, slot: &slots::Digest) -> Result<()> {
        let (None, Some(next)) = (slots::holder(self.db, slot)?, slots::next(self.db, slot)?) else { return Ok(()) };
        slots::set(self.db, next, slot, false)?;
        inbox::post(self.db, next, Posted::new(self.now, Event::Started))
    }
}

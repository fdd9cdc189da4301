//! Starting the run that goes on from one that stopped.

use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_backend::{Cadence, Corrected, ResumedRun, RunRef, Saver, ScheduleRef, Slot, timeline};
use flowstate_engine::{Event, Unresumable};

use super::Batch;
use crate::error::Result;
use crate::large::Beginning;
use crate::loaded::{Loaded, Moved};
use crate::tables::inbox::{self, Posted};
use crate::tables::runs::{self, Header};
use crate::tables::{RunKey, ScheduleKey, executors, journal, large, schedules, slots, summaries, workflows};
use crate::{Actor, Rights, is_named_profile};

impl Batch<'_> {
    /// Gives the new run id, or for a dry run, nothing.
    pub(crate) fn resume(&mut self, resumed: &ResumedRun, beginning: Option<Beginning>) -> Result<String> {
        let ResumedRun { stopped: named, run, corrected, by, reason, .. } = resumed;
        let stopped = runs::named(self.db, named)?;
        if runs::find(self.db, &RunRef { run_id: None, ..named.clone() })? != Some(stopped.key) {
            return Err(named.superseded().into());
        }
        // It may have been cancelled since its journal was read.
        let held = if stopped.is_closed() { None } else { Some(self.still_held(named, &stopped)?) };
        if held.is_none() {
            Unresumable::check(stopped.state.status.as_known().unwrap_or_default().into())
                .map_err(|why| named.unresumable(why))?;
        }
        let slot = Slot::of(run);
        let holder = slot
            .map(|slot| slots::holder(self.db, &slot.digest))
            .transpose()?
            .flatten()
            .filter(|&holder| holder != stopped.key);
        if let Some(holder) = holder.filter(|_| !slot.is_some_and(Slot::queues)) {
            let other = summaries::one(self.db, holder)?.workflow_id;
            return Err(named.key_is_taken(&other).into());
        }
        // By name, since the schedule may have been deleted and created again.
        let name = run.origin().trigger.name.clone();
        let schedule = match stopped.schedule {
            Some(_) => schedules::find(self.db, &ScheduleRef { tenant: named.tenant.clone(), name })?,
            None => None,
        };
        schedule.map(|schedule| self.check_overlap(named, stopped.key, schedule)).transpose()?;
        let rights = corrected.as_ref().map(|corrected| self.rights_of(named, &stopped, corrected)).transpose()?;
        // A held run is open, and its successor takes its place.
        if held.is_none() {
            self.check_room(run)?;
        }
        if resumed.is_dry_run {
            return Ok(String::new());
        }
        let run_id = uuid::Uuid::now_v7().to_string();

        let noted = timeline::of_resume(self.now.timestamp(), named, by);
        let (snapshot, owner) = Beginning::or_whole(beginning, run);
        let head = journal::begin(self.db, self.now, snapshot, vec![noted])?;
        let key = runs::insert_successor(self.db, stopped.key, &run_id, reason, self.now, head)?;
        owner.map(|owner| large::mark(self.db, key, &owner)).transpose()?;
        if let Some((Corrected { definition, .. }, rights)) = corrected.as_ref().zip(rights) {
            executors::note_profile(self.db, &self.shared.config)?;
            workflows::store(self.db, definition)?;
            self.shared.plans.remember(definition.digest, &definition.plan, definition.encoded.len());
            runs::set_corrected(self.db, key, &definition.digest, &rights, run)?;
        }
        schedule.map(|schedule| runs::set_schedule(self.db, key, schedule)).transpose()?;
        // The new run takes the slot before the held one lets go of it, so no queued run comes between them.
        slot.map(|slot| slots::set(self.db, key, &slot.digest, holder.is_some())).transpose()?;
        if let Some(mut loaded) = held {
            let mut moved = Moved::default();
            loaded.driver.apply(self.now.timestamp(), Event::Resumed, &mut moved);
            // Its failure was reported when it was held.
            moved.effects.clear();
            self.abandon(stopped.key);
            self.write_end(&stopped, loaded, moved)?;
        }
        self.follow(key)?;
        self.advance(key, Vec::from_iter(holder.is_none().then(|| Posted::new(self.now, Event::Started))))?;
        Ok(run_id)
    }

    /// A corrected workflow has the rights that a new run of it would have. One from the console keeps the run's.
    fn rights_of(&self, named: &RunRef, stopped: &Header, corrected: &Corrected) -> Result<Rights> {
        let before = &stopped.rights.profile;
        if self.shared.config.actor == Actor::Console && corrected.saver.is_none() && is_named_profile(before) {
            return Ok(stopped.rights.clone());
        }
        // An offer lends its rights to the workflow's own runs, and not to the results of any text of the same name.
        let saver = corrected
            .saver
            .clone()
            .map(|saver| Saver { is_offered: saver.is_offered && saver.profile == *before, ..saver });
        let rights = self.shared.config.rights_for(saver.as_ref())?;
        if rights.profile != *before && corrected.definition.plan.tasks().any(|task| task == "state") {
            let why = format!(
                "its `state` belongs to the profile `{before}`, and a corrected workflow runs under that of whoever \
                 submits it; resume it under that profile"
            );
            return Err(named.unresumable(why).into());
        }
        Ok(rights)
    }

    fn still_held(&self, named: &RunRef, header: &Header) -> Result<Loaded> {
        let loaded = self.copy_of(header)?;
        let is_cancelled = inbox::has_cancel(self.db, header.key)?;
        if loaded.run().held().is_none() || is_cancelled {
            Err(named.unresumable(Unresumable::Canceled).into())
        } else {
            Ok(loaded)
        }
    }

    /// A resumed run counts as one of its schedule's, so it may not overlap another unless they all may.
    fn check_overlap(&self, named: &RunRef, stopped: RunKey, key: ScheduleKey) -> Result<()> {
        let Some(open) = runs::open_of(self.db, key, 2)?.into_iter().find(|&open| open != stopped) else {
            return Ok(());
        };
        let cadence = Cadence::new(&schedules::read(self.db, key)?.description.trigger);
        if cadence.is_ok_and(|cadence| cadence.overlap() == Overlap::OVERLAP_ALLOW_ALL) {
            return Ok(());
        }
        let other = summaries::one(self.db, open)?.workflow_id;
        Err(named.would_overlap(&other).into())
    }
}

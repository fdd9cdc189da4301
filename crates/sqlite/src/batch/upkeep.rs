//! What an operator does to a store: adopting runs, and pruning ended ones.

use flowstate_service::Tenant;

use super::Batch;
use crate::error::Result;
use crate::tables::{Moment, RunKey, executors, inbox, journal, runs, schedules, workflows};
use crate::{Adopted, Adoption};

/// How many runs one batch of a prune looks at, so that it holds nothing else up for long.
const PRUNE_BATCH: usize = 200;

impl Batch<'_> {
    pub(crate) fn adopt(&mut self, adoptions: &[Adoption]) -> Result<Adopted> {
        let (db, settings) = (self.db, self.settings());
        // Everything is found before anything is written, since a refusal rolls nothing back.
        let (mut open_runs, mut named_schedules) = (Vec::new(), Vec::new());
        for adoption in adoptions {
            match adoption {
                Adoption::All(tenant) => {
                    open_runs.push((tenant, None));
                    named_schedules.push((tenant, None));
                }
                Adoption::Run(run) => open_runs.push((&run.tenant, Some(self.open_run(run)?.key))),
                Adoption::Schedule(named) => named_schedules.push((&named.tenant, Some(schedules::named(db, named)?))),
            }
        }
        executors::note_settings(db, &self.shared.config.settings)?;
        let runs = open_runs.into_iter().map(|(tenant, only)| runs::adopt(db, tenant, only, settings));
        let schedules = named_schedules.into_iter().map(|(tenant, only)| schedules::adopt(db, tenant, only, settings));
        Ok(Adopted { runs: runs.sum::<Result<_>>()?, schedules: schedules.sum::<Result<_>>()? })
    }

    /// Deletes some of the runs after `after` that ended before `moment`. Says how many, and where to go on from.
    pub(crate) fn prune(&mut self, tenant: &Tenant, moment: Moment, after: RunKey) -> Result<(usize, Option<RunKey>)> {
        let examined = runs::ended_before(self.db, tenant, moment, after, PRUNE_BATCH)?;
        let ended: Vec<_> = examined.iter().filter_map(|&(key, head)| Some((key, head?))).collect();
        for &(key, head) in &ended {
            journal::delete(self.db, key, head)?;
            inbox::clear(self.db, key)?;
            runs::delete(self.db, key)?;
        }
        if examined.is_empty() {
            workflows::delete_unused(self.db)?;
        }
        Ok((ended.len(), examined.last().map(|&(key, _)| key)))
    }
}

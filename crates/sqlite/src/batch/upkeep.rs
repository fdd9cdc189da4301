//! What an operator does to a store: adopting runs, and pruning ended ones.

use flowstate_api::{Code, Status};
use flowstate_backend::Tenant;

use super::Batch;
use crate::error::Result;
use crate::tables::workflows::{Adoptable, Digest};
use crate::tables::{Moment, RunKey, executors, inbox, journal, runs, schedules, workflows};
use crate::{Adopted, Adoption};

/// How many runs one batch of a prune looks at, so that it holds nothing else up for long.
const PRUNE_BATCH: usize = 200;

impl Batch<'_> {
    pub(crate) fn adopt(&mut self, adoptions: &[Adoption]) -> Result<Adopted> {
        let db = self.db;
        let profile = self.profile();
        // Everything is found before anything is written, since a refusal rolls nothing back.
        let mut open_runs = Vec::new();
        let mut named_schedules = Vec::new();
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
        for (tenant, only) in &open_runs {
            self.check_tasks(workflows::to_adopt(db, Adoptable::Runs, tenant, only.map(|key| key.0))?)?;
        }
        for (tenant, only) in &named_schedules {
            self.check_tasks(workflows::to_adopt(db, Adoptable::Schedules, tenant, only.map(|key| key.0))?)?;
        }
        executors::note_profile(db, &self.shared.config)?;
        let runs = open_runs.into_iter().map(|(tenant, only)| runs::adopt(db, tenant, only, profile));
        let schedules = named_schedules.into_iter().map(|(tenant, only)| schedules::adopt(db, tenant, only, profile));
        Ok(Adopted { runs: runs.sum::<Result<_>>()?, schedules: schedules.sum::<Result<_>>()? })
    }

    /// A run that lost a task by being adopted would fail, and so would its compensations.
    fn check_tasks(&self, workflows: Vec<Digest>) -> Result<()> {
        let tasks = self.shared.config.profile.tasks.get();
        // One that cannot be read is stalled under any profile.
        for plan in workflows.iter().filter_map(|digest| self.shared.plans.get(self.db, digest).ok()) {
            if let Some(task) = plan.tasks().find(|task| !tasks.catalogs().may_have(task)) {
                let message = format!(
                    "the workflow {:?} uses the task {task:?}, which this profile lacks, so nothing was adopted; load \
                     its plugin or MCP server too",
                    plan.name()
                );
                return Err(Status::new(Code::FailedPrecondition, message).into());
            }
        }
        Ok(())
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

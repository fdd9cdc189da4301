//! Moving runs and schedules to another profile.

use flowstate_api::{Code, Status};

use super::Batch;
use crate::error::Result;
use crate::tables::workflows::{Adoptable, Digest};
use crate::tables::{executors, runs, schedules, workflows};
use crate::{Adopted, Adoption};

impl Batch<'_> {
    pub(crate) fn adopt(&mut self, adoptions: &[Adoption]) -> Result<Adopted> {
        let db = self.db;
        let profile = self.profile();
        // Look everything up before writing anything, because a refusal does not roll the transaction back.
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

    /// Refuses the adoption if this profile lacks a task that the workflows use. Their runs would fail, and so would
    /// their compensations.
    fn check_tasks(&self, workflows: Vec<Digest>) -> Result<()> {
        let tasks = self.shared.config.profile.tasks.get();
        // Skip a workflow that cannot be read. Its runs are stalled under any profile.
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
}

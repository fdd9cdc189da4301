//! Pruning ended runs, in many short transactions, so that other work goes on meanwhile.

use std::collections::BTreeMap;
use std::time::Duration;

use flowstate_api::Status;
use flowstate_backend::Tenant;
use rusqlite::Connection;

use crate::error::Result;
use crate::locks::Locks;
use crate::store::IfMissing;
use crate::tables::{RunKey, large, pruned};
use crate::{Store, file};

/// What a prune did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pruned {
    /// How many runs it deleted.
    pub runs: usize,
    /// How many that are as old it left, for each other tenant.
    pub left: BTreeMap<Tenant, usize>,
}

impl Store {
    /// Deletes the runs that ended more than `age` ago: those of `tenant`, or with none, everybody's.
    ///
    /// What they held is overwritten, and their space goes back to the file system.
    pub async fn prune(&self, tenant: Option<&Tenant>, age: Duration) -> Result<Pruned, Status> {
        let path = &self.shared.config.path;
        let Ok(locks) = Locks::beside(path) else { return Ok(Pruned::default()) };
        locks.release_reserve();
        let pruned = self.delete_ended(tenant, age).await;
        locks.keep_reserve(path);
        pruned
    }

    /// Whether [`prune`](Self::prune) would find a run of any tenant.
    pub async fn has_runs_older_than(&self, age: Duration) -> Result<bool, Status> {
        let moment = self.shared.host.now().minus(age);
        Ok(self
            .view(move |db, _| pruned::candidates(db, moment, RunKey(0)))
            .await?
            .is_some_and(|runs| !runs.is_empty()))
    }

    async fn delete_ended(&self, tenant: Option<&Tenant>, age: Duration) -> Result<Pruned, Status> {
        let now = self.shared.host.now();
        let mut report = Pruned::default();
        let mut after = RunKey(0);
        // After a full disk, this lets the next commits reuse the log.
        self.outside_transactions(file::checkpoint).await?;
        loop {
            let found =
                self.view(move |db, _| pruned::candidates(db, now.minus(age), after)).await?.unwrap_or_default();
            let Some(&(last, _)) = found.last() else { break };
            after = last;
            let mut runs = Vec::new();
            for (run, owner) in found {
                if tenant.is_none_or(|tenant| *tenant == owner) {
                    runs.push(run);
                } else {
                    *report.left.entry(owner).or_default() += 1;
                }
            }
            while !runs.is_empty() {
                let rest = runs.clone();
                let done = self.write(IfMissing::Skip, move |batch| pruned::delete_runs(batch.db, &rest)).await?;
                let (count, deleted) = done.unwrap_or((runs.len(), 0));
                runs.drain(..count);
                report.runs += deleted;
            }
        }
        self.repeat(pruned::delete_entries).await?;
        for owner in self.view(move |db, _| large::unused(db, now)).await?.unwrap_or_default() {
            self.repeat(move |db| large::delete_part(db, &owner)).await?;
        }
        self.repeat(move |db| crate::tables::outbox::prune(db, now.minus(age))).await?;
        self.repeat(move |db| pruned::forget_keys(db, now)).await?;
        if let Some((unused, newest)) = self.view(|db, _| pruned::unused_workflows(db)).await? {
            for some in unused.chunks(16).map(Vec::from) {
                let delete = move |db: &_| some.iter().try_for_each(|&id| pruned::delete_workflow(db, id, newest));
                self.write(IfMissing::Skip, move |batch| delete(batch.db)).await?;
            }
        }
        self.repeat(pruned::shrink).await?;
        self.outside_transactions(file::erase_leftovers).await?;
        Ok(report)
    }

    /// Does `work` in one transaction after another, until it says that nothing is left.
    async fn repeat(&self, work: impl Fn(&Connection) -> Result<bool> + Clone + Send + 'static) -> Result<(), Status> {
        loop {
            let work = work.clone();
            if self.write(IfMissing::Skip, move |batch| work(batch.db)).await? != Some(true) {
                return Ok(());
            }
        }
    }

    async fn outside_transactions(&self, work: fn(&Connection) -> Result<()>) -> Result<(), Status> {
        let shared = self.shared.clone();
        let done = self.shared.in_background(move || {
            let _writing = shared.writing.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            file::open(&shared.config.path)?.as_ref().map_or(Ok(()), work)
        });
        done.await.map_err(|error| self.status(&error))
    }
}

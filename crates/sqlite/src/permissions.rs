//! The requests of runs that wait for a grant: reading them, deciding them, and noticing that one has been met.

use std::collections::{BTreeMap, HashMap};

use flowstate_api::{Status, pb};
use flowstate_backend::{RunRef, Tenant};
use flowstate_engine::Need;

use crate::Store;
use crate::store::IfMissing;
use crate::tables::requests;

/// The most requests that one listing has.
const MAX_LISTED: usize = 200;

/// Something that a run waits for.
pub struct OpenRequest {
    /// The run.
    pub workflow_id: String,
    /// What it waits for, redacted.
    pub request: pb::PendingPermission,
}

/// A host that one run was granted.
pub struct RunGrant {
    /// The run.
    pub workflow_id: String,
    /// The run's profile.
    pub profile: String,
    /// The host, with any port.
    pub host: String,
}

/// How far [`Store::release_granted`] has got. Start again from the default after the permissions change.
#[derive(Clone, Copy, Default)]
pub struct Checked(i64);

impl Store {
    /// The tenant's oldest open requests.
    pub async fn open_requests(&self, tenant: &Tenant) -> Result<Vec<OpenRequest>, Status> {
        let tenant = tenant.clone();
        let rows = self.view(move |db, _| requests::shown_for(db, &tenant, MAX_LISTED)).await?;
        Ok(rows.into_iter().flatten().map(|(workflow_id, request)| OpenRequest { workflow_id, request }).collect())
    }

    /// Grants or denies `only` to one run, even before it asks. With none, it decides all that the run waits for, but
    /// grants only hosts. Gives the requests that were decided, and those that are still open.
    pub async fn decide(
        &self,
        run: &RunRef,
        only: Option<Vec<Need>>,
        is_granted: bool,
    ) -> Result<[Vec<Need>; 2], Status> {
        self.prepare(run).await;
        self.write_run(run, move |batch, run| batch.decide(run, only, is_granted)).await
    }

    /// What single runs that are still open were granted.
    pub async fn run_grants(&self) -> Result<Vec<RunGrant>, Status> {
        let rows = self.view(|db, _| requests::grants(db)).await?.into_iter().flatten();
        Ok(rows.map(|(_, workflow_id, profile, need)| RunGrant { workflow_id, profile, host: need.name }).collect())
    }

    /// Takes back the grants to single runs that `is_revoked` picks, and counts them.
    pub async fn revoke_run_grants(
        &self,
        is_revoked: impl Fn(&RunGrant) -> bool + Send + 'static,
    ) -> Result<usize, Status> {
        let revoked = self.write(IfMissing::Skip, move |batch| {
            let mut count = 0;
            for (run, workflow_id, profile, need) in requests::grants(batch.db)? {
                if is_revoked(&RunGrant { workflow_id, profile, host: need.name.clone() }) {
                    requests::forget_decision(batch.db, run, &need)?;
                    count += 1;
                }
            }
            Ok(count)
        });
        Ok(revoked.await?.unwrap_or(0))
    }

    /// Lets each run go on that this process executes, and whose request has been met since it was made. Returns
    /// false if some were left for another process to release.
    pub async fn release_granted(&self, checked: &mut Checked) -> Result<bool, Status> {
        let config = &self.shared.config;
        let mut after = checked.0;
        let mut is_all_done = true;
        let mut loaded = BTreeMap::new();
        loop {
            let page = self.view(move |db, _| {
                let rows = requests::after(db, after)?;
                let decisions = rows.iter().map(|row| Ok((row.run, requests::decisions(db, row.run)?)));
                Ok((decisions.collect::<crate::error::Result<HashMap<_, _>>>()?, rows))
            });
            let (decisions, rows) = page.await?.unwrap_or_default();
            let Some(last) = rows.last() else { return Ok(is_all_done) };
            after = last.id;
            let mut met = Vec::new();
            for row in rows.into_iter().filter(|row| config.may_load(&row.rights.profile)) {
                if !loaded.contains_key(&row.rights) {
                    loaded.insert(row.rights.clone(), config.tasks_for(&row.rights).await.ok());
                }
                let decided = &decisions[&row.run];
                if decided.denied.iter().any(|it| (it.kind, &it.name) == (row.need.kind, &row.need.name)) {
                    met.push((row.run, row.need, false));
                } else if loaded[&row.rights]
                    .clone()
                    .is_some_and(|tasks| tasks.with_run_grants(&decided.granted).meets(&row.need))
                {
                    met.push((row.run, row.need, true));
                }
            }
            if !met.is_empty() {
                let released = self.write(IfMissing::Skip, move |batch| {
                    met.into_iter()
                        .try_fold(true, |all, (run, need, is_granted)| Ok(batch.release(run, need, is_granted)? && all))
                });
                is_all_done &= released.await?.unwrap_or(true);
            }
            // One that another process is to release is checked again, in case that process ends first.
            if is_all_done {
                checked.0 = after;
            }
        }
    }
}

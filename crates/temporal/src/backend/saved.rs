//! Saved workflows. Each version is a record that never changes, and one record for each tenant names the latest ones.

use std::collections::HashMap;
use std::sync::Arc;

use flowstate_api::pb::Message as _;
use flowstate_api::{Code, Status, pb, wire};
use flowstate_backend::{
    Cache, Definition, NewVersion, Saver, ScheduleChange, ScheduleRef, Tenant, Version, WorkflowRef,
};
use flowstate_engine::Plan;
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use uuid::Uuid;

use super::history::computed;
use super::{CALLS_AT_ONCE, Cluster};
use crate::records::{Change, MAX_RECORD_BYTES, RecordId};
use crate::rpc::found;
use crate::time;

/// The one item of a version's record.
const ITEM: &str = "version";
const MAX_CACHED_BYTES: usize = 32 << 20;
/// The last run of a saved workflow is shown if it is among this many of its tenant's newest.
const RUNS_SEARCHED: usize = 500;
/// The profile of all that a server accepts.
const PROFILE: &str = "server";

#[derive(Clone, PartialEq, Message)]
struct StoredVersion {
    /// A `SavedWorkflow`.
    #[prost(bytes = "vec", tag = "1")]
    summary: Vec<u8>,
    /// A `Workflow`.
    #[prost(bytes = "vec", tag = "2")]
    workflow: Vec<u8>,
    #[prost(string, tag = "3")]
    source: String,
    #[prost(bytes = "vec", tag = "4")]
    digest: Vec<u8>,
    /// A `SaveWorkflowRequest` with the callees, the tests and the inputs.
    #[prost(bytes = "vec", tag = "5")]
    attachments: Vec<u8>,
    /// The ids of the versions before it, from the first.
    #[prost(string, repeated, tag = "6")]
    earlier: Vec<String>,
}

/// The versions that were read lately, by their ids.
pub(super) struct Versions(Cache<String, Arc<StoredVersion>>);

impl Default for Versions {
    fn default() -> Self {
        Self(Cache::new(MAX_CACHED_BYTES))
    }
}

impl Cluster {
    /// The id of the latest version under each name.
    fn index(&self, tenant: &Tenant) -> RecordId {
        self.record("workflows", tenant, &[])
    }

    fn version_record(&self, workflow: &WorkflowRef, id: &str) -> RecordId {
        self.record("version", &workflow.tenant, &[&workflow.name, id])
    }

    async fn latest_id(&self, workflow: &WorkflowRef) -> Result<Option<String>, Status> {
        Ok(self.records.read(&self.index(&workflow.tenant)).await?.get(&workflow.name))
    }

    async fn stored(&self, workflow: &WorkflowRef, id: &str) -> Result<Arc<StoredVersion>, Status> {
        if let Some(version) = self.memory.versions.0.get(&id.into()) {
            return Ok(version);
        }
        let contents = self.records.read(&self.version_record(workflow, id)).await?;
        let version = Arc::new(contents.get::<StoredVersion>(ITEM).ok_or_else(|| workflow.missing())?);
        self.memory.versions.0.insert(id.into(), version.clone(), contents.size());
        Ok(version)
    }

    /// Says whether it added a version. If it fails part way, saving the same again finishes the job.
    pub(super) async fn save(&self, new: &NewVersion) -> Result<bool, Status> {
        if new.is_offered {
            return Err(NewVersion::cannot_offer());
        }
        let schedule =
            new.schedule.as_ref().map(|it| Ok::<_, Status>((it, self.schedule_request(it, true)?))).transpose()?;
        if let Some((schedule, _)) = &schedule {
            found(self.description(&schedule.id).await)?.iter().try_for_each(|old| new.check_replaces(old))?;
        }
        let (id, is_changed) = self.add_version(new).await?;
        match schedule {
            Some((schedule, request)) => self.create(schedule, request).await?,
            None => self.delete_trigger(&new.id).await?,
        }
        if self.latest_id(&new.id).await? != Some(id) {
            return Err(raced(&new.id));
        }
        Ok(is_changed)
    }

    /// Gives the id of the latest version, and whether that is new.
    async fn add_version(&self, new: &NewVersion) -> Result<(String, bool), Status> {
        let index = self.records.read(&self.index(&new.id.tenant)).await?;
        let old_id = index.get::<String>(&new.id.name);
        let attachments = new.attachments.encode_to_vec();
        let mut earlier = Vec::new();
        match &old_id {
            None => NewVersion::check_room(index.items.len())?,
            // One whose record is gone begins again with version 1.
            Some(old_id) => {
                if let Some(old) = found(self.stored(&new.id, old_id).await)? {
                    if old.digest == new.definition.digest && old.attachments == attachments {
                        return Ok((old_id.clone(), false));
                    }
                    earlier = [&old.earlier[..], std::slice::from_ref(old_id)].concat();
                }
            }
        }
        let number = i32::try_from(earlier.len() + 1).unwrap_or(i32::MAX);
        let version = StoredVersion {
            summary: new.summary(number, flowstate_api::time::timestamp(time::now())).encode_to_vec(),
            workflow: new.definition.encoded.clone(),
            source: new.definition.source.clone(),
            digest: new.definition.digest.into(),
            attachments,
            earlier,
        };
        if version.encoded_len() > MAX_RECORD_BYTES {
            let message = format!(
                "the workflow, its callees and its tests are {} bytes as stored, over the limit of {MAX_RECORD_BYTES} on \
                 Temporal; leave out the tests, or split it",
                version.encoded_len()
            );
            return Err(Status::new(Code::InvalidArgument, message));
        }
        let id = Uuid::new_v4().simple().to_string();
        let mut change = Change::default();
        change.put(ITEM, &version);
        // Its id is new, so this cannot lose. It is conditional so that it shows before the index names it.
        self.records.edit(self.version_record(&new.id, &id)).await.try_write(change).await?;
        if !self.set_latest(&new.id, old_id.as_ref(), Some(&id)).await? {
            self.delete_version(&new.id, &id).await?;
            return Err(raced(&new.id));
        }
        Ok((id, true))
    }

    /// Changes which version the index names, and says whether it still named `old`.
    async fn set_latest(
        &self,
        workflow: &WorkflowRef,
        old: Option<&String>,
        new: Option<&String>,
    ) -> Result<bool, Status> {
        let mut edit = self.records.edit(self.index(&workflow.tenant)).await;
        while edit.read().await?.get::<String>(&workflow.name).as_ref() == old {
            let mut change = Change { deletes: vec![workflow.name.clone()], ..Default::default() };
            new.into_iter().for_each(|id| change.put(&workflow.name, id));
            if edit.try_write(change).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn delete_version(&self, workflow: &WorkflowRef, id: &str) -> Result<(), Status> {
        let edit = self.records.edit(self.version_record(workflow, id)).await;
        edit.write(Change { deletes: vec![ITEM.into()], ..Default::default() }).await
    }

    async fn delete_trigger(&self, WorkflowRef { tenant, name }: &WorkflowRef) -> Result<(), Status> {
        let id = ScheduleRef { tenant: tenant.clone(), name: name.clone() };
        if self.trigger(&id).await?.is_some() {
            found(self.change(&id, ScheduleChange::Delete).await)?;
        }
        Ok(())
    }

    pub(super) async fn unsave(&self, workflow: &WorkflowRef) -> Result<(), Status> {
        let id = self.latest_id(workflow).await?.ok_or_else(|| workflow.missing())?;
        let earlier = found(self.stored(workflow, &id).await)?.map(|latest| latest.earlier.clone()).unwrap_or_default();
        // The schedule goes first, so that a failure in between leaves none that fires for a workflow that is gone.
        self.delete_trigger(workflow).await?;
        if !self.set_latest(workflow, Some(&id), None).await? {
            return Err(raced(workflow));
        }
        for id in earlier.iter().chain([&id]) {
            self.delete_version(workflow, id).await?;
        }
        Ok(())
    }

    pub(super) async fn version(&self, workflow: &WorkflowRef, number: Option<i32>) -> Result<Version, Status> {
        let id = self.latest_id(workflow).await?.ok_or_else(|| workflow.missing())?;
        let mut stored = self.stored(workflow, &id).await?;
        let latest = i32::try_from(stored.earlier.len() + 1).unwrap_or(i32::MAX);
        let number = number.unwrap_or(latest);
        if number != latest {
            let id = usize::try_from(number - 1).ok().and_then(|index| stored.earlier.get(index)).cloned();
            stored = self.stored(workflow, &id.ok_or_else(|| workflow.lacks_version(number, latest))?).await?;
        }
        let catalog = self.tasks.get().catalog().clone();
        let name = workflow.name.clone();
        computed(move || {
            let unreadable = |cause: &dyn std::fmt::Display| {
                Status::new(
                    Code::FailedPrecondition,
                    format!("the saved workflow {name:?} cannot be read: {cause}; save it again"),
                )
            };
            let workflow: pb::Workflow = wire::decode(&stored.workflow).map_err(|cause| unreadable(&cause))?;
            let digest = stored.digest.as_slice().try_into().unwrap_or_default();
            let definition = Definition {
                plan: Plan::new(&workflow, &catalog).map_err(|cause| unreadable(&cause))?,
                workflow,
                encoded: stored.workflow.clone(),
                source: stored.source.clone(),
                digest,
                sent_digest: digest,
                as_submitted: true,
                warnings: Vec::new(),
            };
            let attachments = wire::decode(&stored.attachments).map_err(|cause| unreadable(&cause))?;
            let saver = Saver { profile: PROFILE.into(), is_offered: false };
            Ok(Version { number, definition: definition.into(), attachments, saver, is_own: true })
        })
        .await?
    }

    pub(super) async fn saved_workflows(
        &self,
        tenant: &Tenant,
        only: Option<&str>,
    ) -> Result<Vec<pb::SavedWorkflow>, Status> {
        let index = self.records.read(&self.index(tenant)).await?;
        let names = index.items.keys().filter(|name| only.is_none_or(|only| only == *name));
        let summaries = Vec::from_iter(names.filter_map(|name| Some(self.summary(tenant, name, index.get(name)?))));
        if summaries.is_empty() {
            return Ok(Vec::new());
        }
        let summaries: Vec<_> = stream::iter(summaries).buffered(CALLS_AT_ONCE).try_collect().await?;
        let closed = Some("NOT IN ('Running', 'ContinuedAsNew')".into());
        let newest = self.select(tenant, closed, &|_| true, None, RUNS_SEARCHED).await?;
        let mut last_runs =
            HashMap::<_, _>::from_iter(newest.into_iter().rev().map(|it| (it.summary.name.clone(), it.summary)));
        let with_last_run =
            |saved: pb::SavedWorkflow| pb::SavedWorkflow { last_run: last_runs.remove(&saved.name).into(), ..saved };
        Ok(summaries.into_iter().flatten().map(with_last_run).collect())
    }

    /// Nothing, if it has just been deleted.
    async fn summary(&self, tenant: &Tenant, name: &str, id: String) -> Result<Option<pb::SavedWorkflow>, Status> {
        let workflow = WorkflowRef { tenant: tenant.clone(), name: name.into() };
        let Some(stored) = found(self.stored(&workflow, &id).await)? else { return Ok(None) };
        let schedule = self.trigger(&ScheduleRef { tenant: tenant.clone(), name: name.into() }).await?.into();
        let summary = wire::decode(&stored.summary).unwrap_or_default();
        Ok(Some(pb::SavedWorkflow { name: name.into(), profile: PROFILE.into(), schedule, ..summary }))
    }
}

fn raced(workflow: &WorkflowRef) -> Status {
    let message = format!(
        "somebody else changed the saved workflow {:?} at the same time; read it, and try again",
        workflow.name
    );
    Status::new(Code::FailedPrecondition, message)
}

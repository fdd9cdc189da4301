//! The keys of `state` steps. Each is a record, whose receipts say which activities wrote it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use flowstate_api::pb::{self, Message as _};
use flowstate_api::{Status, value, wire};
use flowstate_backend::Tenant;
use flowstate_cel::Value;
use flowstate_tasks::Unavailable;
use flowstate_tasks::state::{Entry, Keys};
use futures_util::future::BoxFuture;
use prost::Message;
use sha2::{Digest, Sha256};

use super::Cluster;
use crate::records::{Change, Edit};

/// The record's one item. It stays when the key is deleted, so that no version is used twice.
const ITEM: &str = "entry";

#[derive(Clone, PartialEq, Message)]
struct StoredEntry {
    #[prost(int64, tag = "1")]
    writes: i64,
    /// A CEL `Value`. In the note of a write it is empty, and is set if the key had a value before.
    #[prost(bytes = "vec", optional, tag = "2")]
    value: Option<Vec<u8>>,
    /// For people, since the record's id has only a digest of it. A note has none.
    #[prost(string, tag = "3")]
    key: String,
}

/// The keys as one attempt has them. Its write is only noted, until [`commit`](Self::commit).
pub(crate) struct StateKeys {
    cluster: Cluster,
    tenant: Tenant,
    workflow: String,
    activity: Vec<u8>,
    edit: Mutex<Option<Edit>>,
    staged: Mutex<Option<StoredEntry>>,
    is_reading: AtomicBool,
}

impl StateKeys {
    pub(crate) fn new(cluster: Cluster, tenant: Tenant, workflow: &str, activity: &[u8]) -> Self {
        let (edit, staged, is_reading) = Default::default();
        Self { cluster, tenant, workflow: workflow.into(), activity: activity.into(), edit, staged, is_reading }
    }

    /// Whether a read began, and did not succeed.
    pub(crate) fn was_interrupted(&self) -> bool {
        self.is_reading.load(Ordering::Relaxed)
    }

    /// Makes the write, if there is one. False means that another came first.
    pub(crate) async fn commit(&self) -> Result<bool, Status> {
        let edit = self.edit.lock().unwrap_or_else(PoisonError::into_inner).take();
        let staged = self.staged.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some((mut edit, staged)) = edit.zip(staged) else { return Ok(true) };
        if edit.contents().receipt(&self.activity).is_some() {
            return Ok(true);
        }
        let old = edit.contents().get::<StoredEntry>(ITEM).unwrap_or_default();
        let note = StoredEntry { writes: staged.writes, value: old.value.map(|_| Vec::new()), key: String::new() };
        let mut change = Change { id: self.activity.clone(), note: note.encode_to_vec(), ..Default::default() };
        change.put(ITEM, &staged);
        edit.try_write(change).await
    }

    async fn entry(&self, key: &str) -> Result<Entry, Unavailable> {
        self.is_reading.store(true, Ordering::Relaxed);
        let digest = hex::encode(Sha256::digest(key));
        let id = self.cluster.record("state", &self.tenant, &[&self.workflow, &digest]);
        let mut edit = self.cluster.records.edit(id).await;
        let contents = edit.read().await.map_err(|status| status.message)?;
        let entry = match contents.receipt(&self.activity) {
            // An earlier delivery made the write. The step sees the version that it saw then, and so gives the same result.
            Some(note) => {
                let note = StoredEntry::decode(note).map_err(|error| error.to_string())?;
                Entry { value: note.value.map(|_| Value::Null), writes: note.writes - 1 }
            }
            None => {
                let stored = contents.get::<StoredEntry>(ITEM).unwrap_or_default();
                Entry { value: stored.value.as_deref().map(decode).transpose()?, writes: stored.writes }
            }
        };
        *self.edit.lock().unwrap_or_else(PoisonError::into_inner) = Some(edit);
        self.is_reading.store(false, Ordering::Relaxed);
        Ok(entry)
    }
}

impl Keys for StateKeys {
    fn read<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Entry, Unavailable>> {
        Box::pin(self.entry(key))
    }

    fn write(&self, key: &str, Entry { value, writes }: Entry) -> bool {
        let value = value.map(|value| value::to_cel_pb(&value).encode_to_vec());
        *self.staged.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(StoredEntry { writes, value, key: key.into() });
        true
    }
}

fn decode(bytes: &[u8]) -> Result<Value, Unavailable> {
    let stored: pb::cel::Value = wire::decode(bytes).map_err(|error| error.to_string())?;
    Ok(value::from_cel_pb(&stored).map_err(|error| error.to_string())?)
}

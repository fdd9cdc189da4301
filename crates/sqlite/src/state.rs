//! What `state` steps keep: for an attempt, for a local run, and for a person.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use flowstate_api::Status;
use flowstate_backend::Tenant;
use flowstate_cel::Value;
use flowstate_tasks::Unavailable;
use flowstate_tasks::state::{Entry, Keys, ReadStored};
use futures_util::future::BoxFuture;

use crate::Store;
use crate::readers::Readers;
use crate::store::{IfMissing, request};
use crate::tables::state;
use crate::writer::Command;

/// Whose keys they are.
#[derive(Clone, Debug)]
pub struct StateScope {
    /// The tenant.
    pub tenant: Tenant,
    /// The workflow's name.
    pub workflow: String,
    /// The profile of its runs.
    pub profile: String,
}

/// One key, and what it holds.
#[derive(Clone, Debug)]
pub struct StateKey {
    /// Whose it is.
    pub scope: StateScope,
    /// Its name.
    pub key: String,
    /// Its value and version.
    pub entry: Entry,
}

/// The keys as one attempt has them. Its write is only noted here, to be made with its result.
pub(crate) struct Staging {
    scope: StateScope,
    writer: mpsc::Sender<Command>,
    staged: Mutex<Option<StateKey>>,
}

impl Staging {
    pub(crate) fn new(scope: StateScope, writer: mpsc::Sender<Command>) -> Arc<Self> {
        Arc::new(Self { scope, writer, staged: Mutex::default() })
    }

    pub(crate) fn take(&self) -> Option<StateKey> {
        self.staged.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Keys for Staging {
    fn read<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Entry, Unavailable>> {
        let (scope, key) = (self.scope.clone(), key.to_owned());
        let read = request(&self.writer, IfMissing::Skip, move |batch| state::read(batch.db, &scope, &key));
        Box::pin(async { read.await.map(Option::unwrap_or_default).map_err(|error| error.to_string().into()) })
    }

    fn write(&self, key: &str, entry: Entry) -> bool {
        let staged = StateKey { scope: self.scope.clone(), key: key.into(), entry };
        *self.staged.lock().unwrap_or_else(PoisonError::into_inner) = Some(staged);
        true
    }
}

/// Reads the keys of `profile` in the store at `path`, which need not exist.
pub fn state_reader(path: PathBuf, profile: String) -> ReadStored {
    Arc::new(move |tenant, workflow, key| {
        let scope = StateScope { tenant: Tenant(tenant.into()), workflow: workflow.into(), profile: profile.clone() };
        let read = Readers::new().read(&path, |db| state::read(db, &scope, key));
        read.map(Option::unwrap_or_default).map_err(|error| error.status(&path).message.into())
    })
}

impl Store {
    /// The first `count` keys that have a value, of one workflow or of all.
    pub async fn list_state(
        &self,
        tenant: Tenant,
        workflow: Option<String>,
        count: usize,
    ) -> Result<Vec<StateKey>, Status> {
        Ok(self.view(move |db, _| state::list(db, &tenant, workflow.as_deref(), count)).await?.unwrap_or_default())
    }

    /// The profiles under which `workflow` has keys, or else the one that saved it.
    pub async fn state_profiles(&self, tenant: Tenant, workflow: String) -> Result<Vec<String>, Status> {
        Ok(self.view(move |db, _| state::profiles(db, &tenant, &workflow)).await?.unwrap_or_default())
    }

    /// What one key holds.
    pub async fn get_state(&self, scope: StateScope, key: String) -> Result<Entry, Status> {
        Ok(self.view(move |db, _| state::read(db, &scope, &key)).await?.unwrap_or_default())
    }

    /// Sets one key, or with no `value`, deletes it. Gives what it held.
    pub async fn set_state(&self, scope: StateScope, key: String, value: Option<Value>) -> Result<Entry, Status> {
        let if_missing = if value.is_some() { IfMissing::Create } else { IfMissing::Skip };
        let old = self.write(if_missing, move |batch| {
            let old = state::read(batch.db, &scope, &key)?;
            if value.is_some() || old.value.is_some() {
                state::write(batch.db, &scope, &key, &Entry { value, writes: old.writes + 1 })?;
            }
            Ok(old)
        });
        Ok(old.await?.unwrap_or_default())
    }
}

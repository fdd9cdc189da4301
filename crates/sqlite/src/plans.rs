//! The plans of recently used workflows, so that a run is loaded without preparing its workflow again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flowstate_api::{pb, wire};
use flowstate_engine::{Catalog, Plan};
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::tables::workflows::{self, Digest};

/// How much is remembered, by the size of the workflows as messages.
const MAX_CACHED_BYTES: usize = 2 << 20;

pub(crate) struct Plans {
    catalog: Catalog,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    plans: HashMap<Digest, Arc<Plan>>,
    bytes: usize,
}

impl Plans {
    pub(crate) fn new(catalog: Catalog) -> Self {
        Self { catalog, cache: Mutex::default() }
    }

    pub(crate) fn get(&self, db: &Connection, digest: &Digest) -> Result<Arc<Plan>> {
        if let Some(plan) = self.cache().plans.get(digest) {
            return Ok(plan.clone());
        }
        let message = workflows::message(db, digest)?;
        let workflow: pb::Workflow = wire::decode(&message).map_err(Error::unreadable)?;
        let plan = Plan::new(&workflow, &self.catalog).map_err(Error::unreadable)?;
        self.remember(*digest, &plan, message.len());
        Ok(plan)
    }

    pub(crate) fn remember(&self, digest: Digest, plan: &Arc<Plan>, bytes: usize) {
        let mut cache = self.cache();
        if cache.plans.contains_key(&digest) {
            return;
        }
        if cache.bytes + bytes > MAX_CACHED_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += bytes;
        cache.plans.insert(digest, plan.clone());
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

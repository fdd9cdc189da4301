//! The plans of recently used workflows, so that a run is loaded without preparing its workflow again.

use std::sync::Arc;

use flowstate_api::{pb, wire};
use flowstate_backend::Cache;
use flowstate_engine::{Catalog, Plan};
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::tables::workflows::{self, Digest};

/// How much is remembered, by the size of the workflows as messages.
const MAX_CACHED_BYTES: usize = 2 << 20;

pub(crate) struct Plans {
    catalog: Catalog,
    cache: Cache<Digest, Arc<Plan>>,
}

impl Plans {
    pub(crate) fn new(catalog: Catalog) -> Self {
        Self { catalog, cache: Cache::new(MAX_CACHED_BYTES) }
    }

    pub(crate) fn get(&self, db: &Connection, digest: &Digest) -> Result<Arc<Plan>> {
        if let Some(plan) = self.cache.get(digest) {
            return Ok(plan);
        }
        let message = workflows::message(db, digest)?;
        let workflow: pb::Workflow = wire::decode(&message).map_err(Error::unreadable)?;
        let plan = Plan::new(&workflow, &self.catalog).map_err(Error::unreadable)?;
        self.remember(*digest, &plan, message.len());
        Ok(plan)
    }

    pub(crate) fn remember(&self, digest: Digest, plan: &Arc<Plan>, bytes: usize) {
        self.cache.insert(digest, plan.clone(), bytes);
    }
}

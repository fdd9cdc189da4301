//! The Flowfiles that were submitted lately, so that one which starts run after run is compiled once.

use std::sync::Arc;

use flowstate_api::pb::{self, Message};
use flowstate_engine::{Catalog, TaskSchema};
use sha2::{Digest, Sha256};

use flowstate_backend::{Cache, Definition, Tenant};

/// How much is remembered, by the size of the workflows as text and as messages.
const MAX_CACHED_BYTES: usize = 512 << 10;

/// The cache key: a digest of the tenant, the plugins in use and the text that was sent. It includes the tenant so that
/// a fast answer cannot reveal which files another tenant has submitted.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Sent([u8; 32]);

pub(crate) struct Compiled(Cache<Sent, (Arc<Definition>, Provided)>);

/// The tools of the MCP servers that a file mentions, as they were when it was compiled.
type Provided = Arc<[Arc<TaskSchema>]>;

impl Sent {
    pub(crate) fn of(tenant: &Tenant, catalog: &Catalog, source: &str, files: &[pb::SourceFile]) -> Self {
        let plugins = catalog.plugins().map(Message::encode_to_vec).unwrap_or_default();
        let callees = files.iter().flat_map(|file| [file.name.as_bytes(), &file.source]);
        let parts = [tenant.0.as_bytes(), &plugins, source.as_bytes()].into_iter().chain(callees);
        let digest =
            parts.fold(Sha256::new(), |sum, part| sum.chain_update(part.len().to_le_bytes()).chain_update(part));
        Self(digest.finalize().into())
    }
}

impl Default for Compiled {
    fn default() -> Self {
        Self(Cache::new(MAX_CACHED_BYTES))
    }
}

impl Compiled {
    pub(crate) fn get(&self, sent: &Sent, provided: &[Arc<TaskSchema>]) -> Option<Arc<Definition>> {
        let (definition, before) = self.0.get(sent)?;
        before.iter().map(Arc::as_ptr).eq(provided.iter().map(Arc::as_ptr)).then_some(definition)
    }

    pub(crate) fn remember(&self, sent: Sent, provided: Vec<Arc<TaskSchema>>, definition: &Arc<Definition>) {
        self.0.insert(sent, (definition.clone(), provided.into()), definition.encoded.len() + definition.source.len());
    }
}
